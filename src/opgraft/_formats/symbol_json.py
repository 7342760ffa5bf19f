"""The structure of symbol JSON, in every generation. What its operators mean is not known here."""

from __future__ import annotations

import itertools
import json
from contextlib import nullcontext
from typing import Any, NamedTuple

from opgraft._formats.files import FormatError, at

VERSION = 10901  # The MXNet release whose spelling is written.
SUBGRAPH = "subgraph_sym_json"  # A library's node has its subgraph as this attribute.
_SUBGRAPHS = "subgraphs"  # A node of control flow has the list of its own as this one.
_CONTROL_FLOW = ("_foreach", "_while_loop", "_cond")
_UNREADABLE = ("_npx_foreach",)
_UNVERSIONED = 800
_MOST_NODES, _DEEPEST = 1_000_000, 32
_ATTRIBUTE_KEYS = ("param", "attr", "attrs")  # Oldest first.
_NODE_KEYS = {"op", "name", "inputs", "subgraphs", "control_deps", "backward_source_id"}
_GRAPH_KEYS = {"nodes", "heads", "arg_nodes", "node_row_ptr", "attrs"}

Reference = tuple[int, int]  # A node's position, and one of its outputs.


class NodeEntry(NamedTuple):
    op: str | None  # None for a variable.
    name: str
    attrs: dict[str, str]
    inputs: list[Reference]
    outputs: int = 1  # Only written. A reader asks the operator.


class GraphFile(NamedTuple):
    nodes: list[NodeEntry]  # Each after its inputs.
    heads: list[Reference]
    is_np_shape: bool
    version: int = VERSION
    interface: str | None = None  # What opgraft's export says of the model's arguments and results.


def dumps(graph: GraphFile) -> str:
    """The JSON text, with a line for each node."""
    attrs: dict[str, Any] = {"mxnet_version": ["int", graph.version]}
    if graph.is_np_shape:
        attrs["is_np_shape"] = ["int", 1]
    if graph.interface is not None:
        attrs["opgraft_interface"] = ["str", graph.interface]
    rest = {
        "arg_nodes": [position for position, node in enumerate(graph.nodes) if node.op is None],
        "node_row_ptr": [0, *itertools.accumulate(node.outputs for node in graph.nodes)],
        "heads": [[*head, 0] for head in graph.heads],
        "attrs": attrs,
    }
    nodes = ",\n".join(f"    {_text(_entry(node))}" for node in graph.nodes)
    fields = "".join(f',\n  "{key}": {_text(value)}' for key, value in rest.items())
    return f'{{\n  "nodes": [\n{nodes}\n  ]{fields}\n}}\n'


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # MXNet's reader does not know \u.


def _entry(node: NodeEntry) -> dict[str, Any]:
    plain = {key: text for key, text in sorted(node.attrs.items()) if key != SUBGRAPH}
    attrs: dict[str, Any] = {"attrs": plain} if plain else {}
    if SUBGRAPH in node.attrs:
        attrs["subgraphs"] = [json.loads(node.attrs[SUBGRAPH])]
    if node.op in _CONTROL_FLOW:
        attrs["subgraphs"] = json.loads(plain.pop(_SUBGRAPHS))
        plain["num_args"] = str(len(node.inputs) + len(attrs["subgraphs"]))
    inputs = [[*reference, 0] for reference in node.inputs]
    return {"op": node.op or "null", "name": node.name, **attrs, "inputs": inputs}


def loads(text: str | bytes) -> GraphFile:
    """A checked graph. Bytes may be UTF-8, 16 or 32, with or without a byte order mark."""
    try:
        graph = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except json.JSONDecodeError as error:
        is_cut = error.pos >= len(error.doc.rstrip()) or "Unterminated" in error.msg
        raise FormatError(f"it is {'cut short' if is_cut else 'not JSON'} ({error})") from None
    except (ValueError, RecursionError):
        raise FormatError("it is not JSON text; a symbol is in a file like *-symbol.json") from None
    return _graph(graph, depth=0)


def bodies(node: NodeEntry) -> list[GraphFile]:
    """The subgraphs of a node of control flow."""
    subgraphs = json.loads(node.attrs[_SUBGRAPHS]) if node.op in _CONTROL_FLOW else []
    return [_graph(subgraph, depth=1) for subgraph in subgraphs]


def _graph(graph: object, depth: int) -> GraphFile:
    if depth > _DEEPEST:
        raise FormatError(f"its subgraphs are nested more than {_DEEPEST} deep")
    if not isinstance(graph, dict) or not {"nodes", "heads"} <= graph.keys():
        raise FormatError('it is JSON, but no symbol: it lacks "nodes" or "heads"')
    _require_known(graph, _GRAPH_KEYS, "the graph")
    entries = _typed(graph["nodes"], list, "nodes")
    if len(entries) > _MOST_NODES:
        raise FormatError(f"it has {len(entries)} nodes, and the limit is {_MOST_NODES}")
    nodes = [_node(entry, position, depth) for position, entry in enumerate(entries)]
    heads = _references(graph["heads"], len(nodes), "the graph's heads")
    if not heads:
        raise FormatError("the graph has no outputs")
    attrs = _typed(graph.get("attrs", {}), dict, "the graph's attrs")
    return GraphFile(
        nodes,
        heads,
        bool(_tagged(attrs, "is_np_shape", int)),
        _tagged(attrs, "mxnet_version", int) or _UNVERSIONED,
        _tagged(attrs, "opgraft_interface", str),
    )


def _node(entry: Any, position: int, depth: int) -> NodeEntry:
    where = f"node {position}"
    _require_known(_typed(entry, dict, where), {*_NODE_KEYS, *_ATTRIBUTE_KEYS}, where)
    op, name = (_typed(entry.get(key), str, f"the {key} of {where}") for key in ("op", "name"))
    where = f"{where} ({name})"
    subgraphs = _typed(entry.get("subgraphs", []), list, f"the subgraphs of {where}")
    if subgraphs and op not in _CONTROL_FLOW and (len(subgraphs) > 1 or op in _UNREADABLE):
        raise FormatError(f"{where} is a {op} with subgraphs, which opgraft cannot load")
    attrs = {
        key: _typed(value, str, f"the attribute {key} of {where}")
        for group in _ATTRIBUTE_KEYS
        for key, value in _typed(entry.get(group, {}), dict, f"the {group} of {where}").items()
    }
    for subgraph in subgraphs:
        with at(where) if depth == 0 else nullcontext():
            _graph(subgraph, depth + 1)
    if op in _CONTROL_FLOW:
        attrs[_SUBGRAPHS] = _text(subgraphs)
    elif subgraphs:
        attrs[SUBGRAPH] = _text(subgraphs[0])
    inputs = _references(entry.get("inputs"), position, f"the inputs of {where}")
    if op == "null" and inputs:
        raise FormatError(f"{where} is a variable, and yet has inputs")
    return NodeEntry(None if op == "null" else op, name, attrs, inputs)


def _references(items: Any, limit: int, what: str) -> list[Reference]:
    for item in _typed(items, list, what):
        is_whole = type(item) is list and all(type(n) is int and n >= 0 for n in item)
        if not is_whole or len(item) not in (2, 3):
            raise FormatError(f"{what} must be like [node, output, version], not {item!r:.40}")
        if item[0] >= limit:
            raise FormatError(
                f"{what} refer to node {item[0]}, which does not come earlier: a node is missing, "
                "or the graph has a cycle"
            )
    return [(item[0], item[1]) for item in items]


def _tagged(attrs: dict[str, object], key: str, kind: type) -> Any:
    match attrs.get(key):
        case None:
            return None
        case [str(), value]:
            return _typed(value, kind, key)
    raise FormatError(f"{key} must be like [type, value]")


def _typed(value: object, kind: type, what: str) -> Any:
    if type(value) is not kind:
        raise FormatError(f"{what} must be of type {kind.__name__}, not {value!r:.40}")
    return value


def _require_known(entry: dict[str, object], known: set[str], where: str) -> None:
    if unknown := entry.keys() - known:
        raise FormatError(f"{where} has the unknown key {min(unknown)!r}")
