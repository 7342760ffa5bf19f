"""Ops that rearrange an array without looking at its values."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy

from opgraft._core.dim import is_static, may_equal
from opgraft._core.errors import ArgumentError
from opgraft._core.layout import inverse_permutation
from opgraft._core.op import Call, ShapesOnly, composite, primitive
from opgraft._core.types import Shape, Tensor, TensorType, may_broadcast_to, with_axis
from opgraft._ops.create import zeros
from opgraft._ops.samples import real


@primitive()
def reshape(x: Tensor, *, shape: Shape) -> Tensor:
    return x.reshape(shape)


@reshape.infers
def _(x: TensorType, *, shape: Shape) -> TensorType:
    size, given = math.prod(x.shape), math.prod(n for n in shape if n != -1)
    if shape.count(-1) > 1 or (-1 in shape and given == 0):
        raise ArgumentError(f"the lengths given as -1 in {shape} are ambiguous; give them")
    resolved = tuple(size // given if n == -1 else n for n in shape)
    if not may_equal(size, math.prod(resolved)):
        raise ArgumentError(f"cannot reshape {size} elements into {shape}; the sizes must agree")
    return TensorType(resolved, x.dtype)


reshape.derive(lambda g, _out, _x, *, shape: reshape(g, shape=_x.shape))
reshape.put_back = lambda x, part, *, shape: reshape(part, shape=x.shape)
reshape.sample(real(3, 4, 5), shape=(-1, 10))
reshape.sample(real(0, 4), shape=(2, 0))


@primitive(infer=lambda x, *, axes: TensorType(tuple(x.shape[a] for a in axes), x.dtype))
def transpose(x: Tensor, *, axes: tuple[int, ...]) -> Tensor:
    return x.transpose(axes)


transpose.derive(lambda g, _out, _x, *, axes: transpose(g, axes=inverse_permutation(axes)))
transpose.put_back = lambda _x, part, *, axes: transpose(part, axes=inverse_permutation(axes))
transpose.sample(real(3, 4, 5), axes=(2, 0, 1))
transpose.sample(real(19, 35), axes=(1, 0))


def swap_axes(x: Tensor, first: int = -2, second: int = -1) -> Tensor:
    axes = list(range(x.ndim))
    axes[first], axes[second] = axes[second], axes[first]
    return transpose(x, axes=tuple(axes))


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    axes = list(range(x.ndim))
    axes.insert(destination % x.ndim, axes.pop(source))
    return x if axes == sorted(axes) else transpose(x, axes=tuple(axes))


def expand_dims(x: Tensor, axis: int) -> Tensor:
    return reshape(x, shape=(*x.shape[:axis], 1, *x.shape[axis:]))


def along(vector: Tensor, axis: int, ndim: int) -> Tensor:
    """A vector shaped to broadcast along one axis of an array of `ndim` dimensions."""
    return reshape(vector, shape=with_axis((1,) * ndim, axis, *vector.shape))


@primitive(view=lambda x, *, shape: numpy.broadcast_to(x, shape))
def broadcast_to(x: Tensor, *, shape: Shape) -> Tensor:
    if x.shape == shape:
        return x
    if x.ndim > len(shape):
        raise ArgumentError("the target has too few dimensions")
    if math.prod(shape) > 4096:  # Below this, filling an array is quicker than making the view.
        return numpy.broadcast_to(x, shape)
    filled = numpy.empty(shape, x.dtype)
    filled[...] = x
    return filled


@broadcast_to.infers
def _(x: TensorType, *, shape: Shape) -> TensorType:
    if not may_broadcast_to(x.shape, shape):
        raise ArgumentError(f"cannot broadcast {x.shape} to {shape}; only a length of 1 can grow")
    return TensorType(shape, x.dtype)


broadcast_to.derive(lambda g, _out, _x, *, shape: g)
broadcast_to.sample(real(3, 1), shape=(2, 3, 19))


@primitive()
def concatenate(*parts: Tensor, axis: int) -> Tensor:
    return numpy.concatenate(parts, axis)


@concatenate.infers
def _(*parts: TensorType, axis: int) -> TensorType:
    if len({part.ndim for part in parts}) > 1:
        raise ArgumentError("the arrays must have the same number of dimensions")
    shape = []
    for position, lengths in enumerate(zip(*(part.shape for part in parts), strict=True)):
        fixed = {length for length in lengths if is_static(length)}
        if position != axis and len(fixed) > 1:
            raise ArgumentError(f"the arrays may differ on axis {axis} only, not on {position}")
        shape.append(sum(lengths) if position == axis else next(iter(fixed or lengths)))
    return TensorType(tuple(shape), parts[0].dtype)


def _split_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    axis = call.attrs["axis"]
    cuts = itertools.accumulate((part.shape[axis] for part in call.inputs), initial=0)
    return [
        narrow(grads[0], axis=axis, start=start, length=part.shape[axis]) if want else None
        for start, part, want in zip(cuts, call.inputs, call.wanted, strict=False)
    ]


concatenate.gradient = ShapesOnly(_split_gradient)
concatenate.sample(real(2, 3), real(2, 19), real(2, 0), axis=1)
concatenate.sample(real(2, 3), real(4, 3), axis=0)


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    return concatenate(*(expand_dims(part, axis) for part in parts), axis=axis)


@primitive(
    infer=lambda x, *, axis, start, length: TensorType(with_axis(x.shape, axis, length), x.dtype)
)
def narrow(x: Tensor, *, axis: int, start: Any, length: Any) -> Tensor:
    """A stretch of one axis, which the caller knows to lie inside it."""
    return x[(slice(None),) * axis + (slice(start, start + length),)]


def _widen(g: Tensor, _out: Tensor, _x: Tensor, *, axis: int, start: Any, length: Any) -> Tensor:
    margins = start, _x.shape[axis] - start - length
    before, after = (zeros(with_axis(_x.shape, axis, count), like=g) for count in margins)
    return concatenate(before, g, after, axis=axis)


narrow.derive(_widen)
narrow.sample(real(3, 24), axis=1, start=2, length=19)


def _split_types(x: TensorType, *, axis: int, count: int) -> list[TensorType]:
    if not is_static(*x.shape) or x.shape[axis] % count:
        return NotImplemented
    return [x._replace(shape=with_axis(x.shape, axis, x.shape[axis] // count))] * count


@composite(multiple=True, infer=_split_types)
def split(x: Tensor, *, axis: int, count: int) -> list[Tensor]:
    """Equal pieces of one axis. Their gradients are joined once, rather than each widened."""
    length = x.shape[axis] // count
    x = reshape(x, shape=with_axis(x.shape, axis, length * count))  # This fails on a remainder.
    return [narrow(x, axis=axis, start=i * length, length=length) for i in range(count)]


@composite(multiple=True)
def cut(x: Tensor, *, axis: int, lengths: Shape) -> list[Tensor]:
    """As `split`, into pieces of given lengths, which the caller knows to add up."""
    starts = itertools.accumulate(lengths, initial=0)
    return [
        narrow(x, axis=axis, start=at, length=n) for at, n in zip(starts, lengths, strict=False)
    ]


def _join_gradients(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    given = next(grad for grad in grads if grad is not None)
    pairs = zip(grads, call.outputs, strict=True)
    parts = (zeros(out.shape, given) if grad is None else grad for grad, out in pairs)
    return [reshape(concatenate(*parts, axis=call.attrs["axis"]), shape=call.inputs[0].shape)]


split.gradient = cut.gradient = ShapesOnly(_join_gradients)
cut.sample(real(3, 24), axis=1, lengths=(19, 0, 5))
split.sample(real(3, 24), axis=1, count=3)
