"""Symbols to and from the graphs of model files."""

from __future__ import annotations

from typing import Any

from opgraft._core.errors import KindError, MXNetError
from opgraft._export.mxnet.nodes import read_call, write_call
from opgraft._export.mxnet.table import wording_of
from opgraft._export.mxnet.unfusing import unfused
from opgraft._export.mxnet.wording import Spelled, is_label
from opgraft._formats import symbol_json
from opgraft._formats.files import FormatError, Path, reading
from opgraft._formats.symbol_json import GraphFile, NodeEntry, Reference
from opgraft._operators.classic.elementwise import FOR_EQUAL_SHAPES
from opgraft._symbol.composition import (
    Port,
    SymbolNode,
    attribute_key,
    named_inputs,
    ordered,
    output_names,
    positional,
    symbol_of,
    with_variables,
)
from opgraft._symbol.open_shapes import open_nodes

_LISTS_EVERY_INPUT = 900  # Earlier releases left auxiliary states out.
_NAMES_INITIALIZERS = 904  # Earlier ones did not say how a state such as a variance starts.
_HAS_AXIS_NONE = 905  # Earlier ones had axis=-1 for "all axes" in argmax and argmin.
_MOST_OUTPUTS = 2**22  # Of all the nodes of a graph and its subgraphs.
# What an operator's callbacks raise when an attribute is not the kind of value that they expect.
_UNUSABLE = MXNetError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError
_PER_INPUT = ("lr_mult", "wd_mult", "ctx_group", "force_mirroring", "mirror_stage")


def to_graph(ports: list[Port], is_np_shape: bool) -> GraphFile:
    entries: list[NodeEntry] = []
    positions: dict[SymbolNode, int] = {}

    def references(ports: list[Port]) -> list[Reference]:
        return [(positions[port.node], port.index) for port in ports]

    nodes = ordered(ports)
    left_open = open_nodes(nodes, is_np_shape)
    used = {*ports, *(port for node in nodes for port in node.inputs)}
    for node in nodes:
        if node.operator is None:
            entries.append(NodeEntry(None, node.name, dict(node.attrs), []))
        else:
            is_wrong = wording_of(node.operator.name).is_wrong
            chain = _spelled(node, only_ours=is_wrong is not None and is_wrong(node, used))
            labels = {_dunder(k): text for k, text in node.attrs.items()}
            settles = any(port.node in left_open for port in node.inputs)
            if settles and chain[0].op == FOR_EQUAL_SHAPES.get(node.operator.name):
                chain = [chain[0]._replace(op=node.operator.name)]  # Broadcasting settles no shape.
            for step, (op, inputs, attrs) in enumerate(chain, 1):
                sources = references(inputs) if step == 1 else [(len(entries) - 1, 0)]
                name = node.name if step == len(chain) else f"{node.name}_{op.strip('_')}{step}"
                entries.append(NodeEntry(op, name, attrs | labels, sources, node.count))
        positions[node] = len(entries) - 1
    return GraphFile(entries, references(ports), is_np_shape)


def attributes_of(node: SymbolNode) -> dict[str, str]:
    """A node's attributes as a file has them, those of its operator included."""
    return ({} if node.operator is None else _spelled(node)[0].attrs) | node.attrs


def _spelled(node: SymbolNode, only_ours: bool = False) -> list[Spelled]:
    assert node.operator is not None
    try:
        return write_call(node.operator, node.arguments, node.count, only_ours=only_ours)
    except MXNetError as error:
        raise type(error)(f"cannot save {node.operator.name} {node.name!r}: {error}") from None


def _dunder(key: str) -> str:
    return key if is_label(key) else f"__{key}__"


def load_graph(path: Path) -> tuple[list[Port], GraphFile]:
    with reading(path) as file:
        graph = symbol_json.loads(file.read())
        return from_graph(graph), graph


def from_graph(graph: GraphFile) -> list[Port]:
    return _built(graph, _MOST_OUTPUTS)[0]


def _built(graph: GraphFile, allowed: int) -> tuple[list[Port], int]:
    """The graph's heads, and how many of the `allowed` outputs its nodes leave for others."""
    graph, nodes = unfused(graph), list[SymbolNode]()

    def ports(references: list[Reference]) -> list[Port]:
        for position, index in references:
            if index >= nodes[position].count:
                raise FormatError(f"{nodes[position].name!r} has no output {index}")
        return [Port(nodes[position], index) for position, index in references]

    for entry in graph.nodes:
        try:
            nodes.append(_node(entry, ports(entry.inputs), graph.version))
            for body in symbol_json.bodies(entry):
                allowed = _built(body, allowed)[1]
        except _UNUSABLE as error:
            reason = f"it needs the attribute {error}" if type(error) is KeyError else error
            raise FormatError(f"at node {entry.name!r}, {reason}") from error
        if (allowed := allowed - nodes[-1].count) < 0:
            raise FormatError(f"its nodes have more than {_MOST_OUTPUTS} outputs")
    return ports(graph.heads), allowed


def _node(entry: NodeEntry, inputs: list[Port], version: int) -> SymbolNode:
    attrs = {attribute_key(key): text for key, text in entry.attrs.items()}
    if entry.op is None:
        return SymbolNode(entry.name, attrs)
    if version < _HAS_AXIS_NONE and entry.op in ("argmax", "argmin") and attrs.get("axis") == "-1":
        del attrs["axis"]
    is_plain = symbol_json.SUBGRAPH not in attrs  # A library reads its subgraph node's labels.
    labels = {key: attrs.pop(key) for key in list(attrs) if is_plain and is_label(key)}
    for_inputs = {key: attrs.pop(key) for key in list(attrs) if key.endswith(_PER_INPUT)}
    operator, arguments, count = read_call(Spelled(entry.op, inputs, attrs))
    if missing := [
        name for name, port in named_inputs(operator, arguments).items() if port is None
    ]:
        if version >= _LISTS_EVERY_INPUT:
            raise FormatError(f"{entry.op} lacks its input {missing[0]}")
        arguments = with_variables(operator, arguments, lambda each: _free(entry, each, labels))
    args, kwargs = positional(operator, arguments)
    operator.signature.bind(*args, **kwargs)
    for name, port in named_inputs(operator, arguments).items():
        if type(port) is not Port or port.node.operator is not None:
            continue
        if version < _NAMES_INITIALIZERS and name in operator.initial:
            port.node.attrs.setdefault("__init__", operator.initial[name])
        for key in _PER_INPUT:
            if f"{name}_{key}" in for_inputs:
                port.node.attrs[f"__{key}__"] = for_inputs[f"{name}_{key}"]
    count = count or len(output_names(operator, arguments))
    return SymbolNode(entry.name, labels, operator, arguments, count)


def _free(entry: NodeEntry, input_name: str, labels: dict[str, str]) -> Port:
    return Port(SymbolNode(f"{entry.name}_{input_name}", dict(labels)))


def load(fname: Path) -> Any:
    """The symbol in a JSON file from opgraft or from any release of MXNet."""
    return symbol_of(load_graph(fname)[0], False)


def load_json(json_str: str) -> Any:
    """The symbol that JSON text describes."""
    if not isinstance(json_str, str | bytes):
        raise KindError(f"a symbol's JSON must be a string, not {type(json_str).__name__}")
    try:
        return symbol_of(from_graph(symbol_json.loads(json_str)), False)
    except FormatError as error:
        raise FormatError(f"cannot load the symbol: {error}") from None
