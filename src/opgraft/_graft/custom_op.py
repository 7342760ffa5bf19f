"""MXNet's `CustomOpProp` protocol as an op.

The op takes the arguments, the auxiliary states and a reference to each state's array. It returns
the outputs, the states' new contents and the invocation that backward needs.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.array import Array, apply, box, zeros_of
from opgraft._core.buffer import Buffer
from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError, describe
from opgraft._core.op import BUILT_IN, Call, Gradient, Op, Operand
from opgraft._core.state import changed, state
from opgraft._core.types import DYNAMIC, OBJECT, Attrs, Tensor, TensorType, type_of
from opgraft._core.write import write
from opgraft._graft.custom_types import Declarations
from opgraft._graft.function import filled_gradients
from opgraft._graft.pullback import array_of
from opgraft._graft.user_code import Invocation, backward_op, call_user, require_unchanged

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
        self.declared = Declarations(name, prop)

    def apply(self, arrays: Sequence[Array]) -> list[Array]:
        count, outputs = len(self.declared.arguments), len(self.declared.outputs)
        states = arrays[count:]
        types = self.declared.result_types([type_of(array.data) for array in arrays])
        op = Op(self.name, self._forward, self._infer, self, multiple=True, effects=True)
        op.opaque = "it is Python code"
        op.fixed_shapes = all(DYNAMIC not in each.shape for each in types)
        results = apply(op, [*arrays, *map(reference, states)], {})
        with changed(recording=False):
            for array, contents in zip(states, results[outputs:], strict=False):
                write(array, contents)
        return results[:outputs]

    def _infer(self, *operands: TensorType) -> Any:
        given = operands[: len(operands) - len(self.declared.states)]
        if not all(is_static(*each.shape) for each in given):
            return NotImplemented
        states = given[len(self.declared.arguments) :]
        return [*self.declared.result_types(given), *states, TensorType((), OBJECT)]

    def _forward(self, *data: Any) -> list[Any]:
        declared, wrap = self.declared, self.wrap
        count, total = len(declared.arguments), len(data) - len(declared.states)
        given = [type_of(each) for each in data[:total]]
        arrays, types = [array_of(each) for each in data[:total]], declared.result_types(given)
        out_data = [wrap(_blank(kind)) for kind in types]
        with changed(recording=False, tracer=None):
            operator = declared.create_operator(given)
            invocation = Invocation(operator, given[:count], [each.item() for each in data[total:]])
            call_user(
                self.name,
                operator.forward,
                is_train=int(state.training),
                req=["write"] * len(types),
                in_data=[wrap(array) for array in arrays[:count]],
                out_data=out_data,
                aux=[wrap(array) for array in arrays[count:]],
            )
            outputs = self._checked(out_data, types, declared.outputs)
        require_unchanged(self.name, arrays[:count])
        invocation.finish([*arrays[:count], *outputs])
        return [*(array.data for array in (*outputs, *arrays[count:])), box(invocation)]

    def _checked(
        self, handles: Sequence[Any], types: Sequence[TensorType], names: Sequence[str]
    ) -> list[Array]:
        """The arrays that the user's code left in a list, which it may have put there itself."""
        arrays = [self.unwrap(handle) for handle in handles]
        for position, (array, kind, name) in enumerate(zip(arrays, types, names, strict=True)):
            if type_of(array.data) != kind:
                lengths = zip(kind.shape, array.actual_shape, strict=False)
                if array.ndim != kind.ndim or any(n not in (DYNAMIC, m) for n, m in lengths):
                    raise ArgumentError(
                        f"{self.name} declares {name} as {describe(kind)}, not {describe(array)}"
                    )
                arrays[position] = _stored_as(BUILT_IN["cast"](array, dtype=kind.dtype), kind.stype)
        return arrays

    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        return position < 0 or position in self.declared.dependencies.inputs

    def __call__(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        declared, kept = self.declared, call.outputs[-1]
        needed = declared.dependencies
        inputs, outputs = (
            call.inputs[: len(declared.arguments)],
            call.outputs[: len(declared.outputs)],
        )
        heads = filled_gradients(grads, outputs, kept)
        head_stypes, stypes = declared.backward_storage(heads, inputs, outputs)
        heads = [_stored_as(head, stype) for head, stype in zip(heads, head_stypes, strict=True)]
        wanted = [position for position in range(len(inputs)) if call.wanted[position]]
        saved = [*(inputs[i] for i in needed.inputs), *(outputs[i] for i in needed.outputs)]
        places = [*needed.inputs, *(len(inputs) + i for i in needed.outputs)]

        def backward(invocation: Invocation, heads: list[Array], saved: list[Array]) -> list[Array]:
            return self._backward(
                invocation, heads, dict(zip(places, saved, strict=True)), wanted, stypes
            )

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
    ) -> list[Array]:
        wrap, count = self.wrap, len(invocation.inputs)
        types = [
            TensorType(x.shape, x.dtype, stype)
            for x, stype in zip(invocation.inputs, stypes, strict=True)
        ]
        in_grad = [wrap(_blank(kind)) for kind in types]
        forward = [
            wrap(saved.get(place) or Array(Buffer(_Undeclared(like.dtype))))
            for place, like in enumerate(list[Any]((*types, *heads)))
        ]
        # Backward runs once more for a second derivative, and must not count as a second step.
        states = [array_of(x.data) if state.recording else x.alias() for x in invocation.states]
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
        grads = self._checked(
            in_grad, types, [f"the gradient of {n}" for n in self.declared.arguments]
        )
        return [grads[position] for position in wanted]


def _blank(kind: TensorType) -> Array:
    """Zeros, so that an output which is never written is never garbage."""
    if DYNAMIC not in kind.shape:
        return Array(Buffer(zeros_of(kind)))
    empty = kind._replace(shape=tuple(0 if n is DYNAMIC else n for n in kind.shape))
    UNSIZED.add(array := Array(Buffer(zeros_of(empty))))
    return array


def _stored_as(x: Tensor, stype: str) -> Tensor:
    return (
        x if getattr(x, "stype", "default") == stype else BUILT_IN["cast_storage"](x, stype=stype)
    )


def reference(array: Array) -> Array:
    """An operand through which backward, long after forward, can still write to `array`."""
    boxed = Array(Buffer(box(array)))
    if state.tracer is not None:
        state.tracer.refer(boxed, array)
    return boxed
