# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Callable
from typing import TypeAlias
from opgraft._interface.symbol import NumpySymbol

_Operator: TypeAlias = Callable[..., NumpySymbol]
bernoulli: _Operator
categorical: _Operator
multinomial: _Operator
normal_n: _Operator
uniform_n: _Operator
