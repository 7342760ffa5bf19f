"""Writes to arrays as operators without effects, which is how a model file holds them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from opgraft._arrays import indexing
from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.promotion import as_shape
from opgraft._core.array import Array
from opgraft._core.errors import OutOfRangeError
from opgraft._core.layout import extent
from opgraft._core.types import Attrs, Shape
from opgraft._operators.numpy.creation import copied
from opgraft._operators.table import Nested, Operator, register
from opgraft._ops import strided


def with_item(data: Array, key: Nested, value: Nested) -> Array:
    """A copy of `data` after `data[key] = value`."""
    result = copied(data)
    indexing.setitem(result, key, value)
    return result


def _place(
    offset: int, shape: Shape, strides: Sequence[int] | None, within: Sequence[int] | None
) -> Attrs:
    if strides is None:
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    outer = None if within is None else tuple(within)
    return {"offset": offset, "shape": shape, "strides": tuple(strides), "within": outer}


def _checked(data: Array, place: Attrs) -> Attrs:
    """A file may hold any numbers, and a window outside its array would read other memory."""
    shape, within = tuple(map(int, data.shape)), place["within"]
    least, most = (0, math.prod(shape) - 1) if within is None else extent(shape, within)
    low, high = extent(place["shape"], place["strides"])
    if 0 not in place["shape"] and not least - low <= place["offset"] <= most - high:
        raise OutOfRangeError("the window lies outside the array")
    return place


def window(
    data: Array,
    offset: int,
    shape: ShapeLike,
    strides: Sequence[int] | None = None,
    within: Sequence[int] | None = None,
) -> Array:
    """The part of `data` that starts at a flat position, and by default is contiguous."""
    place = _place(offset, tuple(map(int, as_shape(shape))), strides, within)
    return strided.window(data, **_checked(data, place))


def splice(
    data: Array,
    part: Array,
    offset: int,
    strides: Sequence[int] | None = None,
    within: Sequence[int] | None = None,
) -> Array:
    """A copy of `data` with `part` in the place of such a window."""
    place = _place(offset, tuple(map(int, part.shape)), strides, within)
    return strided.splice(data, part, **_checked(data, place))


register(Operator("_setitem", with_item), ["nd._internal._setitem"])
register(Operator("_window", window), ["nd._internal._window"])
register(Operator("_splice", splice), ["nd._internal._splice"])
