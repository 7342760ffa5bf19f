"""Control flow over flat lists of symbols: cutting subgraphs out of what functions make of them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.errors import ArgumentError
from opgraft._core.types import map_leaves
from opgraft._export.mxnet.control_nodes import variables_of
from opgraft._operators.lookup import function_at
from opgraft._symbol.composition import Port, SymbolBase, SymbolNode, ordered, symbol_of, variable
from opgraft._symbol.naming import AttrScope

SymbolFunction = Callable[..., Sequence[SymbolBase]]
_MARK = "__subgraph_name__"
_serials = itertools.count()
_copy = function_at("nd._internal._copy", symbolic=True)


class _Subgraph:
    """What `function(*arguments)` makes. `inputs` has the outer value for each of its variables."""

    def __init__(self, function: SymbolFunction, arguments: Sequence[SymbolBase]) -> None:
        mark = str(next(_serials))
        with AttrScope(**{_MARK: mark}):
            outputs = [_copy(symbol)._ports[0] for symbol in function(*arguments)]
        copies: dict[SymbolNode, SymbolNode] = {}
        stand_ins: dict[Port, SymbolNode] = {}

        def inner(port: object) -> object:
            if type(port) is not Port:
                return port
            if port.node in copies:
                return Port(copies[port.node], port.index)
            name = port.node.name + (f"_output{port.index}" if port.node.operator else "")
            return Port(stand_ins.setdefault(port, SymbolNode(name, {})))

        for node in ordered(outputs):
            if node.attrs.get(_MARK) == mark:
                del node.attrs[_MARK]
                if node.operator is not None:
                    given = map_leaves(inner, dict(node.arguments))
                    copies[node] = SymbolNode(
                        node.name, node.attrs, node.operator, given, node.count
                    )
        ports: list[Port] = map_leaves(inner, outputs)
        outer = {node: port for port, node in stand_ins.items()}
        self.inputs = [outer[node] for node in variables_of(ports)]
        self.count, self.text = len(ports), symbol_of(ports, False).tojson()

    def positions(self, symbols: Sequence[SymbolBase], what: str) -> tuple[int, ...]:
        ports = [symbol._ports[0] for symbol in symbols]
        if not set(ports) <= set(self.inputs):
            raise ArgumentError(f"the body of a symbol's loop must use each of its {what}")
        return tuple(map(self.inputs.index, ports))


def scan(
    step: SymbolFunction, data: Sequence[SymbolBase], states: Sequence[SymbolBase], name: str
) -> list[SymbolBase]:
    rows, carried = _variables(data, f"{name}_data"), _variables(states, f"{name}_state")
    body = _Subgraph(step, [*rows, *carried])
    scanned, kept = body.positions(rows, "data"), body.positions(carried, "states")
    others = tuple(at for at in range(len(body.inputs)) if at not in scanned + kept)
    return _node(
        "_foreach",
        name,
        [*(x._ports[0] for x in (*data, *states)), *(body.inputs[at] for at in others)],
        [body],
        num_out_data=body.count - len(states),
        in_data_locs=scanned,
        in_state_locs=kept,
        remain_locs=others,
    )


def loop(
    test: SymbolFunction, step: SymbolFunction, states: Sequence[SymbolBase], limit: int, name: str
) -> list[SymbolBase]:
    carried = _variables(states, f"{name}_state")
    tester, body = _Subgraph(test, carried), _Subgraph(step, carried)
    ports = list(dict.fromkeys(tester.inputs + body.inputs))
    firsts = {own._ports[0]: x._ports[0] for own, x in zip(carried, states, strict=True)}
    return _node(
        "_while_loop",
        name,
        [firsts.get(port, port) for port in ports],
        [tester, body],
        num_out_data=body.count - len(states),
        max_iterations=limit,
        cond_input_locs=tuple(map(ports.index, tester.inputs)),
        func_input_locs=tuple(map(ports.index, body.inputs)),
        func_var_locs=body.positions(carried, "variables"),
    )


def choice(condition: Any, then: SymbolFunction, otherwise: SymbolFunction, name: str) -> list[Any]:
    parts = {"cond": lambda: [condition], "then": then, "else": otherwise}
    graphs = {part: _Subgraph(function, ()) for part, function in parts.items()}
    ports = list(dict.fromkeys(port for graph in graphs.values() for port in graph.inputs))
    places = {f"{part}_input_locs": tuple(map(ports.index, g.inputs)) for part, g in graphs.items()}
    return _node("_cond", name, ports, list(graphs.values()), **places)


def _variables(likes: Sequence[SymbolBase], stem: str) -> list[SymbolBase]:
    return [variable(f"{stem}{index}", like._is_numpy) for index, like in enumerate(likes)]


def _node(
    operator: str, name: str, inputs: list[Port], graphs: list[_Subgraph], **attrs: object
) -> list[SymbolBase]:
    result = function_at(f"nd._internal.{operator}", symbolic=True)(
        *(symbol_of([port], False) for port in inputs),
        subgraphs=f"[{', '.join(graph.text for graph in graphs)}]",
        num_outputs=graphs[-1].count,
        name=name,
        **attrs,
    )
    return list(result)
