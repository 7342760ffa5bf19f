"""Gradients for opaque ops whose results some function of arrays can reproduce."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.array import Array, contiguous, zeros_of
from opgraft._core.backward import as_recorded
from opgraft._core.buffer import Buffer
from opgraft._core.op import BUILT_IN, ZERO, Call, Gradient, Op
from opgraft._core.state import recording, state, unobserved
from opgraft._core.tape import Variable, propagate
from opgraft._core.types import Tensor, TensorType

ArrayFunction = Callable[..., Sequence[Array]]


def gradient_through(function: ArrayFunction, name: str, takes_attrs: bool = False) -> Gradient:
    """The gradient of an op for which `function(*arrays)` gives the same results, to any order.

    The function runs during backward, on real arrays and a tape of its own. It may therefore look
    at values and lengths as it likes, inside a graph too. With `takes_attrs` it also gets the
    op's attributes.
    """

    def gradient(grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        wanted = [position for position, want in enumerate(call.wanted) if want]
        used = [position for position, grad in enumerate(grads) if grad is not None]
        op = _pullback(function, name, wanted, used)
        attrs = call.attrs if takes_attrs else {}
        results = dict(
            zip(wanted, op(*call.inputs, *(grads[i] for i in used), **attrs), strict=True)
        )
        return [results.get(position) for position in range(len(call.inputs))]

    return Gradient(gradient)


def _pullback(function: ArrayFunction, name: str, wanted: list[int], used: list[int]) -> Op:
    """An op from the inputs and the `used` output gradients to the `wanted` input gradients."""

    def pullback(*arrays: Array, **attrs: Any) -> list[Array]:
        inputs, heads = list(arrays[: -len(used)]), arrays[-len(used) :]
        is_nested = state.recording
        with recording():
            for position in wanted:
                inputs[position] = own = BUILT_IN["identity"](inputs[position])
                own.entry = own.entry or Variable()
            targets = [inputs[position].entry for position in wanted]
            likes = [inputs[position] for position in wanted]
            outputs = function(*inputs, **attrs)
            for output in outputs:
                output.refresh()
        entries = [outputs[position].origin() for position in used]
        seeds = zip(entries, heads if is_nested else [head.data for head in heads], strict=True)
        found = propagate(
            [(entry, head) for entry, head in seeds if entry is not None],
            targets={entry for entry in targets if entry},
            saved=as_recorded if is_nested else None,
        )
        return [_as_array(found.get(t, ZERO), x) for t, x in zip(targets, likes, strict=True)]  # type: ignore[arg-type]

    def kernel(*data: Any, **attrs: Any) -> list[Any]:
        with unobserved():
            return [array.data for array in pullback(*map(array_of, data), **attrs)]

    def infer(*operands: TensorType, **_attrs: Any) -> list[TensorType]:
        return [TensorType(operands[i].shape, operands[i].dtype) for i in wanted]

    name = f"{name}_backward"
    reason = "its gradient rule runs on actual values"
    gradient = gradient_through(pullback, name, takes_attrs=True)
    return Op(name, kernel, infer, gradient, takes_device_data=True, multiple=True, opaque=reason)


def array_of(data: Any) -> Array:
    return Array(Buffer(contiguous(data)))


def _as_array(grad: Tensor, like: Array) -> Array:
    if grad is ZERO:
        grad = zeros_of(TensorType(like.actual_shape, like.dtype), like.buffer.device)
    array = grad if isinstance(grad, Array) else array_of(grad)
    return array if array.stype == "default" else BUILT_IN["cast_storage"](array, stype="default")
