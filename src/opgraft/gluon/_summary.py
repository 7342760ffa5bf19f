"""A table of the layers that a call runs."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from opgraft._arrays.handle import Handle
from opgraft._core.errors import RequirementError
from opgraft._core.state import changed
from opgraft._core.types import leaves
from opgraft._formats.text import printable

if TYPE_CHECKING:
    from opgraft.gluon._block import Block
    from opgraft.gluon._parameter import Parameter

_WIDTH = 80


def summarised(root: Block, inputs: tuple[Any, ...]) -> str:
    from opgraft.gluon.nn import HybridSequential, Sequential  # They build on `Block`.

    rows = [_row("Input", _shapes(inputs), 0)]
    used: list[Parameter] = []

    def note(block: Block, _inputs: Any, output: Any) -> None:
        own = dict.fromkeys(parameter for _, parameter in block._own_params())
        used.extend(own)
        rows.append(_row(f"{type(block).__name__}-{len(rows)}", _shapes(output), _size(own)))

    with ExitStack() as hooks, changed(recording=False):
        for block in dict.fromkeys(block for _, block in root._walk()):
            if getattr(block, "_hybrid", None) is not None:
                raise RequirementError(
                    f"{printable(block.name)} is hybridized; call summary before that"
                )
            if not isinstance(block, Sequential | HybridSequential):
                hooks.enter_context(block.register_forward_hook(note))
        root(*inputs)
    total, unique = _size(used), _size(set(used))
    trainable = _size(each for each in used if each.grad_req != "null")
    lines = [
        "-" * _WIDTH,
        _row("Layer (type)", "Output Shape", "Param #"),
        "=" * _WIDTH,
        *rows,
        "=" * _WIDTH,
        "Parameters in forward computation graph, duplicate included",
        f"   Total params: {total}",
        f"   Trainable params: {trainable}",
        f"   Non-trainable params: {total - trainable}",
        f"Shared params in forward computation graph: {total - unique}",
        f"Unique parameters in model: {unique}",
        "-" * _WIDTH,
    ]
    return "\n".join(lines)


def _row(layer: str, shapes: str, count: int | str) -> str:
    return f"{printable(layer):>20}  {shapes:>42} {count:>15}"


def _shapes(tree: Any) -> str:
    return ", ".join(str(leaf._array.shape) for leaf in leaves(tree) if isinstance(leaf, Handle))


def _size(parameters: Iterable[Parameter]) -> int:
    return sum(math.prod(each.shape) for each in parameters if each._is_sized)
