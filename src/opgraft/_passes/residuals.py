"""Choosing what the forward pass keeps for the backward pass.

Assumes decomposed graphs, the backward one built on the forward one's values. Whatever is not kept
is computed again, which for large results of plain arithmetic beats a trip through memory.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from opgraft._core.dim import is_at_least
from opgraft._graph.ir import Graph, Node, Value, schedule
from opgraft._ops.linalg.products import matmul
from opgraft._passes.layout import TWINS
from opgraft._passes.views import is_free

_LARGE = 1 << 16  # Elements. Anything smaller is likely to be in a cache still when it is read.
_HUGE = 1 << 22  # Elements. Keeping more costs a trip to main memory, and much of it.
_READ_FROM_MEMORY = {matmul, *TWINS.values()}
# The elementwise ops that take dozens of instructions.
FUNCTIONS = {
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp", "logaddexp2"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "power", "cbrt", "hypot"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "erf", "erfinv", "gamma", "gammaln"),
}


def choose_residuals(
    forward: Graph, gradients: Iterable[Value], heads: Iterable[Value]
) -> list[Value]:
    """The forward values to keep, besides the inputs and outputs.

    Results of effects are always among them, so every other value can be had again.
    """
    computed = {value for node in forward.nodes for value in node.outputs}
    gradients = list(gradients)
    backward = schedule(gradients, computed | {*forward.inputs, *heads})
    needed = {value for node in backward for value in node.needs}.union(gradients) & computed
    for node in reversed(forward.nodes):  # A view is had from what it views.
        if is_free(node) and node.output in needed:
            needed.remove(node.output)
            needed.update(computed.intersection(node.needs))

    kept = {value: None for node in forward.effects for value in node.outputs}
    at_hand = {*forward.inputs, *forward.outputs, *kept}
    stored = _stored_anyway(forward)
    derivable: set[Value] = set()  # From what is at hand and small values, by cheap ops alone.
    for node in forward.nodes:
        is_cheap = is_free(node) or (_is_quick_to_repeat(node) and node.output not in stored)
        sources = (
            value in at_hand or value in derivable or not _is_large(value) for value in node.needs
        )
        if is_cheap and all(sources):
            derivable.add(node.output)
        else:
            at_hand.update(needed.intersection(node.outputs))

    for node in reversed(forward.nodes):
        for value in needed.intersection(node.outputs).difference(forward.outputs):
            if value in derivable:
                needed.update(computed.intersection(node.needs))
            else:
                kept[value] = None
    return sorted(kept, key=lambda value: (value.node.serial, value.index))


def _stored_anyway(forward: Graph) -> set[Value]:
    """What products and convolutions read, since no loop can compute it for them in passing."""
    stored: set[Value] = set()
    for node in reversed(forward.nodes):
        if node.op in _READ_FROM_MEMORY or (is_free(node) and node.output in stored):
            stored.update(node.inputs)
    return stored


def _is_quick_to_repeat(node: Node) -> bool:
    if not (node.op.elementwise and _is_large(node.output)):
        return False
    return node.op.name not in FUNCTIONS or not is_at_least(_HUGE, math.prod(node.output.shape))


def _is_large(value: Value) -> bool:
    size = math.prod(value.shape)
    return size >= _LARGE if isinstance(size, int) else sum(n != 1 for n in value.shape) > 1
