"""NumPy's averages, differences and treatments of NaN that the compiler can fuse."""

from __future__ import annotations

from collections.abc import Callable

import numpy

from opgraft._arrays.checks import require_as_numpy
from opgraft._arrays.likes import AxisLike, DTypeLike
from opgraft._arrays.promotion import (
    Numeric,
    as_array,
    as_wide_float,
    converted,
    exact_type,
    inexact,
    promoted,
    result_type,
)
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, ZeroDivisorError
from opgraft._core.types import BOOL, as_axes, as_axis, with_axis
from opgraft._core.write import write
from opgraft._operators.numpy import reductions, shapes
from opgraft._operators.numpy.creation import copied, full
from opgraft._operators.table import numeric
from opgraft._ops import elementwise as ops
from opgraft._ops.index import slice_axis
from opgraft._ops.shape import broadcast_to, reshape
from opgraft._ops.widening import widened


def _present(a: Array, where: Array | None) -> Array:
    return ~ops.isnan(a) if where is None else ~ops.isnan(a) & ops.astype(where, BOOL)


@numeric()
def nansum(
    a: Array,
    axis: AxisLike = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: Numeric | None = None,
    where: Array | None = None,
) -> Array:
    """The sum of the values that are not NaN."""
    present = _present(a, where)
    return reductions.sum_(a, axis, dtype, keepdims=keepdims, initial=initial, where=present)


@numeric()
def nanmean(
    a: Array,
    axis: AxisLike = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    where: Array | None = None,
) -> Array:
    """The mean of the values that are not NaN."""
    return reductions.mean(a, axis, dtype, keepdims=keepdims, where=_present(a, where))


@numeric()
def nan_to_num(
    x: Array,
    copy: bool = True,
    nan: Numeric = 0.0,
    posinf: Numeric | None = None,
    neginf: Numeric | None = None,
) -> Array:
    """`x` with numbers for its NaNs and infinities, by default 0 and the dtype's extremes."""

    def replaced(part: Array) -> Array:
        largest = numpy.finfo(part.dtype).max.item()
        result = part
        for is_odd, given, default in (
            (ops.isnan(part), nan, 0),
            (ops.equal(part, numpy.inf), posinf, largest),
            (ops.equal(part, -numpy.inf), neginf, -largest),
        ):
            number = as_array(default if given is None else given, part.dtype)
            result = ops.where(is_odd, number, result)
        return result

    if x.dtype.kind == "c":
        real, imaginary = replaced(ops.real_part(x)), replaced(ops.imaginary_part(x))
        result = ops.astype(real, x.dtype) + ops.astype(imaginary, x.dtype) * 1j
    else:
        result = replaced(x) if x.dtype.kind == "f" else copied(x)
    if copy:
        return result
    write(x, result)
    return x


@numeric()
def ptp(a: Array, axis: AxisLike = None, *, keepdims: bool = False) -> Array:
    """The largest value less the smallest."""
    return reductions.max_(a, axis, keepdims=keepdims) - reductions.min_(a, axis, keepdims=keepdims)


@numeric(outputs=lambda arguments: 1 + bool(arguments["returned"]))
def average(
    a: Array,
    axis: AxisLike = None,
    weights: Array | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Array | tuple[Array, Array]:
    """The weighted mean, and if `returned` the sum of the weights too."""
    axes = as_axes(axis, a.ndim)
    if weights is None:
        if not returned:
            return reductions.mean(a, axes, keepdims=keepdims)
        weights = full(a.shape, 1, a.dtype)
    if weights.actual_shape != a.actual_shape:
        if axis is None or weights.actual_shape != tuple(a.actual_shape[i] for i in axes):
            raise ArgumentError(
                "the weights must have the shape of the array, or of its axes given"
            )
        weights = shapes.transpose(weights, sorted(range(len(axes)), key=axes.__getitem__))
        weights = reshape(
            weights, shape=tuple(n if i in axes else 1 for i, n in enumerate(a.shape))
        )
    dtype = inexact(result_type(a, weights))
    a, weights = promoted(as_wide_float(a), as_wide_float(weights))
    total = reductions.sum_(weights, axes, keepdims=keepdims)
    require_as_numpy(lambda: ops.not_equal(total, 0), ZeroDivisorError("the weights sum to zero"))
    result = ops.astype(reductions.sum_(a * weights, axes, keepdims=keepdims) / total, dtype)
    if not returned:
        return result
    return result, broadcast_to(ops.astype(total, dtype), shape=result.shape)


@numeric()
def diff(
    a: Array, n: int = 1, axis: int = -1, prepend: Array | None = None, append: Array | None = None
) -> Array:
    """The differences between neighbours along an axis, taken `n` times."""
    if n < 0:
        raise ArgumentError(f"the order cannot be negative, as {n} is")
    axis, dtype = as_axis(axis, a.ndim), a.dtype
    if not n:
        return a
    if prepend is not None or append is not None:
        edge = with_axis(a.shape, axis, 1)
        parts = [x for x in (prepend, a, append) if x is not None]
        dtype = result_type(*parts)
        parts = converted(parts, exact_type(*parts) if a.dtype.kind in "iu" else dtype)
        a = shapes.concatenate([x if x.ndim else broadcast_to(x, shape=edge) for x in parts], axis)
    a = widened(a) if n > 1 else a
    for _ in range(n):
        later, earlier = slice_axis(a, axis, slice(1, None)), slice_axis(a, axis, slice(None, -1))
        a = later ^ earlier if a.dtype == BOOL else later - earlier
    return copied(ops.astype(a, dtype))


def _define_cumulative(name: str, running: Callable[..., Array], identity: int) -> None:
    def function(
        x: Array,
        /,
        *,
        axis: int | None = None,
        dtype: DTypeLike = None,
        include_initial: bool = False,
    ) -> Array:
        if axis is None and x.ndim > 1:
            raise ArgumentError("give the axis, since the array has several")
        result = running(x, axis, dtype)
        along = as_axis(axis or 0, result.ndim)
        if not include_initial:
            return result
        first = full(with_axis(result.shape, along, 1), identity, result.dtype)
        return shapes.concatenate([first, result], along)

    function.__doc__ = f"`{running.__name__}`, which may start with a {identity}."
    numeric(name)(function)


_define_cumulative("cumulative_sum", reductions.cumsum, 0)
_define_cumulative("cumulative_prod", reductions.cumprod, 1)
