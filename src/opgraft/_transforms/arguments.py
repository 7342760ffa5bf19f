"""Sorting what a compiled call is given into arrays, changing numbers, and a key for the rest."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from types import MethodType
from typing import Any, cast

import numpy

from opgraft._arrays.handle import Handle
from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._graph.rewrite import frozen
from opgraft._graph.script import NUMBERS, is_same, plain
from opgraft._python.memory import Memory, is_lendable
from opgraft._python.places import Place
from opgraft._python.session import IMMUTABLE
from opgraft._python.trees import Branch, flatten

_REMEMBERED_STRUCTURES = 256


def is_number(leaf: object) -> bool:
    return (
        isinstance(leaf, NUMBERS)
        and type(leaf).__module__ in ("builtins", "numpy")
        and type(leaf) is not bool
    )


class Habits:
    """How the numbers among some leaves behave. One is a constant until it is seen to change."""

    def __init__(self, count: int) -> None:
        """The leaves from `count` on are known to change."""
        self.pinned: set[int] = set()  # The code needs their values, so each has its own graph.
        self._count, self._changing = count, set[int]()
        self._firsts: dict[int, object] = {}

    def varies(self, position: int, number: object) -> bool:
        if position < self._count and position not in self._changing:
            if is_same(self._firsts.setdefault(position, number), number):
                return False
            self._changing.add(position)
        return position not in self.pinned


class _Identity:
    """A key for any object. Guards watch what is inside it."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.thing is self.thing


def context_of(kinds: Iterable[object]) -> tuple[object, ...]:
    """All that a call's course depends on, besides its arrays and what the guards watch."""
    return *kinds, mode.shape, mode.array, mode.floats


class Arguments:
    """A call's arguments, followed by what the `places` that keep changing hold."""

    def __init__(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        places: Sequence[Place],
        memory: Memory | None,
        known: dict[Hashable, Habits],
    ) -> None:
        """Given a `memory`, NumPy's arrays count as arrays."""
        self.given, self.places, self.memory = (args, kwargs), places, memory
        self.number_positions: list[int] = []
        held = [place.get() for place in places]
        self.structure, self.leaves, self.containers = flatten((args, kwargs, held))
        self.arrays: list[Array] = []
        self.array_positions: list[int] = []
        given = cast(Branch, self.structure).children[:2]
        if (habits := known.get(given)) is None:
            if len(known) >= _REMEMBERED_STRUCTURES:
                known.clear()
            habits = known[given] = Habits(len(flatten((args, kwargs)).leaves))
        self.habits = habits
        kinds = tuple([self._sorted(position, leaf) for position, leaf in enumerate(self.leaves)])
        self.has_own_arrays = any(isinstance(x, Handle) and not x._is_lifted for x in self.leaves)
        self.numbers = [self.leaves[position] for position in self.number_positions]
        is_flat = not (kwargs or places) and all(isinstance(x, Handle) for x in args)
        self.context = context_of(kinds if is_flat else (self.structure, kinds, len(places)))

    def _sorted(self, position: int, leaf: Any) -> object:
        if isinstance(leaf, Handle) or (self.memory is not None and is_lendable(leaf)):
            self.arrays.append(leaf._array if isinstance(leaf, Handle) else self.memory.twin(leaf))  # type: ignore[union-attr]
            self.array_positions.append(position)
            return type(leaf)
        leaf = self.leaves[position] = plain(leaf)
        if is_number(leaf) and self.habits.varies(position, leaf):
            self.number_positions.append(position)
            return type(leaf)
        if type(leaf) is numpy.ndarray and not leaf.dtype.hasobject:
            return leaf.shape, leaf.dtype, leaf.tobytes()
        if isinstance(leaf, IMMUTABLE):
            return frozen(leaf)
        return leaf if type(leaf) is MethodType else _Identity(leaf)


def are_alike(old: object, new: object, lifts: bool) -> bool:
    """Whether two values differ only in arrays and numbers, for which a graph can have inputs."""

    def is_data(x: object) -> bool:
        return isinstance(x, Handle) or is_number(x) or (lifts and is_lendable(x))

    before, after = flatten(old), flatten(new)
    pairs = zip(before.leaves, after.leaves, strict=False)
    return before.structure == after.structure and all(
        is_same(x, y) or (is_data(x) and is_data(y)) for x, y in pairs
    )
