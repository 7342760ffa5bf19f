"""Tying a trace to the state of a tree of blocks."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

from opgraft._core.state import Tracer
from opgraft._core.types import leaves
from opgraft._frontend.handle import Handle, Symbolic
from opgraft.gluon._block import Block


@contextmanager
def watching(root: Block, tracer: Tracer) -> Iterator[None]:
    """A scope for traced code, which may use any block under `root` without calling it.

    Assignment tells a block of a new attribute, but nothing tells it of a new item in a list or a
    dict, so the arrays in those are compared.
    """
    attributes = [(block, dict(vars(block))) for _, block in root._walk()]
    containers = []
    for block, before in attributes:
        block._guard()
        containers += [
            (name, value, _arrays_in(value))
            for name, value in before.items()
            if type(value) in (list, tuple, dict)
        ]
    yield
    for block, before in attributes:
        # The next call may take another course, as after `self.is_initialized = True`.
        if any(_has_changed(before.get(name), now) for name, now in list(vars(block).items())):
            block._revise()
    for name, container, arrays in containers:
        if not _still_holds(container, arrays):
            tracer.storing(f"self.{name}")
        elif arrays:
            tracer.require(container, functools.partial(_still_holds, container, arrays))


def _has_changed(old: Any, new: Any) -> bool:
    """A count of calls is no change, or code that keeps one could never be compiled."""
    if old is new or type(old) is type(new) is int:
        return False
    return any(
        a is not b and not (type(a) is type(b) in (int, float, str) and a == b)
        for a, b in zip_longest(leaves(old), leaves(new))
    )


def _arrays_in(container: Any) -> list[Any]:
    return [leaf for leaf in leaves(container) if isinstance(leaf, Handle | Symbolic)]


def _still_holds(container: Any, arrays: list[Any]) -> bool:
    present = _arrays_in(container)
    return len(present) == len(arrays) and all(map(operator.is_, present, arrays))
