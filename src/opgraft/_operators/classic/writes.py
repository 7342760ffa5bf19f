"""Writes to arrays as operators without effects, which is how a model file holds them."""

from __future__ import annotations

from opgraft._arrays import indexing
from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.promotion import as_shape
from opgraft._core.array import Array
from opgraft._core.op import BUILT_IN
from opgraft._operators.numpy.creation import copied
from opgraft._operators.table import Nested, Operator, register


def with_item(data: Array, key: Nested, value: Nested) -> Array:
    """A copy of `data` after `data[key] = value`."""
    result = copied(data)
    indexing.setitem(result, key, value)
    return result


def window(data: Array, offset: int, shape: ShapeLike) -> Array:
    """The contiguous part of `data` that starts at a flat position."""
    return BUILT_IN["window"](data, offset=offset, shape=as_shape(shape))


def splice(data: Array, part: Array, offset: int) -> Array:
    """A copy of `data` with `part` written from a flat position on."""
    return BUILT_IN["splice"](data, part, offset=offset)


for _name, _function in {"_setitem": with_item, "_window": window, "_splice": splice}.items():
    register(Operator(_name, _function), [f"nd._internal.{_name}"])
