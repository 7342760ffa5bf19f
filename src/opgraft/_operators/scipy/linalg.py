"""`scipy.linalg`. NumPy's ops serve wherever they give the same results as quickly."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy
import scipy

from opgraft._arrays.promotion import as_array, filled
from opgraft._core.array import Array
from opgraft._core.op import Op
from opgraft._core.types import BOOL, FLOAT64, Shape, broadcast_shapes
from opgraft._operators.numpy import norms
from opgraft._operators.scipy.table import (
    as_floats,
    functions_of,
    is_empty,
    settled,
    settled_option,
)
from opgraft._operators.table import Nested
from opgraft._ops.create import iota, zeros
from opgraft._ops.elementwise import absolute, astype, where
from opgraft._ops.fourier import with_zeros
from opgraft._ops.gather import take, take_along_axis
from opgraft._ops.index import flip, slice_axis
from opgraft._ops.linalg import factorizations, solvers, spectra
from opgraft._ops.linalg.matrices import (
    adjoint,
    as_column,
    column_sums,
    conj,
    epsilon,
    eye_like,
    mirror_lower,
    product,
    real_dtype,
)
from opgraft._ops.scipy import linalg as ops
from opgraft._ops.shape import broadcast_to, concatenate, reshape, swap_axes

function = functions_of("scipy.linalg")
# SciPy 1.18 treats one matrix as it does a stack in `lstsq` and `cho_factor`, with other results.
_IS_REVISED = tuple(map(int, scipy.__version__.split(".")[:2])) >= (1, 18)
_SMALL_ORDER = 64  # Up to this, the time goes on SciPy's checks rather than on LAPACK.
_TRANSPOSITIONS = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}
_TRIANGLES = {"lower triangular": True, "upper triangular": False}
_WIDTHS = {"diagonal": 0, "tridiagonal": 1}


def _checked(check_finite: bool, *arrays: Array) -> list[Array]:
    return ops.check_finite(*as_floats(*arrays)) if check_finite else as_floats(*arrays)


def _are_matrices(*arrays: Array) -> bool:
    return not is_empty(*arrays) and all(x.ndim >= 2 for x in arrays)


def _is_square(a: Array) -> bool:
    return _are_matrices(a) and a.actual_shape[-1] == a.actual_shape[-2]


def _has_rows(b: Array, count: int) -> bool:
    return b.ndim > 0 and not is_empty(b) and b.actual_shape[-min(b.ndim, 2)] == count


def _is_system(a: Array, b: Array) -> bool:
    return _is_square(a) and _has_rows(b, a.actual_shape[-1])


def _is_large(a: Array) -> bool:
    return max(a.actual_shape[-2:]) > _SMALL_ORDER


def _is_single(a: Array) -> bool:
    return a.dtype.char in "fF"


def _quicker(numpys: Op, scipys: Op, a: Array) -> Op:
    return scipys if _is_single(a) and _is_large(a) else numpys


def _as_columns(b: Array) -> Array:
    return as_column(b) if b.ndim == 1 else b


def _shaped_like(b: Array, x: Array) -> Array:
    return reshape(x, shape=x.shape[:-1]) if b.ndim == 1 else x


# Linear systems.


def _read_as(a: Array, structure: str | None, lower: bool) -> Array:
    """The whole matrix that `a` stands for."""
    if structure in ("sym", "symmetric"):
        return where(ops.triangle(a, lower=lower), a, swap_axes(a))
    if structure in ("her", "hermitian"):
        return mirror_lower(a if lower else adjoint(a))
    if structure in _WIDTHS:
        positions = iota.beside(a, length=a.shape[-1])
        return where(absolute(as_column(positions) - positions) <= _WIDTHS[structure], a, 0)
    return a


def _solved(a: Array, b: Array, structure: str | None, lower: bool) -> Array:
    if structure in ("pos", "positive definite"):
        return _by_cholesky(ops.cholesky(a, lower=lower, clean=False), b, lower)
    if structure in _TRIANGLES:
        return ops.solve_triangular(
            a, b, lower=_TRIANGLES[structure], transposed=False, checks=True
        )
    return (ops.solve if _is_large(a) else solvers.solve)(_read_as(a, structure, lower), b)


@function()
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    check_finite: bool = True,
    assume_a: str | None = None,
    transposed: bool = False,
) -> Array:
    if not _is_system(a, b) or (transposed and assume_a not in (None, "gen", "general")):
        return NotImplemented
    a, right = _checked(check_finite, a, _as_columns(b))
    return _shaped_like(b, _solved(swap_axes(a) if transposed else a, right, assume_a, bool(lower)))


@function()
def inv(
    a: Array, check_finite: bool = True, assume_a: str | None = None, lower: bool = False
) -> Array:
    if not _is_square(a) or assume_a in _WIDTHS:
        return NotImplemented
    (a,) = _checked(check_finite, a)
    if assume_a in (None, "gen", "general"):
        return (ops.inv if _is_large(a) else solvers.inv)(a)
    return _solved(a, eye_like(a), assume_a, bool(lower))


@function()
def det(a: Array, check_finite: bool = True) -> Array:
    if not _is_square(a):
        return NotImplemented
    return solvers.det(*_checked(check_finite, *as_floats(a, at_least=FLOAT64)))


@function()
def solve_triangular(
    a: Array,
    b: Array,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    check_finite: bool = True,
) -> Array:
    if not _is_system(a, b) or trans not in _TRANSPOSITIONS:
        return NotImplemented
    (a, right), turns = _checked(check_finite, a, _as_columns(b)), _TRANSPOSITIONS[trans]
    how = {"lower": bool(lower), "unit": bool(unit_diagonal), "checks": not unit_diagonal}
    x = ops.solve_triangular(conj(a) if turns == 2 else a, right, transposed=turns > 0, **how)
    return _shaped_like(b, x)


@function()
def solve_banded(l_and_u: Sequence[int], ab: Array, b: Array, check_finite: bool = True) -> Array:
    below, above = map(operator.index, l_and_u)
    fits = _are_matrices(ab) and ab.actual_shape[-2] == below + above + 1
    if not (fits and _has_rows(b, ab.actual_shape[-1])):
        return NotImplemented
    return _shaped_like(
        b, ops.solve_banded(*_checked(check_finite, ab, _as_columns(b)), above=above)
    )


@function()
def lstsq(
    a: Array,
    b: Array,
    cond: float | None = None,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[Array, Array, int | numpy.int64, Array | None]:
    if a.ndim != 2 or b.ndim > 2 or is_empty(a) or not _has_rows(b, a.actual_shape[0]):
        return NotImplemented
    a, right = _checked(check_finite, a, _as_columns(b))
    cond = epsilon(a) if cond is None else float(cond)
    if not 0 < cond < 1:
        return NotImplemented
    x, values, rank = ops.least_squares(a, right, cond=cond, driver=lapack_driver)
    rank, has_values = int(settled(rank)), lapack_driver != "gelsy"
    residues = filled((0,), 0, x.dtype)
    if has_values and rank == a.shape[1] < a.shape[0]:
        errors = right - product(a, x)
        residues = _shaped_like(b, column_sums(astype(errors * conj(errors), values.dtype)))
    elif _IS_REVISED and has_values and a.shape[1] < a.shape[0]:
        residues = _shaped_like(b, filled(right.shape[1:], numpy.nan, x.dtype))
    count = numpy.int64(rank) if _IS_REVISED else rank
    return _shaped_like(b, x), residues, count, values if has_values else None


@function()
def pinv(a: Array, rtol: float | None = None, check_finite: bool = True) -> Array:
    if not _are_matrices(a) or (rtol is not None and not rtol >= 0):
        return NotImplemented
    (a,) = _checked(check_finite, a)
    cutoff = as_array(max(a.shape[-2:]) * epsilon(a) if rtol is None else rtol, real_dtype(a.dtype))
    return spectra.pinv(a, cutoff, truncates=rtol is not None)[0]


# Cholesky's factorization and LU.


def _by_cholesky(factor: Array, b: Array, lower: bool) -> Array:
    for transposed in not lower, lower:
        own = conj(factor) if transposed else factor
        b = ops.solve_triangular(own, b, lower=lower, transposed=transposed)
    return b


@function()
def cholesky(a: Array, lower: bool = False, check_finite: bool = True) -> Array:
    if not _is_square(a):
        return NotImplemented
    return ops.cholesky(*_checked(check_finite, a), lower=bool(lower), clean=True)


@function()
def cho_factor(a: Array, lower: bool = False, check_finite: bool = True) -> tuple[Array, Any]:
    if not _is_square(a):
        return NotImplemented
    factor = ops.cholesky(*_checked(check_finite, a), lower=bool(lower), clean=_IS_REVISED)
    if a.ndim == 2 and not _IS_REVISED:
        return factor, lower
    return factor, filled(tuple(map(int, a.shape[:-2])), lower, BOOL)


@function()
def cho_solve(c_and_lower: Nested, b: Array, check_finite: bool = True) -> Array:
    factor, lower = as_array(c_and_lower[0], floats=FLOAT64), c_and_lower[1]
    flags = numpy.asarray(settled_option(lower), bool)
    if not _is_system(factor, b) or flags.any() != flags.all():
        return NotImplemented
    factor, right = _checked(check_finite, factor, _as_columns(b))
    return _shaped_like(b, _by_cholesky(factor, right, bool(flags.all())))


@function()
def lu_factor(a: Array, check_finite: bool = True) -> tuple[Array, Array]:
    return tuple(ops.lu_factor(*_checked(check_finite, a))) if _is_square(a) else NotImplemented


@function()
def lu_solve(lu_and_piv: Nested, b: Array, trans: int = 0, check_finite: bool = True) -> Array:
    lu, pivots = (as_array(x, floats=FLOAT64) for x in lu_and_piv)
    if not _is_system(lu, b) or pivots.actual_shape != lu.actual_shape[:-1]:
        return NotImplemented
    lu, x = as_floats(lu, _as_columns(b))
    stack = broadcast_shapes(lu.shape[:-2], x.shape[:-2])
    x, pivots = _stacked(_checked(check_finite, x)[0], stack, 2), _stacked(pivots, stack, 1)
    if not trans:
        x = take_along_axis(x, as_column(ops.row_order(pivots)), axis=len(stack))
    lu = conj(lu) if trans == 2 else lu
    for lower in not trans, bool(trans):
        x = ops.solve_triangular(lu, x, lower=lower, transposed=bool(trans), unit=lower)
    return _shaped_like(b, ops.unpivoted(x, pivots) if trans else x)


def _stacked(x: Array, stack: Shape, rank: int) -> Array:
    return broadcast_to(x, shape=(*stack, *x.shape[-rank:])) if stack else x


# Orthogonal factors and spectra.


@function()
def qr(a: Array, lwork: int | None = None, mode: str = "full", check_finite: bool = True) -> Any:
    if not _are_matrices(a) or mode == "raw" or (mode == "r" and a.ndim > 2):
        return NotImplemented
    (a,) = _checked(check_finite, a)
    q, r = _quicker(factorizations.qr, ops.qr, a)(a, complete=mode in ("full", "qr"))
    if mode != "r":
        return q, r
    return (concatenate(r, zeros((a.shape[0] - r.shape[0], a.shape[1]), r), axis=0),)


@function()
def svd(
    a: Array,
    full_matrices: bool = True,
    compute_uv: bool = True,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:
    if not compute_uv:
        return svdvals(a, check_finite)
    if not _are_matrices(a):
        return NotImplemented
    (a,), complete = _checked(check_finite, a), bool(full_matrices)
    if lapack_driver == "gesdd" and not _is_single(a):
        return tuple(spectra.svd(a, complete=complete))
    op = ops.svd if lapack_driver == "gesdd" else ops.svd_by_qr  # Each has signs of its own.
    return tuple(op(a, complete=complete))


@function()
def svdvals(a: Array, check_finite: bool = True) -> Array:
    if not _are_matrices(a):
        return NotImplemented
    (a,) = _checked(check_finite, a)
    return _quicker(spectra.svdvals, ops.svdvals, a)(a)


@function()
def eigh(
    a: Array,
    b: Array | None = None,
    lower: bool = True,
    eigvals_only: bool = False,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    driver: str | None = None,
) -> Any:
    given = [a] if b is None else [a, b]
    if not all(_is_square(x) and x.actual_shape[-1] == a.actual_shape[-1] for x in given):
        return NotImplemented
    subset = None if subset_by_index is None else tuple(map(operator.index, subset_by_index))
    if subset is not None and not 0 <= subset[0] <= subset[1] < a.shape[-1]:
        return NotImplemented
    a, *others = _checked(check_finite, *given)
    if others or subset or driver:
        how = {"eigvals_only": bool(eigvals_only), "subset_by_index": subset, "driver": driver}
        results = ops.eigenpairs(a, *others, lower=bool(lower), **how)
        return results[0] if eigvals_only else tuple(results)
    if eigvals_only:
        return _quicker(spectra.eigvalsh, ops.eigvalsh, a)(a, upper=not lower)
    return tuple(ops.eigh(a, upper=not lower))


@function()
def eigvalsh(
    a: Array,
    b: Array | None = None,
    lower: bool = True,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    driver: str | None = None,
) -> Array:
    return eigh(a, b, lower, True, check_finite, subset_by_index, driver)


@function()
def expm(A: Array) -> Array:
    return ops.expm(*as_floats(A)) if _is_square(A) else NotImplemented


@function()
def norm(
    a: Array,
    ord: float | str | None = None,
    axis: int | tuple[int, int] | None = None,
    keepdims: bool = False,
    check_finite: bool = True,
) -> Array:
    (a,) = _checked(check_finite, a if a.dtype.kind in "fc" else astype(a, FLOAT64))
    return norms.norm(a, ord, axis, keepdims)


# Special matrices.


@function()
def block_diag(*arrs: Array) -> Array:
    if not arrs or is_empty(*arrs):
        return NotImplemented
    dtype = numpy.result_type(*(x.dtype for x in arrs))
    blocks = [reshape(astype(x, dtype), shape=(*[1] * (2 - x.ndim), *x.shape)) for x in arrs]
    stack = broadcast_shapes(*(x.shape[:-2] for x in blocks))
    width = sum(x.shape[-1] for x in blocks)
    rows, start = [], 0
    for block in blocks:
        before, start = start, start + block.shape[-1]
        rows.append(with_zeros(_stacked(block, stack, 2), len(stack) + 1, before, width - start))
    return concatenate(*rows, axis=len(stack))


def _along_diagonals(values: Array, rows: int, columns: int, step: int) -> Array:
    """The matrix that has the `values` in order, moving by `step` down a column."""
    down = as_column(iota.beside(values, length=rows)) * step + (rows - 1) * (step < 0)
    return take(values, down + iota.beside(values, length=columns), axis=0)


def _joined(first: Array, second: Array) -> Array:
    """The vectors end to end, without the first element of the `second`."""
    dtype = numpy.result_type(first.dtype, second.dtype)
    parts = first, slice_axis(second, 0, slice(1, None))
    return concatenate(*(astype(x, dtype) for x in parts), axis=0)


def _are_vectors(*arrays: Array) -> bool:
    return not is_empty(*arrays) and all(x.ndim == 1 for x in arrays)


@function()
def toeplitz(c: Array, r: Array | None = None) -> Array:
    r = conj(c) if r is None else r
    if not _are_vectors(c, r):
        return NotImplemented
    return _along_diagonals(_joined(flip(c, 0), r), c.shape[0], r.shape[0], -1)


@function()
def hankel(c: Array, r: Array | None = None) -> Array:
    r = zeros(c.shape, c) if r is None else r
    if not _are_vectors(c, r):
        return NotImplemented
    return _along_diagonals(_joined(c, r), c.shape[0], r.shape[0], 1)


@function()
def circulant(c: Array) -> Array:
    if c.ndim == 0 or is_empty(c):
        return NotImplemented
    positions = iota.beside(c, length=c.shape[-1])
    return take(c, as_column(positions) - positions, axis=c.ndim - 1)
