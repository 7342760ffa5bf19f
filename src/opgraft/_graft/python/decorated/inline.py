"""Applying a function of arrays to graph values, when there are no real arrays to trace it on."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from opgraft._core.array import Array
from opgraft._core.state import changed
from opgraft._core.types import Attrs, map_leaves
from opgraft._graph.ir import Value
from opgraft._graph.staging import Staging


def inline(
    function: Callable[[Sequence[Array], Attrs], Sequence[Array | None]],
    values: Sequence[Value],
    attrs: Attrs,
) -> list[Value | None] | None:
    """What `function(arrays, attrs)` computes, or None if it is more than pure ops on those."""
    with changed(recording=False):
        staging = Staging()
        try:
            with changed(tracer=staging):
                arrays = list(map(staging.holding, values))
                results = function(arrays, map_leaves(staging.length, attrs))
                outputs = [None if x is None else staging.value(x) for x in results]
        except Exception:  # If it is the function's own fault, it fails on real arrays too.
            return None
    return outputs if staging.is_self_contained else None
