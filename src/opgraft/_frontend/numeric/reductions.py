"""NumPy's reductions and running totals."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.op import Op
from opgraft._core.types import BOOL, FLOAT32, INT64, as_axes, as_axis, as_dtype
from opgraft._frontend.numeric.shapes import axis_for, ravel
from opgraft._frontend.promotion import Numeric, as_array, as_float
from opgraft._frontend.table import numeric
from opgraft._ops import elementwise, reduce
from opgraft._ops.elementwise import absolute, astype, maximum, minimum, sqrt
from opgraft._ops.shape import broadcast_to, reshape

_WIDE = {"b": INT64, "i": INT64, "u": numpy.dtype("uint64")}


def _accumulated(a: Array, dtype: Any) -> Array:
    """`a` in the dtype that its sum has: small integers widen."""
    return astype(a, _WIDE.get(a.dtype.kind, a.dtype) if dtype is None else as_dtype(dtype))


def _total(a: Array, axis: Any, dtype: Any, keepdims: bool) -> Array:
    wide = _WIDE.get(a.dtype.kind, a.dtype)
    if dtype is None and wide != a.dtype and a.stype == "default":
        return _over(functools.partial(reduce.wide_sum, dtype=wide), a, axis, keepdims)
    return _over(reduce.sum_, _accumulated(a, dtype), axis, keepdims)


def _over(op: Callable[..., Array], a: Array, axis: Any, keepdims: bool) -> Array:
    return op(a, axes=as_axes(axis_for(a, axis), a.ndim), keepdims=bool(keepdims))


def _only(a: Array, where: Array | None, neutral: Any) -> Array:
    """`a` with `neutral` at the places that a reduction leaves out."""
    if where is None:
        return a
    return elementwise.where(_mask(where, a), a, as_array(neutral, a.dtype))


def _mask(where: Array, a: Array) -> Array:
    return broadcast_to(astype(where, BOOL), shape=a.shape)


def _count(a: Array, axis: Any, keepdims: bool, where: Array) -> Array:
    counts = _over(reduce.sum_, astype(_mask(where, a), INT64), axis, keepdims)
    return astype(counts, a.dtype)


@numeric()
def sum_(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Numeric | None = None,
    where: Array | None = None,
) -> Array:
    """The sum over some axes, by default all."""
    total = _total(_only(a, where, 0), axis, dtype, keepdims)
    return total if initial is None else total + as_array(initial, total.dtype)


@numeric()
def prod(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Numeric | None = None,
    where: Array | None = None,
) -> Array:
    """The product over some axes, by default all."""
    total = _over(reduce.prod, _only(_accumulated(a, dtype), where, 1), axis, keepdims)
    return total if initial is None else total * as_array(initial, total.dtype)


@numeric()
def mean(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    where: Array | None = None,
) -> Array:
    """The mean over some axes, by default all."""
    if dtype is not None:
        result = mean(astype(a, as_dtype(dtype)), axis, keepdims=keepdims, where=where)
        return astype(result, as_dtype(dtype))
    a = as_float(a)
    if where is None:
        return _over(reduce.mean, a, axis, keepdims)
    wide = astype(a, numpy.promote_types(a.dtype, FLOAT32))
    total = sum_(wide, axis, keepdims=keepdims, where=where)
    return astype(total / _count(wide, axis, keepdims, where), a.dtype)


_mean = mean  # For the functions that have a parameter of that name.


@numeric()
def var(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Array | None = None,
    mean: Array | None = None,
    correction: float | None = None,
) -> Array:
    """The variance, with `ddof` taken from the count that it divides by."""
    if correction is not None and ddof != 0:
        raise ArgumentError("give ddof or correction, which is another name for it, but not both")
    ddof = float(ddof if correction is None else correction)
    a = as_float(a if dtype is None else astype(a, as_dtype(dtype)))
    centre = _mean(a, axis, keepdims=True, where=where) if mean is None else astype(mean, a.dtype)
    deviation = _only(a - centre, where, 0)
    deviation = absolute(deviation) if a.dtype.kind == "c" else deviation
    squares = deviation * deviation
    if ddof == 0:
        return _mean(squares, axis, keepdims=keepdims, where=where)
    wide = astype(squares, numpy.promote_types(squares.dtype, FLOAT32))
    if where is None:
        count = as_array(reduce.count(a.shape, as_axes(axis, a.ndim)), wide.dtype)
    else:
        count = _count(wide, axis, keepdims, where)
    return astype(sum_(wide, axis, keepdims=keepdims) / maximum(count - ddof, 0), squares.dtype)


@numeric()
def std(
    a: Array,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Array | None = None,
    mean: Array | None = None,
    correction: float | None = None,
) -> Array:
    """The standard deviation; see `var`."""
    return sqrt(
        var(
            a,
            axis,
            dtype,
            ddof=ddof,
            keepdims=keepdims,
            where=where,
            mean=mean,
            correction=correction,
        )
    )


def _extreme(
    ops: tuple[Op, Op], a: Array, axis: Any, keepdims: bool, initial: Any, where: Array | None
) -> Array:
    over, between = ops
    if initial is None:
        if where is not None and (where.ndim or not where.read("`where`")):
            raise ArgumentError("`where` needs `initial`, in case that it leaves nothing")
        return _over(over, a, axis, keepdims)
    axes, first = as_axes(axis, a.ndim), as_array(initial, a.dtype)
    if reduce.count(a.shape, axes) == 0:
        return broadcast_to(first, shape=reduce.reduced_shape(a.shape, axes, keepdims))
    return between(_over(over, _only(a, where, first), axes, keepdims), first)


@numeric("max", "amax")
def max_(
    a: Array,
    axis: Any = None,
    *,
    keepdims: bool = False,
    initial: Numeric | None = None,
    where: Array | None = None,
) -> Array:
    """The largest value. Equal ones share its gradient."""
    return _extreme((reduce.max_, maximum), a, axis, keepdims, initial, where)


@numeric("min", "amin")
def min_(
    a: Array,
    axis: Any = None,
    *,
    keepdims: bool = False,
    initial: Numeric | None = None,
    where: Array | None = None,
) -> Array:
    """The smallest value. Equal ones share its gradient."""
    return _extreme((reduce.min_, minimum), a, axis, keepdims, initial, where)


@numeric()
def count_nonzero(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    """How many values are not zero."""
    return sum_(astype(a, BOOL), axis, keepdims=keepdims)


@numeric()
def any_(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    """Whether any value is true."""
    return count_nonzero(a, axis, keepdims=keepdims) > 0


@numeric()
def all_(a: Array, axis: Any = None, *, keepdims: bool = False) -> Array:
    """Whether every value is true."""
    return ~any_(~astype(a, BOOL), axis, keepdims=keepdims)


def _position(op: Callable[..., Array], a: Array, axis: int | None, keepdims: bool) -> Array:
    axis = axis_for(a, axis)
    result = op(ravel(a), axis=0) if axis is None else op(a, axis=as_axis(axis, a.ndim))
    if keepdims:
        return reshape(result, shape=reduce.reduced_shape(a.shape, as_axes(axis, a.ndim), True))
    return result


@numeric()
def argmax(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first largest value."""
    return _position(reduce.argmax, a, axis, keepdims)


@numeric()
def argmin(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first smallest value."""
    return _position(reduce.argmin, a, axis, keepdims)


def _running(op: Callable[..., Array], a: Array, axis: int | None, dtype: Any) -> Array:
    a = _accumulated(ravel(a) if axis is None or a.ndim == 0 else a, dtype)
    return op(a, axis=as_axis(axis or 0, a.ndim))


@numeric()
def cumsum(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    """The running sum along an axis, or of the flattened array."""
    return _running(reduce.cumsum, a, axis, dtype)


@numeric()
def cumprod(a: Array, axis: int | None = None, dtype: Any = None) -> Array:
    """The running product along an axis, or of the flattened array."""
    return _running(reduce.cumprod, a, axis, dtype)
