"""Classic reductions. They keep the dtype, and outside NumPy mode never give a 0-d array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opgraft._core.array import Array
from opgraft._core.types import as_axes
from opgraft._frontend.mode import mode
from opgraft._frontend.promotion import as_float
from opgraft._frontend.table import classic
from opgraft._ops import reduce
from opgraft._ops.elementwise import astype
from opgraft._ops.shape import reshape


def never_0d(x: Array) -> Array:
    return x if x.ndim or mode.shape else reshape(x, shape=(1,))


def classic_axes(axis: Any, ndim: int, exclude: bool = False) -> tuple[int, ...]:
    """The axes to reduce. No axes means all, even with `exclude`."""
    if axis is None or (isinstance(axis, tuple | list) and not axis):
        return tuple(range(ndim))
    named = as_axes(axis, ndim)
    return tuple(each for each in range(ndim) if (each in named) != bool(exclude))


def _reduction(op: Callable[..., Array], *names: str) -> None:
    def function(
        data: Array, axis: Any = None, keepdims: bool = False, exclude: bool = False
    ) -> Array:
        axes = classic_axes(axis, data.ndim, exclude)
        return never_0d(op(data, axes=axes, keepdims=bool(keepdims)))

    function.__doc__ = f"The {names[0]} over `axis`, or with `exclude` over all other axes."
    classic(*names)(function)


_reduction(reduce.sum_, "sum", "sum_axis")
_reduction(lambda x, **attrs: astype(reduce.mean(as_float(x), **attrs), x.dtype), "mean")
_reduction(reduce.prod, "prod")
_reduction(reduce.classic_max, "max", "max_axis")
_reduction(reduce.classic_min, "min", "min_axis")
