"""What SciPy's linear algebra has beyond NumPy's."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy
from scipy import linalg

from opgraft._core.dim import smaller
from opgraft._core.errors import ArgumentError, LinAlgError
from opgraft._core.op import ZERO, Call, Gradient, ShapesOnly
from opgraft._core.pullback import gradient_through
from opgraft._core.types import INT32, INT64, DType, Tensor, TensorType, broadcast_shapes
from opgraft._ops.chain import times
from opgraft._ops.create import full, iota, zeros
from opgraft._ops.elementwise import absolute, astype, equal, stop_gradient, where
from opgraft._ops.gather import scatter_along_axis, take
from opgraft._ops.index import ALL, getitem, slice_axis
from opgraft._ops.linalg import factorizations, solvers, spectra
from opgraft._ops.linalg.matrices import (
    ROUNDING,
    adjoint,
    as_column,
    as_row,
    column_sums,
    conj,
    mirror_lower,
    product,
    real_dtype,
    unless_unused,
)
from opgraft._ops.linalg.products import chained
from opgraft._ops.reduce import max_, sum_
from opgraft._ops.scipy.kernels import by_scipy, on_stacks, variant_of
from opgraft._ops.shape import concatenate, reshape, swap_axes

_UNBLOCKED = 32  # Up to this order, LAPACK has no use for more than its least workspace.


@functools.cache
def _routine(name: str, dtype: DType) -> Any:
    find = linalg.get_blas_funcs if name in ("trsm", "trsv") else linalg.get_lapack_funcs
    return find(name, dtype=dtype)


@by_scipy(lambda *types: types, multiple=True, batch=lambda op, *arrays: op(*arrays))
def check_finite(*arrays: Tensor) -> Sequence[Tensor]:
    """The arrays, if they are finite. A sum tells that soonest, unless it overflows."""
    for x in arrays:
        flat = x.ravel("K")
        if not abs(flat.sum()) < numpy.inf and not numpy.isfinite(flat).all():
            raise ArgumentError("array must not contain infs or NaNs")
    return arrays


check_finite.gradient = ShapesOnly(lambda grads, _call: grads)


# NumPy has these too. It computes singles as doubles, and looks for no structure.


@variant_of(solvers.solve)
def solve(a: Tensor, b: Tensor) -> Tensor:
    return linalg.solve(a, b, check_finite=False)


@variant_of(solvers.inv)
def inv(a: Tensor) -> Tensor:
    return linalg.inv(a, check_finite=False)


@variant_of(factorizations.qr)
def qr(a: Tensor, *, complete: bool) -> Tensor:
    return linalg.qr(a, mode="full" if complete else "economic", check_finite=False)


@variant_of(spectra.svd)
def svd(a: Tensor, *, complete: bool) -> Tensor:
    return linalg.svd(a, complete, check_finite=False)


@variant_of(spectra.svd)
def svd_by_qr(a: Tensor, *, complete: bool) -> Tensor:
    return linalg.svd(a, complete, check_finite=False, lapack_driver="gesvd")


@variant_of(spectra.svdvals)
def svdvals(a: Tensor) -> Tensor:
    return linalg.svdvals(a, check_finite=False)


@variant_of(spectra.eigvalsh)
def eigvalsh(a: Tensor, *, upper: bool) -> Tensor:
    return linalg.eigvalsh(a, lower=not upper, check_finite=False)


@variant_of(spectra.eigh)
def eigh(a: Tensor, *, upper: bool) -> Tensor:
    """SciPy's method gives the vectors other signs than NumPy's."""
    if len(a) <= _UNBLOCKED:
        name = "heevr" if a.dtype.kind == "c" else "syevr"
        values, vectors, *_, failure = _routine(name, a.dtype)(a, lower=not upper)
        if not failure:
            return values, vectors
    return linalg.eigh(a, lower=not upper, check_finite=False)


# Triangular systems.


def triangle(x: Tensor, *, lower: bool, strictly: bool = False) -> Tensor:
    """Whether each element of a matrix lies in one of its triangles."""
    row, column = as_column(iota.beside(x, length=x.shape[-2])), iota.beside(x, length=x.shape[-1])
    inner, outer = (column, row) if lower else (row, column)
    return inner < outer if strictly else inner <= outer


def _solution_type(a: TensorType, b: TensorType, **_how: object) -> TensorType:
    return solvers.solution_type(a._replace(shape=(*a.shape[:-2], a.shape[-1], a.shape[-1])), b)


@on_stacks(_solution_type)
def solve_triangular(
    a: Tensor, b: Tensor, *, lower: bool, transposed: bool, unit: bool = False, checks: bool = False
) -> Tensor:
    """With `unit` the diagonal is taken for ones. With `checks` a zero on it is an error."""
    if a.shape != (len(b), len(b)):
        raise ArgumentError("expected a square matrix, and a right-hand side of as many rows")
    if checks and not a.diagonal().all():
        raise LinAlgError("singular matrix: its diagonal has a zero")
    if not a.flags.f_contiguous:
        a, lower, transposed = a.T, not lower, not transposed
    if b.shape[1] == 1:
        return _routine("trsv", a.dtype)(a, b[:, 0], 1, 0, lower, transposed, unit)[:, None]
    return _routine("trsm", a.dtype)(1, a, b.T, 1, lower, not transposed, unit).T


def _triangular_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    (a, _), (x,), how = call.inputs, call.outputs, call.attrs
    of_b = solve_triangular(a, grads[0], **{**how, "transposed": not how["transposed"]})
    of_b = unless_unused(of_b, grads)
    if not call.wanted[0]:
        return [None, of_b]
    left, right = (x, -of_b) if how["transposed"] else (-of_b, x)
    is_read = triangle(a, lower=how["lower"], strictly=how.get("unit", False))
    is_outer = type(count := x.shape[-1]) is int and count == 1  # That need not be stored.
    return [where(is_read, (times if is_outer else chained)(left, swap_axes(right)), 0), of_b]


solve_triangular.gradient = Gradient(_triangular_gradient)


# Cholesky's factorization.


@on_stacks(lambda a, **_how: solvers.square_type(a))
def cholesky(a: Tensor, *, lower: bool, clean: bool) -> Tensor:
    """The other triangle is zero if it is to be `clean`, and otherwise that of `a`."""
    if a.shape[0] != a.shape[1]:
        raise ArgumentError("expected a square matrix")
    # The transpose is in LAPACK's order, and so is copied as it lies.
    factor, failure = _routine("potrf", a.dtype)(a.T, not lower, clean)
    if failure:
        raise LinAlgError(f"{failure}-th leading minor of the array is not positive definite")
    return factor.T


def _cholesky_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    (g,), (factor,), lower = grads, call.outputs, call.attrs["lower"]
    is_read = triangle(factor, lower=lower)
    parts = [where(is_read, x, 0) for x in (g, factor)]
    of_factor, factor = parts if lower else map(swap_axes, parts)
    as_lower = Call([factor], [factor], {}, call.wanted)
    (of_a,) = factorizations.cholesky.gradient.pull([of_factor], as_lower)
    of_a = of_a if lower else swap_axes(of_a)
    return [of_a if call.attrs["clean"] else where(is_read, of_a, g)]


cholesky.gradient = Gradient(_cholesky_gradient)


# LU.


@on_stacks(lambda a: [a, TensorType(a.shape[:-1], INT32)], multiple=True)
def lu_factor(a: Tensor) -> Tensor:
    """Both triangles of a square matrix, and the row with which each was exchanged."""
    lu, pivots, failure = _routine("getrf", a.dtype)(a)
    return linalg.lu_factor(a, check_finite=False) if failure else (lu, pivots)  # SciPy warns.


@on_stacks(lambda pivots: pivots._replace(dtype=INT64), rank=1)
def row_order(pivots: Tensor) -> Tensor:
    """The order in which those exchanges leave the rows."""
    if pivots.astype("uint64").max() >= len(pivots):
        raise ArgumentError("a pivot lies outside the matrix")
    rows = numpy.arange(len(pivots), dtype=float)[:, None]
    return linalg.lapack.dlaswp(rows, pivots.astype(INT32))[:, 0].astype(INT64)


row_order.derive(ZERO)


def unpivoted(x: Tensor, pivots: Tensor) -> Tensor:
    """`x` with the exchanges of rows undone."""
    rows = as_column(row_order(pivots))
    return scatter_along_axis(x, rows, axis=x.ndim - 2, length=x.shape[-2])


def _lu_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    (lu, pivots), g = call.outputs, grads[0]
    if g is None:
        return [ZERO]
    is_upper = triangle(lu, lower=False)
    of_lower, of_upper = where(is_upper, 0, g), where(is_upper, g, 0)
    core = where(
        is_upper,
        chained(of_upper, swap_axes(where(is_upper, lu, 0))),
        chained(swap_axes(where(is_upper, 0, lu)), of_lower) + of_lower,
    )
    core = swap_axes(solve_triangular(lu, swap_axes(core), lower=False, transposed=False))
    core = solve_triangular(lu, core, lower=True, transposed=True, unit=True)
    return [unless_unused(unpivoted(core, pivots), [g])]


lu_factor.gradient = Gradient(_lu_gradient)


# Banded systems. Row `above + i - j` of a band has element (i, j) in column j.


@on_stacks(_solution_type)
def solve_banded(band: Tensor, b: Tensor, *, above: int) -> Tensor:
    if len(band) == 3 and above == 1 and band.shape[1] == len(b) > 1:
        *_, x, failure = _routine("gtsv", b.dtype)(band[2, :-1], band[1], band[0, 1:], b)
        if not failure:
            return x
    return linalg.solve_banded((len(band) - 1 - above, above), band, b, check_finite=False)


def _banded_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    (band, _), (x,), above = call.inputs, call.outputs, call.attrs["above"]
    *stack, width, order = band.shape
    diagonal = as_column(iota.beside(x, length=width))
    row = diagonal - above + iota.beside(x, length=order)
    is_inside = (row >= 0) & (row < order)
    row = where(is_inside, row, 0)
    # Column `j` of the transpose is row `j`, whose elements lie on the diagonals in reverse.
    column = diagonal - (width - 1 - above) + iota.beside(x, length=order)
    has_column = (column >= 0) & (column < order)
    places = where(has_column, (width - 1 - diagonal) * order + column, 0)
    turned = take(reshape(band, shape=(*stack, width * order)), places, axis=len(stack))
    of_b = solve_banded(where(has_column, turned, 0), grads[0], above=width - 1 - above)
    of_b = unless_unused(of_b, grads)
    if not call.wanted[0]:
        return [None, of_b]
    beside = reshape(x, shape=(*x.shape[:-2], 1, *x.shape[-2:]))
    terms = times(take(of_b, row, axis=x.ndim - 2), beside)
    return [where(is_inside, -sum_(terms, axes=(x.ndim,), keepdims=False), 0), of_b]


solve_banded.gradient = Gradient(_banded_gradient)


# The exponential.


@on_stacks(solvers.square_type)
def expm(a: Tensor) -> Tensor:
    return linalg.expm(a)


def _expm_rule(g: Tensor, _out: Tensor, a: Tensor) -> Tensor:
    """It is a corner of the exponential of `[[a.T, g], [0, a.T]]`.

    A large `g` would have that matrix scaled down further than `a` needs, at a loss of digits.
    """
    rows, columns, order = a.ndim - 2, a.ndim - 1, a.shape[-1]
    size = stop_gradient(max_(absolute(g), axes=(rows, columns), keepdims=True))
    size, a = astype(where(equal(size, 0), 1, size), g.dtype), swap_axes(a)
    top, bottom = (concatenate(*x, axis=columns) for x in ((a, g / size), (zeros(a.shape, a), a)))
    corner = (*[ALL] * rows, slice(None, order), slice(order, None))
    whole = expm(concatenate(top, bottom, axis=rows))
    return unless_unused(getitem(whole, key=corner) * size, [g])


expm.derive(_expm_rule)


# These take their gradients from the same results by other means.


def _eigenpairs_type(*matrices: TensorType, **how: Any) -> list[TensorType]:
    order, dtype = matrices[0].shape[-1], matrices[0].dtype
    first, last = how["subset_by_index"] or (0, order - 1)
    stack, count = broadcast_shapes(*(x.shape[:-2] for x in matrices)), last + 1 - first
    values = TensorType((*stack, count), real_dtype(dtype))
    return [values] if how["eigvals_only"] else [values, TensorType((*stack, order, count), dtype)]


def _eigenpairs_in_ops(a: Tensor, *b: Tensor, **how: Any) -> list[Tensor]:
    """A second matrix is factored away, and the vectors are turned to be SciPy's."""
    whole, *other = (mirror_lower(x if how["lower"] else adjoint(x)) for x in (a, *b))
    if other:
        inverse = solvers.triangular_inverse(factorizations.cholesky(*other))
        whole = product(inverse, whole, adjoint(inverse))
    first, last = how["subset_by_index"] or (0, a.shape[-1] - 1)
    pairs = spectra.eigh(whole, upper=False)
    values, vectors = (slice_axis(x, x.ndim - 1, slice(first, last + 1)) for x in pairs)
    if how["eigvals_only"]:
        return [values]
    vectors = product(adjoint(inverse), vectors) if other else vectors
    theirs = eigenpairs(a, *b, **how)[1]
    overlap = stop_gradient(column_sums(conj(vectors) * theirs))
    return [values, vectors * as_row(overlap / astype(absolute(overlap), a.dtype))]


@on_stacks(_eigenpairs_type, gradient_through(_eigenpairs_in_ops, "eigh", True), multiple=True)
def eigenpairs(*matrices: Tensor, **how: Any) -> Tensor:
    """`eigh` with its other options."""
    result = linalg.eigh(*matrices, check_finite=False, **how)
    return [result] if how["eigvals_only"] else result


def _least_squares_type(a: TensorType, b: TensorType, **_how: object) -> list[TensorType]:
    values = TensorType((smaller(*a.shape),), real_dtype(a.dtype))
    return [TensorType((a.shape[1], b.shape[1]), a.dtype), values, TensorType((), INT64)]


def _least_squares_in_ops(a: Tensor, b: Tensor, *, cond: float, driver: str | None) -> list[Tensor]:
    cutoff = full.beside(a, shape=(), value=cond, dtype=real_dtype(a.dtype))
    inverse, values = spectra.pinv(a, cutoff, truncates=cond > ROUNDING)
    return [product(inverse, b), values]


@by_scipy(_least_squares_type, multiple=True)
def least_squares(a: Tensor, b: Tensor, *, cond: float, driver: str | None) -> Tensor:
    """The solution, the singular values and the rank."""
    x, _, rank, values = linalg.lstsq(a, b, cond, check_finite=False, lapack_driver=driver)
    if values is None:  # The driver has no use for them.
        values = numpy.zeros(min(a.shape), real_dtype(a.dtype))
    return x, values, numpy.array(rank, INT64)


least_squares.gradient = gradient_through(_least_squares_in_ops, "lstsq", True)
