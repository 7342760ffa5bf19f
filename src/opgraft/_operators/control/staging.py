"""Making graphs of branches and loop bodies without running them, and one op of those."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from opgraft._core.array import Array, apply, device_of
from opgraft._core.dim import Size, is_static
from opgraft._core.errors import UnsupportedError
from opgraft._core.op import Op
from opgraft._core.process import settings
from opgraft._core.pullback import ArrayFunction, array_of, gradient_through
from opgraft._core.size import TracedSize, size_of
from opgraft._core.state import call_traced, changed, state, unobserved
from opgraft._core.types import DYNAMIC, TensorType
from opgraft._graph.ir import Graph, Value, measured_by, placeholder
from opgraft._graph.staging import Staging
from opgraft._operators.outline import Control, Form, outline

if TYPE_CHECKING:
    from opgraft._loops.statements import Routine
    from opgraft._runtime.graph_op import GraphOp


class Bodies(Staging):
    """The functions of one loop or choice. Its operands are the `given` arrays and all they use.

    A length that varies in the trace around them varies in their graphs too.
    """

    def __init__(self, name: Form, given: Sequence[Array]) -> None:
        super().__init__(state.tracer)
        self._name, self._outer, self._dims = name, state.tracer, dict[object, Size]()
        self._given, self.values = given, list(map(self.stand_in, given))
        self._device = device_of(given)

    def stand_in(self, array: Array) -> Value:
        if array.stype != "default":
            self.abandon("it uses a sparse array")
        shape = call_traced(self._outer, lambda: array.shape)
        known = (self._dims.get(size_of(n), DYNAMIC) if type(n) is TracedSize else n for n in shape)
        value = placeholder(TensorType(tuple(known), array.dtype))
        self._dims = dict(zip(map(size_of, shape), value.shape, strict=True)) | self._dims
        return value

    def results(self, function: ArrayFunction, *arguments: Value) -> tuple[Value, ...]:
        with changed(tracer=self):
            results = function(*(self.holding(value, self._device) for value in arguments))
            outputs = tuple(map(self.value, results))
        if self.refusal is not None:  # The function caught the error.
            self.abandon(self.refusal)
        known = {*self.values, *self.captured.values()}
        if not all(
            known.issuperset(measured_by(x.shape)) and x.stype == "default" for x in outputs
        ):
            self.abandon("a result is sparse, or its shape depends on values")
        return outputs

    def graph(self, outputs: tuple[Value, ...], *rows: Value) -> Graph:
        """Every function must have been staged by now."""
        return Graph((*self.values, *self.captured.values(), *rows), outputs)

    def runner(self, graph: Graph) -> GraphOp:
        from opgraft._runtime.graph_op import GraphOp  # The tracer loads late.

        return GraphOp(graph, self._name, self._device)

    @property
    def can_be_a_routine(self) -> bool:
        is_on_gpu = device_of([*self._given, *self.captured])._is_gpu
        return not is_on_gpu and settings.jit_mode() != "never"

    def as_op(
        self,
        graphs: Sequence[Graph],
        states: int,
        routine: Callable[[], Routine],
        function: ArrayFunction,
        results: list[TensorType],
    ) -> list[Array]:
        """`function` does the same from Python, where a routine cannot or its checks fail."""
        op = _deciding_op(self._name, function, results)
        if outline() is not None:
            op = Control(op, self._name, graphs, states, results)
        elif self.can_be_a_routine:
            from opgraft._runtime.routine_op import routine_op  # It needs the compiler.

            with suppress(UnsupportedError):
                op = routine_op(routine(), self._name, op.kernel)
        return apply(op, [*self._given, *self.captured], {}, self._device)


def _deciding_op(name: str, function: ArrayFunction, results: Sequence[TensorType]) -> Op:
    def kernel(*data: Any) -> list[Any]:
        with unobserved():
            return [array.data for array in function(*map(array_of, data))]

    types = [
        x._replace(shape=tuple(n if is_static(n) else DYNAMIC for n in x.shape)) for x in results
    ]
    gradient, reason = gradient_through(function, name), "its course depends on values"
    op = Op(name, kernel, lambda *_: types, gradient, multiple=True, opaque=reason)
    op.takes_device_data = True
    return op
