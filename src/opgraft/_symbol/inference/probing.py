"""What a node says about shapes that are known only in part.

An operator has one exact rule, from complete inputs to outputs. Everything else is found by trying
that rule on made-up lengths: what stays the same is known, a length that alone is accepted is
forced, and one that an output follows step for step can be solved for.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from opgraft._core.array import Array
from opgraft._core.dim import is_static
from opgraft._core.state import changed
from opgraft._core.types import FLOAT32, TensorType
from opgraft._symbol.composition import Port, SymbolNode
from opgraft._symbol.evaluation import evaluate_node, refined
from opgraft._symbol.inference.abstract import TooManyOps, TypesOnly, abstract_array
from opgraft._symbol.inference.partial import Partial, common, merged

Facts = dict[Port, Partial]
Gap = tuple[Port, int]  # An axis of an input or an output, usually one whose length is not known.
_LENGTHS = 240, 480  # They have many divisors, for operators that split an axis.
_STEPS = 2, 4  # For an operator that is unrolled along an axis, which shows by its many ops.
_MOST_OPS = 1000
_RANKS = range(1, 7)
_MOST_TRIALS = 64


def lengths_of(array: Array) -> Partial:
    return tuple(n if is_static(n) else None for n in array.actual_shape)


def _made_up(shape: Partial) -> Array:
    return abstract_array(TensorType(shape, FLOAT32))


def is_elementwise(node: SymbolNode) -> bool:
    """Whether inputs of one shape give it to the output, element for element."""
    if node.operator is None or node.operator.refine is not None:
        return False
    shape, tracer = (2, 3), TypesOnly(may_run=False)
    with suppress(Exception), changed(tracer=tracer):
        results = evaluate_node(node, dict.fromkeys(node.inputs, _made_up(shape)))
        return tracer.is_elementwise and list(map(lengths_of, results)) == [shape]
    return False


def probed(question: Callable[[Probe], Facts], node: SymbolNode, facts: Facts) -> Facts:
    try:
        return question(Probe(node, facts, *_LENGTHS, _MOST_OPS))
    except TooManyOps:
        return question(Probe(node, facts, *_STEPS, math.inf))


@dataclass
class Probe:
    """Trials of one node, given `facts` about some of its inputs and outputs."""

    node: SymbolNode
    facts: Facts
    short: int  # The two lengths that stand in for unknown ones.
    long: int
    most_ops: float

    def __post_init__(self) -> None:
        self.inputs = {port: self.facts[port] for port in self.node.inputs if port in self.facts}
        self.outputs = {port: shape for port, shape in self.facts.items() if port.node is self.node}
        self.gaps = [(p, i) for p, s in self.inputs.items() for i, n in enumerate(s) if n is None]

    def consequences(self) -> Facts:
        """What follows for the node's inputs and outputs."""
        if not self.inputs.keys() >= set(self.node.inputs[:1]):
            return self._rank()
        short, long, least = (
            self._trial(dict.fromkeys(self.gaps, n)) for n in (self.short, self.long, 1)
        )
        if not short or not long:
            return {}
        agreed = {
            p: common(trial[p] for trial in (short, long, least) if p in trial) for p in short
        }
        return {p: shape for p, shape in agreed.items() if shape is not None} | self._solved(short)

    def forced(self) -> Facts:
        """The fewest lengths to copy from other shapes for the inputs to be accepted."""
        for lengths in itertools.islice(self._borrowings(), _MOST_TRIALS):
            if self._accepts(lengths):
                is_luck = self._accepts({gap: 2 * length for gap, length in lengths.items()})
                return {} if is_luck else self._filled(lengths)
        return {}

    def _accepts(self, lengths: Mapping[Gap, int]) -> bool:
        return Port(self.node) in self._trial(lengths)

    def _borrowings(self) -> Iterator[dict[Gap, int]]:
        def lengths(axis: int) -> list[int]:
            others = [(i, n) for s in self.facts.values() for i, n in enumerate(s) if n is not None]
            return list(dict.fromkeys(n for _, n in sorted(others, key=lambda x: x[0] != axis)))

        for count in range(len(self.gaps) + 1):
            for gaps in itertools.combinations(self.gaps, count):
                for choice in itertools.product(*(lengths(axis) for _, axis in gaps)):
                    yield dict(zip(gaps, choice, strict=True))

    def _filled(self, lengths: Mapping[Gap, int]) -> Facts:
        return {
            port: tuple(lengths.get((port, axis), n) for axis, n in enumerate(shape))
            for port, shape in self.inputs.items()
        }

    def _trial(self, lengths: Mapping[Gap, int]) -> Facts:
        """The shapes that these lengths lead to, as far as they are accepted. Others are short."""
        lengths = {**dict.fromkeys(self.gaps, self.short), **lengths}
        found, arrays = Facts(), {p: _made_up(s) for p, s in self._filled(lengths).items()}
        with suppress(Exception), changed(tracer=TypesOnly(may_run=False, most_ops=self.most_ops)):
            found = {p: s for p, s in refined(self.node, arrays).items() if is_static(*s)}
            # Even a weight that is given must follow the made-up lengths.
            arrays |= {port: _made_up(shape) for port, shape in found.items()}
            results = evaluate_node(self.node, arrays)
            found |= {Port(self.node, i): lengths_of(x) for i, x in enumerate(results)}
        return found

    def _rank(self) -> Facts:
        """The rank of the first input, if only one gives outputs of the ranks that they have."""
        if not self.outputs or not self.node.inputs:
            return {}
        first, fitting = self.node.inputs[0], list[Partial]()
        for rank in _RANKS:
            found = replace(self, facts=self.facts | {first: (None,) * rank})._trial({})
            if all(p in found and len(found[p]) == len(s) for p, s in self.outputs.items()):
                fitting.append((None,) * rank)
        return {first: fitting[0]} if len(fitting) == 1 else {}

    def _solved(self, short: Facts) -> Facts:
        """The inputs, with each length that a known length of an output or a weight settles."""
        varied = [(gaps, self._trial(dict.fromkeys(gaps, self.long))) for gaps in self._groups()]
        known = [
            (port, axis)
            for port, shape in self.facts.items()
            for axis, length in enumerate(shape)
            if length is not None and len(short.get(port, ())) == len(shape)
        ]
        lengths: dict[Gap, int] = {}
        for place in known:
            low = _length(short, place)
            causes = [
                (gaps, n) for gaps, long in varied if (n := _length(long, place)) and n != low
            ]
            if low is not None and len(causes) == 1:
                lengths |= self._inverted(place, low, *causes[0])
        solved = self._filled(lengths)
        return {port: solved[port] for port, _ in lengths}

    def _inverted(self, place: Gap, low: int, gaps: Sequence[Gap], high: int) -> dict[Gap, int]:
        """The one length of `gaps` that gives `place` its own, which runs from `low` to `high`."""
        wanted = _length(self.facts, place) or 0
        length = self.short + (wanted - low) * (self.long - self.short) // (high - low)
        nearby = range(max(length - 1, 1), length + 2)
        fits = [n for n in nearby if _length(self._trial(dict.fromkeys(gaps, n)), place) == wanted]
        return dict.fromkeys(gaps, length) if fits == [length] else {}

    def _groups(self) -> list[Sequence[Gap]]:
        """The gaps that can change alone, and by axis those that must change together."""
        free = [gap for gap in self.gaps if self._accepts({gap: self.long})]
        tied = [gap for gap in self.gaps if gap not in free]
        axes = dict.fromkeys(axis for _, axis in tied)
        return [*([gap] for gap in free), *([gap for gap in tied if gap[1] == n] for n in axes)]


def _length(facts: Facts, place: Gap) -> int | None:
    port, axis = place
    shape = facts.get(port, ())
    return shape[axis] if axis < len(shape) else None


def alike(node: SymbolNode, facts: Facts, *, broadcasts: bool = False) -> Facts:
    """For the inputs of an elementwise node, the shape of its other inputs and its output."""
    shape: Partial | None = None
    for port in sorted(facts, key=lambda port: (port.node is not node, -len(facts[port]))):
        shape = merged(shape, facts[port]) or (facts[port] if shape is None else shape)
    if shape is None:
        return {}
    stretched = tuple(None if n == 1 else n for n in shape)  # A 1 says nothing about a gap.
    return {port: stretched if broadcasts and port in facts else shape for port in node.inputs}
