"""A call's arguments by name, taken apart into an op's operands and one attribute."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from opgraft._core.array import Array
from opgraft._core.types import leaves, map_leaves

Arguments = dict[str, Any]


class Slot:
    """Where an array goes."""


def separated(arguments: Arguments) -> tuple[Arguments, list[Array]]:
    """A template, which has `Slot` in place of each array, and the arrays."""
    arrays = [leaf for leaf in leaves(arguments) if type(leaf) is Array]
    return map_leaves(lambda leaf: Slot if type(leaf) is Array else leaf, arguments), arrays


def filled(template: Arguments, items: Iterable[object]) -> Arguments:
    supply = iter(items)

    def fill(leaf: object) -> object:
        return next(supply) if leaf is Slot else leaf

    return {name: map_leaves(fill, value) for name, value in template.items()}


def owners(template: Arguments) -> list[str]:
    """For each slot, the name of the argument that it is in."""
    return [name for name, value in template.items() for leaf in leaves(value) if leaf is Slot]
