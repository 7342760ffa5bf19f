"""Updating weights by compiled code. One graph serves all that have the same rule and dtype."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy

from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.state import state
from opgraft._core.types import DType
from opgraft._operators.classic.optimizers.rules import Numbers, Rule, group_adagrad, ruled, step
from opgraft._ops.elementwise import astype
from opgraft._ops.index import slice_axis
from opgraft._runtime.cache import TraceCache
from opgraft._runtime.in_place import InPlace

_NAME = "the optimizer's step"
_TRACES = TraceCache(_NAME)
Names = tuple[str, ...]


def fused_steps(
    rule: Rule, groups: Sequence[Sequence[Array]], all_numbers: Sequence[dict[str, float]]
) -> None:
    """Apply `rule` to each group of a weight, its gradient and its states.

    The numbers that steer the rule are inputs of the graph, so a new rate compiles nothing.
    """
    latest = None
    for arrays, numbers in zip(groups, all_numbers, strict=True):
        if state.tracer is not None:  # The outer graph takes the update in.
            step(rule, arrays, numbers, lazy=False)
            continue
        if (kind := (numbers, len(arrays), arrays[0].dtype)) != latest:
            latest, names, table = kind, tuple(numbers), numpy.array([*numbers.values()], float)
            in_place = _in_place(rule, names, *kind[1:])
        if in_place is None or not in_place(table, arrays):
            _traced_step(rule, arrays, names, table)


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
