"""Tying a trace to the state of a tree of blocks."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

from opgraft._arrays.handle import Handle, Symbolic
from opgraft._core.array import Array
from opgraft._core.tracer import Tracer, level_of
from opgraft._core.types import leaves
from opgraft._graph.capture import Capture
from opgraft.gluon._block import Block
from opgraft.gluon._scalars import (
    SCALARS,
    is_users,
    names_a_generator,
    names_used,
    outer_scalars,
    reachable_functions,
)


@contextmanager
def watching(root: Block, tracer: Tracer[Array]) -> Iterator[None]:
    """A scope for traced code, which may use any block under `root` without calling it.

    Assignment tells a block of a new attribute. Nothing tells it of a new item in a list or a dict,
    or of a new value of a variable that its code reads, so those are compared.
    """
    attributes = [(block, dict(vars(block))) for _, block in root._walk()]
    functions = {f: None for block, _ in attributes for f in reachable_functions(block)}
    for get in (get for function in functions for get in outer_scalars(function)):
        tracer.require(get, functools.partial(_still_is, get, get()))
    if capture := level_of(Capture, tracer):
        capture.names_generators |= any(map(names_a_generator, functions))
    containers = []
    for block, before in attributes:
        block._guard()
        containers += [
            (name, value, leaves(value), type(block))
            for name, value in before.items()
            if type(value) in (list, tuple, dict)
        ]
    yield

    def is_a_count(name: str, old: Any, new: Any) -> bool:
        """A count of calls is no change, or code that keeps one could never be compiled."""
        return type(old) is type(new) is int and name not in names_used(functions)

    for block, before in attributes:
        # The next call may take another course, as after `self.is_initialized = True`.
        pairs = [(name, before.get(name), now) for name, now in vars(block).copy().items()]
        if any(_has_changed(*pair[1:]) and not is_a_count(*pair) for pair in pairs):
            block._revise()
    for name, container, items, cls in containers:
        arrays = _arrays_among(items)
        if not _still_holds(container, arrays):
            tracer.storing(f"self.{name}")
        elif arrays:
            tracer.require(container, functools.partial(_still_holds, container, arrays))
        elif is_users(cls) and _are_settings(container, items):
            tracer.require(container, functools.partial(_still_lists, container, items))


def _has_changed(old: Any, new: Any) -> bool:
    return old is not new and not all(
        _is_same(*pair) for pair in zip_longest(leaves(old), leaves(new))
    )


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (type(old) is type(new) in SCALARS and old == new)


def _still_is(get: Callable[[], Any], old: Any) -> bool:
    return _is_same(old, get())


def _are_settings(container: Any, items: list[Any]) -> bool:
    """Whether it holds scalars that the call left alone, as a log of calls would not be."""
    is_plain = bool(items) and all(type(item) in SCALARS for item in items)
    return is_plain and type(container) is not tuple and _still_lists(container, items)


def _still_lists(container: Any, items: list[Any]) -> bool:
    present = leaves(container)
    return len(present) == len(items) and all(map(_is_same, present, items))


def _arrays_among(items: list[Any]) -> list[Any]:
    return [item for item in items if isinstance(item, Handle | Symbolic)]


def _still_holds(container: Any, arrays: list[Any]) -> bool:
    present = _arrays_among(leaves(container))
    return len(present) == len(arrays) and all(map(operator.is_, present, arrays))
