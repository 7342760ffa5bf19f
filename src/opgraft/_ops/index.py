"""NumPy's indexing: reading, its adjoint, and assignment.

A `key` has an item for every axis and no ellipsis. Each `ARRAY` in it stands for the next of the
op's integer operands.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Final

import numpy

from opgraft._core.dim import Size, is_static, larger, smaller
from opgraft._core.errors import ArgumentError, OutOfRangeError
from opgraft._core.namespace import is_on_gpu, namespace_of
from opgraft._core.op import ZERO, Call, Gradient, ShapesOnly, primitive
from opgraft._core.types import (
    INT64,
    Shape,
    Tensor,
    TensorType,
    may_broadcast_to,
    with_axis,
)
from opgraft._ops.create import full, iota, zeros
from opgraft._ops.elementwise import equal, where
from opgraft._ops.gather import take, wrap_positions
from opgraft._ops.samples import integers, real
from opgraft._ops.shape import narrow, reshape, stack, transpose
from opgraft._ops.widening import widening

ARRAY: Final = "array"
ALL: Final = slice(None)
Key = tuple[Any, ...]


def slice_bounds(part: slice, length: Any) -> tuple[Size, Size]:
    """The first position and the number of positions that a slice selects."""
    step = 1 if part.step is None else part.step
    if part.start is None and part.stop is None and step == 1:
        return 0, length
    if is_static(length, part.start, part.stop):
        selected = range(*part.indices(length))
        return (selected.start if selected else 0), len(selected)
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def bound(given: Any, default: Size) -> Size:
        if given is None:
            return default
        is_negative = smaller(larger(-given, 0), 1)
        return smaller(larger(given + is_negative * length, low), high)

    start = bound(part.start, low if step > 0 else high)
    stop = bound(part.stop, high if step > 0 else low)
    span = larger(stop - start if step > 0 else start - stop, 0)
    return start, (span + abs(step) - 1) // abs(step)


def selected_shape(shape: Shape, key: Key) -> Shape:
    """The shape that a key without arrays selects."""
    lengths, result = iter(shape), []
    for item in key:
        length = 1 if item is None else next(lengths)
        if item is None or isinstance(item, slice):
            result.append(slice_bounds(item or ALL, length)[1])
        elif is_static(item, length) and not -length <= item < length:
            raise OutOfRangeError(f"index {item} is out of bounds for an axis of length {length}")
    return tuple(result)


def filled_key(key: Key, arrays: Sequence[Tensor]) -> Key:
    supply = iter(arrays)
    return tuple(next(supply) if item is ARRAY else item for item in key) if arrays else key


class _ByPositions(Gradient):
    """The gradient of an op that is linear in its first `linear` operands; the rest index."""

    def __init__(self, linear: int, function: Any) -> None:
        self.linear, self.rule = linear, function

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        data, arrays = call.inputs[: self.linear], call.inputs[self.linear :]
        return [*self.rule(grads[0], data, arrays, call), *[ZERO] * len(arrays)]

    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        return position >= self.linear


@primitive(view=lambda x, *positions, key: x[*filled_key(key, positions), ...], fails_on="i")
def getitem(x: Tensor, *arrays: Tensor, key: Key) -> Tensor:
    return x[filled_key(key, arrays)]


@getitem.infers
def _(x: TensorType, *arrays: TensorType, key: Key) -> TensorType:
    return NotImplemented if arrays else TensorType(selected_shape(x.shape, key), x.dtype)


@getitem.decomposes
def _(x: Tensor, *arrays: Tensor, key: Key) -> Tensor:
    """Slice first, then bring the indexed axes together and take from them as from one."""
    if not arrays:
        return NotImplemented
    # Beside an array, an integer counts as an array too.
    indexed = [i for i, item in enumerate(key) if item is not None and not isinstance(item, slice)]
    x = getitem(x, key=tuple(ALL if i in indexed else item for i, item in enumerate(key)))
    flat, filled = 0, filled_key(key, arrays)
    for axis in indexed:
        positions = filled[axis]
        if key[axis] is not ARRAY:
            positions = full.beside(x, shape=(), value=positions, dtype=INT64)
        flat = flat * x.shape[axis] + wrap_positions(positions, length=x.shape[axis])
    first = indexed[0]
    if indexed[-1] - first >= len(indexed):  # Axes that are apart go to the front.
        x = transpose(x, axes=(*indexed, *(a for a in range(x.ndim) if a not in indexed)))
        first = 0
    end = first + len(indexed)
    merged = (*x.shape[:first], math.prod(x.shape[first:end]), *x.shape[end:])
    return take(reshape(x, shape=merged), flat, axis=first)


getitem.gradient = _ByPositions(
    1, lambda g, data, arrays, call: [embed(g, *arrays, shape=data[0].shape, **call.attrs)]
)
getitem.sample(real(4, 5, 6), key=(slice(1, None), None, -2, slice(None, None, -2)))
getitem.sample(real(6, 4, 6), integers(2, 1), integers(3, low=-6), key=(ARRAY, slice(1, 3), ARRAY))
getitem.sample(real(3, 4, 6), integers(5), key=(ALL, 2, ARRAY))


def flip(x: Tensor, *axes: int) -> Tensor:
    return getitem(x, key=tuple(slice(None, None, -1) if a in axes else ALL for a in range(x.ndim)))


def slice_axis(x: Tensor, axis: int, item: Any) -> Tensor:
    """`x` indexed on one axis with a slice or an integer."""
    return getitem(x, key=tuple(item if a == axis else ALL for a in range(x.ndim)))


@primitive(multiple=True)
def unstack(x: Tensor, *, axis: int, count: int) -> list[Tensor]:
    """Every slice along an axis. One gradient for all is cheaper than one for each."""
    return [slice_axis(x, axis, position) for position in range(count)]


def _stacked_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    blank = zeros(call.outputs[0].shape, next(g for g in grads if g is not None))
    return [stack([blank if g is None else g for g in grads], call.attrs["axis"])]


unstack.decompose, unstack.gradient = unstack.kernel, ShapesOnly(_stacked_gradient)
unstack.sample(real(4, 3), axis=1, count=3)


@primitive(infer=lambda part, *_arrays, key, shape: TensorType(shape, part.dtype))
def embed(part: Tensor, *arrays: Tensor, key: Key, shape: Shape) -> Tensor:
    """The adjoint of `getitem`: zeros of `shape`, with `part` added at `key`."""
    if arrays:
        return _added_at(part, filled_key(key, arrays), shape)
    total = namespace_of(part).zeros(shape, part.dtype)
    total[key] = part
    return total


@widening
def _added_at(part: Tensor, key: Key, shape: Shape) -> Tensor:
    total = namespace_of(part).zeros(shape, part.dtype)
    numpy.add.at(total, key, part)
    return total


@embed.decomposes
def _(part: Tensor, *arrays: Tensor, key: Key, shape: Shape) -> Tensor:
    return NotImplemented if arrays else setitem(zeros(shape, part), part, key=key)


embed.gradient = _ByPositions(
    1, lambda g, _data, arrays, call: [getitem(g, *arrays, key=call.attrs["key"])]
)
embed.sample(real(2, 3), key=(slice(1, 3), slice(None, None, -2)), shape=(4, 5))
embed.sample(real(9, 2), integers(9), key=(ARRAY, slice(1, 3)), shape=(6, 4))


@primitive(fails_on="i")
def setitem(x: Tensor, part: Tensor, *arrays: Tensor, key: Key) -> Tensor:
    x = namespace_of(x).array(x, order="C")
    x[filled_key(key, arrays)] = part
    return x


@setitem.updates
def _(x: Tensor, part: Tensor, *arrays: Tensor, key: Key) -> None:
    if len(arrays) == 1 and key == (ARRAY, *[ALL] * (x.ndim - 1)):
        store_rows(x, arrays[0], part)
    else:
        x[filled_key(key, arrays)] = part


def store_rows(x: Tensor, rows: Tensor, part: Tensor) -> None:
    """`x[rows] = part` on raw data. NumPy is twice as quick if it sees a row as one element."""
    is_whole = getattr(part, "shape", None) == (*rows.shape, *x.shape[1:]) and part.size > 1024
    is_whole = is_whole and not is_on_gpu(x)
    if is_whole and part.dtype == x.dtype and x.flags.c_contiguous and part.flags.c_contiguous:
        row = f"V{part.nbytes // rows.size}"
        x, rows, part = x.reshape(-1).view(row), rows.reshape(-1), part.reshape(-1).view(row)
    x[rows] = part


@setitem.infers
def _(x: TensorType, part: TensorType, *arrays: TensorType, key: Key) -> TensorType:
    if not arrays and not may_broadcast_to(part.shape, goal := selected_shape(x.shape, key)):
        raise ArgumentError(f"cannot broadcast shape {part.shape} into a selection of {goal}")
    return x


def _setitem_gradient(g: Tensor, _data: Any, arrays: Sequence[Tensor], call: Call) -> list[Tensor]:
    key, of_whole, of_part = call.attrs["key"], None, None
    if call.wanted[0]:
        of_whole = setitem(g, zeros((), g), *arrays, key=key)
    if call.wanted[1]:
        of_part = getitem(g, *arrays, key=key)
        if arrays:  # Of several writes to one place, only the one that stayed has a gradient.
            serials = reshape(iota.beside(g, length=math.prod(of_part.shape)), shape=of_part.shape)
            stayed = setitem(zeros(g.shape, serials), serials, *arrays, key=key)
            of_part = where(equal(getitem(stayed, *arrays, key=key), serials), of_part, 0)
    return [of_whole, of_part]


getitem.put_back = setitem
narrow.put_back = lambda x, part, *, axis, start, length: setitem(
    x, part, key=with_axis((ALL,) * x.ndim, axis, slice(start, start + length))
)
setitem.gradient = _ByPositions(2, _setitem_gradient)
setitem.sample(real(4, 24), real(19), key=(slice(1, 3), slice(2, 21)))
setitem.sample(real(6, 3), real(9, 3), integers(9), key=(ARRAY, ALL))


def _put_stretch(x: Tensor, part: Tensor, *, axis: int, start: Any, length: Any) -> Tensor:
    return setitem(x, part, key=with_axis((ALL,) * x.ndim, axis, slice(start, start + length)))


narrow.put_back = _put_stretch
