"""Making graphs of branches and loop bodies without running them.

Only code without effects can be staged, since it may never run, and runs again for its gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from opgraft._core.array import Array, device_of
from opgraft._core.buffer import Buffer
from opgraft._core.device import Device
from opgraft._core.dim import is_static
from opgraft._core.errors import UnsupportedError, user_location
from opgraft._core.op import BUILT_IN, Op
from opgraft._core.pullback import ArrayFunction, array_of, gradient_through
from opgraft._core.state import changed, state, unobserved
from opgraft._core.types import Attrs, Shape, Tensor, TensorType, map_leaves
from opgraft._graph.ir import Graph, Node, Value, lift, placeholder
from opgraft._graph.size import as_plain
from opgraft._runtime.graph_op import GraphOp


class Staged:
    """A function as a graph of its `arguments`, followed by the arrays that it `captured`."""

    def __init__(self, function: ArrayFunction, arguments: Sequence[Array], name: str) -> None:
        tracer = _Stager()
        self.arguments = [tracer.fixed_type(array) for array in arguments]
        inputs = [placeholder(kind) for kind in self.arguments]
        given = [tracer.holding(v, x.buffer.device) for v, x in zip(inputs, arguments, strict=True)]
        with changed(tracer=tracer):
            outputs = tuple(map(tracer.value, function(*given)))
        if tracer.refusal is not None:  # The function caught the error.
            tracer.abandon(tracer.refusal)
        if not all(is_static(*out.shape) and out.stype == "default" for out in outputs):
            tracer.abandon("a result is sparse, or its shape depends on values")
        self.results = [out.type for out in outputs]
        self.captured = list(tracer.captured)
        graph = Graph((*inputs, *tracer.captured.values()), outputs)
        self.run = GraphOp(graph, name, device_of([*arguments, *self.captured]))


def deciding_op(name: str, function: ArrayFunction, results: Sequence[TensorType]) -> Op:
    """An op for a function that looks at values to decide which staged graphs to run."""

    def kernel(*data: Any) -> list[Any]:
        with unobserved():
            return [array.data for array in function(*map(array_of, data))]

    gradient, reason = gradient_through(function, name), "its course depends on values"
    op = Op(name, kernel, lambda *_: list(results), gradient, multiple=True, opaque=reason)
    op.takes_device_data = True
    return op


class _Stager:
    """The `Tracer` under which ops only add nodes. It works inside any other."""

    def __init__(self) -> None:
        self.captured: dict[Array, Value] = {}
        self.refusal: str | None = None
        self._held: dict[Array, Value] = {}
        self._outer, self._recording = state.tracer, state.recording

    def fixed_type(self, array: Array) -> TensorType:
        """The type of an outer array. The outer trace is tied to its lengths."""
        if array.stype != "default":
            self.abandon("it uses a sparse array")
        shape = array.actual_shape if self._outer is None else self._outer.shape(array)
        return TensorType(tuple(map(int, shape)), array.dtype)

    def holding(self, value: Value, device: Device) -> Array:
        array = Array(Buffer(value, device))
        self._held[array] = value
        return array

    def value(self, array: Array) -> Value:
        if array not in self._held:
            self._held[array] = self.captured[array] = placeholder(self.fixed_type(array))
        return self._held[array]

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Any:
        if op.effects:
            self.abandon(f"{op} has an effect")
        inputs = [self.value(x) if type(x) is Array else as_plain(x) for x in operands]
        if self._recording and not state.recording:
            inputs = [BUILT_IN["detach"](x) if type(x) is Value else x for x in inputs]
        node = Node(op, lift(inputs), map_leaves(as_plain, attrs), user_location())
        arrays = [self.holding(value, device) for value in node.outputs]
        return arrays if op.multiple else arrays[0]

    def shape(self, array: Array) -> Shape:
        return self.value(array).shape

    def equate(self, array: Array, other: Array) -> None:
        self._held[array] = self.value(other)

    def constant(self, array: Array, origin: Any) -> None:
        if self._outer is not None:
            self._outer.constant(array, origin)

    def require(self, owner: object, guard: Callable[[], bool]) -> None:
        if self._outer is not None:
            self._outer.require(owner, guard)

    def writing(self, array: Array, source: Array) -> None:
        self.abandon("it writes to an array")

    def read(self, array: Array, how: str) -> None:
        self.abandon(f"it reads an array's values with {how}")

    def refer(self, reference: Array, array: Array) -> None:
        self.abandon("it passes an array by reference")

    def storing(self, where: str) -> None:
        self.abandon(f"it keeps an array in {where}")

    def abandon(self, reason: str) -> NoReturn:
        self.refusal = self.refusal or reason
        raise UnsupportedError(self.refusal)
