"""Making graphs of branches and loop bodies without running them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opgraft._core.array import Array, device_of
from opgraft._core.dim import is_static
from opgraft._core.op import Op
from opgraft._core.pullback import ArrayFunction, array_of, gradient_through
from opgraft._core.state import changed, state, unobserved
from opgraft._core.types import TensorType
from opgraft._graph.ir import Graph, placeholder
from opgraft._graph.staging import Staging
from opgraft._runtime.graph_op import GraphOp


class Staged:
    """A function as a graph of its `arguments`, followed by the arrays that it `captured`."""

    def __init__(self, function: ArrayFunction, arguments: Sequence[Array], name: str) -> None:
        tracer = Staging(state.tracer)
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
