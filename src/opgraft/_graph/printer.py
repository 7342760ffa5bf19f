"""Graphs as text, one node to a line."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._core.errors import describe
from opgraft._graph.ir import Graph, Value


def format_graph(graph: Graph) -> str:
    """The graph with its values numbered from zero, so that equal graphs print alike."""
    names: dict[Value, str] = {}

    def define(values: tuple[Value, ...]) -> str:
        for value in values:
            names[value] = f"%{len(names)}"
        return ", ".join(f"{names[value]}: {describe(value)}" for value in values)

    lines = [f"graph({define(graph.inputs)}):"]
    for node in graph.nodes:
        arguments = [names[value] for value in node.inputs]
        arguments += [f"{name}={_attribute(attr)}" for name, attr in node.attrs.items()]
        lines.append(f"  {define(node.outputs)} = {node.op}({', '.join(arguments)})")
    lines.append(f"  return {', '.join(names[value] for value in graph.outputs)}")
    return "\n".join(lines)


def _attribute(attr: Any) -> str:
    if isinstance(attr, numpy.ndarray):
        return describe(attr)
    return str(attr) if isinstance(attr, numpy.dtype) else repr(attr)
