"""Updating many weights by one compiled graph."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextlib import suppress

import numpy

from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.state import state
from opgraft._operators.classic.optimizers.rules import Rule, step
from opgraft._ops.elementwise import astype
from opgraft._ops.index import slice_axis
from opgraft._runtime.cache import TraceCache
from opgraft._runtime.trace import Trace, UnfitError

_TRACES = TraceCache("the optimizer's step")
Layout = Sequence[tuple[str, ...]]  # The names of each weight's numbers.


class FusedStep:
    """Applies `rule` to groups of a weight, its gradient and its states.

    The numbers that steer the rule are inputs of the graph, so a new rate compiles nothing.
    """

    def __init__(self, rule: Rule, groups: Sequence[Sequence[Array]]) -> None:
        self._rule, self._counts = rule, tuple(map(len, groups))
        self._arrays = [array for group in groups for array in group]
        self._latest: tuple[Layout, Trace | bool | None] = [], None

    def __call__(self, numbers: Sequence[dict[str, float]]) -> None:
        layout = list(map(tuple, numbers))
        if state.tracer is not None:  # The outer graph takes the update in.
            supply = iter(self._arrays)
            for count, own in zip(self._counts, numbers, strict=True):
                step(self._rule, list(itertools.islice(supply, count)), own, lazy=False)
            return
        table = numpy.array([number for each in numbers for number in each.values()], float)
        arrays = [Array(Buffer(table)), *self._arrays]
        if layout == self._latest[0] and isinstance(self._latest[1], Trace):
            with suppress(UnfitError):
                self._latest[1].replay(arrays)
                return
        # The shapes are in the context, so that they never become variables.
        context = (self._rule, self._counts, *layout, *(array.actual_shape for array in arrays))
        _TRACES(lambda given: self._step_all(given, layout), arrays, context)
        trace = _TRACES.lookup(arrays, context)
        self._latest = layout, isinstance(trace, Trace) and trace

    def _step_all(self, arrays: Sequence[Array], layout: Layout) -> tuple[list[Array], None]:
        supply, position = iter(arrays[1:]), 0
        for count, names in zip(self._counts, layout, strict=True):
            group = [next(supply) for _ in range(count)]
            table = astype(arrays[0], group[0].dtype)
            numbers = {name: slice_axis(table, 0, position + i) for i, name in enumerate(names)}
            step(self._rule, group, numbers, lazy=False)
            position += len(names)
        return [], None
