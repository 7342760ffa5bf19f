"""A call of an `autograd.Function` as an op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.array import Array, apply, box, device_of
from opgraft._core.op import Call, Gradient, Op
from opgraft._core.state import changed, state, unobserved
from opgraft._core.types import Tensor, TensorType, type_of
from opgraft._graft.pullback import array_of
from opgraft._graft.user_code import Invocation, backward_op, require_unchanged, settled_data
from opgraft._ops.create import full


def call_function(
    owner: Any,
    forward: Callable[[list[Array]], list[Array]],
    backward: Callable[[list[Array], Sequence[TensorType]], list[Array]],
    arrays: Sequence[Array],
) -> list[Array]:
    """Apply `forward`, with `backward(output gradients, input types)` as its gradient."""
    name, is_training = type(owner).__name__, state.training

    def kernel(*data: Any) -> list[Any]:
        inputs = [array_of(each) for each in data]
        invocation = Invocation(owner, [type_of(each) for each in data])
        with unobserved(), changed(training=is_training):
            outputs = forward(inputs)
        require_unchanged(name, inputs, data)
        invocation.finish([*inputs, *outputs])
        return [*map(settled_data, outputs), box(invocation)]

    def run_backward(
        invocation: Invocation, grads: list[Array], _saved: list[Array]
    ) -> list[Array]:
        vars(owner).update(invocation.after)  # The object may have been called again since.
        return backward(grads, invocation.inputs)

    def gradient(grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        *outputs, kept = call.outputs
        heads = filled_gradients(grads, outputs, kept)
        types = [(x.shape, x.dtype) for x in call.inputs]
        op = backward_op(name, run_backward, len(heads), range(len(types) + len(outputs)))
        return op(kept, *heads, *call.inputs, *outputs, types=types)

    op = Op(name, kernel, None, Gradient(gradient), multiple=True, effects=True)
    op.opaque, op.takes_device_data = "it is Python code", True
    return apply(op, arrays, {}, device_of(arrays))[:-1]


def filled_gradients(
    grads: Sequence[Tensor], outputs: Sequence[Tensor], beside: Tensor
) -> list[Tensor]:
    """The output gradients with zeros for unused outputs, which is what users' code expects."""
    return [
        full.beside(beside, shape=out.shape, value=0, dtype=out.dtype) if grad is None else grad
        for grad, out in zip(grads, outputs, strict=False)
    ]
