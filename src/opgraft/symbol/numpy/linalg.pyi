# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Callable
from typing import TypeAlias
from opgraft._interface.symbol import NumpySymbol

_Operator: TypeAlias = Callable[..., NumpySymbol]
cholesky: _Operator
cond: _Operator
cross: _Operator
det: _Operator
diagonal: _Operator
eig: _Operator
eigh: _Operator
eigvals: _Operator
eigvalsh: _Operator
inv: _Operator
lstsq: _Operator
matmul: _Operator
matrix_norm: _Operator
matrix_power: _Operator
matrix_rank: _Operator
matrix_transpose: _Operator
multi_dot: _Operator
norm: _Operator
outer: _Operator
pinv: _Operator
qr: _Operator
slogdet: _Operator
solve: _Operator
svd: _Operator
svdvals: _Operator
tensordot: _Operator
tensorinv: _Operator
tensorsolve: _Operator
trace: _Operator
vecdot: _Operator
vector_norm: _Operator
