"""A table of the layers that a call runs."""

from __future__ import annotations

import math
from collections.abc import Iterable

from opgraft._arrays.handle import Handle
from opgraft._core.types import leaves
from opgraft._formats.text import printable
from opgraft.gluon._parameter import Parameter

_WIDTH = 80


class Summary:
    """A row for the inputs, and one for each call of a layer."""

    def __init__(self, inputs: object) -> None:
        self._rows = [_row("Input", _shapes(inputs), 0)]
        self._used: list[Parameter] = []

    def add(self, layer: str, parameters: Iterable[Parameter], output: object) -> None:
        own = dict.fromkeys(parameters)
        self._used.extend(own)
        self._rows.append(_row(f"{layer}-{len(self._rows)}", _shapes(output), _size(own)))

    def __str__(self) -> str:
        total, unique = _size(self._used), _size(set(self._used))
        trainable = _size(each for each in self._used if each.grad_req != "null")
        lines = [
            "-" * _WIDTH,
            _row("Layer (type)", "Output Shape", "Param #"),
            "=" * _WIDTH,
            *self._rows,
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


def _shapes(tree: object) -> str:
    return ", ".join(str(leaf._array.shape) for leaf in leaves(tree) if isinstance(leaf, Handle))


def _size(parameters: Iterable[Parameter]) -> int:
    return sum(math.prod(each.shape) for each in parameters if each._is_sized)
