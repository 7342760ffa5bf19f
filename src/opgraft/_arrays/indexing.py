"""`x[key]` and `x[key] = value`, as NumPy defines them."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy

from opgraft._arrays.handle import Handle
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import as_array, as_positions, as_size
from opgraft._core.array import Array
from opgraft._core.device import accelerators
from opgraft._core.errors import ArgumentError, KindError, OutOfRangeError, describe
from opgraft._core.layout import order_of_selection
from opgraft._core.size import TracedSize, size_of
from opgraft._core.state import state
from opgraft._core.transfer import brought_to
from opgraft._core.types import BOOL, Shape, map_leaves
from opgraft._core.views import in_order, layout_of, order_of, share, untracked, view, viewed
from opgraft._core.write import update, write
from opgraft._ops import index
from opgraft._ops.elementwise import floor_divide, identity, remainder, where
from opgraft._ops.gather import as_lengths, mask_positions, take, wrap_positions
from opgraft._ops.index import ALL, ARRAY, Key
from opgraft._ops.shape import broadcast_to, expand_dims, reshape


class NotAnIndexError(OutOfRangeError, ValueError):
    """A key is of no kind that selects. NumPy raises an `IndexError`, and MXNet a `ValueError`."""


class _Selection(NamedTuple):
    key: Key
    arrays: list[Array]


def getitem(x: Array, key: object) -> Array:
    """A view of `x`, unless the key has arrays or selects one element."""
    x, items = _with_axes_for_booleans(x, _items(key, x.ndim))
    arrays = [item for item in items if type(item) is Array]
    is_element = not any(map(_is_range, items)) and not any(k is ... for k in _parts(key))
    if not arrays:
        chosen = tuple(items)
        return index.getitem(x, key=chosen) if is_element else view(x, index.getitem, key=chosen)
    result = _gathered(x, items)
    if is_element:
        return result
    if not all(array.buffer.is_scalar for array in arrays):
        return _laid_out(result, x, items) if mode.is_numpys and result.ndim > 1 else result
    return share(result, x, index.getitem, *map(identity, arrays), key=_selection(items, x).key)


def _laid_out(result: Array, x: Array, items: list[Any]) -> Array:
    """A selection in NumPy's order, which decides whether a later `reshape` of it is a view."""
    kinds = [
        (k.ndim, k.dtype) if type(k) is Array else ":" if type(k) is slice else k and 0
        for k in (0 if type(k) is TracedSize else k for k in items)
    ]
    order = order_of_selection(order_of(x), tuple(kinds))
    return result if order == order_of(result) else in_order(result, order)


def classic_getitem(x: Array, key: object, least_ndim: int) -> Array:
    """As in `mx.nd`: a view if the key has no arrays and the selection is contiguous.

    A strided array, which only `mx.np` makes, has all its selections as views.
    """
    x, items = _with_axes_for_booleans(x, _items(key, x.ndim, reads_scalars=False))
    if any(type(item) is Array for item in items):
        result = _gathered(x, items)
        return result if result.ndim >= least_ndim else expand_dims(result, 0)
    chosen = (*items, *[None] * (least_ndim - sum(map(_is_range, items))))
    layout = layout_of(x, index.getitem, key=chosen)
    if layout is not None and (layout.is_contiguous or not x.is_contiguous):
        result = untracked(view(x, index.getitem, key=chosen))
    else:
        result = index.getitem(x, key=chosen)
    if state.tracer is not None and not _is_always_contiguous(chosen):
        state.tracer.may_share(result, x)
    return result


def _is_always_contiguous(key: Key) -> bool:
    """Whether a key is some integers, then a range, then whole axes."""
    items = (item for item in key if item is not None)
    first, *others = [*itertools.dropwhile(lambda item: not _is_range(item), items), ALL]
    return first.step is None and all(map(_is_all, others))


def _gathered(x: Array, items: list[Any]) -> Array:
    arrays = [(axis, item) for axis, item in enumerate(items) if type(item) is Array]
    if len(arrays) > 1 or not all(item is arrays[0][1] or _is_all(item) for item in items):
        selection = _selection(items, x)
        return index.getitem(x, *selection.arrays, key=selection.key)
    axis, chooser = arrays[0]
    if chooser.dtype == BOOL:
        shape, end = x.shape, axis + chooser.ndim
        if end != axis + 1:
            x = reshape(x, shape=(*shape[:axis], math.prod(shape[axis:end]), *shape[end:]))
        chooser = mask_positions(chooser, shape=shape[axis:end])
    elif 0 in x.actual_shape[:axis]:  # NumPy's `take` would then check no position.
        chooser = wrap_positions(chooser, length=x.shape[axis])
    return take(x, chooser, axis=axis)


def setitem(x: Array, key: object, value: object) -> None:
    if x.buffer.is_scalar:  # It has no views, and a boolean key writes through one.
        whole = identity(x)
        setitem(whole, key, value)
        write(x, whole)
        return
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
    if is_mask and first.ndim > 1 and x.is_contiguous and state.tracer is not None:
        # Flat positions are those that reading through the same mask has, so the two can fuse.
        shape = x.shape
        rows = view(x, reshape, shape=(math.prod(shape[: first.ndim]), *shape[first.ndim :]))
        x, items = rows, [mask_positions(first, shape=shape[: first.ndim]), *rest]
    selection = _selection(items, x)
    if part.buffer is x.buffer and not selection.arrays and _lies_at(part, x, selection.key):
        return  # As at the end of `x[1:] += y`.
    rank = max((array.ndim for array in selection.arrays), default=0)
    rank += sum(map(_is_range, selection.key))
    update(
        x, index.setitem, _without_leading_ones(part, rank), *selection.arrays, key=selection.key
    )


def _lies_at(part: Array, x: Array, key: Key) -> bool:
    """Whether `part` is the view `x[key]`, to the tape and to a trace too."""
    if (
        part.base is None
        or part.variable is not None
        or not (part.link.tracks and part.is_writable)
    ):
        return False
    if state.tracer is None:
        return part.holder is x.holder and part.layout == layout_of(x, index.getitem, key=key)
    if part.base is not x or (step := part.link.step) is None or step.op is not index.getitem:
        return False
    ours, theirs = (map_leaves(size_of, each) for each in (key, step.attrs["key"]))
    return ours == theirs


def _is_all(item: object) -> bool:
    return isinstance(item, slice) and item.start is item.stop is item.step is None


def _without_leading_ones(x: Array, ndim: int) -> Array:
    if x.ndim <= ndim:
        return x
    if any(length != 1 for length in x.actual_shape[: x.ndim - ndim]):
        raise ArgumentError(f"cannot assign shape {x.actual_shape} to {ndim} dimensions")
    return reshape(x, shape=x.shape[x.ndim - ndim :])


def _item(item: object, reads_scalars: bool) -> Any:
    if item is None or item is Ellipsis or type(item) is int:
        return item
    if isinstance(item, slice):
        if (step := None if item.step is None else int(as_bound(item.step))) == 0:
            raise ArgumentError("a slice's step cannot be 0")
        start, stop = (None if end is None else as_bound(end) for end in (item.start, item.stop))
        return slice(start, stop, None if step == 1 else step)
    if isinstance(item, Handle | Array | list | tuple | range | numpy.ndarray | bool | numpy.bool_):
        array = as_array(item)
        if array.dtype == BOOL:
            return array
        positions = as_positions(array)
        if array.buffer.is_scalar and reads_scalars and state.tracer is None:
            return int(positions.dense("an index"))
        positions.buffer.is_scalar = array.buffer.is_scalar
        return positions
    if not hasattr(item, "__index__"):
        raise NotAnIndexError(
            f"{item!r} is not an index; use integers, slices, None, ... or arrays of them"
        )
    return as_size(item)


def as_bound(bound: object) -> Any:
    """An integer, or an array of one, as a number that a trace can follow."""
    if not isinstance(bound, Handle | Array):
        return as_size(bound)
    array = as_array(bound)
    if array.dtype.kind not in "iu" or math.prod(array.actual_shape) != 1:
        raise KindError(f"only a single integer can bound a slice, not {describe(array)}")
    if state.tracer is None:
        return array.dense("a slice").item()
    above, below, _ = as_lengths(reshape(array, shape=())).shape
    return above - below


def _is_range(item: object) -> bool:
    """Whether an item makes an axis by itself."""
    return item is None or isinstance(item, slice)


def _parts(key: object) -> tuple[object, ...]:
    return key if isinstance(key, tuple) else (key,)


def _axes_taken(item: object) -> int:
    if type(item) is Array and item.dtype == BOOL:
        return item.ndim
    return int(item is not None and item is not Ellipsis)


def _items(key: object, ndim: int, reads_scalars: bool = True) -> list[Any]:
    """The key's items, with a full slice for each axis that it leaves out."""
    items = [_item(item, reads_scalars) for item in _parts(key)]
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
            x = viewed(expand_dims, x, sum(map(_axes_taken, items[:position])))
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
