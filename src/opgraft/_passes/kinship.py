"""How the outputs of a graph are related on the tape.

A graph is one record, where eager code has one for each op. This tells what that would hide.
"""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence

from opgraft._core.op import Reach
from opgraft._core.tape import Entry
from opgraft._graph.ir import Graph
from opgraft._passes.vjp import tape_of


class Kinship:
    """A set of outputs is a number here, with a bit for each."""

    def __init__(self, graph: Graph, wanted: Sequence[bool]) -> None:
        entries = tape_of(graph, wanted) if len(graph.outputs) > 1 else {}
        outputs = {i: entries[out] for i, out in enumerate(graph.outputs) if out in entries}
        served: defaultdict[Entry, int] = defaultdict(int)
        for position, entry in outputs.items():
            served[entry] |= 1 << position
        self._families: set[int] = set()  # The outputs that one record serves.
        for node in reversed(graph.nodes):
            if type(first := entries.get(node.output)) is tuple:
                family = _union(served[entries[value]] for value in node.outputs)
                self._families.add(family)
                for parent in filter(None, first[0].parents):
                    served[parent] |= family
        # The outputs that others are computed from.
        self.feeders = frozenset(i for i, entry in outputs.items() if served[entry] != 1 << i)
        self._serving = {  # For each output that has a gradient, those that need it.
            position: served[entry]
            for position, entry in outputs.items()
            if type(entry) is tuple and graph.outputs[position].dtype.kind in "fc"
        }
        self.reach = functools.lru_cache(self._reach)

    def _reach(self, chosen: Sequence[bool]) -> Reach:
        """That of a walk from the `chosen` outputs."""
        heads = _union(is_chosen << position for position, is_chosen in enumerate(chosen))
        related = _union(family for family in self._families if family & heads)
        return Reach(
            passed=frozenset(i for i in range(len(chosen)) if self._serving.get(i, heads) & heads),
            spared=frozenset(i for i in self._serving if not related >> i & 1),
        )


def _union(sets: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)
