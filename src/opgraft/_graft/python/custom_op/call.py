"""MXNet's `CustomOpProp` protocol as an op.

The op takes the arguments, the auxiliary states and a reference to each state's array. It returns
the outputs, the states' new contents and the invocation that backward needs.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple, NoReturn

from opgraft._arrays.handle import Handle
from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array, apply, box, device_of, zeros_of
from opgraft._core.buffer import Buffer
from opgraft._core.device import HOST, Device
from opgraft._core.errors import ArgumentError, MissingGradientError, describe
from opgraft._core.op import Call, Gradient, Op, Operand
from opgraft._core.process.locks import cached_property
from opgraft._core.pullback import array_of
from opgraft._core.state import call_unobserved, changed, state
from opgraft._core.storage import stored_as, stype_of
from opgraft._core.tape import are_blocked
from opgraft._core.types import (
    DTYPE_CODES,
    DYNAMIC,
    OBJECT,
    Attrs,
    DType,
    Tensor,
    TensorType,
    type_of,
)
from opgraft._core.write import write
from opgraft._graft.python.custom_op.declarations import Declarations
from opgraft._graft.python.custom_op.front import Front
from opgraft._graft.python.function.call import filled_gradients
from opgraft._graft.python.sizes import has_lengths
from opgraft._graft.python.user_code import Invocation, backward_op, note, settled, written
from opgraft._graph.ir import Value
from opgraft._ops.elementwise import astype

UNSIZED: weakref.WeakSet[Array] = weakref.WeakSet()
"""Outputs whose shape depends on values. `CustomOp.assign` replaces one instead of filling it."""

_KIND = attrgetter("__class__", "shape", "dtype")


class _Undeclared(Operand):
    """What backward gets for an array that `declare_backward_dependency` left out."""

    rank, shape, ndim, nbytes = 1, (), 0, 0

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype

    def dense(self) -> NoReturn:
        raise ArgumentError("backward used an array that declare_backward_dependency left out")

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Tensor:
        return self.dense()


class _Signature:
    """What is the same for every call on arrays of some types.

    The zeros that results start as are shared by all those calls, since a write copies them first.
    """

    def __init__(self, declared: Declarations, data: Sequence[Any], device: Device) -> None:
        self.kinds, self.device = list(map(_KIND, data)), device
        self.given = [type_of(each) for each in data[: len(data) - len(declared.states)]]
        self.inputs = self.given[: len(declared.arguments)]
        self.outputs: list[TensorType] = declared.result_types(self.given)  # type: ignore[assignment]
        self.unsized = [i for i, kind in enumerate(self.outputs) if DYNAMIC in kind.shape]
        self.zeros = tuple(_blank(kind, device) for kind in self.outputs)
        self.shapes = [list(kind.shape) for kind in self.given]
        self.codes = [DTYPE_CODES.get(kind.dtype, kind.dtype) for kind in self.given]

    @cached_property
    def input_zeros(self) -> tuple[Any, ...]:
        return tuple(_blank(kind, self.device) for kind in self.inputs)


class _Invocation(Invocation):
    owner: Any
    signature: _Signature


class CustomCall(Gradient):
    """One use of a custom operator, and its gradient."""

    def __init__(self, name: str, prop: Any, front: Front) -> None:
        self.name, self.prop, self.front = name, prop, front
        self.declared, self.device = Declarations(name, prop), HOST
        self._latest: _Signature | None = None

    def apply(self, arrays: Sequence[Array]) -> list[Array]:
        count, outputs = len(self.declared.arguments), len(self.declared.outputs)
        states, self.device = arrays[count:], device_of(arrays)
        types = self.declared.result_types([type_of(array.data) for array in arrays])
        kernel = functools.partial(call_unobserved, self._forward)
        op = Op(self.name, kernel, self._infer, self, multiple=True, effects=True)
        op.takes_device_data = True
        op.opaque, op.keeps_types = "it is Python code", types is not None
        op.fixed_shapes = types is not None and all(DYNAMIC not in each.shape for each in types)
        results = apply(op, [*arrays, *map(reference, states)], {}, self.device)
        with changed(recording=False):
            for array, contents in zip(states, results[outputs:], strict=False):
                write(array, contents)
        return results[:outputs]

    def _infer(self, *operands: TensorType) -> Any:
        given = operands[: len(operands) - len(self.declared.states)]
        self._latest = None  # The prop may keep what it is told now.
        if (types := self.declared.result_types(given)) is None:
            return NotImplemented
        return [*types, *given[len(self.declared.arguments) :], TensorType((), OBJECT)]

    def _forward(self, *data: Any) -> list[Any]:
        declared, signature = self.declared, self._latest
        if signature is None or signature.kinds != list(map(_KIND, data)):
            signature = self._latest = _Signature(declared, data, self.device)
        count, total = len(signature.inputs), len(signature.given)
        handles, arrays = self.front.wrap_data(data[:total] + signature.zeros, self.device)
        out_data, aux = handles[total:], handles[count:total]
        for position in signature.unsized:
            UNSIZED.add(arrays[total + position])
        operator = declared.create_operator(self.device, signature.shapes, signature.codes)
        invocation = _Invocation(operator, signature.inputs)
        invocation.signature = signature
        try:
            operator.forward(
                is_train=1 if state.training else 0,
                req=["write"] * len(out_data),
                in_data=handles[:count],
                out_data=out_data,
                aux=aux,
            )
        except Exception as error:
            note(error, self.name, operator.forward)
            raise
        inputs, outputs = arrays[:count], arrays[total:]
        if not _are_as_handed(out_data, outputs):
            outputs = self._checked(out_data, signature.outputs, declared.outputs)
        if total > count:
            states = arrays[count:total]
            if not _are_as_handed(aux, states):
                states = self._checked(aux, signature.given[count:], declared.states)
            pairs = zip(states, data[count:total], strict=True)
            invocation.wrote_states = [new.data is not old for new, old in pairs]
            invocation.states = [each.item() for each in data[total:]]
            outputs += states
        for array in inputs:
            if array.buffer.version and written(inputs, data):
                raise ArgumentError(
                    f"{self.name} wrote to an input, but inputs are read-only; copy() it first"
                )
        invocation.finish(inputs + outputs)
        results = settled(outputs)
        results.append(box(invocation))
        return results

    def _again(self, invocation: Invocation, *inputs: Tensor) -> Invocation:
        states = invocation.states
        return self._forward(*inputs, *(x.data for x in states), *map(box, states))[-1].item()

    def _checked(
        self, handles: Sequence[Any], types: Sequence[TensorType], names: Sequence[str]
    ) -> list[Array]:
        """The arrays in a list that the user's code was handed, and has put others in."""
        if len(handles) != len(types):
            raise ArgumentError(f"{self.name} changed the length of a list of arrays")
        arrays = []
        for handle, kind, name in zip(handles, types, names, strict=True):
            array = as_array(handle)
            if not has_lengths(array.actual_shape, kind.shape):
                raise ArgumentError(
                    f"{self.name} declares {name} as {describe(kind)}, not {describe(array)}"
                )
            arrays.append(stored_as(astype(array, kind.dtype), kind.stype))
        return arrays

    def saves(self, position: int, wanted: Sequence[object]) -> bool:
        return position < 0 or position in self.declared.dependencies.inputs

    def of_zero(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        """A loss needs no output gradient, so as in MXNet a `BlockGrad` after it stops nothing."""
        if self.declared.dependencies.heads:
            return super().of_zero(grads, call)
        return self.pull([None] * len(grads), call)

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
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

        requests = ["write" if call.wanted[i] else "null" for i in range(len(inputs))]
        changes_storage = list(map(stype_of, inputs)) != stypes
        plan = _Plan(places, wanted, requests, stypes, changes_storage, is_blocked)
        backward = functools.partial(self._backward, plan)
        is_complex = any(x.dtype.kind == "c" for x in (*inputs, *outputs))
        op = backward_op(self.name, self._again, backward, len(heads), places, is_complex)
        if not is_complex:
            op.kernel = functools.partial(self._backward_kernel, plan)
        op.keeps_types = True
        types = [(inputs[i].shape, inputs[i].dtype, stypes[i]) for i in wanted]
        results = dict(zip(wanted, op(kept, *heads, *saved, types=types), strict=True))
        return [results.get(position) for position in range(len(call.inputs))]

    def _backward(
        self, plan: _Plan, invocation: Any, heads: list[Array], saved: list[Array]
    ) -> list[Array]:
        blanks = self.front.wrap_data(_gradient_zeros(plan, invocation.signature), self.device)
        handles = self.front.wrap(heads + saved) + blanks[0]
        return self._call_backward(plan, invocation, handles, blanks[1])

    def _backward_kernel(self, plan: _Plan, kept: Any, *data: Any, types: object) -> list[Any]:
        """`_backward` on raw data, by the shortest way."""
        zeros = _gradient_zeros(plan, (invocation := kept.item()).signature)
        handles, arrays = self.front.wrap_data(data + zeros, self.device)
        grads = arrays[len(data) :]
        return settled(call_unobserved(self._call_backward, plan, invocation, handles, grads))

    def _call_backward(
        self, plan: _Plan, invocation: _Invocation, handles: list[Handle], grads: list[Array]
    ) -> list[Array]:
        """`handles` are the output gradients, the saved arrays, and `grads`, which are zeros."""
        count, heads, states = len(grads), len(self.declared.outputs), invocation.states
        end = len(handles) - count
        out_grad, saved, in_grad = handles[:heads], handles[heads:end], handles[end:]
        if len(saved) < count + heads:
            declared, likes = dict(zip(plan.places, saved, strict=True)), in_grad + out_grad
            stubs = self.front.wrap([Array(Buffer(_Undeclared(x._array.dtype))) for x in likes])
            saved = [declared.get(i, stub) for i, stub in enumerate(stubs)]
        if states:  # Backward runs again for a second derivative, and that is not a second step.
            states = [array_of(x.data) if state.recording else x.alias() for x in states]
        try:
            returned = invocation.owner.backward(
                req=plan.requests[:],
                out_grad=out_grad,
                in_data=saved[:count],
                out_data=saved[count:],
                in_grad=in_grad,
                aux=self.front.wrap(states) if states else [],
            )
        except Exception as error:
            if not (plan.is_blocked and isinstance(error, MissingGradientError)):
                note(error, self.name, invocation.owner.backward)
                raise
        else:
            if returned is not None and _are_as_handed(in_grad, grads):
                _require_written(self.name, grads)
        if states and state.recording:
            pairs = zip(states, invocation.wrote_states, strict=True)
            invocation.constants = [x for x, wrote in pairs if not (wrote or x.buffer.version)]
        if not _are_as_handed(in_grad, grads):
            types = _gradient_types(plan, invocation.signature)
            grads = self._checked(in_grad, types, self.declared.gradients)
        return grads if len(plan.wanted) == count else [grads[i] for i in plan.wanted]


class _Plan(NamedTuple):
    """What is the same for every run of one backward."""

    places: list[int]  # Of the saved arrays, among forward's inputs and outputs.
    wanted: list[int]
    requests: list[str]
    stypes: list[str]
    changes_storage: bool  # A gradient is not stored as its input is.
    is_blocked: bool  # No gradient would get through, so the operator need not have a backward.


def _are_as_handed(handles: list[Any], arrays: list[Array]) -> bool:
    if len(handles) != len(arrays):
        return False
    for position, array in enumerate(arrays):
        if getattr(handles[position], "_array", None) is not array:
            return False
    return True


def _require_written(name: str, grads: Sequence[Array]) -> None:
    if not any(grad.buffer.version for grad in grads):
        raise ArgumentError(
            f"backward of {name} returned its gradients and wrote none; put each in its place with "
            "self.assign(in_grad[i], req[i], gradient)"
        )


def _blank(kind: TensorType, device: Device) -> Any:
    """Zeros, so that a result which is never written is never garbage."""
    shape = tuple(0 if n is DYNAMIC else n for n in kind.shape)
    return zeros_of(kind._replace(shape=shape), device)


def _gradient_types(plan: _Plan, signature: _Signature) -> list[TensorType]:
    return [x._replace(stype=stype) for x, stype in zip(signature.inputs, plan.stypes, strict=True)]


def _gradient_zeros(plan: _Plan, signature: _Signature) -> tuple[Any, ...]:
    if not plan.changes_storage:
        return signature.input_zeros
    return tuple(_blank(kind, signature.device) for kind in _gradient_types(plan, signature))


def reference(array: Array) -> Array:
    """An operand through which backward, long after forward, can still write to `array`."""
    boxed = Array(Buffer(box(array)))
    if state.tracer is not None:
        state.tracer.refer(boxed, array)
    return boxed
