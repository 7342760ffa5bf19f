"""What makes two graphs the same, whichever values they are made of."""

from __future__ import annotations

from collections.abc import Hashable

from opgraft._graph.ir import Graph
from opgraft._graph.rewrite import frozen


def has_fixed_sizes(graph: Graph) -> bool:
    return all(x.is_fixed for x in graph.inputs) and all(node.is_fixed for node in graph.nodes)


def has_outputs_of_its_own(graph: Graph) -> bool:
    """Whether each is computed, rather than being an input, a constant or another output."""
    outputs = set(graph.outputs)
    is_apart = len(outputs) == len(graph.outputs) and outputs.isdisjoint(graph.inputs)
    return is_apart and all(x.node.inputs or x.node.op.effects for x in outputs)


def structure_of(graph: Graph) -> Hashable:
    """For fixed sizes. If the ops are built in and hold no data, its `repr` says as much."""
    numbers = {value: number for number, value in enumerate(graph.inputs)}
    steps = []
    for node in graph.nodes:
        operands = tuple([numbers[value] for value in node.inputs])
        steps.append((node.op, operands, frozen(node.attrs), *node.declared))
        for value in node.outputs:
            numbers.setdefault(value, len(numbers))
    inputs = tuple([value.type for value in graph.inputs])
    return inputs, tuple(steps), tuple([numbers[value] for value in graph.outputs])
