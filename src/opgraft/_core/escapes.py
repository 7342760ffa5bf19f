"""Recorded values that left for NumPy or Python without the user asking for a constant.

What is computed from them may come back into a result, and no gradient would follow it. Nothing can
tell whether it does, so differentiating anything that was finished after such a read is refused.
"""

from __future__ import annotations

import linecache
import math
from collections.abc import Collection, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from opgraft._core.errors import Location, MissingGradientError, user_location
from opgraft._core.state import state
from opgraft._core.tape import Entry, Record, Variable, next_serial

_TAPE = attrgetter("tape")


class Escape(NamedTuple):
    how: str
    location: Location
    serial: int
    variables: int  # A bit for each one that the value has a gradient in.

    def __str__(self) -> str:
        has_source = bool(linecache.getline(*self.location))
        return (
            f"{self.how} took the values of a recorded array at {self.location}, so no gradient "
            "flows through what was computed from them. Use opgraft's functions and arrays there, "
            "or give the computation a gradient with autograd.Function; if a constant is meant, "
            "call item(), asnumpy() or detach()"
        ) + ("" if has_source else ". opgraft.grad follows such a call only in code from a file")


Key = Variable | tuple[int, int]  # Names an entry without keeping what its record saved.


class Escapes:
    """Those of one tape."""

    def __init__(self) -> None:
        self.of: dict[Key, Escape] = {}  # The first of each value.
        self._bits: dict[Variable, int] = {}
        self._behind: dict[int, int] = {}  # By a record's serial. It keeps many reads linear.

    def variables_behind(self, entries: Collection[Entry]) -> int:
        unknown: dict[int, Record] = {}
        stack = list(entries)
        while stack:
            if isinstance(entry := stack.pop(), Variable):
                continue
            serial = entry[0].serial
            if serial not in self._behind and serial not in unknown:
                unknown[serial] = entry[0]
                stack += _differentiable_parents(entry[0])
        for serial in sorted(unknown, reverse=True):  # The earliest first.
            self._behind[serial] = self._union(_differentiable_parents(unknown[serial]))
        return self._union(entries)

    def refuse(self, targets: Collection[Entry] | None, finished: float = -math.inf) -> None:
        """Raise for one before the serial `finished`, with a gradient in `targets` or in any."""
        wanted = -1 if targets is None else self.variables_behind(targets)
        for escape in self.of.values():
            if escape.serial > finished and escape.variables & wanted:
                raise MissingGradientError(f"the gradient would be incomplete: {escape}")

    def _union(self, entries: Iterable[Entry]) -> int:
        bits = 0
        for entry in entries:
            if isinstance(entry, Variable):
                bits |= self._bits.setdefault(entry, 1 << len(self._bits))
            else:
                bits |= self._behind[entry[0].serial]
        return bits


def _differentiable_parents(record: Record) -> list[Entry]:
    operands = enumerate(zip(record.parents, record.inputs, strict=False))
    return [
        parent
        for position, (parent, x) in operands
        if parent is not None and x.dtype.kind in "fc" and record.op.gradient.passes(position)
    ]


def _key(entry: Entry) -> Key:
    return entry if isinstance(entry, Variable) else (entry[0].serial, entry[1])


def note_escape(entry: Entry, how: str) -> None:
    """The value at `entry` is read by `how`, while it is being recorded."""
    tape = state.tape
    escapes = tape.escapes = tape.escapes or Escapes()
    if _key(entry) not in escapes.of and (variables := escapes.variables_behind([entry])):
        escape = Escape(how, user_location(), next_serial(), variables)
        escapes.of[_key(entry)], state.latest_escape = escape, str(escape)


def refuse_if_cut(
    heads: Sequence[Entry], visited: Iterable[Record], targets: Collection[Entry] | None
) -> None:
    """Raise if a value that has a gradient in `targets`, or in any variable, escaped in time."""
    records = [entry[0] for entry in heads if isinstance(entry, tuple)]
    finished = min((record.serial for record in records), default=math.inf)
    tapes = {*map(_TAPE, records), *map(_TAPE, visited)}
    for escapes in filter(None, (tape.escapes for tape in tapes)):
        for head in heads:  # What is differentiated was a finished result, whenever it was read.
            escapes.of.pop(_key(head), None)
        escapes.refuse(targets, finished)
