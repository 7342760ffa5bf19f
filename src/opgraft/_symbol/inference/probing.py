"""What a node says about shapes that are known only in part.

An operator has one exact rule, from complete inputs to outputs. Everything else is found by trying
that rule. A length of an output is known if it stays the same for made-up lengths and for variable
ones. A length of an input is proposed by solving or borrowing, and is known only if none of its
rivals explains the facts as well.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from opgraft._core.array import Array
from opgraft._core.dim import is_static
from opgraft._core.errors import KindError
from opgraft._core.state import changed
from opgraft._core.types import DYNAMIC, FLOAT32, TensorType, leaves
from opgraft._operators.table import OPERATORS
from opgraft._symbol.composition import Port, SymbolNode
from opgraft._symbol.evaluation import evaluate_node, refined
from opgraft._symbol.inference.abstract import TooManyOps, TypesOnly, abstract_array
from opgraft._symbol.inference.partial import Partial, common, merged
from opgraft._symbol.inference.refusal import unless_refused

Facts = dict[Port, Partial]
Gap = tuple[Port, int]  # An axis of an input or an output, usually one whose length is not known.
_LENGTHS = 240, 480  # They have many divisors, for operators that split an axis.
_STEPS = 2, 4  # For an operator that is unrolled along an axis, which shows by its many ops.
_MOST_OPS = 1000
_RANKS = range(1, 7)
_MOST_TRIALS = 64
_LONGEST = 4096  # Of the stated numbers that are tried as lengths. An operator may allocate by one.


def lengths_of(array: Array) -> Partial:
    return tuple(n if is_static(n) else None for n in array.actual_shape)


def _made_up(shape: Partial) -> Array:
    return abstract_array(TensorType(tuple(DYNAMIC if n is None else n for n in shape), FLOAT32))


def _is_official(node: SymbolNode) -> bool:
    return node.operator is not None and "." in node.operator.name


def _unless_refused_by(node: SymbolNode) -> unless_refused:
    """Official NumPy and SciPy refuse a made-up dtype or rank with Python's `TypeError`."""
    return unless_refused(KindError) if _is_official(node) else unless_refused()


def is_elementwise(node: SymbolNode) -> bool:
    """Whether inputs of one shape give it to the output, element for element."""
    if node.operator is None or node.operator.refine is not None:
        return False
    shape, tracer = (2, 3), TypesOnly(may_run=False)
    with _unless_refused_by(node), changed(tracer=tracer):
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
        self._trials: dict[tuple[bool, tuple[Partial, ...]], Facts] = {}

    def consequences(self) -> Facts:
        """What follows for the node's inputs and outputs."""
        if not self.inputs.keys() >= set(self.node.inputs[:1]):
            return self._rank()
        short, long = self._samples()
        return self._agreed(short, long) | self._solved(short) if short and long else {}

    def forced(self) -> Facts:
        """What follows if the inputs are accepted only with lengths like those of other shapes."""
        for lengths in itertools.islice(self._borrowings(), _MOST_TRIALS):
            if self._accepts(lengths):
                if not lengths:
                    break
                rivals = self._rivals(lengths)
                borrowed = replace(self, facts=self.facts | self._filled(lengths))
                short, long = borrowed._samples()
                agreed = borrowed._agreed(short, long) if long else {}
                outputs = _common(agreed, *map(self._trial, rivals))
                return outputs | self._filled(_unrivalled(lengths, rivals))
        return {}

    def _samples(self) -> list[Facts]:
        return [self._trial(dict.fromkeys(self.gaps, n)) for n in (self.short, self.long)]

    def _agreed(self, short: Facts, long: Facts) -> Facts:
        """The part of the two samples that holds for all lengths."""
        agreed, variable = _common(short, long), Facts()
        if all(
            p in self.facts and merged(self.facts[p], s) == self.facts[p] for p, s in agreed.items()
        ):
            return {}  # There is nothing to prove.
        if not _is_official(self.node):  # Those have a rule only for numbers.
            with suppress(KindError):  # The operator needs a length as a number.
                variable = self._trial(dict.fromkeys(self.gaps))
        is_proved = variable.keys() >= short.keys()
        samples = {1} if is_proved else {1, *(n + step for n in self._stated() for step in (0, 1))}
        trials = (self._trial(dict.fromkeys(self.gaps, n)) for n in samples)
        return _common(agreed, variable, *trials)

    def _stated(self) -> set[int]:
        """The numbers that the node and its shapes hold, at which its rule may change course."""
        numbers = [*leaves(dict(self.node.arguments)), *self._known().values()]
        longest = self.short if self.most_ops == math.inf else _LONGEST  # Steps are costly.
        return {abs(n) for n in numbers if type(n) is int and 0 < abs(n) <= longest}

    def _rivals(self, proposed: Mapping[Gap, int]) -> list[dict[Gap, int]]:
        """Other lengths that do as well, under a rule that broadcasts or sets a bound or a size."""
        whole = dict.fromkeys(self.gaps, self.short) | {**proposed}
        # This one broadcasts its operand, but not in MXNet, which infers it.
        is_strict = self.node.operator is OPERATORS["_slice_assign"]
        changes = [{gap: 2 * length for gap, length in proposed.items()}]
        for gap, length in proposed.items():
            others = {1, length - 1, length + 1, 2 * length, *self._stated()} - {0, length}
            changes += [{gap: n} for n in others if n > 1 or not is_strict]
            for other in (other for other in whole if other[0] == gap[0] and other != gap):
                size = length * whole[other]
                changes += [{gap: 1, other: size}, {gap: size, other: 1}]
        explained = self._explained(self._trial(whole))
        return [whole | change for change in changes if self._explains(whole | change, explained)]

    def _explains(self, lengths: Mapping[Gap, int], places: set[Gap]) -> bool:
        """Whether the lengths are accepted, with the weights given or with others, and fit."""
        has_weights = self.node.operator is not None and self.node.operator.refine is not None
        trials = (self._trial(lengths, keeps=keeps) for keeps in {False, has_weights})
        return any(Port(self.node) in t and places <= self._explained(t) for t in trials)

    def _explained(self, trial: Facts) -> set[Gap]:
        """The known lengths that a trial reproduces."""
        return {place for place, n in self._known().items() if _length(trial, place) == n}

    def _known(self) -> dict[Gap, int]:
        return {(p, i): n for p, s in self.facts.items() for i, n in enumerate(s) if n is not None}

    def _accepts(self, lengths: Mapping[Gap, int]) -> bool:
        return Port(self.node) in self._trial(lengths)

    def _borrowings(self) -> Iterator[dict[Gap, int]]:
        def lengths(axis: int) -> list[int]:
            others = [(i, n) for (_, i), n in self._known().items()]
            return list(dict.fromkeys(n for _, n in sorted(others, key=lambda x: x[0] != axis)))

        for count in range(len(self.gaps) + 1):
            for gaps in itertools.combinations(self.gaps, count):
                for choice in itertools.product(*(lengths(axis) for _, axis in gaps)):
                    yield dict(zip(gaps, choice, strict=True))

    def _filled(self, lengths: Mapping[Gap, int | None]) -> Facts:
        return {
            port: tuple(lengths.get((port, axis), n) for axis, n in enumerate(shape))
            for port, shape in self.inputs.items()
        }

    def _trial(self, lengths: Mapping[Gap, int | None], *, keeps: bool = False) -> Facts:
        """The shapes that these lengths lead to, as far as they are accepted. Others are short.

        A length of None is variable. Even a weight that is given follows the made-up lengths,
        unless the trial `keeps` it.
        """
        given = self._filled({**dict.fromkeys(self.gaps, self.short), **lengths})
        if (key := (keeps, tuple(given.values()))) not in self._trials:
            self._trials[key] = self._run(given, keeps)
        return self._trials[key]

    def _run(self, given: Facts, keeps: bool) -> Facts:
        found, arrays = Facts(), {port: _made_up(shape) for port, shape in given.items()}
        tracer = TypesOnly(may_run=False, most_ops=self.most_ops)
        with _unless_refused_by(self.node), changed(tracer=tracer):
            wanted = refined(self.node, arrays) | (given if keeps else {})
            arrays |= {port: _made_up(shape) for port, shape in wanted.items()}
            found = {port: lengths_of(arrays[port]) for port in wanted}
            if arrays.keys() >= set(self.node.inputs):
                results = evaluate_node(self.node, arrays)
                found |= {Port(self.node, i): lengths_of(x) for i, x in enumerate(results)}
        return found

    def _rank(self) -> Facts:
        """The rank of the first input, if only one gives outputs of the ranks that they have."""
        if not self.outputs or not self.node.inputs:
            return {}
        first = self.node.inputs[0]

        def fits(*shape: int) -> bool:
            found = replace(self, facts=self.facts | {first: shape})._trial({})
            return all(p in found and len(found[p]) == len(s) for p, s in self.outputs.items())

        ranks = [rank for rank in _RANKS if fits(*[self.short] * rank)]
        if len(ranks) != 1:
            return {}
        # An operator may drop an axis of length 1, or accept a made-up length by luck.
        is_sure = fits(*[self.long] * ranks[0]) and not fits(1, *[self.short] * ranks[0])
        return {first: (None,) * ranks[0]} if is_sure else {}

    def _solved(self, short: Facts) -> Facts:
        """The inputs, with each length that a known length of an output or a weight settles."""
        varied = [(gaps, self._trial(dict.fromkeys(gaps, self.long))) for gaps in self._groups()]
        known = [(p, i) for p, i in self._known() if len(short.get(p, ())) == len(self.facts[p])]
        lengths: dict[Gap, int] = {}
        for place in known:
            low = _length(short, place)
            causes = [
                (gaps, n) for gaps, long in varied if (n := _length(long, place)) and n != low
            ]
            if low is not None and len(causes) == 1:
                lengths |= self._inverted(place, low, *causes[0])
        lengths = _unrivalled(lengths, self._rivals(lengths)) if lengths else {}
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


def _unrivalled(lengths: Mapping[Gap, int], rivals: Sequence[Mapping[Gap, int]]) -> dict[Gap, int]:
    return {gap: n for gap, n in lengths.items() if all(rival[gap] == n for rival in rivals)}


def _common(first: Facts, *others: Facts) -> Facts:
    """What no other trial disputes."""
    agreed = {p: common(trial[p] for trial in (first, *others) if p in trial) for p in first}
    return {port: shape for port, shape in agreed.items() if shape is not None}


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
