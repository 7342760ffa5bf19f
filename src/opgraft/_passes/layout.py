"""Keeping channels last in memory, from one convolution or pooling to the next.

Each such op becomes a twin that works on (batch, *space, channels), followed by a view that moves
the channels back. That view then sinks through the ops after it, until the next twin cancels it.
Assumes that nothing will differentiate the result.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opgraft._core.op import Op
from opgraft._core.types import Shape, Tensor, TensorType, broadcasts_to
from opgraft._graph.ir import Node, Value
from opgraft._ops import convolution, pooling, reduce
from opgraft._ops.index import getitem
from opgraft._ops.shape import concatenate, narrow, reshape, transpose


def to_first(ndim: int) -> tuple[int, ...]:
    """The permutation that takes the channels from the last axis to the second."""
    return (0, ndim - 1, *range(1, ndim - 1))


def _to_last(ndim: int) -> tuple[int, ...]:
    return (0, *range(2, ndim), 1)


def _permuted(x: TensorType, axes: Sequence[int]) -> TensorType:
    return x._replace(shape=tuple(x.shape[axis] for axis in axes))


# A transpose like any other, except that only this one sinks.
channels_first = Op(
    "channels_first",
    lambda x: transpose(x, axes=to_first(x.ndim)),
    infer=lambda x: _permuted(x, to_first(x.ndim)),
    takes_device_data=True,
)


class _Twin(Op):
    """`op` with the channels last in its first `images` operands, and in an image that it gives."""

    def __init__(self, op: Op, images: int = 1, gives_image: bool = True) -> None:
        self.images, self.gives_image = images, gives_image
        super().__init__(
            op.name,
            self._around(op.kernel, lambda x, axes: x.transpose(axes)),
            self._around(op.infer, _permuted),
        )
        self.gpu_kernel = self.kernel

    def _around(self, function: Any, permute: Any) -> Any:
        def moved(*operands: Tensor, **attrs: Any) -> Tensor:
            images = (permute(x, to_first(x.ndim)) for x in operands[: self.images])
            result = function(*images, *operands[self.images :], **attrs)
            return permute(result, _to_last(result.ndim)) if self.gives_image else result

        return moved


conv = _Twin(convolution.conv)
conv_transposed = _Twin(convolution.conv_transposed)
conv_weight = _Twin(convolution.conv_weight, images=2, gives_image=False)
sum_pool, sum_unpool = _Twin(pooling.sum_pool), _Twin(pooling.sum_unpool)
max_pool, max_unpool = _Twin(pooling.max_pool), _Twin(pooling.max_unpool, images=2)
TWINS = {
    convolution.conv: conv,
    convolution.conv_transposed: conv_transposed,
    convolution.conv_weight: conv_weight,
    pooling.sum_pool: sum_pool,
    pooling.sum_unpool: sum_unpool,
    pooling.max_pool: max_pool,
    pooling.max_unpool: max_unpool,
}
_REDUCTIONS = reduce.sum_, reduce.prod, reduce.max_, reduce.min_, reduce.peak


def with_channels_last(node: Node) -> Sequence[Value] | None:
    """The result of `node` from operands whose channels are last, if that is better."""
    return None if (moved := _moved(node)) is None else [moved]


def _moved(node: Node) -> Value | None:
    op, inputs, attrs, out = node.op, node.inputs, node.attrs, node.outputs[0]
    if (twin := TWINS.get(op)) is not None:
        result = twin(*map(_last, inputs[: twin.images]), *inputs[twin.images :], **attrs)
        return _first(result) if twin.gives_image else result
    moved = [x for x in inputs if x.node.op is channels_first]
    if not moved:
        return None
    ndim = moved[0].ndim
    place = to_first(ndim)  # Where each axis lies in memory.
    if op is transpose:
        return transpose(*moved[0].node.inputs, axes=tuple(place[axis] for axis in attrs["axes"]))
    if op in _REDUCTIONS:
        axes = tuple(sorted(place[axis] for axis in attrs["axes"]))
        return reshape(_first(op(_last(*inputs), axes=axes, keepdims=True)), shape=out.shape)
    if op is narrow or (op is concatenate and len({_but(x.shape, **attrs) for x in inputs}) == 1):
        return _first(op(*map(_last, inputs), **{**attrs, "axis": place[attrs["axis"]]}))
    if op is getitem and all(isinstance(item, slice) for item in attrs["key"]):
        key = (*attrs["key"], *[slice(None)] * ndim)
        return _first(getitem(_last(*inputs), key=tuple(key[axis] for axis in _to_last(ndim))))
    fits = op.elementwise and all(broadcasts_to(x.shape, out.shape) for x in inputs)
    if fits and any(x.shape == out.shape for x in moved):
        lifted = (reshape(x, shape=(*[1] * (out.ndim - x.ndim), *x.shape)) for x in inputs)
        return _first(op(*map(_last, lifted), **attrs))
    return None


def _but(shape: Shape, axis: int) -> Shape:
    return (*shape[:axis], *shape[axis + 1 :])


def _last(x: Value) -> Value:
    return transpose(x, axes=_to_last(x.ndim))


def _first(x: Value) -> Value:
    batch, *space, channels = x.shape
    if channels == 1 or all(n == 1 for n in space):  # Both orders are the same in memory.
        return reshape(x, shape=(batch, channels, *space))
    return channels_first(x)
