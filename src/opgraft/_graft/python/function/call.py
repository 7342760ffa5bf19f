"""A call of an `autograd.Function` as an op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.array import Array, apply, box, device_of
from opgraft._core.errors import ArgumentError
from opgraft._core.op import Call, Gradient, Op
from opgraft._core.pullback import array_of
from opgraft._core.state import changed, state, unobserved
from opgraft._core.types import Tensor, TensorType, type_of
from opgraft._graft.mutation import write_back
from opgraft._graft.python.user_code import Invocation, backward_op, settled, written
from opgraft._ops.create import full


def call_function(
    owner: object,
    forward: Callable[[list[Array]], list[Array]],
    backward: Callable[[list[Array], Sequence[TensorType]], list[Array]],
    arrays: Sequence[Array],
) -> list[Array]:
    """Apply `forward`, with `backward(output gradients, input types)` as its gradient.

    The op's results are the outputs, the new contents of the inputs that `forward` writes to, and
    the invocation. As in MXNet, the caller's arrays get those writes, and the tape does not.
    """
    name, is_training = type(owner).__name__, state.training
    mutated: list[int] | None = None  # The first run tells.

    def kernel(*data: Tensor) -> list[Tensor]:
        nonlocal mutated
        inputs = [array_of(each) for each in data]
        invocation = _Invocation(owner, [type_of(each) for each in data])
        with unobserved(), changed(training=is_training):
            outputs = forward(inputs)
        changes = written(inputs, data)
        mutated = changes if mutated is None else mutated
        if not set(changes) <= set(mutated):
            raise ArgumentError(
                f"{name} wrote to an input that it left alone when it was traced; copy() it first"
            )
        # What was written over is no longer the variable that backward is asked about.
        kept = [array_of(x.data) if i in changes else x for i, x in enumerate(inputs)]
        invocation.finish([*kept, *outputs])
        invocation.attributes = vars(owner).copy()
        return [*settled([*outputs, *(inputs[i] for i in mutated)]), box(invocation)]

    def run_backward(invocation: Any, grads: list[Array], _saved: list[Array]) -> list[Array]:
        vars(owner).update(invocation.attributes)  # The object may have been called again since.
        return backward(grads, invocation.inputs)

    def gradient(grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        outputs, kept = call.outputs[: -1 - len(mutated or ())], call.outputs[-1]
        heads = filled_gradients(grads, outputs, kept)
        types = [(x.shape, x.dtype) for x in call.inputs]
        places = range(len(types) + len(outputs))
        op = backward_op(name, again, run_backward, len(heads), places)
        return op(kept, *heads, *call.inputs, *outputs, types=types)

    def again(_invocation: Invocation, *data: Tensor) -> Invocation:
        return kernel(*data)[-1].item()

    op = Op(name, kernel, None, Gradient(gradient), multiple=True, effects=True)
    op.opaque, op.takes_device_data = "it is Python code", True
    results = apply(op, arrays, {}, device_of(arrays))[:-1]
    count = len(results) - len(mutated or ())
    write_back(arrays, mutated or (), results[count:])
    return results[:count]


class _Invocation(Invocation):
    attributes: dict[str, object]  # What forward left on the object.


def filled_gradients(
    grads: Sequence[Tensor], outputs: Sequence[Tensor], beside: Tensor
) -> list[Tensor]:
    """The output gradients with zeros for unused outputs, which is what users' code expects."""
    return [
        full.beside(beside, shape=out.shape, value=0, dtype=out.dtype) if grad is None else grad
        for grad, out in zip(grads, outputs, strict=False)
    ]
