"""Copying a graph through a rule. Every pass that changes nodes is such a rule."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy

from opgraft._core.dim import Axis, substitute
from opgraft._core.types import map_leaves
from opgraft._graph.ir import Graph, Node, Value, schedule

# Given a node whose operands are final: the values to use in place of its outputs, or None.
RewriteRule = Callable[[Node], Sequence[Value] | None]


class Rewriter:
    """Copies nodes, merging equal ones and replacing those that `rule` has something better for.

    A replacement is rewritten in its turn. Types are inferred afresh, so two run-time sizes
    become one as soon as their nodes merge. It remembers its work: values that extend a graph it
    has seen come out as an extension of the copy.
    """

    def __init__(self, inputs: Iterable[Value], rule: RewriteRule) -> None:
        self.rule = rule
        self.copies: dict[Value, Value] = {value: value for value in inputs}
        self.known: dict[Hashable, Sequence[Value]] = {}
        self.effects: list[Node] = []

    def graph(self, source: Graph) -> Graph:
        start = len(self.effects)
        outputs = self.values(source.outputs, source.effects)
        return Graph(source.inputs, tuple(outputs), tuple(self.effects[start:]))

    def values(self, values: Sequence[Value], effects: Iterable[Node] = ()) -> list[Value]:
        for node in schedule(values, self.copies, effects):
            for value, copy in zip(node.outputs, self._copy(node), strict=True):
                self.copies.setdefault(value, copy)  # One result of a node may be an input.
        return [self.copies[value] for value in values]

    def _copy(self, node: Node) -> Sequence[Value]:
        inputs = [self.copies[value] for value in node.inputs]
        attrs, is_fixed = node.attrs, node.is_fixed
        if not is_fixed:
            attrs = map_leaves(lambda leaf: substitute(leaf, self._length), attrs)
        key = (node.op, *inputs, frozen(attrs))
        if not node.op.effects and key in self.known:
            return self.known[key]
        is_alike = is_fixed and [x.type for x in inputs] == [x.type for x in node.inputs]
        copy = Node(node.op, inputs, attrs, node.location, node.declared, is_known=is_alike)
        replacement = self.rule(copy)
        if replacement is None:
            results: Sequence[Value] = copy.outputs
            self.copies.update((value, value) for value in results)
            self.effects += [copy] * copy.op.effects
        else:
            for made in schedule(replacement, self.copies):
                made.location = node.location
            results = self.values(replacement)
        self.known[key] = results
        return results

    def _length(self, axis: Axis) -> Any:
        return self.copies[axis.value].shape[axis.axis]


def frozen(attr: Any) -> Any:
    """A key that is equal only for attributes that mean the same; 1, 1.0 and True do not."""
    if type(attr) is int:
        return attr
    if isinstance(attr, dict):
        return tuple([(name, frozen(item)) for name, item in attr.items()])
    if isinstance(attr, tuple | list):
        return (type(attr), *map(frozen, attr))
    if isinstance(attr, slice):
        return (slice, attr.start, attr.stop, attr.step)
    if isinstance(attr, float | complex | numpy.generic):
        return (type(attr), repr(attr))  # Tells 0.0 from -0.0.
    return (type(attr), attr) if isinstance(attr, Hashable) else (id, id(attr))
