"""Classic reductions. They keep the dtype, and outside NumPy mode never give a 0-d array."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from opgraft._arrays.likes import AxisLike, DTypeLike
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import as_wide_float, inexact
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT32, FLOAT64, as_axes, as_dtype
from opgraft._operators.classic.positions import exactly
from opgraft._operators.numpy import reductions
from opgraft._operators.numpy.norms import euclidean
from opgraft._operators.table import classic
from opgraft._ops import reduce
from opgraft._ops.elementwise import absolute, astype, isnan, where
from opgraft._ops.shape import reshape


def never_0d(x: Array) -> Array:
    return x if x.ndim or mode.shape else reshape(x, shape=(1,))


def classic_axes(axis: AxisLike, ndim: int, exclude: bool = False) -> tuple[int, ...]:
    """The axes to reduce. No axes means all, even with `exclude`."""
    if axis is None or (isinstance(axis, tuple | list) and not axis):
        return tuple(range(ndim))
    named = as_axes(axis, ndim)
    return tuple(each for each in range(ndim) if (each in named) != bool(exclude))


def _reduction(op: Callable[..., Array], *names: str) -> None:
    def function(
        data: Array, axis: AxisLike = None, keepdims: bool = False, exclude: bool = False
    ) -> Array:
        axes = classic_axes(axis, data.ndim, exclude)
        return never_0d(op(data, axes=axes, keepdims=bool(keepdims)))

    function.__doc__ = f"The {names[0]} over `axis`, or with `exclude` over all other axes."
    classic(*names)(function)


def _mean(x: Array, **attrs: Any) -> Array:
    exact = x if x.dtype.kind in "fc" else astype(x, FLOAT64)  # float32 would round large integers.
    return astype(reduce.mean(exact, **attrs), x.dtype)


_reduction(reduce.sum_, "sum", "sum_axis")
_reduction(_mean, "mean")
_reduction(reduce.prod, "prod")
_reduction(reduce.classic_max, "max", "max_axis")
_reduction(reduce.classic_min, "min", "min_axis")
_reduction(lambda x, **attrs: reduce.sum_(where(isnan(x), 0, x), **attrs), "nansum")
_reduction(lambda x, **attrs: reduce.prod(where(isnan(x), 1, x), **attrs), "nanprod")


@classic(also="npx.norm")
def norm(
    data: Array,
    ord: int = 2,
    axis: AxisLike = None,
    out_dtype: DTypeLike = None,
    keepdims: bool = False,
) -> Array:
    """The L1 or L2 norm of the elements along `axis`, by default of all."""
    if ord not in (1, 2):
        raise ArgumentError(f"ord must be 1 or 2, not {ord}; np.linalg.norm has the others")
    over: dict[str, Any] = {"axes": classic_axes(axis, data.ndim), "keepdims": bool(keepdims)}
    x = as_wide_float(data)
    total = reduce.sum_(absolute(x), **over) if ord == 1 else euclidean(x, **over)
    return never_0d(
        astype(total, inexact(data.dtype) if out_dtype is None else as_dtype(out_dtype))
    )


@classic(outputs=lambda _arguments: 2)
def moments(data: Array, axes: AxisLike = None, keepdims: bool = False) -> list[Array]:
    """The mean and the variance over `axes`, by default all."""
    over, x = classic_axes(axes, data.ndim), as_wide_float(data)
    results = (each(x, over, keepdims=keepdims) for each in (reductions.mean, reductions.var))
    return [never_0d(astype(result, inexact(data.dtype))) for result in results]


def _like_data(positions: Array, data: Array, axis: int | None) -> Array:
    """Positions in the dtype of `data`, unless that is too narrow to hold them."""
    length = math.prod(data.shape) if axis is None or not data.ndim else data.shape[axis]
    dtype = data.dtype if data.dtype.itemsize >= 4 else FLOAT32
    return never_0d(exactly(positions, length, dtype, may_widen=True))


@classic()
def argmax(data: Array, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first largest value, in the dtype of `data`."""
    return _like_data(reductions.argmax(data, axis, keepdims=keepdims), data, axis)


@classic()
def argmin(data: Array, axis: int | None = None, keepdims: bool = False) -> Array:
    """The position of the first smallest value, in the dtype of `data`."""
    return _like_data(reductions.argmin(data, axis, keepdims=keepdims), data, axis)


@classic()
def argmax_channel(data: Array) -> Array:
    """`argmax` along axis 1."""
    return argmax(data, 1)


@classic("cumsum")
def cumsum(a: Array, axis: int | None = None, dtype: DTypeLike = None) -> Array:
    """The running sum along an axis, or of the flattened array."""
    return reductions.cumsum(a, axis, a.dtype if dtype is None else dtype)
