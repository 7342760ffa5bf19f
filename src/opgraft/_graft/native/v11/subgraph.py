"""Cutting a group of nodes out of a graph, with the names and order that MXNet gives."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence

from opgraft._graft.native.v11.graph import VARIABLE, Edge, Entry, Graph, Node


class Cut:
    """A copy of a group as a graph of its own. The whole graph is unchanged until `replace`."""

    def __init__(self, graph: Graph, group: Sequence[Node], *, deduplicate: bool) -> None:
        """Each edge that crosses the border is an input or an output, unless `deduplicate`."""
        self._deduplicate = deduplicate
        self._sources: dict[Node, Entry] = {}  # What each of the subgraph's variables stands for.
        self._copies = {node: dataclasses.replace(node, inputs=[*node.inputs]) for node in group}
        leaving = []
        for edge in graph.edges():
            if edge.user in self._copies:
                self._copies[edge.user].inputs[edge.position] = self._inside(edge.entry)
            elif edge.entry.node in self._copies:
                leaving.append(edge)
        runs = itertools.groupby(leaving, lambda edge: edge.entry if deduplicate else id(edge))
        self._outputs: list[list[Edge]] = [list(run) for _, run in runs]
        self.subgraph = Graph([self._inside(edges[0].entry) for edges in self._outputs])

    def replace(self, op: str, name: str, attrs: dict[str, str]) -> None:
        """Put one node in the group's place."""
        inputs = [self._sources[each] for each in self.subgraph.nodes() if each in self._sources]
        node = Node(op, name, attrs, inputs, [self.subgraph.document()])
        suffixes = range(len(self._outputs)) if len(self._outputs) > 1 else [""]
        results = zip(self.subgraph.heads, suffixes, strict=True)
        node.describe([head.result._replace(name=f"{name}_output{n}") for head, n in results])
        for output, edges in enumerate(self._outputs):
            for edge in edges:
                edge.entries[edge.position] = Entry(node, output)

    def _inside(self, entry: Entry) -> Entry:
        if entry.node in self._copies:
            return Entry(self._copies[entry.node], entry.output)
        # What the subgraph writes to through one variable, it must read through the same one.
        if self._deduplicate or entry.result.is_aux:
            for variable, source in self._sources.items():
                if source == entry:
                    return Entry(variable)
        return Entry(self._variable(entry))

    def _variable(self, source: Entry) -> Node:
        result, is_argument = source.result, source.node.op == VARIABLE
        attrs = {"isArg": str(is_argument), "isAux": str(result.is_aux)}
        if is_argument:
            attrs["argName"] = source.node.name
        taken = {variable.name for variable in self._sources}
        names = (f"{result.name}{serial}" for serial in itertools.count())
        name = next(each for each in names if each not in taken)
        variable = Node(VARIABLE, name, attrs)
        variable.describe([result._replace(name=name)])
        self._sources[variable] = source
        return variable
