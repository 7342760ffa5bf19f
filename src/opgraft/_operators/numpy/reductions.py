"""NumPy's reductions and running totals."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy

from opgraft._arrays.likes import AxisLike, DTypeLike
from opgraft._arrays.promotion import Numeric, as_array, as_wide_float, inexact
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.op import Op
from opgraft._core.types import BOOL, INT64, as_axes, as_axis, as_dtype
from opgraft._operators.numpy.shapes import axis_for, ravel
from opgraft._operators.table import numeric
from opgraft._ops import elementwise, reduce
from opgraft._ops.elementwise import absolute, astype, maximum, minimum
from opgraft._ops.norms import root_of_squares
from opgraft._ops.reduce import Axes
from opgraft._ops.shape import broadcast_to, reshape
from opgraft._ops.widening import widened

_WIDE = {"b": INT64, "i": INT64, "u": numpy.dtype("uint64")}


def _accumulated(a: Array, dtype: DTypeLike) -> Array:
    """`a` in the dtype that its sum has: small integers widen."""
    return astype(a, _WIDE.get(a.dtype.kind, a.dtype) if dtype is None else as_dtype(dtype))


def _total(a: Array, axis: AxisLike, dtype: DTypeLike, keepdims: bool) -> Array:
    wide = _WIDE.get(a.dtype.kind, a.dtype)
    if dtype is None and wide != a.dtype and a.stype == "default":
        return _over(functools.partial(reduce.wide_sum, dtype=wide), a, axis, keepdims)
    return _over(reduce.sum_, _accumulated(a, dtype), axis, keepdims)


def _over(op: Callable[..., Array], a: Array, axis: AxisLike, keepdims: bool) -> Array:
    return op(a, axes=as_axes(axis_for(a, axis), a.ndim), keepdims=bool(keepdims))


def _only(a: Array, where: Array | None, neutral: Numeric) -> Array:
    """`a` with `neutral` at the places that a reduction leaves out."""
    if where is None:
        return a
    return elementwise.where(_mask(where, a), a, as_array(neutral, a.dtype))


def _mask(where: Array, a: Array) -> Array:
    return broadcast_to(astype(where, BOOL), shape=a.shape)


def _count(a: Array, axis: AxisLike, keepdims: bool, where: Array) -> Array:
    counts = _over(reduce.sum_, astype(_mask(where, a), INT64), axis, keepdims)
    return astype(counts, a.dtype)


@numeric()
def sum_(
    a: Array,
    axis: AxisLike = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: Numeric | None = None,
    where: Array | None = None,
) -> Array:
    """The sum over some axes, by default all."""
    a = _only(a, where, 0)
    if initial is None:
        return _total(a, axis, dtype, keepdims)
    a = _accumulated(a, dtype)
    total = _over(reduce.sum_, widened(a), axis, keepdims)
    return astype(total + as_array(initial, total.dtype), a.dtype)


@numeric()
def prod(
    a: Array,
    axis: AxisLike = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: Numeric | None = None,
    where: Array | None = None,
) -> Array:
    """The product over some axes, by default all."""
    a = _only(_accumulated(a, dtype), where, 1)
    if initial is None:
        return _over(reduce.prod, a, axis, keepdims)
    total = _over(reduce.prod, widened(a), axis, keepdims)
    return astype(total * as_array(initial, total.dtype), a.dtype)


@numeric()
def mean(
    a: Array,
    axis: AxisLike = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    where: Array | None = None,
) -> Array:
    """The mean over some axes, by default all."""
    a = a if dtype is None else astype(a, as_dtype(dtype))
    result = _mean(as_wide_float(a), axis, keepdims, where)
    return astype(result, inexact(a.dtype) if dtype is None else a.dtype)


def _mean(a: Array, axis: AxisLike, keepdims: bool, where: Array | None) -> Array:
    if where is None:
        return _over(reduce.mean, a, axis, keepdims)
    return sum_(a, axis, keepdims=keepdims, where=where) / _count(a, axis, keepdims, where)


def _deviations(a: Array, axis: AxisLike, where: Array | None, centre: Numeric | None) -> Array:
    """How far each element is from the mean, as wide real floats. Those left out count as 0."""
    a = as_wide_float(a)
    centre = _mean(a, axis, True, where) if centre is None else as_array(centre, a.dtype)
    deviations = _only(a - centre, where, 0)
    return absolute(deviations) if a.dtype.kind == "c" else deviations


def _freedom(
    deviations: Array, axes: Axes, keepdims: bool, where: Array | None, ddof: float
) -> Numeric:
    """What the sum of the squares is divided by."""
    if where is not None:
        return maximum(_count(deviations, axes, keepdims, where) - ddof, 0)
    count = reduce.count(deviations.shape, axes)
    if type(count) is int:
        return max(count - ddof, 0)
    return maximum(as_array(count, deviations.dtype) - ddof, 0)


def _either(ddof: float, correction: float | None) -> float:
    if correction is not None and ddof != 0:
        raise ArgumentError("give ddof or correction, which is another name for it, but not both")
    return float(ddof if correction is None else correction)


def _spread(
    measure: Callable[..., Array],
    a: Array,
    axis: AxisLike,
    dtype: DTypeLike,
    ddof: float,
    keepdims: bool,
    where: Array | None,
    mean: Numeric | None,
) -> Array:
    """`measure(deviations, freedom, axes=, keepdims=)`, in the dtype of a variance."""
    a = a if dtype is None else astype(a, as_dtype(dtype))
    axes, keepdims = as_axes(axis_for(a, axis), a.ndim), bool(keepdims)
    deviations = _deviations(a, axis, where, mean)
    freedom = _freedom(deviations, axes, keepdims, where, ddof)
    result = measure(deviations, freedom, axes=axes, keepdims=keepdims)
    return result if a.dtype.kind == "c" else astype(result, inexact(a.dtype))


@numeric()
def var(
    a: Array,
    axis: AxisLike = None,
    dtype: DTypeLike = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Array | None = None,
    mean: Numeric | None = None,
    correction: float | None = None,
) -> Array:
    """The variance, with `ddof` taken from the count that it divides by."""

    def variance(deviations: Array, freedom: Numeric, **over: object) -> Array:
        return reduce.sum_(deviations * deviations, **over) / freedom

    return _spread(variance, a, axis, dtype, _either(ddof, correction), keepdims, where, mean)


@numeric()
def std(
    a: Array,
    axis: AxisLike = None,
    dtype: DTypeLike = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Array | None = None,
    mean: Numeric | None = None,
    correction: float | None = None,
) -> Array:
    """The standard deviation; see `var`. That of equal values has the gradient 0."""
    root = functools.partial(root_of_squares, eps=0.0)
    return _spread(root, a, axis, dtype, _either(ddof, correction), keepdims, where, mean)


def _extreme(
    ops: tuple[Op, Op],
    a: Array,
    axis: AxisLike,
    keepdims: bool,
    initial: Numeric | None,
    where: Array | None,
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
    axis: AxisLike = None,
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
    axis: AxisLike = None,
    *,
    keepdims: bool = False,
    initial: Numeric | None = None,
    where: Array | None = None,
) -> Array:
    """The smallest value. Equal ones share its gradient."""
    return _extreme((reduce.min_, minimum), a, axis, keepdims, initial, where)


@numeric()
def count_nonzero(a: Array, axis: AxisLike = None, *, keepdims: bool = False) -> Array:
    """How many values are not zero."""
    return sum_(astype(a, BOOL), axis, keepdims=keepdims)


@numeric()
def any_(a: Array, axis: AxisLike = None, *, keepdims: bool = False) -> Array:
    """Whether any value is true."""
    return count_nonzero(a, axis, keepdims=keepdims) > 0


@numeric()
def all_(a: Array, axis: AxisLike = None, *, keepdims: bool = False) -> Array:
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


def _running(op: Callable[..., Array], a: Array, axis: int | None, dtype: DTypeLike) -> Array:
    a = _accumulated(ravel(a) if axis is None or a.ndim == 0 else a, dtype)
    return op(a, axis=as_axis(axis or 0, a.ndim))


@numeric()
def cumsum(a: Array, axis: int | None = None, dtype: DTypeLike = None) -> Array:
    """The running sum along an axis, or of the flattened array."""
    return _running(reduce.cumsum, a, axis, dtype)


@numeric()
def cumprod(a: Array, axis: int | None = None, dtype: DTypeLike = None) -> Array:
    """The running product along an axis, or of the flattened array."""
    return _running(reduce.cumprod, a, axis, dtype)
