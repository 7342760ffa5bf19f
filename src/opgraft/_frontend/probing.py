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
from typing import Any

from opgraft._core.array import Array
from opgraft._core.dim import is_static
from opgraft._core.state import changed
from opgraft._core.types import FLOAT32, TensorType
from opgraft._frontend.abstract import TypesOnly, abstract_array
from opgraft._frontend.composition import Port, SymbolNode
from opgraft._frontend.evaluation import evaluate_node, refined
from opgraft._frontend.partial import Partial, common, merged

Facts = dict[Port, Partial]
Gap = tuple[Port, int]  # An input, and an axis whose length is not known.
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


class _Unrolled(BaseException):
    """Ends a trial that takes too long. It is no `Exception`, which would count as a refusal."""


class _Limited(TypesOnly):
    def __init__(self, most_ops: float) -> None:
        super().__init__(may_run=False)
        self.ops_left = most_ops

    def apply(self, *call: Any) -> Any:
        self.ops_left -= 1
        if self.ops_left < 0:
            raise _Unrolled
        return super().apply(*call)


def probed(question: Callable[[Probe], Facts], node: SymbolNode, facts: Facts) -> Facts:
    try:
        return question(Probe(node, facts, _LENGTHS, _MOST_OPS))
    except _Unrolled:
        return question(Probe(node, facts, _STEPS, math.inf))


class Probe:
    """Trials of one node, given `facts` about some of its inputs and outputs."""

    def __init__(
        self, node: SymbolNode, facts: Facts, lengths: tuple[int, int], most_ops: float
    ) -> None:
        self.node, self.facts, self.most_ops = node, facts, most_ops
        self.short, self.long = self.lengths = lengths
        self.inputs = {port: facts[port] for port in node.inputs if port in facts}
        self.outputs = {port: shape for port, shape in facts.items() if port.node is node}
        self.gaps = [(p, i) for p, s in self.inputs.items() for i, n in enumerate(s) if n is None]

    def consequences(self) -> Facts:
        """What follows for the node's inputs and outputs."""
        if not self.inputs.keys() >= set(self.node.inputs[:1]):
            return self._rank()
        short, long, least = (
            self._trial(dict.fromkeys(self.gaps, n)) for n in (self.short, self.long, 1)
        )
        trials = [trial for trial in (short, long, least) if trial]
        if not short or not long:
            return {}
        agreed = {p: common(trial[p] for trial in trials if p in trial) for p in short}
        return {p: shape for p, shape in agreed.items() if shape is not None} | self._solved(short)

    def forced(self) -> Facts:
        """The fewest lengths that, if copied from other shapes, make the inputs acceptable."""
        base = dict.fromkeys(self.gaps, self.short)
        for lengths in itertools.islice(self._borrowings(), _MOST_TRIALS):
            if Port(self.node) in self._trial(base | lengths):
                return self._filled(lengths)
        return {}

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
        """The shapes that these lengths lead to, for as far as the operator accepts them."""
        found, arrays = Facts(), {p: _made_up(s) for p, s in self._filled(lengths).items()}
        with suppress(Exception), changed(tracer=_Limited(self.most_ops)):
            found = {p: s for p, s in refined(self.node, arrays).items() if is_static(*s)}
            arrays = {port: _made_up(shape) for port, shape in found.items()} | arrays
            # A weight whose shape is given may disagree with a made-up length.
            arrays |= {p: _made_up(shape) for p, shape in found.items() if p in self.inputs}
            results = evaluate_node(self.node, arrays)
            found |= {Port(self.node, i): lengths_of(x) for i, x in enumerate(results)}
        return found

    def _rank(self) -> Facts:
        """The rank of the first input, if only one gives outputs of the ranks that they have."""
        if not self.outputs or not self.node.inputs:
            return {}
        first, fitting = self.node.inputs[0], list[Partial]()
        for rank in _RANKS:
            probe = Probe(
                self.node, self.facts | {first: (None,) * rank}, self.lengths, self.most_ops
            )
            found = probe._trial(dict.fromkeys(probe.gaps, self.short))
            if all(p in found and len(found[p]) == len(s) for p, s in self.outputs.items()):
                fitting.append((None,) * rank)
        return {first: fitting[0]} if len(fitting) == 1 else {}

    def _solved(self, short: Facts) -> Facts:
        """The inputs, with each length that a known length of an output or a weight settles."""
        base = dict.fromkeys(self.gaps, self.short)
        varied = [
            (gaps, self._trial(base | dict.fromkeys(gaps, self.long))) for gaps in self._groups()
        ]
        lengths: dict[Gap, int] = {}
        for port in self.facts.keys() & short.keys():
            if len(self.facts[port]) != len(short[port]):
                continue
            for axis, (wanted, low) in enumerate(zip(self.facts[port], short[port], strict=True)):
                causes = [
                    (gaps, high)
                    for gaps, long in varied
                    if (high := _length(long, port, axis)) not in (None, low)
                ]
                if wanted is None or low is None or len(causes) != 1:
                    continue
                ((gaps, high),) = causes
                length = self.short + (wanted - low) * (self.long - self.short) // (
                    (high or 0) - low
                )
                around = (
                    self._trial(base | dict.fromkeys(gaps, length + step)) for step in (-1, 0, 1)
                )
                if length > 0 and [_length(x, port, axis) == wanted for x in around] == [0, 1, 0]:
                    lengths |= dict.fromkeys(gaps, length)
        solved = self._filled(lengths)
        return {port: solved[port] for port, _ in lengths}

    def _groups(self) -> list[Sequence[Gap]]:
        """The gaps that can change alone, and by axis those that must change together."""
        base = dict.fromkeys(self.gaps, self.short)
        free = [gap for gap in self.gaps if Port(self.node) in self._trial(base | {gap: self.long})]
        tied = [gap for gap in self.gaps if gap not in free]
        axes = dict.fromkeys(axis for _, axis in tied)
        return [*([gap] for gap in free), *([gap for gap in tied if gap[1] == n] for n in axes)]


def _length(facts: Facts, port: Port, axis: int) -> int | None:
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
