"""NumPy's solvers and factorizations, of matrices or stacks of them.

Integers count as float32. Halves are computed in float32 and rounded at the end.
"""

from __future__ import annotations

import importlib
import math
import operator
from typing import Any

import numpy

from opgraft._arrays.likes import AxisLike
from opgraft._arrays.promotion import Numeric, as_array, inexact, result_type
from opgraft._core.array import Array
from opgraft._core.dim import may_equal
from opgraft._core.errors import ArgumentError, LinAlgError
from opgraft._core.types import FLOAT16, FLOAT32, FLOAT64, INT32, INT64, DType, as_axes, map_leaves
from opgraft._operators.numpy.shapes import ravel
from opgraft._operators.table import Arguments, numeric
from opgraft._ops.create import full_like
from opgraft._ops.elementwise import absolute, astype, equal, identity, where
from opgraft._ops.gather import mask_positions, take, take_along_axis
from opgraft._ops.index import flip
from opgraft._ops.linalg import factorizations, matrices, solvers, spectra
from opgraft._ops.linalg.matrices import adjoint, as_column, as_row
from opgraft._ops.linalg.products import matmul
from opgraft._ops.order import argsort
from opgraft._ops.reduce import sum_
from opgraft._ops.shape import broadcast_to, reshape, transpose
from opgraft._ops.widening import widened

_RESULTS = importlib.import_module("numpy.linalg._linalg")  # Its named tuples have no public name.
_EPSILON = float(numpy.finfo(FLOAT64).eps)
_PINV_CUTOFF = 1e-15


def working_dtype(*operands: Numeric) -> DType:
    return numpy.promote_types(inexact(result_type(*operands)), FLOAT32)


def rounded(results: Any, *operands: Array) -> Any:
    """The results, with float32 ones in float16 if that is the operands' dtype."""
    if result_type(*operands) != FLOAT16:
        return results
    return map_leaves(lambda x: astype(x, FLOAT16) if x.dtype == FLOAT32 else x, results)


def as_matrices(a: Array) -> Array:
    if a.ndim < 2:
        raise LinAlgError("a matrix has at least two dimensions; reshape the array")
    return astype(a, working_dtype(a))


def check_square(a: Array) -> None:
    if a.ndim < 2 or not may_equal(*a.actual_shape[-2:]):
        raise LinAlgError("expected a square matrix, or a stack of them on the last two axes")


def _as_squares(a: Array) -> Array:
    check_square(a)
    return as_matrices(a)


# Inverses and linear systems.


@numeric("linalg.inv")
def inv(a: Array) -> Array:
    """The inverse."""
    return rounded(solvers.inv(_as_squares(a)), a)


@numeric("linalg.solve")
def solve(a: Array, b: Array) -> Array:
    """The `x` for which `a @ x` is `b`, which is a stack of matrices or one vector.

    As in MXNet and NumPy 1, a `b` of the shape `a.shape[:-1]` is a stack of vectors.
    """
    check_square(a)
    if b.ndim == 0:
        raise ArgumentError("the right-hand side must be a vector or a matrix")
    dtype, has_vectors = working_dtype(a, b), b.ndim == 1 or b.actual_shape == a.actual_shape[:-1]
    x = solvers.solve(astype(a, dtype), astype(as_column(b) if has_vectors else b, dtype))
    return rounded(reshape(x, shape=x.shape[:-1]) if has_vectors else x, a, b)


@numeric("linalg.tensorinv")
def tensorinv(a: Array, ind: int = 2) -> Array:
    """The inverse with respect to `tensordot` over the first `ind` axes."""
    if ind <= 0:
        raise ArgumentError(f"ind must be positive, not {ind}")
    rows, columns = a.shape[:ind], a.shape[ind:]
    inverse = inv(reshape(a, shape=(math.prod(rows), math.prod(columns))))
    return reshape(inverse, shape=(*columns, *rows))


@numeric("linalg.tensorsolve")
def tensorsolve(a: Array, b: Array, axes: AxisLike = None) -> Array:
    """The `x` for which `tensordot(a, x, x.ndim)` is `b`, once `axes` of `a` are moved last."""
    if axes is not None:
        moved = as_axes(axes, a.ndim)
        a = transpose(a, axes=(*(i for i in range(a.ndim) if i not in moved), *moved))
    rows, columns = a.shape[: b.ndim], a.shape[b.ndim :]
    x = solve(reshape(a, shape=(math.prod(rows), math.prod(columns))), ravel(b))
    return reshape(x, shape=columns or a.shape)  # As NumPy has it, for one equation.


@numeric("linalg.pinv")
def pinv(
    a: Array,
    rcond: Numeric | None = None,
    hermitian: bool = False,
    *,
    rtol: Numeric | None = _PINV_CUTOFF,
) -> Array:
    """The pseudo-inverse. Singular values up to `rcond` or `rtol` times the largest count as 0."""
    if rcond is not None and not (type(rtol) is float and rtol == _PINV_CUTOFF):
        raise ArgumentError("give rcond or rtol, not both")
    x = matrices.mirror_lower(_as_squares(a)) if hermitian else as_matrices(a)
    cutoff = rtol if rcond is None else rcond
    if cutoff is None:
        cutoff = max(x.shape[-2:]) * matrices.epsilon(x)
    truncates = type(cutoff) is Array or cutoff > _PINV_CUTOFF
    cutoff = as_array(cutoff, matrices.real_dtype(x.dtype))
    return rounded(spectra.pinv(x, cutoff, truncates=truncates)[0], a)


@numeric("linalg.lstsq", outputs=lambda _: 4)
def lstsq(a: Array, b: Array, rcond: float | None = None) -> tuple[Array, Array, Array, Array]:
    """The least-squares solution, its squared residuals, the rank and the singular values.

    The residuals are empty unless `a` is tall and of full rank.
    """
    if a.ndim != 2 or b.ndim not in (1, 2) or a.actual_shape[0] != b.actual_shape[0]:
        raise LinAlgError("expected a matrix, and a vector or a matrix with as many rows")
    dtype = inexact(result_type(a, b))
    double = numpy.promote_types(dtype, FLOAT64)
    matrix, goal = astype(a, double), astype(as_column(b) if b.ndim == 1 else b, double)
    rows, columns = (as_array(length, FLOAT64) for length in a.shape)
    if rcond is None:
        cutoff = where(rows > columns, rows, columns) * _EPSILON
    else:  # LAPACK takes the machine's precision in place of a share that makes no sense.
        cutoff = as_array(rcond if 0 < rcond < 1 else _EPSILON / 2, FLOAT64)
    inverse, s = spectra.pinv(matrix, cutoff, truncates=rcond is not None and _EPSILON < rcond < 1)
    x = matmul(inverse, goal)
    x = x + matmul(inverse, goal - matmul(matrix, x))  # Regains the digits that an inverse loses.
    rank = _count(s > cutoff * matrices.largest(s))

    errors = goal - matmul(matrix, x)
    squares = matrices.column_sums(astype(errors * matrices.conj(errors), FLOAT64))
    is_reported = broadcast_to(equal(rank, a.shape[1]) & (rows > columns), shape=squares.shape)
    residuals = take(squares, mask_positions(is_reported, shape=squares.shape), axis=0)
    real = matrices.real_dtype(dtype)
    x = astype(ravel(x) if b.ndim == 1 else x, dtype)
    return x, astype(residuals, real), astype(rank, INT32), astype(s, real)


def _count(mask: Array) -> Array:
    return sum_(astype(mask, INT64), axes=(mask.ndim - 1,), keepdims=False)


@numeric("linalg.matrix_power")
def matrix_power(a: Array, n: int) -> Array:
    """The product of `n` copies of `a`, or of its inverse if `n` is negative."""
    check_square(a)
    n = operator.index(n)
    if n == 0:  # Choosing between the two keeps `a` on the tape, with a gradient of zero.
        return where(full_like(a, False, numpy.dtype(bool)), a, matrices.eye_like(a))
    if n == 1:
        return a
    base = widened(a)
    base = result = inv(base) if n < 0 else identity(base)
    for bit in f"{abs(n):b}"[1:]:
        result = matmul(result, result)
        result = matmul(result, base) if bit == "1" else result
    return rounded(result, a)


# Determinants and rank.


@numeric("linalg.det")
def det(a: Array) -> Array:
    """The determinant."""
    return rounded(solvers.det(_as_squares(a)), a)


@numeric("linalg.slogdet", outputs=lambda _: 2)
def slogdet(a: Array) -> tuple[Array, Array]:
    """The sign of the determinant, and the logarithm of its magnitude."""
    return _RESULTS.SlogdetResult(*rounded(solvers.slogdet(_as_squares(a)), a))


@numeric("linalg.matrix_rank")
def matrix_rank(
    A: Array, tol: Numeric | None = None, hermitian: bool = False, *, rtol: Numeric | None = None
) -> Array:
    """How many singular values exceed `tol`, or `rtol` times the largest."""
    if tol is not None and rtol is not None:
        raise ArgumentError("give tol or rtol, not both")
    if A.ndim < 2:
        return astype(_count(astype(ravel(A), numpy.dtype(bool))) > 0, INT64)
    s = svd(as_matrices(A), compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return _count(s > as_column(as_array(tol, s.dtype)))
    if rtol is None:
        rows, columns = (as_array(length, s.dtype) for length in A.shape[-2:])
        rtol = where(rows > columns, rows, columns) * matrices.epsilon(s)
    return _count(s > as_column(as_array(rtol, s.dtype)) * matrices.largest(s))


# Factorizations.


@numeric("linalg.cholesky")
def cholesky(a: Array, /, *, upper: bool = False) -> Array:
    """The triangular factor of a positive definite matrix. Only that triangle of `a` is read."""
    x = _as_squares(a)
    factor = adjoint(factorizations.cholesky(adjoint(x))) if upper else factorizations.cholesky(x)
    return rounded(factor, a)


@numeric("linalg.qr", outputs=lambda arguments: 1 if arguments["mode"] == "r" else 2)
def qr(a: Array, mode: str = "reduced") -> Any:
    """Orthonormal columns `Q` and an upper triangle `R` whose product is `a`."""
    if mode not in ("reduced", "complete", "r"):
        return NotImplemented
    q, r = rounded(factorizations.qr(as_matrices(a), complete=mode == "complete"), a)
    return r if mode == "r" else _RESULTS.QRResult(q, r)


def _is_upper(triangle: str) -> bool:
    if triangle.upper() not in ("L", "U"):
        raise ArgumentError(f"UPLO must be 'L' or 'U', not {triangle!r}")
    return triangle.upper() == "U"


@numeric("linalg.eigh", outputs=lambda _: 2)
def eigh(a: Array, UPLO: str = "L") -> tuple[Array, Array]:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix, from one triangle."""
    return _RESULTS.EighResult(*rounded(spectra.eigh(_as_squares(a), upper=_is_upper(UPLO)), a))


@numeric("linalg.eigvalsh")
def eigvalsh(a: Array, UPLO: str = "L") -> Array:
    """The ascending eigenvalues of a Hermitian matrix, from one triangle."""
    return rounded(spectra.eigvalsh(_as_squares(a), upper=_is_upper(UPLO)), a)


@numeric("linalg.eig", outputs=lambda _: 2)
def eig(a: Array) -> Any:
    """The eigenvalues and eigenvectors. For a real matrix they are complex only if they must be."""
    return _RESULTS.EigResult(*rounded(spectra.eig(_as_squares(a)), a))


@numeric("linalg.eigvals")
def eigvals(a: Array) -> Array:
    """The eigenvalues; see `eig`."""
    return eig(a).eigenvalues


def _svd_outputs(arguments: Arguments) -> int:
    return 3 if arguments["compute_uv"] else 1


@numeric("linalg.svd", outputs=_svd_outputs)
def svd(
    a: Array, full_matrices: bool | None = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """`U`, the descending singular values `S`, and `Vh`, such that `a` is `U @ diag(S) @ Vh`.

    With `full_matrices=None`, as `mx.np` has it, `U` is square and `Vh` has a row for each value.
    """
    if not compute_uv:
        return rounded(_hermitian_svdvals(a), a) if hermitian else svdvals(a)
    x = as_matrices(a)
    if full_matrices is None:
        full_matrices = x.actual_shape[-2] > x.actual_shape[-1]
    factors = _hermitian_svd(x) if hermitian else spectra.svd(x, complete=bool(full_matrices))
    return _RESULTS.SVDResult(*rounded(factors, a))


@numeric("linalg.svdvals")
def svdvals(x: Array, /) -> Array:
    """The singular values, in descending order."""
    return rounded(spectra.svdvals(as_matrices(x)), x)


def _by_magnitude(w: Array) -> tuple[Array, Array]:
    last = w.ndim - 1
    order = flip(argsort(absolute(w), axis=last), last)
    return take_along_axis(w, order, axis=last), order


def _hermitian_svdvals(a: Array) -> Array:
    return absolute(_by_magnitude(eigvalsh(as_matrices(a)))[0])


def _hermitian_svd(a: Array) -> list[Array]:
    w, v = eigh(a)
    w, order = _by_magnitude(w)
    u = take_along_axis(v, as_row(order), axis=v.ndim - 1)
    return [u, absolute(w), adjoint(where(as_row(w < 0), -u, u))]
