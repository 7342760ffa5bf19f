"""A library's partitioners and graph passes."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p, py_object
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy

from opgraft._core.errors import ArgumentError, MXNetError
from opgraft._core.layout import address
from opgraft._graft.native.protocol import Backend
from opgraft._graft.native.v11.abi import (
    CPU,
    DTYPES,
    Library,
    array,
    callback,
    dtype_code,
    ragged,
    string_map,
    text,
)
from opgraft._graft.native.v11.graph import Graph
from opgraft._graft.native.v11.grouping import Grouping
from opgraft._graft.native.v11.subgraph import Cut

Options = Mapping[str, str]
_EXCLUDED, _ANY_GROUP = -2, -1
_COMPILED = "_CachedOp"  # It runs its subgraph on built-in operators, as the graph does anyway.


@dataclass
class Values:
    """The arrays of a graph's variables, by name. A library may write to them, and add more."""

    args: dict[str, numpy.ndarray] = field(default_factory=dict)
    aux: dict[str, numpy.ndarray] = field(default_factory=dict)

    def tables(self) -> list[object]:
        """Both, as the ABI takes them."""
        return [*_table(self.args), *_table(self.aux)]


def _table(arrays: Mapping[str, numpy.ndarray]) -> list[object]:
    data, count = list(arrays.values()), len(arrays)
    return [
        *(array(c_char_p, map(str.encode, arrays)), count, array(c_void_p, map(address, data))),
        *ragged(c_int64, [each.shape for each in data]),
        array(c_int, (dtype_code(each.dtype) for each in data)),
        *(array(c_size_t, [0] * count), array(c_char_p, [CPU] * count), array(c_int, [0] * count)),
    ]


def backends(library: Library) -> list[Backend]:
    return [
        *(_partitioner(library, index) for index in range(library.call("_partRegSize"))),
        *(_graph_pass(library, index) for index in range(library.call("_passRegSize"))),
    ]


# Partitioners.


class _Strategy(NamedTuple):
    library: Library
    name: str
    op: str  # What a group is replaced by.
    mark: int | None
    create_selector: int | None
    review: int | None

    def partition(self, graph: Graph, values: Values, options: Options) -> None:
        nodes, encoded = graph.nodes(), graph.encoded()
        if self.mark:
            marks = _Marks(self, encoded, len(nodes), options)
            groups = Grouping(nodes).groups(lambda: marks)
        else:
            groups = Grouping(nodes).groups(functools.partial(_Selector, self, encoded, options))
        deduplicate = options.get("dedup_subgraph") == "True"
        tables = values.tables()
        for serial, group in enumerate(list(groups)):
            cut = Cut(graph, group, deduplicate=deduplicate)
            attrs = self._reviewed(cut.subgraph, serial, options, tables) if self.review else {}
            if attrs is not None and self.op != _COMPILED:
                cut.replace(self.op, f"_op{serial}", attrs)

    def _reviewed(
        self, subgraph: Graph, serial: int, options: Options, tables: Sequence[object]
    ) -> dict[str, str] | None:
        """The attributes for a subgraph's node, or None if the library declines it."""
        is_accepted, count = c_int(), c_int()
        keys, values = POINTER(c_char_p)(), POINTER(c_char_p)()
        self.require(
            "_partCallReviewSubgraph",
            *(self.review, subgraph.encoded(), serial, is_accepted, *string_map(options)),
            *(keys, values, count, *tables),
        )
        attrs = {text(keys[i]): text(values[i]) for i in range(count.value)}
        for strings in keys, values:
            self.library.free_all(strings, count.value)
        return attrs if is_accepted else None

    def require(self, wrapper: str, *arguments: object) -> None:
        self.library.require(f"the strategy {self.name}", MXNetError, wrapper, *arguments)


class _Marks:
    """A selector that follows the group ids which a `supportedOps` function gave to the nodes."""

    def __init__(self, strategy: _Strategy, graph: bytes, count: int, options: Options) -> None:
        self._ids = ids = array(c_int, [_EXCLUDED] * count)
        strategy.require(
            "_partCallSupportedOps", strategy.mark, graph, count, ids, *string_map(options)
        )

    def starts(self, node: int) -> bool:
        return bool(self._ids[node] != _EXCLUDED)

    def takes_input(self, member: int, candidate: int) -> bool:
        return self._ids[candidate] in (self._ids[member], _ANY_GROUP)

    takes_user = takes_input

    def keeps(self, members: Sequence[int]) -> Sequence[int]:
        return members

    def reset(self) -> None:
        """Marks have no memory."""


class _Selector:
    """A `CustomOpSelector`. The ABI has no way to destroy one."""

    def __init__(self, strategy: _Strategy, graph: bytes, options: Options) -> None:
        pointer, create = c_void_p(), strategy.create_selector
        strategy.require("_partCallCreateSelector", create, graph, pointer, *string_map(options))
        if pointer.value is None:
            raise MXNetError(f"the strategy {strategy.name} made no selector")
        self._library, self._pointer = strategy.library, pointer.value

    def starts(self, node: int) -> bool:
        return self._ask("_partCallSelect", node)

    def takes_input(self, member: int, candidate: int) -> bool:
        return self._ask("_partCallSelectInput", member, candidate)

    def takes_user(self, member: int, candidate: int) -> bool:
        return self._ask("_partCallSelectOutput", member, candidate)

    def keeps(self, members: Sequence[int]) -> Sequence[int]:
        candidates, pointer, count = array(c_int, members), POINTER(c_int)(), c_int()
        self._library.call(
            "_partCallFilter", self._pointer, candidates, len(members), pointer, count
        )
        kept = pointer[: count.value]
        self._library.free(pointer)
        return kept

    def reset(self) -> None:
        self._library.call("_partCallReset", self._pointer)

    def _ask(self, wrapper: str, *nodes: int) -> bool:
        answer = c_int()
        self._library.call(wrapper, self._pointer, *nodes, answer)
        return bool(answer)


class _Partitioner(NamedTuple):
    name: str
    strategies: Sequence[_Strategy]

    def rewrite(self, graph: Graph, values: Values, options: Options) -> Graph:
        for strategy in self.strategies:
            strategy.partition(graph, values, options)
        return graph


def _partitioner(library: Library, index: int) -> _Partitioner:
    name, strategies = c_char_p(), []
    for position in range(library.call("_partRegGetCount", index, name)):
        label, op, mark, create, review = c_char_p(), c_char_p(), c_void_p(), c_void_p(), c_void_p()
        library.call("_partRegGet", index, position, label, mark, create, review, op)
        if not (mark or create):
            raise ArgumentError(
                f"{library.path} was not loaded, because it registers a strategy of "
                f"{text(name.value)} without setSupportedOps or setCreateSelector"
            )
        functions = (mark.value, create.value, review.value)
        strategies.append(_Strategy(library, text(label.value), text(op.value), *functions))
    return _Partitioner(text(name.value), strategies)


# Graph passes.


class _GraphPass(NamedTuple):
    library: Library
    name: str
    body: int

    def rewrite(self, graph: Graph, values: Values, options: Options) -> Graph:
        result, added = c_char_p(), list[tuple[dict[str, Any], str, Any]]()
        request = (values, added)
        self.library.require(
            "the pass",
            MXNetError,
            "_passCallGraphPass",
            *(self.body, graph.encoded(), result, *string_map(options), self.name.encode()),
            *(*values.tables(), _allocate, id(request)),
        )
        document = text(result.value)
        self.library.free(result)
        for table, name, data in added:
            table[name] = data
        try:
            return Graph.of(json.loads(document, strict=False))
        except json.JSONDecodeError as error:
            raise ArgumentError(
                f"the pass returned broken JSON ({error}); it must escape quotes in attributes"
            ) from None


@callback(
    None,
    py_object,
    POINTER(c_int64),
    c_int,
    c_char_p,
    c_int,
    c_int,
    c_char_p,
    c_int,
    POINTER(c_void_p),
)
def _allocate(request: Any, lengths: Any, ndim: int, _device: bytes, _id: int, *rest: Any) -> None:
    """Make a new parameter. Arrays that it replaces stay alive for the rest of the pass."""
    (values, added), (code, name, is_arg, target) = request, rest
    # For any other code the library throws as soon as this returns.
    data = numpy.zeros(lengths[:ndim], DTYPES[code if 0 <= code < len(DTYPES) else 0])
    added.append((values.args if is_arg else values.aux, text(name), data))
    target[0] = address(data)


def _graph_pass(library: Library, index: int) -> _GraphPass:
    body, name = c_void_p(), c_char_p()
    library.call("_passRegGet", index, body, name)
    if body.value is None:
        raise ArgumentError(
            f"{library.path} was not loaded, because it registers {text(name.value)} "
            "without setBody"
        )
    return _GraphPass(library, text(name.value), body.value)
