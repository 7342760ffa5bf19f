"""A symbol as a library sees it: named nodes whose attributes are strings."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opgraft._core.errors import ArgumentError
from opgraft._core.types import DTYPE_CODES, DType, Shape

VARIABLE = "null"
_SHAPES, _DTYPES = "__ext_shape__", "__ext_dtype__"


class Result(NamedTuple):
    """What is known about one output of a node."""

    name: str
    is_aux: bool = False  # It is a variable that an operator writes to.
    shape: Shape | None = None
    dtype: DType | None = None


@dataclass(eq=False)
class Node:
    op: str
    name: str
    attrs: dict[str, str]
    inputs: list[Entry] = field(default_factory=list)
    subgraphs: list[object] = field(default_factory=list)  # As JSON objects.
    results: Sequence[Result] = ()

    def describe(self, results: Sequence[Result]) -> None:
        """Note what its outputs are, and tell the library whatever is known of them."""
        self.results = results
        self.attrs = {
            key: text for key, text in self.attrs.items() if key not in (_SHAPES, _DTYPES)
        }
        if any(each.shape is not None or each.dtype is not None for each in results):
            shapes = [[None] if each.shape is None else list(each.shape) for each in results]
            dtypes = [
                -1 if each.dtype is None else DTYPE_CODES.get(each.dtype, -1) for each in results
            ]
            self.attrs[_SHAPES] = str(shapes).replace(" ", "")
            self.attrs[_DTYPES] = str(dtypes).replace(" ", "")


class Entry(NamedTuple):
    """One output of a node."""

    node: Node
    output: int = 0

    @property
    def result(self) -> Result:
        return self.node.results[self.output]


class Edge(NamedTuple):
    """One use of an entry: a place among a node's inputs, or with no user among the heads."""

    user: Node | None
    entries: list[Entry]
    position: int

    @property
    def entry(self) -> Entry:
        return self.entries[self.position]


@dataclass
class Graph:
    heads: list[Entry]

    @classmethod
    def of(cls, document: Mapping[str, Any], results: Sequence[Sequence[Result]] = ()) -> Graph:
        """From symbol JSON, whose nodes a library may have left unused or in any order."""
        nodes = [
            Node(each["op"], each["name"], dict(each.get("attrs", {})))
            for each in document["nodes"]
        ]
        for node, each in zip(nodes, document["nodes"], strict=True):
            node.inputs = [Entry(nodes[index], output) for index, output, *_ in each["inputs"]]
            # The order of a subgraph's variables is that of its node's inputs.
            node.subgraphs = [cls.of(part).document() for part in each.get("subgraphs", [])]
        for node, known in zip(nodes, results, strict=False):
            node.describe(known)
        return cls([Entry(nodes[index], output) for index, output, *_ in document["heads"]])

    def edges(self) -> Iterator[Edge]:
        """Every use, depth first from the heads, each after all that its entry is made from."""
        is_finished: dict[Node, bool] = {}
        stack = [(Edge(None, self.heads, i), False) for i in reversed(range(len(self.heads)))]
        while stack:
            edge, is_ready = stack.pop()
            node = edge.entry.node
            if is_ready or is_finished.get(node):
                is_finished[node] = True
                yield edge
            elif node in is_finished:
                raise ArgumentError(f"the graph has a cycle through {node.name}")
            else:
                is_finished[node] = False
                stack.append((edge, True))
                positions = reversed(range(len(node.inputs)))
                stack += [(Edge(node, node.inputs, i), False) for i in positions]

    def nodes(self) -> list[Node]:
        """The nodes in MXNet's order, whose positions are their ids."""
        return list(dict.fromkeys(edge.entry.node for edge in self.edges()))

    def document(self) -> dict[str, Any]:
        ids = {node: position for position, node in enumerate(self.nodes())}

        def listed(entries: Sequence[Entry]) -> list[list[int]]:
            return [[ids[node], output, 0] for node, output in entries]

        def written(node: Node) -> dict[str, object]:
            optional = {"attrs": node.attrs, "subgraphs": node.subgraphs}
            required = {"op": node.op, "name": node.name, "inputs": listed(node.inputs)}
            return required | {key: value for key, value in optional.items() if value}

        return {
            "nodes": [written(node) for node in ids],
            "arg_nodes": [position for node, position in ids.items() if node.op == VARIABLE],
            "heads": listed(self.heads),
        }

    def encoded(self) -> bytes:
        return json.dumps(self.document(), ensure_ascii=False).encode()
