"""Running a symbol on arrays."""

from __future__ import annotations

from collections.abc import Mapping

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, blame
from opgraft._core.types import leaves, map_leaves
from opgraft._frontend.composition import Port, SymbolBase, SymbolNode, ordered, positional
from opgraft._frontend.gate import Gate

Results = dict[SymbolNode, list[Array]]


def evaluate(symbol: SymbolBase, arrays: Mapping[str, Array]) -> list[Array]:
    """The symbol's outputs, given an array for each variable by name."""
    nodes = ordered(symbol._ports)
    last_users = {port.node: node for node in nodes for port in node.inputs}
    kept = {port.node for port in symbol._ports}
    results: Results = {}
    for node in nodes:
        if node.operator is not None:
            results[node] = evaluate_node(node, results)
        elif node.name in arrays:
            results[node] = [arrays[node.name]]
        else:
            raise ArgumentError(f"no array was given for the variable {node.name!r}")
        for source in {port.node for port in node.inputs} - kept:
            if last_users[source] is node:
                del results[source]
    return [results[port.node][port.index] for port in symbol._ports]


def evaluate_node(node: SymbolNode, results: Results) -> list[Array]:
    assert node.operator is not None
    arguments = map_leaves(
        lambda x: results[x.node][x.index] if type(x) is Port else x, dict(node.arguments)
    )
    gate = Gate(node.operator, node.name, is_numpy=False, symbolic=False)
    try:
        result = gate.compute(*positional(node.operator, arguments))
    except Exception as error:
        raise blame(
            error, f"{node.operator.name} {node.name!r}", leaves(arguments)
        ) from error.__cause__
    return [leaf for leaf in leaves(result) if type(leaf) is Array]
