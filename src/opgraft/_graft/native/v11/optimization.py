"""Handing a symbol to a library's partitioner or graph pass, and taking back what it makes."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy

from opgraft._arrays.handle import wrap
from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array, from_host
from opgraft._core.device_data import on_host
from opgraft._core.errors import ArgumentError, KindError, MXNetError, blame
from opgraft._core.state import unobserved
from opgraft._core.types import DType, as_dtype
from opgraft._core.write import write
from opgraft._export.mxnet.graphs import from_graph, to_graph
from opgraft._formats import symbol_json
from opgraft._formats.symbol_json import GraphFile, NodeEntry
from opgraft._graft.native.registration import backend_named
from opgraft._graft.native.v11.abi import DTYPES
from opgraft._graft.native.v11.backends import Values
from opgraft._graft.native.v11.graph import Graph, Result
from opgraft._graft.python.user_code import differ
from opgraft._operators.classic.elementwise import FOR_EQUAL_SHAPES
from opgraft._symbol.composition import Port, SymbolBase, ordered, symbol_of, variables
from opgraft._symbol.inference.partial import Partial, as_partial, is_complete
from opgraft._symbol.inference.shapes import Inference


class Hints(NamedTuple):
    """What is known about variables, by name, apart from their arrays."""

    shapes: Mapping[str, Partial | None] = {}
    dtypes: Mapping[str, DType] = {}
    stypes: Mapping[str, str] = {}


class Optimized(NamedTuple):
    symbol: Any
    args: dict[str, Array]  # Those that the backend made, as are the auxiliary states.
    aux: dict[str, Array]


def optimize(
    symbol: SymbolBase,
    name: str,
    arrays: Mapping[str, Array],
    hints: Hints | None,
    options: Mapping[str, object],
) -> Optimized:
    """Apply the backend `name`, which may write to `arrays`. Without hints nothing is inferred."""
    if (backend := backend_named(name)) is None:
        return Optimized(symbol_of(symbol._ports, symbol._is_numpy), {}, {})
    file = to_graph(list(symbol._ports), mode.shape or symbol._is_numpy)
    args, aux = ([node.name for node in nodes] for nodes in variables(symbol))
    lent = {
        key: on_host(array.data).copy()
        for key, array in arrays.items()
        if array.stype == "default" and array.dtype in DTYPES
    }
    values = Values(*({key: lent[key] for key in keys if key in lent} for keys in (args, aux)))
    with unobserved():
        try:
            results = _results(file, arrays, hints, aux)
            document = json.loads(symbol_json.dumps(_as_called(file, symbol, results)))
            graph = Graph.of(document, results)
            graph = backend.rewrite(graph, values, {k: str(v) for k, v in options.items()})
            rewritten = graph.document() | {"attrs": document["attrs"]}
            ports = from_graph(symbol_json.loads(json.dumps(rewritten)))
        except MXNetError as error:
            raise blame(error, f"the backend {name}", ()) from error.__cause__
        for key, data in lent.items():
            if differ(data, arrays[key].data):
                write(arrays[key], from_host(data))
        made = (_made(table, lent) for table in (values.args, values.aux))
        return Optimized(symbol_of(ports, symbol._is_numpy), *made)


def optimize_symbol(
    symbol: SymbolBase,
    name: str,
    args: dict[str, Any] | None,
    aux: dict[str, Any] | None,
    hints: tuple[Mapping[str, ShapeLike], Mapping[str, object], Mapping[str, str]] | None,
    options: Mapping[str, object],
) -> Any:
    """`optimize` in the user's terms, keeping the user's dictionaries up to date."""
    if not all(table is None or isinstance(table, dict) for table in (args, aux)):
        raise KindError("args and aux must be dictionaries of arrays by name")
    given = {**(args or {}), **(aux or {})}
    known = hints and Hints(
        {key: as_partial(shape, mode.shape) for key, shape in hints[0].items()},
        {key: as_dtype(dtype) for key, dtype in hints[1].items()},
        hints[2],
    )
    result = optimize(symbol, name, {k: as_array(x) for k, x in given.items()}, known, options)
    tables = {"args": (args, result.args), "aux": (aux, result.aux)}
    for label, (table, made) in tables.items():
        if made and table is None:
            raise ArgumentError(f"{name} adds {', '.join(made)}; pass a dictionary as {label}")
    dropped = _names(symbol) - _names(result.symbol)
    for table, made in tables.values():
        if table is not None:
            table.update({key: wrap(array) for key, array in made.items()})
            for key in dropped:
                table.pop(key, None)
    return result.symbol


def _names(symbol: SymbolBase) -> set[str]:
    return {node.name for nodes in variables(symbol) for node in nodes}


def _made(
    table: Mapping[str, numpy.ndarray], lent: Mapping[str, numpy.ndarray]
) -> dict[str, Array]:
    return {key: from_host(data) for key, data in table.items() if data is not lent.get(key)}


def _as_called(file: GraphFile, symbol: SymbolBase, results: list[list[Result]]) -> GraphFile:
    """`file` with `a + b` as `elemwise_add`, as on MXNet, unless it is known to broadcast."""
    called = {(n.name, n.operator.name) for n in ordered(symbol._ports) if n.operator is not None}
    plain = {written: name for name, written in FOR_EQUAL_SHAPES.items()}

    def renamed(node: NodeEntry) -> NodeEntry:
        op = plain.get(node.op or "")
        shapes = {results[position][output].shape for position, output in node.inputs} - {None}
        return node._replace(op=op) if (node.name, op) in called and len(shapes) < 2 else node

    return file._replace(nodes=[renamed(node) for node in file.nodes])


def _results(
    file: GraphFile, arrays: Mapping[str, Array], hints: Hints | None, aux: list[str]
) -> list[list[Result]]:
    """What can be known about the outputs of each of the file's nodes."""
    everything = [(i, k) for i, node in enumerate(file.nodes) for k in range(node.outputs)]
    ports = from_graph(file._replace(heads=everything))
    found = None
    if hints is not None:
        found = Inference(
            ports,
            {**hints.shapes, **{key: array.actual_shape for key, array in arrays.items()}},
            {**hints.dtypes, **{key: array.dtype for key, array in arrays.items()}},
            {**hints.stypes, **{key: array.stype for key, array in arrays.items()}},
        )

    def result(port: Port, name: str) -> Result:
        is_aux = port.node.operator is None and name in aux
        if found is None or (array := found.array(port)) is None:
            return Result(name, is_aux)
        shape = found.shape(port)
        return Result(name, is_aux, shape if is_complete(shape) else None, array.dtype)

    supply = map(result, ports, symbol_of(ports, False).list_outputs())
    return [[next(supply) for _ in range(node.outputs)] for node in file.nodes]
