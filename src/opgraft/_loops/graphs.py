"""A graph as a routine, for the ops that a region has no code for."""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._core.dim import Size
from opgraft._core.errors import MXNetError
from opgraft._graph.ir import Graph, Node, Value
from opgraft._loops.builder import Builder, finished, unknown_length
from opgraft._loops.expansion import expanded
from opgraft._loops.expressions import Expr, Memory, whole
from opgraft._loops.lowering import Lowering, require_storable
from opgraft._loops.statements import Call, Routine, walk
from opgraft._loops.views import View


def inputs_for(values: Sequence[Value]) -> list[Memory]:
    """Lengths that are known to be equal are one variable."""
    variables: dict[Size, Expr] = {}

    def length(size: Size) -> Expr:
        return (
            whole(size)
            if isinstance(size, int)
            else variables.setdefault(size, unknown_length().at())
        )

    for value in values:
        require_storable(value.dtype)
    return [Memory(list(map(length, value.shape)), value.dtype) for value in values]


def routine_of(graph: Graph) -> Routine:
    lowering, inputs = Lowering(b := Builder()), inputs_for(graph.inputs)
    for value, memory in zip(graph.inputs, inputs, strict=True):
        lowering.lend(value, View(memory))
    outputs = [b.copy(lowering.view(value)).memory for value in graph.outputs]
    return Routine(inputs, outputs, finished(b.block))


def needs_no_python(node: Node) -> bool:
    if node.op.opaque or node.op.effects or any(x.stype != "default" for x in node.needs):
        return False
    try:
        routine = expanded(routine_of(Graph(tuple(dict.fromkeys(node.needs)), node.outputs)))
    except MXNetError:  # Python raises it, if it is more than a limit of routines.
        return False
    return not any(isinstance(statement, Call) for statement in walk(routine.body))
