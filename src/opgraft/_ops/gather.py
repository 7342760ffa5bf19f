"""Reading and accumulating at positions that an array gives, along one axis.

A negative position counts from the end, and one out of range is an error.
"""

from __future__ import annotations

import math
from typing import Any

import numpy

from opgraft._core.dim import may_equal
from opgraft._core.errors import ArgumentError, OutOfRangeError
from opgraft._core.namespace import namespace_of
from opgraft._core.op import ZERO, primitive
from opgraft._core.types import (
    BOOL,
    DYNAMIC,
    INT64,
    Shape,
    Tensor,
    TensorType,
    broadcast_shapes,
    with_axis,
)
from opgraft._ops.samples import integers, mask, real
from opgraft._ops.widening import widening


@primitive(fails_on="i")
def take(x: Tensor, positions: Tensor, *, axis: int) -> Tensor:
    if type(x) is numpy.ndarray and x.size and not x.flags.c_contiguous:  # `take` would copy it.
        return x[(slice(None),) * axis + (positions,)].copy()
    return x.take(positions, axis)


@take.infers
def _(x: TensorType, positions: TensorType, *, axis: int) -> TensorType:
    return TensorType(with_axis(x.shape, axis, *positions.shape), x.dtype)


take.derive(
    lambda g, _out, _x, positions, *, axis: scatter_add(
        g, positions, axis=axis, length=_x.shape[axis]
    ),
    ZERO,
)
take.sample(real(6, 19), integers(2, 4, low=-6), axis=0)
take.sample(real(3, 6), integers(21), axis=1)


@primitive()
@widening
def scatter_add(updates: Tensor, positions: Tensor, *, axis: int, length: int) -> Tensor:
    """The adjoint of `take`: zeros of `length` along `axis`, with `updates` added in."""
    before, after = updates.shape[:axis], updates.shape[axis + positions.ndim :]
    outer, inner = math.prod(before), math.prod(after)
    arrays = namespace_of(updates)
    if not outer:  # Then `take` checks no position either.
        return arrays.zeros((*before, length, *after), updates.dtype)
    rows = wrap_positions(positions, length=length).reshape(-1)
    updates = updates.reshape(outer, rows.size, inner)
    total = arrays.zeros((outer, length, inner), updates.dtype)
    if (rows[1:] > rows[:-1]).all():
        total[:, rows] = updates
    else:  # `add.at` is many times faster on one axis.
        starts = (arrays.arange(outer)[:, None] * length + rows) * inner
        cells = starts[..., None] + arrays.arange(inner)
        numpy.add.at(total.reshape(-1), cells.reshape(-1), updates.reshape(-1))
    return total.reshape((*before, length, *after))


@scatter_add.infers
def _(updates: TensorType, positions: TensorType, *, axis: int, length: Any) -> TensorType:
    shape = (*updates.shape[:axis], length, *updates.shape[axis + positions.ndim :])
    return TensorType(shape, updates.dtype)


scatter_add.derive(
    lambda g, _out, _updates, positions, *, axis, length: take(g, positions, axis=axis), ZERO
)
scatter_add.sample(real(2, 4, 19), integers(2, 4, low=-6), axis=0, length=6)
scatter_add.sample(real(3, 21), integers(21), axis=1, length=6)


@primitive(fails_on="i")
def take_along_axis(x: Tensor, positions: Tensor, *, axis: int) -> Tensor:
    return numpy.take_along_axis(x, positions, axis)


@take_along_axis.infers
def _(x: TensorType, positions: TensorType, *, axis: int) -> TensorType:
    if x.ndim != positions.ndim:
        raise ArgumentError("the array and the indices must have the same number of dimensions")
    return TensorType(broadcast_shapes(with_axis(x.shape, axis, 1), positions.shape), x.dtype)


take_along_axis.derive(
    lambda g, _out, _x, positions, *, axis: scatter_along_axis(
        g, positions, axis=axis, length=_x.shape[axis]
    ),
    ZERO,
)
take_along_axis.sample(real(19, 6), integers(19, 1), axis=1)
take_along_axis.sample(real(6, 3), integers(4, 1, low=-6), axis=0)


@primitive(
    infer=lambda u, _p, *, axis, length: TensorType(with_axis(u.shape, axis, length), u.dtype)
)
@widening
def scatter_along_axis(updates: Tensor, positions: Tensor, *, axis: int, length: int) -> Tensor:
    """The adjoint of `take_along_axis`."""
    arrays = namespace_of(updates)
    total = arrays.zeros(with_axis(updates.shape, axis, length), updates.dtype)
    if not updates.size:
        return total
    outer, inner = math.prod(updates.shape[:axis]), math.prod(updates.shape[axis + 1 :])
    starts = arrays.arange(outer)[:, None] * (length * inner) + arrays.arange(inner)
    steps = wrap_positions(positions.astype(INT64, copy=False), length=length) * inner
    cells = starts.reshape(with_axis(updates.shape, axis, 1)) + steps
    numpy.add.at(total.reshape(-1), cells.reshape(-1), updates.reshape(-1))  # Quickest when flat.
    return total


scatter_along_axis.derive(
    lambda g, _out, _updates, positions, *, axis, length: take_along_axis(g, positions, axis=axis),
    ZERO,
)
scatter_along_axis.sample(real(19, 1), integers(19, 1), axis=1, length=6)
scatter_along_axis.sample(real(4, 3), integers(4, 3), axis=0, length=6)


@primitive(infer=lambda positions, *, length: positions, elementwise=True, fails_on="i")
def wrap_positions(positions: Tensor, *, length: int) -> Tensor:
    """Positions counted from the front, checked against `length`."""
    if positions.size == 0:
        return positions
    lowest, highest = int(positions.min()), int(positions.max())
    if lowest < -length or highest >= length:
        worst = highest if highest >= length else lowest
        raise OutOfRangeError(f"index {worst} is out of bounds for an axis of length {length}")
    return positions if lowest >= 0 else numpy.where(positions < 0, positions + length, positions)


wrap_positions.derive(ZERO)
wrap_positions.sample(integers(21, low=-6), length=6)


@primitive()
def mask_positions(mask: Tensor, *, shape: Shape) -> Tensor:
    """The flat positions at which `mask`, which must have `shape`, is true."""
    _check_mask(mask.shape, shape)
    return mask.reshape(-1).nonzero()[0]


@mask_positions.infers
def _(mask: TensorType, *, shape: Shape) -> TensorType:
    _check_mask(mask.shape, shape)
    return TensorType((DYNAMIC,), INT64)


def _check_mask(actual: Shape, expected: Shape) -> None:
    if actual != expected and not all(map(may_equal, actual, expected)):
        raise OutOfRangeError(f"a mask of shape {actual} cannot select from axes of {expected}")


mask_positions.derive(ZERO)
mask_positions.sample(mask(3, 7), shape=(3, 7))


@primitive(infer=lambda _number: TensorType((DYNAMIC, DYNAMIC, 0), BOOL))
def as_lengths(number: Tensor) -> Tensor:
    """An empty array whose first length less its second is a 0-d integer. That makes it a size."""
    count = int(number)
    return namespace_of(number).empty((max(count, 0), max(-count, 0), 0), BOOL)


as_lengths.derive(ZERO)
as_lengths.sample(integers(low=-6))


@primitive(infer=lambda _counts: TensorType((DYNAMIC,), INT64))
def repeated_positions(counts: Tensor) -> Tensor:
    """Each position of a vector, as many times as it says."""
    return namespace_of(counts).arange(len(counts), dtype=INT64).repeat(counts)


repeated_positions.derive(ZERO)
repeated_positions.sample(integers(7))
