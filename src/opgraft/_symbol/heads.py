"""Which outputs of a symbol need a gradient from the caller of `backward`."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from opgraft._symbol.composition import Port, SymbolNode, ordered


def needing_gradients(ports: Sequence[Port], learned: Collection[str]) -> list[bool]:
    """For each output, whether its gradient gets to one of the `learned` variables."""
    passing: set[SymbolNode] = set()
    for node in ordered(ports):
        if node.operator is None:
            passes = node.name in learned
        else:
            ignores = node.operator.ignores_gradient
            passes = any(port.node in passing for port in node.inputs) and not (
                ignores and ignores(node.arguments)
            )
        if passes:
            passing.add(node)
    return [port.node in passing for port in ports]
