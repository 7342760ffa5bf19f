"""Cutting a graph into static regions, around the nodes that must run in Python.

Guarantees few regions, in an order that respects operands, run-time sizes and effects. A view or a
constant goes into every region that uses it, so that it never has to be stored.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from opgraft._graph.ir import Graph, Node, Value, schedule
from opgraft._ops.shape import transpose
from opgraft._passes.features import batch_first
from opgraft._passes.layout import channels_first
from opgraft._passes.views import is_free

_TRANSPOSES = transpose, channels_first, batch_first


def partition(graph: Graph, is_native: Callable[[Node], bool]) -> list[Node | Graph]:
    """The steps that compute `graph`: single nodes for Python, and regions for native code."""
    # Python nodes take the even stages and regions the odd ones. Each node goes as early as it can.
    stages: dict[Value, int] = {}
    members: defaultdict[int, list[Node]] = defaultdict(list)
    repeated: set[Node] = set()
    # A result must be contiguous, and generated code transposes more quickly than NumPy.
    reordered = {out.node for out in graph.outputs if out.node.op in _TRANSPOSES}
    last_effect = 0
    for node in graph.nodes:
        stage = max((stages.get(value, 0) for value in node.needs), default=0)
        if is_free(node) and is_native(node) and node not in reordered:
            repeated.add(node)
        elif is_native(node):
            stage |= 1
        else:
            stage = max(stage + stage % 2, last_effect if node.op.effects else 0)
            last_effect = stage if node.op.effects else last_effect
        if node not in repeated:
            members[stage].append(node)
        stages.update(dict.fromkeys(node.outputs, stage))

    # Going backward, each step says what it needs from the earlier ones.
    steps: list[Node | Graph] = []
    demanded = dict.fromkeys(graph.outputs)
    given = set(graph.inputs)
    stored = given.union(value for value in stages if value.node not in repeated)

    def add_python(nodes: Sequence[Node], values: Sequence[Value]) -> None:
        """Add nodes, and the views and constants among `values` before them."""
        for node in reversed([*schedule(values, stored), *nodes]):
            steps.append(node)
            demanded.update(dict.fromkeys(node.needs))

    add_python([], graph.outputs)
    for stage in sorted(members, reverse=True):
        if stage % 2:
            region = _region(members[stage], repeated, given, demanded)
            steps.append(region)
            demanded.update(dict.fromkeys(region.inputs))
        else:
            for node in reversed(members[stage]):
                add_python([node], node.needs)
    return list(dict.fromkeys(reversed(steps)))


def _region(
    nodes: list[Node], repeated: set[Node], given: set[Value], demanded: dict[Value, None]
) -> Graph:
    own = {value for node in nodes for value in node.outputs}
    outputs = tuple(value for node in nodes for value in node.outputs if value in demanded)
    inputs: dict[Value, None] = {}
    seen: set[Value] = set()
    stack = [value for node in reversed(nodes) for value in reversed(node.needs)]
    while stack:
        value = stack.pop()
        if value not in own and value not in seen:
            seen.add(value)
            if value.node in repeated and value not in given:
                stack += value.node.needs
            else:
                inputs[value] = None
    return Graph(tuple(inputs), outputs)
