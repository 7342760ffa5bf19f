"""NumPy's norms and condition numbers. Like `abs`, a norm has the gradient 0 at zero."""

from __future__ import annotations

import math

from opgraft._arrays.likes import AxisLike
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, LinAlgError
from opgraft._core.types import as_axes
from opgraft._operators.numpy.linalg import as_matrices, check_square, rounded, working_dtype
from opgraft._operators.table import numeric
from opgraft._ops.elementwise import (
    absolute,
    astype,
    detach,
    equal,
    imaginary_part,
    isinf,
    maximum,
    not_equal,
    real_part,
    where,
)
from opgraft._ops.index import slice_axis
from opgraft._ops.linalg import matrices, solvers, spectra
from opgraft._ops.norms import root_of_squares
from opgraft._ops.reduce import Axes, count, max_, min_, peak, reduced_shape, sum_
from opgraft._ops.shape import reshape, stack, transpose


def euclidean(x: Array, axes: Axes, keepdims: bool) -> Array:
    """The root of the sum of the squared magnitudes."""
    if x.dtype.kind != "c":
        return root_of_squares(x, 1, axes=axes, keepdims=keepdims, eps=0.0)
    norms = euclidean(stack([real_part(x), imaginary_part(x)], x.ndim), (*axes, x.ndim), False)
    return reshape(norms, shape=reduced_shape(x.shape, axes, keepdims))


@numeric("linalg.norm")
def norm(
    x: Array, ord: float | str | None = None, axis: AxisLike = None, keepdims: bool = False
) -> Array:
    """A vector norm over one axis or a matrix norm over two; by default Euclid's, over all."""
    axes = as_axes(axis, x.ndim)
    ord = float(ord) if ord in ("inf", "-inf") else ord  # MXNet's spelling.
    if len(axes) == 1 or (axis is None and ord is None):
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ArgumentError("a norm is over one axis or two; name them, or use vector_norm")
    return _finished(_of_matrices(astype(x, working_dtype(x)), ord, axes), x, axes, keepdims)


@numeric("linalg.vector_norm")
def vector_norm(
    x: Array, /, *, axis: AxisLike = None, keepdims: bool = False, ord: float | str | None = 2
) -> Array:
    """The norm of order `ord` over some axes, by default all."""
    axes = as_axes(axis, x.ndim)
    return _finished(_of_vectors(astype(x, working_dtype(x)), ord, axes), x, axes, keepdims)


@numeric("linalg.matrix_norm")
def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | str | None = "fro") -> Array:
    """The norm of each matrix: 'fro', 'nuc', or 1, 2 or infinity of either sign."""
    return norm(x, ord, (-2, -1), keepdims)


def _finished(norms: Array, x: Array, axes: Axes, keepdims: bool) -> Array:
    return rounded(reshape(norms, shape=reduced_shape(x.shape, axes, keepdims)), x)


def _of_vectors(x: Array, order: float | str | None, axes: Axes) -> Array:
    """The norms, with `axes` kept."""
    if isinstance(order, str):
        raise ArgumentError(f"vectors have no norm of order {order!r}; give a number")
    order = 2 if order is None else float(order)
    if order == 0:
        return _total(astype(not_equal(x, 0), matrices.real_dtype(x.dtype)), axes)
    if order == 1:
        return _total(absolute(x), axes)
    if math.isinf(order):
        # An empty vector has the largest magnitude 0. One whose length is traced must not be empty.
        length = count(x.shape, axes)
        if order > 0 and type(length) is int and length == 0:
            return _total(absolute(x), axes)
        return (max_ if order > 0 else min_)(absolute(x), axes=axes, keepdims=True)
    return euclidean(x, axes, True) if order == 2 else _of_order(absolute(x), order, axes)


def _of_order(sizes: Array, order: float, axes: Axes) -> Array:
    """The norms of magnitudes, in units of the one that weighs most, so that no power overflows."""
    if order > 0:
        chief = maximum(peak(sizes, axes=axes, keepdims=True), 0)
    else:
        chief = -peak(-sizes, axes=axes, keepdims=True)
    is_chief = equal(chief, 0) | isinf(chief)  # Then the others make no difference.
    # Below order 1 a power is nearer to 1 than its base, and a ratio might underflow.
    unit = 1 if 0 < order < 1 else where(is_chief, 1, detach(chief))
    is_idle = equal(sizes, 0) | isinf(sizes) | is_chief
    total = _total(where(is_idle, 0, where(is_idle, 1, sizes / unit) ** order), axes)
    return where(is_chief, chief, where(is_chief, 1, total) ** (1 / order) * unit)


def _total(x: Array, axes: Axes) -> Array:
    return sum_(x, axes=axes, keepdims=True)


def _of_matrices(x: Array, order: float | str | None, axes: Axes) -> Array:
    """The norms, in any shape that has them in order."""
    rows, columns = axes
    if order in (None, "fro", "f"):
        return _of_vectors(x, 2, axes)
    if order in ("nuc", 2, -2):
        s = spectra.svdvals(
            transpose(x, axes=(*(i for i in range(x.ndim) if i not in axes), *axes))
        )
        return _of_vectors(s, 1 if order == "nuc" else float(order) * math.inf, (s.ndim - 1,))
    if order in (1, -1):
        return _of_vectors(_of_vectors(x, 1, (rows,)), order * math.inf, (columns,))
    if order in (math.inf, -math.inf):
        return _of_vectors(_of_vectors(x, 1, (columns,)), order, (rows,))
    raise ArgumentError(
        f"matrices have no norm of order {order!r}; use 'fro', 'nuc', or 1, 2 or inf of either sign"
    )


@numeric("linalg.cond")
def cond(x: Array, p: float | str | None = None) -> Array:
    """The condition number in the norm of order `p`, by default 2. It is infinite if singular."""
    a = as_matrices(x)
    if 0 in a.actual_shape[-2:]:
        raise LinAlgError("an empty matrix has no condition number")
    if p in (None, 2, -2):
        s = spectra.svdvals(a)
        first, last = (slice_axis(s, s.ndim - 1, end) for end in (0, -1))
        above, below = (last, first) if p == -2 else (first, last)
        is_infinite = equal(below, 0)
        ratio = above / where(is_infinite, 1, below)
    else:
        check_square(a)
        inverse, is_infinite = solvers.inverse_where_regular(a)
        ratio = matrix_norm(a, ord=p) * matrix_norm(inverse, ord=p)
    reason = "cond has no gradient at a singular matrix"
    return rounded(matrices.with_poles(ratio, is_infinite, reason=reason), x)
