"""The standard's linear algebra, of matrices or stacks of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy

from opgraft import numpy as np
from opgraft._arrays.likes import AxisLike
from opgraft._core.types import DType
from opgraft._interface.arrays import ndarray
from opgraft.array_api._beyond import extend
from opgraft.array_api._operands import Operand, floating

__all__ = [
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

# Products and parts.


def matmul(x1: ndarray, x2: ndarray, /) -> ndarray:
    """The matrix product."""
    return np.matmul(x1, x2)


def tensordot(x1: ndarray, x2: ndarray, /, *, axes: int | Sequence[Sequence[int]] = 2) -> ndarray:
    """The sum of products over pairs of axes: the given ones, or that many last and first."""
    return np.tensordot(x1, x2, axes)


def vecdot(x1: ndarray, x2: ndarray, /, *, axis: int = -1) -> ndarray:
    """The dot products of vectors along an axis, with those of `x1` conjugated."""
    return np.linalg.vecdot(x1, x2, axis=axis)


def cross(x1: ndarray, x2: ndarray, /, *, axis: int = -1) -> ndarray:
    """The cross products of vectors of three elements."""
    return np.linalg.cross(x1, x2, axis=axis)


def outer(x1: ndarray, x2: ndarray, /) -> ndarray:
    """The outer product of two vectors."""
    return np.linalg.outer(x1, x2)


def matrix_power(x: ndarray, n: int, /) -> ndarray:
    """The product of `n` copies of `x`, or of its inverse if `n` is negative."""
    return np.linalg.matrix_power(*(floating(x) if n < 0 else [x]), n)


def matrix_transpose(x: ndarray, /) -> ndarray:
    """`x` with its last two axes exchanged."""
    return np.matrix_transpose(x)


def diagonal(x: ndarray, /, *, offset: int = 0) -> ndarray:
    """A diagonal of each matrix."""
    return np.linalg.diagonal(x, offset=offset)


def trace(x: ndarray, /, *, offset: int = 0, dtype: DType | None = None) -> ndarray:
    """The sum along a diagonal of each matrix."""
    return np.linalg.trace(x, offset=offset, dtype=dtype)


# Norms, determinants and rank.


def vector_norm(
    x: ndarray, /, *, axis: AxisLike = None, keepdims: bool = False, ord: float = 2
) -> ndarray:
    """A norm over some axes, by default all."""
    return np.linalg.vector_norm(*floating(x), axis=axis, keepdims=keepdims, ord=ord)


def matrix_norm(x: ndarray, /, *, keepdims: bool = False, ord: float | str = "fro") -> ndarray:
    """A norm of each matrix."""
    return np.linalg.matrix_norm(*floating(x), keepdims=keepdims, ord=ord)


def det(x: ndarray, /) -> ndarray:
    """The determinant."""
    return np.linalg.det(*floating(x))


def slogdet(x: ndarray, /) -> tuple[ndarray, ndarray]:
    """The determinant's `sign`, and `logabsdet`, the logarithm of its magnitude."""
    return np.linalg.slogdet(*floating(x))


def matrix_rank(x: ndarray, /, *, rtol: Operand | None = None) -> ndarray:
    """How many singular values exceed `rtol` times the largest."""
    return np.linalg.matrix_rank(*floating(x), rtol=rtol)


# Inverses and linear systems.


def inv(x: ndarray, /) -> ndarray:
    """The inverse."""
    return np.linalg.inv(*floating(x))


def pinv(x: ndarray, /, *, rtol: Operand | None = None) -> ndarray:
    """The pseudo-inverse. Singular values up to `rtol` times the largest count as 0."""
    return np.linalg.pinv(*floating(x), rtol=rtol)


def solve(x1: ndarray, x2: ndarray, /) -> ndarray:
    """The `x` for which `x1 @ x` is `x2`, which is a stack of matrices or one vector."""
    # `mx.np.linalg.solve` may take `x2` for a stack of vectors. NumPy's name for it does not.
    solution: Any = numpy.linalg.solve(*floating(x1, x2))
    return solution


# Factorizations.


def cholesky(x: ndarray, /, *, upper: bool = False) -> ndarray:
    """The triangular factor of a positive definite matrix."""
    return np.linalg.cholesky(*floating(x), upper=upper)


def qr(x: ndarray, /, *, mode: str = "reduced") -> tuple[ndarray, ndarray]:
    """Orthonormal columns `Q` and an upper triangle `R` whose product is `x`."""
    return np.linalg.qr(*floating(x), mode)


def svd(x: ndarray, /, *, full_matrices: bool = True) -> tuple[ndarray, ndarray, ndarray]:
    """`U`, the descending singular values `S`, and `Vh`."""
    return np.linalg.svd(*floating(x), bool(full_matrices))


def svdvals(x: ndarray, /) -> ndarray:
    """The singular values, in descending order."""
    return np.linalg.svdvals(*floating(x))


def eigh(x: ndarray, /) -> tuple[ndarray, ndarray]:
    """The ascending `eigenvalues` and the `eigenvectors` of a Hermitian matrix."""
    return np.linalg.eigh(*floating(x))


def eigvalsh(x: ndarray, /) -> ndarray:
    """The ascending eigenvalues of a Hermitian matrix."""
    return np.linalg.eigvalsh(*floating(x))


def eig(x: ndarray, /) -> tuple[ndarray, ndarray]:
    """The `eigenvalues` and `eigenvectors`, both always complex."""
    result = np.linalg.eig(*floating(x))
    return result._make(map(_as_complex, result))


def eigvals(x: ndarray, /) -> ndarray:
    """The eigenvalues, always complex."""
    return _as_complex(np.linalg.eigvals(*floating(x)))


def _as_complex(x: ndarray) -> ndarray:
    return x.astype(numpy.promote_types(x.dtype, "complex64"))


__getattr__ = extend(__name__, np.linalg)
