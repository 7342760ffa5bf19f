"""`x[key]` and `x[key] = value`, as NumPy defines them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy

from opgraft._arrays.handle import Handle
from opgraft._arrays.promotion import as_array, as_positions, as_size
from opgraft._core.array import Array
from opgraft._core.device import accelerators
from opgraft._core.errors import ArgumentError, OutOfRangeError
from opgraft._core.size import example_of
from opgraft._core.transfer import brought_to
from opgraft._core.types import BOOL, Shape
from opgraft._core.write import update, write
from opgraft._ops import index
from opgraft._ops.elementwise import floor_divide, remainder, where
from opgraft._ops.gather import mask_positions, take, wrap_positions
from opgraft._ops.index import ALL, ARRAY, Key
from opgraft._ops.shape import broadcast_to, expand_dims, reshape


class NotAnIndexError(OutOfRangeError, ValueError):
    """A key is of no kind that selects. NumPy raises an `IndexError`, and MXNet a `ValueError`."""


class _Selection(NamedTuple):
    key: Key
    arrays: list[Array]


def getitem(x: Array, key: object) -> Array:
    """A view of `x` if the selection is contiguous, otherwise a copy."""
    x, items = _with_axes_for_booleans(x, _items(key, x.ndim))
    arrays = [(axis, item) for axis, item in enumerate(items) if type(item) is Array]
    if len(arrays) == 1 and all(item is arrays[0][1] or _is_all(item) for item in items):
        axis, chooser = arrays[0]
        if chooser.dtype == BOOL:
            shape, end = x.shape, axis + chooser.ndim
            if end != axis + 1:
                x = reshape(x, shape=(*shape[:axis], math.prod(shape[axis:end]), *shape[end:]))
            chooser = mask_positions(chooser, shape=shape[axis:end])
        elif 0 in x.actual_shape[:axis]:  # NumPy's `take` would then check no position.
            chooser = wrap_positions(chooser, length=x.shape[axis])
        return take(x, chooser, axis=axis)
    selection = _selection(items, x)
    result: Array = index.getitem(x, *selection.arrays, key=selection.key)
    offset = None if arrays else _offset(selection.key, x.actual_shape)
    return result if offset is None else result.share(x, offset)


def setitem(x: Array, key: object, value: object) -> None:
    x, items = _with_axes_for_booleans(x, [] if key is Ellipsis else _items(key, x.ndim))
    part = as_array(value, x.dtype)
    if accelerators:
        part = brought_to(part, x.buffer.device)
    if all(map(_is_all, items)):
        if part.actual_shape != x.actual_shape:
            part = broadcast_to(_without_leading_ones(part, x.ndim), shape=x.shape)
        write(x, part)
        return
    first, *rest = items
    is_mask = type(first) is Array and first.dtype == BOOL and all(map(_is_all, rest))
    if is_mask and part.ndim <= len(rest) and first.actual_shape == x.actual_shape[: first.ndim]:
        # The value is the same for every chosen place, so no shape depends on the mask.
        chosen = reshape(first, shape=(*x.shape[: first.ndim], *[1] * len(rest)))
        write(x, where(chosen, part, x))
        return
    selection = _selection(items, x)
    rank = max((array.ndim for array in selection.arrays), default=0)
    rank += sum(item is None or isinstance(item, slice) for item in selection.key)
    update(
        x, index.setitem, _without_leading_ones(part, rank), *selection.arrays, key=selection.key
    )


def _is_all(item: object) -> bool:
    return isinstance(item, slice) and item.start is item.stop is item.step is None


def _without_leading_ones(x: Array, ndim: int) -> Array:
    if x.ndim <= ndim:
        return x
    if any(length != 1 for length in x.actual_shape[: x.ndim - ndim]):
        raise ArgumentError(f"cannot assign shape {x.actual_shape} to {ndim} dimensions")
    return reshape(x, shape=x.shape[x.ndim - ndim :])


def _item(item: object) -> Any:
    if item is None or item is Ellipsis:
        return item
    if isinstance(item, slice):
        start, stop = (None if end is None else as_size(end) for end in (item.start, item.stop))
        if item.step == 0:
            raise ArgumentError("a slice's step cannot be 0")
        return slice(start, stop, None if item.step in (None, 1) else item.step.__index__())
    if isinstance(item, Handle | Array | list | tuple | range | numpy.ndarray | bool | numpy.bool_):
        array = as_array(item)
        return array if array.dtype == BOOL else as_positions(array)
    if not hasattr(item, "__index__"):
        raise NotAnIndexError(
            f"{item!r} is not an index; use integers, slices, None, ... or arrays of them"
        )
    return as_size(item)


def _axes_taken(item: object) -> int:
    if type(item) is Array and item.dtype == BOOL:
        return item.ndim
    return int(item is not None and item is not Ellipsis)


def _items(key: object, ndim: int) -> list[Any]:
    """The key's items, with a full slice for each axis that it leaves out."""
    items = [_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    spare = ndim - sum(map(_axes_taken, items))
    if spare < 0:
        raise OutOfRangeError(f"{ndim - spare} indices are too many for {ndim} dimensions")
    gaps = [position for position, item in enumerate(items) if item is Ellipsis] or [len(items)]
    if len(gaps) > 1:
        raise OutOfRangeError("an index can have only one ellipsis")
    items[gaps[0] : gaps[0] + 1] = [ALL] * spare
    return items


def _with_axes_for_booleans(x: Array, items: list[Any]) -> tuple[Array, list[Any]]:
    """A single boolean masks a new axis of length 1, which a view of `x` is given."""
    for position, item in enumerate(items):
        if type(item) is Array and item.ndim == 0 and item.dtype == BOOL:
            x = expand_dims(x, sum(map(_axes_taken, items[:position]))).share(x, 0)
            items[position] = expand_dims(item, 0)
    return x, items


def _selection(items: list[Any], x: Array) -> _Selection:
    """The items as the indexing ops take them, with positions in place of masks."""
    key, arrays, axis = [], [], 0
    for item in items:
        taken = _axes_taken(item)
        if type(item) is not Array:
            key.append(item)
        elif item.dtype != BOOL:
            key.append(ARRAY)
            arrays.append(item)
        else:
            key += [ARRAY] * taken
            arrays += nonzero(item, x.shape[axis : axis + taken])
        axis += taken
    return _Selection(tuple(key), arrays)


def nonzero(mask: Array, shape: Shape) -> list[Array]:
    """For each axis, the positions at which `mask`, which must have `shape`, is true."""
    return coordinates(mask_positions(mask, shape=shape), shape)


def coordinates(flat: Array, shape: Shape) -> list[Array]:
    """For each axis of `shape`, where along it the flat positions are."""
    positions = []
    for length in reversed(shape[1:]):
        positions.append(remainder(flat, length))
        flat = floor_divide(flat, length)
    return [flat, *reversed(positions)]


def _offset(key: Key, shape: Shape) -> int | None:
    """Where a selection starts, if it is some integers, then a range, then whole axes."""
    offset, is_past_range = 0, False
    for item, length in zip((item for item in key if item is not None), shape, strict=True):
        if not isinstance(item, slice):
            if is_past_range:
                return None
            offset = offset * length + example_of(item) % length
            continue
        bounds = slice(example_of(item.start), example_of(item.stop), item.step)
        start, count = index.slice_bounds(bounds, length)
        if item.step is not None or (is_past_range and count != length):
            return None
        offset, is_past_range = offset * length + start, True
    return offset
