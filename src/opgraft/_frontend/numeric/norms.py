"""NumPy's norms and condition numbers. Like `abs`, a norm has the gradient 0 at zero."""

from __future__ import annotations

import math
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, LinAlgError
from opgraft._core.types import FLOAT64, as_axes
from opgraft._frontend.numeric.linalg import as_matrices, check_square, rounded, working_dtype
from opgraft._frontend.promotion import filled
from opgraft._frontend.table import numeric
from opgraft._ops import matrices, solvers, spectra
from opgraft._ops.elementwise import (
    absolute,
    astype,
    detach,
    equal,
    greater,
    less,
    not_equal,
    real_part,
    sqrt,
    square,
    where,
)
from opgraft._ops.index import slice_axis
from opgraft._ops.reduce import Axes, count, max_, min_, reduced_shape, sum_
from opgraft._ops.shape import reshape, transpose

_RESCALING = 2.0**600  # Brings the square of any float64 within range. A power of two is exact.


def euclidean(x: Array, axes: Axes, keepdims: bool, root: Any = sqrt) -> Array:
    """The root of the sum of real squares, which may themselves be too large or small to hold."""
    if x.dtype != FLOAT64:
        squares = sum_(square(astype(x, FLOAT64)), axes=axes, keepdims=keepdims)
        return astype(root(squares), x.dtype)
    rough = _total(square(detach(x)), axes)
    scale = where(less(rough, 1 / _RESCALING), _RESCALING, filled((), 1, FLOAT64, x.buffer.device))
    scale = where(greater(rough, _RESCALING), 1 / _RESCALING, scale)
    norms = root(_total(square(x * scale), axes)) / scale
    return reshape(norms, shape=reduced_shape(x.shape, axes, keepdims))


@numeric("linalg.norm")
def norm(x: Array, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Array:
    """A vector norm over one axis or a matrix norm over two; by default Euclid's, over all."""
    axes = as_axes(axis, x.ndim)
    ord = float(ord) if ord in ("inf", "-inf") else ord  # MXNet's spelling.
    if len(axes) == 1 or (axis is None and ord is None):
        return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ArgumentError("a norm is over one axis or two; name them, or use vector_norm")
    return _finished(_of_matrices(astype(x, working_dtype(x)), ord, axes), x, axes, keepdims)


@numeric("linalg.vector_norm")
def vector_norm(x: Array, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Array:
    """The norm of order `ord` over some axes, by default all."""
    axes = as_axes(axis, x.ndim)
    return _finished(_of_vectors(astype(x, working_dtype(x)), ord, axes), x, axes, keepdims)


@numeric("linalg.matrix_norm")
def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    """The norm of each matrix: 'fro', 'nuc', or 1, 2 or infinity of either sign."""
    return norm(x, ord, (-2, -1), keepdims)


def _finished(norms: Array, x: Array, axes: Axes, keepdims: bool) -> Array:
    return rounded(reshape(norms, shape=reduced_shape(x.shape, axes, keepdims)), x)


def _of_vectors(x: Array, order: Any, axes: Axes) -> Array:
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
    if order == 2 and x.dtype.kind != "c":
        return euclidean(x, axes, True, _root)
    total = _total(real_part(x * matrices.conj(x)) if order == 2 else absolute(x) ** order, axes)
    return total ** (1 / order) if order < 0 else _root(total, order)


def _root(total: Array, order: float = 2) -> Array:
    is_zero = equal(total, 0)
    total = where(is_zero, 1, total)
    return where(is_zero, 0, sqrt(total) if order == 2 else total ** (1 / order))


def _total(x: Array, axes: Axes) -> Array:
    return sum_(x, axes=axes, keepdims=True)


def _of_matrices(x: Array, order: Any, axes: Axes) -> Array:
    """The norms, in any shape that has them in order."""
    rows, columns = axes
    if order in (None, "fro", "f"):
        return _of_vectors(x, 2, axes)
    if order in ("nuc", 2, -2):
        s = spectra.svdvals(
            transpose(x, axes=(*(i for i in range(x.ndim) if i not in axes), *axes))
        )
        return _of_vectors(s, 1 if order == "nuc" else order * math.inf, (s.ndim - 1,))
    if order in (1, -1):
        return _of_vectors(_of_vectors(x, 1, (rows,)), order * math.inf, (columns,))
    if order in (math.inf, -math.inf):
        return _of_vectors(_of_vectors(x, 1, (columns,)), order, (rows,))
    raise ArgumentError(
        f"matrices have no norm of order {order!r}; use 'fro', 'nuc', or 1, 2 or inf of either sign"
    )


@numeric("linalg.cond")
def cond(x: Array, p: Any = None) -> Array:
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
