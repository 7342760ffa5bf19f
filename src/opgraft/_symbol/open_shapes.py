"""Which nodes of a classic symbol leave their shape, or part of it, to their users.

`zeros((0, 8))` leaves a length open. `random.normal()` leaves its whole shape, so that
`random.normal() + data` is a draw for each element of the data, not one for all.
"""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._arrays.mode import mode
from opgraft._core.types import leaves
from opgraft._operators.table import Arguments, Operator
from opgraft._symbol.composition import SymbolNode


def is_source(operator: Operator) -> bool:
    """Whether it makes an array from nothing, and so may leave its shape open."""
    is_draw = operator.name.startswith("_random_") and "shape" in operator.signature.parameters
    return is_draw or operator.name in ("_zeros", "_ones", "_full", "_arange")


def is_unknown(length: object) -> bool:
    return type(length) is int and length in (0, -1)


def is_shapeless(operator: Operator, arguments: Arguments) -> bool:
    if not is_source(operator) or operator.name == "_arange":
        return False
    shape = arguments.get("shape")
    return shape is None or (shape == () and not mode.shape)


def leaves_a_length_open(operator: Operator, arguments: Arguments) -> bool:
    if operator.name == "_arange":
        return bool(arguments.get("infer_range")) and arguments.get("stop") is None
    return is_source(operator) and any(map(is_unknown, leaves(arguments.get("shape"))))


def open_nodes(nodes: Sequence[SymbolNode], is_np_shape: bool) -> set[SymbolNode]:
    """Those of `nodes`, which are in order, whose shapes may be left to their users."""
    shapeless, gapped = set[SymbolNode](), set[SymbolNode]()
    for node in nodes:
        if (operator := node.operator) is None:
            continue
        sources = [port.node for port in node.inputs]
        follows = sources and shapeless.issuperset(sources) and "shape" not in node.arguments
        if follows or is_shapeless(operator, node.arguments):
            shapeless.add(node)
        # A layer's result is as open as its data, whatever its weights are.
        deciding = sources[:1] if operator.refine else sources
        is_left_open = not is_np_shape and leaves_a_length_open(operator, node.arguments)
        is_vague = all(source in gapped or source in shapeless for source in deciding)
        if is_left_open or (is_vague and not gapped.isdisjoint(deciding)):
            gapped.add(node)
    return shapeless | gapped
