"""One step of each kind of recurrent cell, for the `RNN` operator and for the cells of symbols.

A step gets what the input (`given`) and the first state (`kept`) each add to the gates, and returns
the next states. Symbols without a role are numbered as they are made, and model files hold those
names, so the order of the calls must stay.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, Self, TypeVar


class _Value(Protocol):
    def __rsub__(self, other: int, /) -> Self: ...


T = TypeVar("T", bound=_Value)


class Arithmetic(Protocol[T]):
    """The operators that a step is made of. A `role` is MXNet's name for the result."""

    def split(self, x: T, count: int, role: str) -> Sequence[T]: ...
    def add(self, a: T, b: T, role: str = "") -> T: ...
    def multiply(self, a: T, b: T, role: str = "") -> T: ...
    def gate(self, x: T, role: str) -> T: ...
    def activate(self, x: T, role: str = "") -> T: ...

    def blend(self, share: T, old: T, new: T) -> T:
        """That `share` of `old`, and the rest of `new`."""
        return self.add(self.multiply(1 - share, new), self.multiply(share, old), "out")

    def limit(self, memory: T) -> T:
        return memory


def elman(do: Arithmetic[T], given: T, kept: T, states: Sequence[T]) -> list[T]:
    return [do.activate(do.add(given, kept), "out")]


def lstm(do: Arithmetic[T], given: T, kept: T, states: Sequence[T]) -> list[T]:
    i, f, c, o = do.split(do.add(given, kept), 4, "slice")
    admit, keep, emit, new = do.gate(i, "i"), do.gate(f, "f"), do.gate(o, "o"), do.activate(c, "c")
    memory = do.limit(do.add(do.multiply(keep, states[1]), do.multiply(admit, new), "state"))
    return [do.multiply(emit, do.activate(memory), "out"), memory]


def gru(do: Arithmetic[T], given: T, kept: T, states: Sequence[T]) -> list[T]:
    x, h = do.split(given, 3, "i2h_slice"), do.split(kept, 3, "h2h_slice")
    reset = do.gate(do.add(x[0], h[0]), "r_act")
    update = do.gate(do.add(x[1], h[1]), "z_act")
    new = do.activate(do.add(x[2], do.multiply(reset, h[2])), "h_act")
    return [do.blend(update, states[0], new)]


STEPS = {"rnn_relu": elman, "rnn_tanh": elman, "lstm": lstm, "gru": gru}
