"""Tying a trace to the state of a tree of blocks."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from contextlib import contextmanager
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
    containers = []
    for _, block in root._walk():
        block._guard()
        containers += [
            (name, value, _arrays_in(value))
            for name, value in list(vars(block).items())
            if type(value) in (list, tuple, dict)
        ]
    yield
    for name, container, arrays in containers:
        if not _still_holds(container, arrays):
            tracer.storing(f"self.{name}")
        elif arrays:
            tracer.require(container, functools.partial(_still_holds, container, arrays))


def _arrays_in(container: Any) -> list[Any]:
    return [leaf for leaf in leaves(container) if isinstance(leaf, Handle | Symbolic)]


def _still_holds(container: Any, arrays: list[Any]) -> bool:
    present = _arrays_in(container)
    return len(present) == len(arrays) and all(map(operator.is_, present, arrays))
