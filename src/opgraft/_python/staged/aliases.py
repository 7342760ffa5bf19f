"""Where a routine has a copy and Python may have had the array itself.

That happens where ways meet, in a list that grows, and for a `reshape` whose result may or may not
be a view. No program can tell the difference unless it writes to one of the two and then reads the
other, so such a program is left to Python.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection
from dataclasses import dataclass, field

from opgraft._loops.expressions import Memory
from opgraft._loops.statements import Block, If, Loop, Statement
from opgraft._python.staged.values import Unsupported

_REASON = "it writes to an array that another variable may or may not hold too"


class Note(Statement):
    """It is only for `require_untold`."""


@dataclass(eq=False)
class Copied(Note):
    copy: Memory
    source: Memory
    replaces: bool = True  # The copy holds nothing else any more.


@dataclass(eq=False)
class Written(Note):
    memory: Memory


@dataclass
class _Doubts:
    pairs: set[tuple[Memory, Memory]] = field(default_factory=set)  # Each may be the other.
    stale: set[Memory] = field(default_factory=set)

    def joined(self, other: _Doubts) -> _Doubts:
        return _Doubts(self.pairs | other.pairs, self.stale | other.stale)

    def twins(self, memory: Memory) -> set[Memory]:
        return {other for one, other in self.pairs if one is memory}

    def forget(self, memory: Memory) -> None:
        self.pairs = {pair for pair in self.pairs if memory not in pair}
        self.stale.discard(memory)


def require_untold(block: Block, inputs: Collection[Memory], results: Collection[Memory]) -> None:
    doubts = _after(block, _Doubts())
    are_results_tied = not doubts.pairs.isdisjoint(itertools.permutations(results, 2))
    if are_results_tied or not doubts.stale.isdisjoint([*inputs, *results]):
        raise Unsupported(_REASON)


def without_notes(block: Block) -> Block:
    return [x.with_blocks(without_notes) for x in block if not isinstance(x, Note)]


def _after(block: Block, doubts: _Doubts) -> _Doubts:
    doubts = doubts.joined(doubts)
    for statement in block:
        match statement:
            case Copied(copy, source, replaces):
                others = ({source} | doubts.twins(source)) - {copy}
                if replaces:
                    doubts.forget(copy)
                doubts.pairs.update(pair for x in others for pair in ((x, copy), (copy, x)))
            case Written(memory):
                doubts.stale |= doubts.twins(memory)
            case If(_, then, otherwise):
                doubts = _after(then, doubts).joined(_after(otherwise, doubts))
            case Loop():
                while (later := doubts.joined(_after(statement.body, doubts))) != doubts:
                    doubts = later
            case _ if doubts.pairs or doubts.stale:
                if not doubts.stale.isdisjoint(statement.reads):
                    raise Unsupported(_REASON)
                for memory in statement.declared:
                    doubts.forget(memory)
    return doubts
