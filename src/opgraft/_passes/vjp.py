"""Differentiating a graph.

Assumes a graph whose ops are not decomposed yet. Its nodes become tape records and go through the
walk that eager arrays use, so the gradients are eager execution's, rule for rule.
"""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._core.op import ZERO
from opgraft._core.tape import Entry, Record, Variable, propagate
from opgraft._core.types import Tensor
from opgraft._graph.ir import Graph, Value, constant
from opgraft._ops.elementwise import detach, overwrite


def tape_of(graph: Graph, wanted: Sequence[bool]) -> dict[Value, Entry]:
    """Where each value would stand on the tape, with the `wanted` inputs as variables."""
    pairs = zip(graph.inputs, wanted, strict=True)
    entries: dict[Value, Entry] = {value: Variable() for value, is_wanted in pairs if is_wanted}
    for node in graph.nodes:
        parents = [entries.get(value) for value in node.inputs]
        # Eagerly these two are not recorded at all, and what is overwritten keeps its place.
        if node.op is overwrite and parents[0] is not None:
            entries.setdefault(node.output, parents[0])
        elif node.op not in (detach, overwrite) and any(parents):
            record = Record(node.op, node.attrs, parents, node.inputs, node.outputs)
            for value in node.outputs:
                entries.setdefault(value, (record, value.index))
    return entries


def vjp(
    graph: Graph, wanted: Sequence[bool], heads: Sequence[Tensor], of_outputs: bool = False
) -> list[Tensor]:
    """The gradient of each input, given that of each output: a value, `ZERO` or None.

    With `of_outputs`, the whole gradient of each output instead, counting the other outputs' uses.
    """
    entries = tape_of(graph, wanted)
    asked = list(map(entries.get, graph.outputs if of_outputs else graph.inputs))
    seeds = zip(graph.outputs, heads, strict=True)
    found = propagate(
        ((entries[out], g) for out, g in seeds if g is not None and out in entries),
        targets=set(filter(None, asked)) if of_outputs else None,
    )
    grads = [entry and found.get(entry) for entry in asked]
    return [g if g is None or g is ZERO or isinstance(g, Value) else constant(g) for g in grads]
