"""The spans, counters and markers that a program adds to its profile."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from opgraft._core.errors import ArgumentError
from opgraft._core.process.timing import now
from opgraft._symbol.naming import AttrScope
from opgraft.profiler._recording import profile

_SCOPE = "__profiler_scope__"


@contextmanager
def scope(name: str = "<unk>:", append_mode: bool = True) -> Iterator[None]:
    """Time a span, and name it in the `__profiler_scope__` of the symbols made inside.

    With `append_mode` the name follows those of the scopes around it, as in "outer:inner:".
    """
    outer = AttrScope.current.get(None).get(_SCOPE, "") if append_mode else ""
    whole, start = f"{outer}{name.removesuffix(':')}:", now()
    try:
        with AttrScope(**{_SCOPE: whole}):
            yield
    finally:
        profile.add_span("scope", whole, start)


class _Named:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass
class Domain(_Named):
    """A heading for spans, counters and markers."""

    name: str

    def new_task(self, name: str) -> Task:
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        return Frame(self, name)

    def new_counter(self, name: str, value: int | None = None) -> Counter:
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        return Marker(self, name)


class Task(_Named):
    """A span of time, from `start` to `stop`."""

    def __init__(self, domain: Domain, name: str) -> None:
        self.domain, self.name = domain, name
        self._starts: list[float] = []

    def start(self) -> None:
        self._starts.append(now())

    def stop(self) -> None:
        if not self._starts:
            raise ArgumentError(f"{self.name} has not been started")
        profile.add_span(self.domain.name, self.name, self._starts.pop())


class Frame(Task):
    """A span that recurs, such as a training step."""


class Event(Task):
    """A span that belongs to no domain."""

    def __init__(self, name: str) -> None:
        super().__init__(Domain("event"), name)


class Counter(_Named):
    """A number that the trace plots over time."""

    def __init__(self, domain: Domain, name: str, value: int | None = None) -> None:
        self.domain, self.name, self._value = domain, name, 0
        if value is not None:
            self.set_value(value)

    def set_value(self, value: int) -> None:
        self._value = int(value)
        profile.add("C", self.domain.name, self.name, args={self.name: self._value})

    def increment(self, delta: int = 1) -> None:
        self.set_value(self._value + delta)

    def decrement(self, delta: int = 1) -> None:
        self.set_value(self._value - delta)

    def __iadd__(self, delta: int) -> Self:
        self.increment(delta)
        return self

    def __isub__(self, delta: int) -> Self:
        self.decrement(delta)
        return self


@dataclass
class Marker:
    """An instant."""

    domain: Domain
    name: str

    def mark(self, scope: str = "process") -> None:
        """Mark now, across the "thread", the "process" or the whole trace, "global"."""
        profile.add("i", self.domain.name, self.name, s=scope[0] if scope[0] in "gp" else "t")
