"""The file of `Block.save` that describes a tree of blocks, laid out as MXNet 1.9 does."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, Self, TypeVar

from opgraft._core.errors import ArgumentError
from opgraft._formats.files import FormatError, reading

Entry = dict[str, Any]


class _Tree(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def _children(self) -> Mapping[str, Self]: ...


Tree = TypeVar("Tree", bound=_Tree)


def structure_of(root: _Tree) -> bytes:
    numbers = itertools.count()

    def described(block: _Tree) -> Entry:
        key = _key(block, numbers)
        entry = {
            "orig_name": block.name,
            "hybridized": getattr(block, "_active", False),
            "children": {child.name: name for name, child in block._children.items()},
        }
        for child in block._children.values():
            entry |= described(child)
        return {key: entry}

    return json.dumps(described(root)).encode()


def read_structure(root: Tree, path: str) -> list[tuple[Tree, str, bool]]:
    """Each block under `root`, the path that it was saved under, and whether it was hybridized."""
    with reading(path) as file:
        try:
            saved = json.load(file)
        except ValueError:
            raise FormatError("it is not JSON") from None
    numbers = itertools.count()

    def entry_of(block: _Tree, outer: Entry) -> Entry:
        key = _key(block, numbers)
        if not isinstance(outer, dict) or not isinstance(outer.get(key), dict):
            raise ArgumentError(f"{path} has no {key}; build the model as the saved one was built")
        return outer[key]

    def matched(block: Tree, entry: Entry, where: str) -> Iterator[tuple[Tree, str, bool]]:
        yield block, where, bool(entry.get("hybridized"))
        # MXNet 2.0 lists no children, and 1.9 only one of each name. Then the present keys must do.
        is_complete = len(entry.get("children", ())) == len(block._children)
        for name, child in block._children.items():
            own = entry_of(child, entry)
            name = entry["children"][own["orig_name"]] if is_complete else name
            yield from matched(child, own, f"{where}{name}.")

    return list(matched(root, entry_of(root, saved), ""))


def _key(block: _Tree, numbers: Iterator[int]) -> str:
    return f"{type(block).__name__.lower()}{next(numbers)}"
