"""Reading and writing at positions. One that is out of range makes the run fail."""

from __future__ import annotations

import math

from opgraft._core.dim import Size, is_static
from opgraft._core.types import BOOL, DYNAMIC, INT64, Shape, TensorType, with_axis
from opgraft._export.onnx.nodes import RULES, counting, filled, integers, onnx, rule
from opgraft._export.onnx.rules.arithmetic import wrapping
from opgraft._export.onnx.rules.shapes import expanded, flat
from opgraft._graph.ir import Value
from opgraft._ops import gather
from opgraft._ops.create import full_like
from opgraft._ops.elementwise import astype, maximum, where
from opgraft._ops.gather import scatter_add, scatter_along_axis, take, wrap_positions
from opgraft._ops.index import ALL, Key, embed, getitem, selected_shape, setitem, slice_bounds
from opgraft._ops.order import within_precision
from opgraft._ops.reduce import cumsum, sum_
from opgraft._ops.shape import along, broadcast_to, concatenate, narrow, reshape
from opgraft._ops.sparse.products import sum_rows
from opgraft._ops.widening import widened

_FAR = 2**62  # Beyond the end of any axis.


def checked(x: Value, is_bad: Value) -> Value:
    """Integers, unless any is bad. ONNX has no assertion, but `Gather` checks its positions."""
    return x + take(filled((1,), 0, x.dtype), astype(is_bad, INT64), axis=0)


@rule(take)
def _(out: TensorType, x: Value, positions: Value, *, axis: int) -> Value:
    return onnx("Gather", x, astype(positions, INT64), out=out, axis=axis)


@rule(gather.take_along_axis)
def _(out: TensorType, x: Value, positions: Value, *, axis: int) -> Value:
    x = expanded(x, with_axis(positions.shape, axis, 1))
    positions = expanded(astype(positions, INT64), with_axis(x.shape, axis, 1))
    return onnx("GatherElements", x, positions, out=out, axis=axis)


@rule(scatter_along_axis)
def _(out: TensorType, updates: Value, positions: Value, *, axis: int, length: Size) -> Value:
    updates = wrapping(widened(updates))
    zeros = filled(out.shape, 0, updates.dtype)
    places = expanded(astype(positions, INT64), updates.shape)
    how = {"axis": axis, "reduction": "add"}
    return astype(onnx("ScatterElements", zeros, places, updates, out=zeros.type, **how), out.dtype)


@rule(scatter_add)
def _(out: TensorType, updates: Value, positions: Value, *, axis: int, length: Size) -> Value:
    updates = reshape(updates, shape=with_axis(out.shape, axis, math.prod(positions.shape)))
    places = along(flat(positions), axis, out.ndim)
    return scatter_along_axis(updates, places, axis=axis, length=length)


@rule(wrap_positions)
def _(_out: TensorType, positions: Value, *, length: Size) -> Value:
    wrapped = where(positions < 0, positions + length, positions)
    return checked(wrapped, (wrapped < 0) | (wrapped >= length))


@rule(gather.mask_positions)
def _(_out: TensorType, mask: Value, *, shape: Shape) -> Value:
    line = flat(astype(reshape(mask, shape=shape), BOOL))
    return flat(onnx("NonZero", line, out=TensorType((1, DYNAMIC), INT64)))


@rule(gather.as_lengths)
def _(out: TensorType, number: Value) -> Value:
    lengths = maximum(astype(number, INT64) * integers(1, -1, 0), 0)
    return onnx("Expand", filled((), False, BOOL), lengths, out=out)


@rule(gather.repeated_positions)
def _(out: TensorType, counts: Value) -> Value:
    """A position is the number of runs that have ended."""
    counts = astype(counts, INT64)
    counts = checked(counts, counts < 0)
    zero, one = filled((), 0, INT64), filled((), 1, INT64)
    (total,) = onnx("Range", zero, sum_(counts, axes=(0,), keepdims=False), one, out=out).shape
    ended = scatter_add(full_like(counts, 1), cumsum(counts, axis=0), axis=0, length=total + 1)
    return narrow(cumsum(ended, axis=0), axis=0, start=0, length=total)


def _sliced(x: Value, axis: int, part: slice) -> Value:
    step = part.step or 1
    if step < 0 and part.start is not None:  # There ONNX clamps a start that Python would not.
        start, count = slice_bounds(part, x.shape[axis])
        return take(x, counting(count) * step + start, axis=axis)
    defaults = (0, _FAR) if step > 0 else (-1, -_FAR)
    ends = (d if n is None else n for n, d in zip((part.start, part.stop), defaults, strict=True))
    numbers = [max(-_FAR, min(n, _FAR)) if is_static(n) else n for n in (*ends, axis, step)]
    out = TensorType(selected_shape(x.shape, with_axis((ALL,) * x.ndim, axis, part)), x.dtype)
    return onnx("Slice", x, *map(integers, numbers), out=out)


@rule(getitem)
def _(out: TensorType, x: Value, *arrays: Value, key: Key) -> Value | None:
    if arrays:
        return None
    for axis, item in reversed(list(enumerate(item for item in key if item is not None))):
        if not isinstance(item, slice):
            x = take(x, filled((), item, INT64), axis=axis)
        elif item != ALL:
            x = _sliced(x, axis, item)
    return reshape(x, shape=out.shape)


def _placed(shape: Shape, part: Value, arrays: tuple[Value, ...], key: Key) -> tuple[Value, Value]:
    """The flat positions that a key selects, and the element of `part` for each."""
    places = getitem(reshape(counting(math.prod(shape)), shape=shape), *arrays, key=key)
    part = reshape(part, shape=part.shape[max(part.ndim - places.ndim, 0) :])
    return flat(places), flat(broadcast_to(part, shape=places.shape))


@rule(setitem)
def _(out: TensorType, x: Value, part: Value, *arrays: Value, key: Key) -> Value:
    (places, news), old = _placed(x.shape, astype(part, x.dtype), arrays, key), flat(x)
    if not arrays:
        return reshape(onnx("ScatterElements", old, places, news, out=old.type), shape=out.shape)
    # Of several writes to one place the last stays, which ONNX does not promise.
    own, serials = counting(old.shape[0]), counting(places.shape[0]) + old.shape[0]
    latest = onnx("ScatterElements", own, places, serials, out=own.type, reduction="max")
    return reshape(take(concatenate(old, news, axis=0), latest, axis=0), shape=out.shape)


@rule(embed)
def _(_out: TensorType, part: Value, *arrays: Value, key: Key, shape: Shape) -> Value:
    places, terms = _placed(shape, part, arrays, key)
    return reshape(scatter_add(terms, places, axis=0, length=math.prod(shape)), shape=shape)


RULES |= {
    within_precision: lambda _out, positions, *, count: checked(positions, positions >= count),
    sum_rows: lambda _out, table, sources, targets, *, length: scatter_add(
        take(table, sources, axis=0), targets, axis=0, length=length
    ),
}
