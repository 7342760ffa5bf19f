"""Sorting and searching. The order is NumPy's: stable, with NaN last."""

from __future__ import annotations

import math

from opgraft._core.types import BOOL, INT64, TensorType
from opgraft._export.onnx.nodes import RULES, counting, filled, integers, onnx, rule, several
from opgraft._export.onnx.rules.reductions import ordered
from opgraft._graph.ir import Value
from opgraft._ops.create import full_like
from opgraft._ops.elementwise import astype, equal, isnan, maximum, minimum, not_equal, where
from opgraft._ops.gather import mask_positions, scatter_add, take, take_along_axis
from opgraft._ops.index import slice_axis
from opgraft._ops.order import argsort, distinct, edges_reached, in_order
from opgraft._ops.reduce import cumsum
from opgraft._ops.shape import along, broadcast_to, concatenate, reshape

_LONGEST = 2**40


def _falses_first(flags: Value, axis: int) -> Value:
    """`argsort` of booleans, by counting."""
    trues = astype(flags, INT64)
    serials = broadcast_to(along(counting(flags.shape[axis]), axis, flags.ndim), shape=flags.shape)
    before = cumsum(trues, axis=axis) - trues
    later = onnx("CumSum", 1 - trues, filled((), axis, INT64), out=trues.type, reverse=1)
    ranks = where(flags, serials + later, serials - before)
    return onnx("ScatterElements", serials, ranks, serials, out=serials.type, axis=axis)


@rule(argsort)
def _(out: TensorType, x: Value, *, axis: int) -> Value:
    if x.shape[axis] == 0:
        return filled(out.shape, 0, INT64)
    if x.dtype == BOOL:
        return _falses_first(x, axis)
    is_float = x.dtype.kind == "f"
    keys = where(isnan(x), math.inf, x) if is_float else ordered(x)
    count = integers(x.shape[axis])
    _, order = several("TopK", keys, count, out=[keys.type, out], axis=axis, largest=0)
    if not is_float:
        return order
    is_nan = take_along_axis(isnan(x), order, axis=axis)
    return take_along_axis(order, _falses_first(is_nan, axis), axis=axis)


RULES[in_order] = lambda _out, x, *, axis: take_along_axis(x, argsort(x, axis=axis), axis=axis)


@rule(distinct)
def _(_out: TensorType, x: Value, *, equal_nan: bool) -> list[Value] | None:
    count, width = x.shape[0], math.prod(x.shape[1:])
    if not isinstance(width, int):
        return None
    columns = [slice_axis(reshape(x, shape=(count, width)), 1, i) for i in range(width)]
    order = serials = counting(count)
    for column in reversed(columns):
        order = take(order, argsort(take(column, order, axis=0), axis=0), axis=0)
    is_new, previous = equal(serials, 0), take(order, maximum(serials - 1, 0), axis=0)
    for column in columns:
        own, other = take(column, order, axis=0), take(column, previous, axis=0)
        differs = not_equal(own, other)
        is_new = is_new | (differs & ~isnan(other) if equal_nan and x.ndim == 1 else differs)
    first = take(order, mask_positions(is_new, shape=(count,)), axis=0)
    kinds = cumsum(astype(is_new, INT64), axis=0) - 1
    counts = scatter_add(full_like(kinds, 1), kinds, axis=0, length=first.shape[0])
    return [first, scatter_add(kinds, order, axis=0, length=count), counts]


@rule(edges_reached)
def _(out: TensorType, edges: Value, x: Value) -> Value:
    """A binary search, a bit of the result at a time."""
    (length,) = edges.shape
    table = concatenate(filled((1,), 0, edges.dtype), edges, axis=0)
    reached = filled(out.shape, 0, INT64)
    for bit in reversed(range((length if isinstance(length, int) else _LONGEST).bit_length())):
        probe = minimum(reached + (1 << bit), length)
        reached = where((take(table, probe, axis=0) <= x) | isnan(x), probe, reached)
    return reached
