"""Compiling the backward of eager code, once that keeps recording the same small ops.

A walk spends far longer on each record than NumPy does on its gradient. Telling that a tape is like
an earlier one takes a quarter of that, and then one native call does the rest.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, NamedTuple

from numpy import ndarray

from opgraft._core.device import HOST
from opgraft._core.dim import is_static
from opgraft._core.errors import MXNetError, UnsupportedError
from opgraft._core.op import BUILT_IN, ZERO, Call
from opgraft._core.process.collector import collector_paused
from opgraft._core.process.tiers import Earnings
from opgraft._core.state import state
from opgraft._core.tape import Entry, Record, propagate
from opgraft._core.types import SCALARS, Tensor, TensorType, type_of
from opgraft._graph.interpret import fetcher
from opgraft._graph.ir import INPUT, Graph, Node, Value, lift, placeholder, schedule
from opgraft._graph.rewrite import frozen
from opgraft._passes.pipeline import Lowering
from opgraft._runtime.program import Program

Seeds = Sequence[tuple[Entry, Tensor]]

_LARGEST = 1 << 14  # Elements. Beside more, the walk is nothing.
_WALKS_TO_PAY, _RECORDS_TO_START = 256, 64  # Compiling costs that many walks, of so many more.
_RECURRENCES, _MOST_MISSES, _TRIALS = 3, 16, 4
_MOST_TAPES, _MOST_COUNTS = 64, 4096
_OP, _INPUTS, _OUTPUTS = map(attrgetter, ("op", "inputs", "outputs"))


class RecurringTapes:
    """Outlining a tape in vain would slow its walk, so that is tried only near a likely one."""

    def __init__(self) -> None:
        self._earnings, self._trials = Earnings(), 0
        self._counts: Counter[int] = Counter()
        self._backwards: dict[Hashable, _Backward | None] = {}

    def note(self, records: Collection[Record]) -> None:
        """Count a plain walk that went through these."""
        ops = hash(tuple(map(_OP, records)))
        share = len(records) / (len(records) + _RECORDS_TO_START) / _WALKS_TO_PAY
        if self._earnings.is_due(ops, share) and self._count(ops) <= _MOST_MISSES:
            self._trials = _TRIALS

    def walk(self, seeds: Seeds, visited: dict[Record, Any]) -> dict[Entry, Tensor] | None:
        """What `propagate` would find and visit, or None."""
        if self._trials <= 0:
            return None
        self._trials -= 1
        if (outline := _outline(seeds)) is None:
            return None
        if (backward := self._backwards.get(outline.key)) is None:
            if outline.key in self._backwards or self._count(hash(outline.key)) < _RECURRENCES:
                return None
            if len(self._backwards) >= _MOST_TAPES:
                self._backwards = {}
            backward = self._backwards[outline.key] = _Backward.of(outline, seeds)
        if backward is None:
            return None
        self._trials = _TRIALS
        return backward(outline, seeds, visited)

    def _count(self, key: int) -> int:
        if len(self._counts) > _MOST_COUNTS:
            self._counts.clear()
        self._counts[key] += 1
        return self._counts[key]


class _Outline(NamedTuple):
    key: Hashable  # The same for tapes that differ only in their arrays' values.
    records: list[Record]
    variables: list[Entry]


def _outline(seeds: Seeds) -> _Outline | None:
    """The type of what a record made follows from those of the leaves, so it is left out."""
    heads, grads = zip(*seeds, strict=True)
    records = [Record(BUILT_IN["identity"], {}, heads, grads, ())]  # As if it used the heads.
    key: list[Any] = [state.training]
    numbers: dict[Any, int] = {}
    variables: dict[Any, int] = {None: 0}
    for record in records:
        if record.released or record.watchers:
            return None
        key += record.op, (record.attrs and frozen(record.attrs)) or None
        for parent, x in zip(record.wanted, record.inputs):  # noqa: B905
            if type(parent) is tuple:
                if (number := numbers.setdefault(parent[0], len(records))) == len(records):
                    records.append(parent[0])
                key += number, parent[1]
            elif type(x) is ndarray or type(x) is TensorType:
                key += x.shape, x.dtype, variables.setdefault(parent, len(variables))
            elif type(x) in SCALARS:
                key.append(repr(x))
            else:
                return None
    return _Outline(tuple(key), records[1:], list(variables)[1:])


def _data_of(records: Collection[Call], seeds: Seeds) -> list[Any]:
    operands = itertools.chain(*map(_INPUTS, records), *map(_OUTPUTS, records))
    return [*operands, *(grad for _, grad in seeds)]


class _Backward:
    @staticmethod
    def of(outline: _Outline, seeds: Seeds) -> _Backward | None:
        are_small = all(map(_is_small, _data_of(outline.records, seeds)))
        with suppress(MXNetError), collector_paused():
            if are_small and all(map(_is_plain, outline.records)):
                return _Backward(outline, seeds)
        return None

    def __init__(self, outline: _Outline, seeds: Seeds) -> None:
        records, visited = outline.records, dict[Record, Any]()
        calls = {record: _abstracted(record) for record in records}
        heads = [(entry, placeholder(type_of(grad))) for entry, grad in seeds]
        found = propagate(heads, saved=calls.__getitem__, visited=visited)
        grads = [found.get(variable) for variable in outline.variables]
        self._reached = [i for i, grad in enumerate(grads) if hasattr(grad, "dtype")]
        self._zeroed = [i for i, grad in enumerate(grads) if grad is ZERO]
        self._visited = fetcher([i for i, record in enumerate(records) if record in visited])
        self._attrs = [record.attrs for record in records]  # The key may name one by its `id`.

        outputs = tuple(lift([grads[i] for i in self._reached]))
        read = {node.output for node in schedule(outputs, ()) if node.op is INPUT}
        values = _data_of(calls.values(), heads)
        positions = [i for i, value in enumerate(values) if value in read]
        self._saved = fetcher(positions)
        graph = Lowering(Graph(tuple(self._saved(values)), outputs)).graph
        if TensorType in map(type, self._saved(_data_of(outline.records, seeds))) or not all(
            map(_is_small, graph.outputs)
        ):
            raise UnsupportedError("its gradient is sparse, or measures what was not saved")
        self._program = Program(graph, "an eager backward", HOST)

    def __call__(
        self, outline: _Outline, seeds: Seeds, visited: dict[Record, Any]
    ) -> dict[Entry, Tensor]:
        grads = self._program.run(self._saved(_data_of(outline.records, seeds)), True)
        visited.update(dict.fromkeys(self._visited(outline.records)))
        variables = outline.variables
        found = {variables[i]: grad for i, grad in zip(self._reached, grads, strict=True)}
        return found | {variables[i]: ZERO for i in self._zeroed}


def _abstracted(record: Record) -> Call:
    """Its operands as a graph's inputs, and its scalars as constants."""
    inputs, outputs = (
        [x if type(x) in SCALARS else placeholder(type_of(x)) for x in each]
        for each in (record.inputs, record.outputs)
    )
    return Call(lift(inputs), outputs, record.attrs, record.wanted)


def _is_plain(record: Record) -> bool:
    """Whether its op is built in, and gives these types whatever its operands hold."""
    op, call = record.op, _abstracted(record)
    if BUILT_IN.get(op.name) is not op or op.opaque or op.effects:
        return False
    made = Node(op, call.inputs, call.attrs).outputs
    return [x.type for x in made] == [x.type for x in call.outputs]


def _is_small(x: Tensor) -> bool:
    if type(x) in SCALARS:
        return True
    is_dense = type(x) is ndarray or (type(x) in (TensorType, Value) and x.stype == "default")
    return is_dense and is_static(*x.shape) and math.prod(x.shape) <= _LARGEST
