"""MXNet's description of nested arguments: a list for a list, 0 for an array, -1 for None."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, TypeAlias

from opgraft._arrays.handle import Handle
from opgraft._core.errors import WrongInputError
from opgraft._core.types import leaves
from opgraft._interface.methods import ArrayOrSymbol
from opgraft._symbol.composition import SymbolBase

Nesting: TypeAlias = "int | list[Nesting] | tuple[Nesting, ...]"
_ARRAY, _NONE = 0, -1  # A larger number stands for a symbol with that many outputs.


def nesting_of(tree: object) -> Nesting:
    if isinstance(tree, list | tuple):
        return [nesting_of(each) for each in tree]
    if isinstance(tree, SymbolBase) and len(tree._ports) > 1:
        return len(tree._ports)
    return _NONE if tree is None else _ARRAY


def flatten(args: object, inout_str: str) -> tuple[list[ArrayOrSymbol | None], Nesting]:
    """The arrays, symbols and Nones in nested lists, and the nesting."""
    flat = leaves(args)
    for leaf in flat:
        if not isinstance(leaf, Handle | SymbolBase | None):
            raise WrongInputError(
                f"the {inout_str} must be arrays in lists, not {type(leaf).__name__}"
            )
    return flat, nesting_of(args)


def regroup(args: Iterable[object], fmt: Nesting) -> Any:
    """The inverse of `flatten`."""
    supply = iter(args)

    def build(part: Nesting) -> object:
        if isinstance(part, list | tuple):
            return [build(each) for each in part]
        return next(supply) if part in (_ARRAY, _NONE) else list(itertools.islice(supply, part))

    return build(fmt)
