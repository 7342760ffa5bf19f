"""Updating weights by compiled code. One graph serves all that have the same rule and dtype."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.state import state
from opgraft._core.types import DType
from opgraft._operators.classic.optimizers.rules import Numbers, Rule, group_adagrad, ruled, step
from opgraft._ops.elementwise import astype
from opgraft._ops.index import slice_axis
from opgraft._runtime.cache import TraceCache
from opgraft._runtime.in_place import Batch, InPlace

_NAME = "the optimizer's step"
_TRACES = TraceCache(_NAME)
Multipliers = list[tuple[float, float]]  # Of the rate and of the decay, for each weight.
Names = tuple[str, ...]
Group = Sequence[Array]  # A weight, its gradient and its states.


class FusedSteps:
    """Weights that get the same numbers have those worked out once, and are updated together."""

    def __init__(self, optimizer: Any, indices: Sequence[Any], groups: Sequence[Group]) -> None:
        """`optimizer` is a `RuleOptimizer`."""
        self._optimizer, self._indices, self._groups = optimizer, indices, groups
        self._may_share = len(set(indices)) == len(indices) > 1
        self._multipliers: Multipliers | None = None  # Those that the parts were made for.
        self._parts: list[tuple[list[Any], _Part]] = []

    def run(self) -> None:
        optimizer, counts = self._optimizer, self._optimizer._index_update_count
        may_share = self._may_share and optimizer._treats_weights_alike()
        multipliers = self._multipliers_if_in_step() if may_share else None
        if multipliers != self._multipliers or not self._parts:
            self._multipliers, self._parts = multipliers, self._parted(multipliers)
        all_numbers = []  # A schedule that raises must do so before any weight has changed.
        for indices, _ in self._parts:
            all_numbers.append(optimizer._all_numbers(indices[0]))
            for index in indices:
                counts[index] = counts[indices[0]]
        for (_, part), numbers in zip(self._parts, all_numbers):  # noqa: B905
            part.step(numbers)

    def _multipliers_if_in_step(self) -> Multipliers | None:
        """None unless all the weights have been updated equally often."""
        optimizer, pairs = self._optimizer, []
        counts, parameters = optimizer._index_update_count, optimizer.param_dict
        count = counts.get(self._indices[0])
        for index in self._indices:
            if counts.get(index) != count:
                return None
            if index in parameters:
                rate, decay = parameters[index].lr_mult, parameters[index].wd_mult
            else:
                rate, decay = (optimizer._multiplier(index, x) for x in ("lr_mult", "wd_mult"))
            pairs.append((float(rate), float(decay)))
        return pairs

    def _parted(self, multipliers: Multipliers | None) -> list[tuple[list[Any], _Part]]:
        """Without `multipliers`, each weight is on its own."""
        parts: dict[object, tuple[list[Any], list[Group]]] = {}
        for i, (index, arrays) in enumerate(zip(self._indices, self._groups, strict=True)):
            key = (multipliers[i], len(arrays), arrays[0].dtype) if multipliers else i
            indices, groups = parts.setdefault(key, ([], []))
            indices.append(index)
            groups.append(arrays)
        return [(indices, _Part(self._optimizer._rule, own)) for indices, own in parts.values()]


class _Part:
    """Applies a rule to groups of one dtype and length.

    The numbers that steer the rule are inputs of the graph, so a new rate compiles nothing.
    """

    def __init__(self, rule: Rule, groups: Sequence[Group]) -> None:
        self._rule, self._groups = rule, groups
        self._names: Names = ()
        self._again: Batch | None = None

    def step(self, numbers: dict[str, float]) -> None:
        if state.tracer is not None:
            for arrays in self._groups:
                step(self._rule, arrays, numbers, lazy=False)
            return
        names, table = tuple(numbers), numpy.array([*numbers.values()], float)
        if self._again is None or names != self._names or not self._again(table):
            self._again, self._names = self._first_step(names, table), names

    def _first_step(self, names: Names, table: numpy.ndarray) -> Batch | None:
        rule, first = self._rule, self._groups[0]
        in_place, taken = _in_place(rule, names, len(first), first[0].dtype), []
        for arrays in self._groups:
            if in_place is not None and in_place.takes(arrays):
                taken.append(arrays)
            else:
                _traced_step(rule, arrays, names, table)
        again = in_place(table, taken) if in_place and taken else None
        return again if len(taken) == len(self._groups) else None


def _traced_step(rule: Rule, arrays: Sequence[Array], names: Names, table: numpy.ndarray) -> None:
    def traced(given: Sequence[Array]) -> tuple[list[Array], None]:
        step(rule, given[1:], _named(given[0], names, given[1].dtype), lazy=False)
        return [], None

    # The shapes are in the context, so that they never become variables.
    context = rule, names, *(array.actual_shape for array in arrays)
    _TRACES(traced, [Array(Buffer(table)), *arrays], context)


@functools.lru_cache(256)
def _in_place(rule: Rule, names: Names, count: int, dtype: DType) -> InPlace | None:
    def updated(table: Array, arrays: Sequence[Array]) -> list[Array]:
        weight, grad, *states = arrays
        return ruled(rule, [weight, *states], grad, _named(table, names, dtype))

    if dtype.kind != "f" or rule is group_adagrad:
        return None
    return InPlace.of(updated, len(names), count, dtype, [0, *range(2, count)], _NAME)


def _named(table: Array, names: Names, dtype: DType) -> Numbers:
    table = astype(table, dtype)
    return {name: slice_axis(table, 0, position) for position, name in enumerate(names)}
