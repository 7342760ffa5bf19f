"""MXNet's `CustomOpProp` protocol as an op.

The op takes the arguments, the auxiliary states and a reference to each state's array. It returns
the outputs, the states' new contents and the invocation that backward needs.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.array import Array, apply, box, contiguous, zeros_of
from opgraft._core.buffer import Buffer
from opgraft._core.device import HOST, Device
from opgraft._core.errors import ArgumentError, MissingGradientError, describe
from opgraft._core.op import Call, Gradient, Op, Operand
from opgraft._core.state import changed, state
from opgraft._core.storage import stored_as
from opgraft._core.tape import are_blocked
from opgraft._core.types import DYNAMIC, OBJECT, Attrs, Tensor, TensorType, type_of
from opgraft._core.write import write
from opgraft._graft.custom_types import Declarations
from opgraft._graft.function import device_of, filled_gradients
from opgraft._graft.pullback import array_of
from opgraft._graft.sizes import has_lengths
from opgraft._graft.user_code import (
    Invocation,
    backward_op,
    call_user,
    require_unchanged,
    settled_data,
)
from opgraft._graph.ir import Value
from opgraft._ops.elementwise import astype

UNSIZED: weakref.WeakSet[Array] = weakref.WeakSet()
"""Outputs whose shape depends on values. `CustomOp.assign` replaces one instead of filling it."""


class _Undeclared(Operand):
    """What backward gets for an array that `declare_backward_dependency` left out."""

    rank, shape, ndim, nbytes = 1, (), 0, 0

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype

    def dense(self) -> Any:
        raise ArgumentError("backward used an array that declare_backward_dependency left out")

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Tensor:
        return self.dense()


class CustomCall(Gradient):
    """One use of a custom operator, and its gradient."""

    def __init__(
        self, name: str, prop: Any, wrap: Callable[[Array], Any], unwrap: Callable[[Any], Array]
    ) -> None:
        self.name, self.prop, self.wrap, self.unwrap = name, prop, wrap, unwrap
        self.declared, self.device = Declarations(name, prop), HOST

    def apply(self, arrays: Sequence[Array]) -> list[Array]:
        count, outputs = len(self.declared.arguments), len(self.declared.outputs)
        states, self.device = arrays[count:], device_of(arrays)
        types = self.declared.result_types([type_of(array.data) for array in arrays])
        op = Op(self.name, self._forward, self._infer, self, multiple=True, effects=True)
        op.opaque = "it is Python code"
        op.fixed_shapes = types is not None and all(DYNAMIC not in each.shape for each in types)
        results = apply(op, [*arrays, *map(reference, states)], {}, self.device)
        with changed(recording=False):
            for array, contents in zip(states, results[outputs:], strict=False):
                write(array, contents)
        return results[:outputs]

    def _infer(self, *operands: TensorType) -> Any:
        given = operands[: len(operands) - len(self.declared.states)]
        if (types := self.declared.result_types(given)) is None:
            return NotImplemented
        return [*types, *given[len(self.declared.arguments) :], TensorType((), OBJECT)]

    def _forward(self, *data: Any) -> list[Any]:
        declared, wrap, device = self.declared, self.wrap, self.device
        count, total = len(declared.arguments), len(data) - len(declared.states)
        given = [type_of(each) for each in data[:total]]
        arrays = [Array(Buffer(contiguous(each), device)) for each in data[:total]]
        types = declared.result_types(given)
        assert types is not None
        out_data = [wrap(_blank(kind, device)) for kind in types]
        with changed(recording=False, tracer=None):
            operator = declared.create_operator(device, given)
            invocation = Invocation(operator, given[:count], [each.item() for each in data[total:]])
            handles = [wrap(array) for array in arrays]
            states = handles[count:]
            call_user(
                self.name,
                operator.forward,
                is_train=int(state.training),
                req=["write"] * len(types),
                in_data=handles[:count],
                out_data=out_data,
                aux=states,
            )
            outputs = self._checked(out_data, types, declared.outputs)
            if states:
                outputs += self._checked(states, given[count:], declared.states)
                pairs = zip(outputs[len(types) :], data[count:total], strict=True)
                invocation.wrote_states = [new.data is not old for new, old in pairs]
        require_unchanged(self.name, arrays[:count], data)
        invocation.finish([*arrays[:count], *outputs])
        return [*map(settled_data, outputs), box(invocation)]

    def _checked(
        self, handles: Sequence[Any], types: Sequence[TensorType], names: Sequence[str]
    ) -> list[Array]:
        """The arrays that the user's code left in a list, which it may have put there itself."""
        if len(handles) != len(types):
            raise ArgumentError(f"{self.name} changed the length of a list of arrays")
        arrays = [self.unwrap(handle) for handle in handles]
        for position, kind in enumerate(types):
            if type_of((array := arrays[position]).data) != kind:
                if not has_lengths(array.actual_shape, kind.shape):
                    raise ArgumentError(
                        f"{self.name} declares {names[position]} as {describe(kind)}, not "
                        f"{describe(array)}"
                    )
                arrays[position] = stored_as(astype(array, kind.dtype), kind.stype)
        return arrays

    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        return position < 0 or position in self.declared.dependencies.inputs

    def of_zero(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        """A loss needs no output gradient, so as in MXNet a `BlockGrad` after it stops nothing."""
        if self.declared.dependencies.heads:
            return super().of_zero(grads, call)
        return self([None] * len(grads), call)

    def __call__(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        declared, kept = self.declared, call.outputs[-1]
        needed = declared.dependencies
        inputs, outputs = (
            call.inputs[: len(declared.arguments)],
            call.outputs[: len(declared.outputs)],
        )
        heads = filled_gradients(grads, outputs, kept)
        head_stypes, stypes = declared.backward_storage(heads, inputs, outputs)
        heads = [stored_as(head, stype) for head, stype in zip(heads, head_stypes, strict=True)]
        wanted = [position for position in range(len(inputs)) if call.wanted[position]]
        saved = [*(inputs[i] for i in needed.inputs), *(outputs[i] for i in needed.outputs)]
        places = [*needed.inputs, *(len(inputs) + i for i in needed.outputs)]

        # A graph learns only when it runs that backward is missing, and must know if that matters.
        is_blocked = all(grad is None for grad in grads) or (
            type(kept) is Value and are_blocked(call.wanted)
        )

        def backward(invocation: Invocation, heads: list[Array], saved: list[Array]) -> list[Array]:
            arrays = dict(zip(places, saved, strict=True))
            return self._backward(invocation, heads, arrays, wanted, stypes, is_blocked)

        op = backward_op(self.name, backward, len(heads), places)
        types = [(inputs[i].shape, inputs[i].dtype, stypes[i]) for i in wanted]
        results = dict(zip(wanted, op(kept, *heads, *saved, types=types), strict=True))
        return [results.get(position) for position in range(len(call.inputs))]

    def _backward(
        self,
        invocation: Invocation,
        heads: list[Array],
        saved: dict[int, Array],
        wanted: list[int],
        stypes: Sequence[str],
        is_blocked: bool,
    ) -> list[Array]:
        wrap, count = self.wrap, len(invocation.inputs)
        types = [
            TensorType(x.shape, x.dtype, stype)
            for x, stype in zip(invocation.inputs, stypes, strict=True)
        ]
        in_grad = [wrap(_blank(kind, self.device)) for kind in types]
        forward = [
            wrap(saved.get(place) or Array(Buffer(_Undeclared(like.dtype))))
            for place, like in enumerate(list[Any]((*types, *heads)))
        ]
        # Backward runs once more for a second derivative, and must not count as a second step.
        states = [array_of(x.data) if state.recording else x.alias() for x in invocation.states]
        try:
            call_user(
                self.name,
                invocation.owner.backward,
                req=["write" if position in wanted else "null" for position in range(count)],
                out_grad=[wrap(head) for head in heads],
                in_data=forward[:count],
                out_data=forward[count:],
                in_grad=in_grad,
                aux=[wrap(array) for array in states],
            )
        except MissingGradientError:
            if not is_blocked:
                raise
        if state.recording:
            pairs = zip(states, invocation.wrote_states, strict=True)
            invocation.constants = [x for x, wrote in pairs if not (wrote or x.buffer.version)]
        grads = self._checked(in_grad, types, self.declared.gradients)
        return [grads[position] for position in wanted]


def _blank(kind: TensorType, device: Device) -> Array:
    """Zeros, so that an output which is never written is never garbage."""
    if DYNAMIC not in kind.shape:
        return Array(Buffer(zeros_of(kind), device))
    empty = kind._replace(shape=tuple(0 if n is DYNAMIC else n for n in kind.shape))
    UNSIZED.add(array := Array(Buffer(zeros_of(empty), device)))
    return array


def reference(array: Array) -> Array:
    """An operand through which backward, long after forward, can still write to `array`."""
    boxed = Array(Buffer(box(array)))
    if state.tracer is not None:
        state.tracer.refer(boxed, array)
    return boxed
