"""Control flow as nodes of a symbol, which hold subgraphs as MXNet's files do.

An attribute that ends in `_locs` says how a node's inputs match the variables of a subgraph.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence

from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.op import Function
from opgraft._core.pullback import ArrayFunction
from opgraft._core.types import Shape
from opgraft._export.mxnet.graphs import load_json
from opgraft._operators.control import running
from opgraft._operators.table import Arguments, classic
from opgraft._symbol.composition import Port, SymbolBase, SymbolNode, ordered
from opgraft._symbol.evaluation import evaluate
from opgraft._symbol.inference.partial import is_complete
from opgraft._symbol.inference.shapes import Inference

# For each subgraph, the position among the node's inputs of each of its variables.
Wiring = Sequence[Sequence[int]]


@functools.lru_cache(maxsize=64)
def _loaded(subgraphs: str) -> list[SymbolBase]:
    """The symbols, with their variables named by position, since names need not be distinct."""
    symbols = [load_json(json.dumps(graph)) for graph in json.loads(subgraphs)]
    for symbol in symbols:
        for position, node in enumerate(variables_of(symbol._ports)):
            node.name = str(position)
    return symbols


def _function(
    symbol: SymbolBase, wiring: Sequence[int], inputs: Sequence[Array], varying: Sequence[int] = ()
) -> ArrayFunction:
    """A subgraph as a function of the node's inputs at the positions `varying`."""

    def function(*arrays: Array) -> list[Array]:
        present = dict(enumerate(inputs)) | dict(zip(varying, arrays, strict=True))
        return evaluate(symbol, {str(name): present[at] for name, at in enumerate(wiring)})

    return function


def _foreach_wiring(arguments: Arguments) -> Wiring:
    places = [at for key in ("in_data", "in_state", "remain") for at in arguments[f"{key}_locs"]]
    return [[places.index(variable) for variable in range(len(places))]]


def _wiring_of(*parts: str) -> Callable[[Arguments], Wiring]:
    return lambda arguments: [arguments[f"{part}_input_locs"] for part in parts]


def _shapes(wiring_of: Callable[[Arguments], Wiring], arguments: Arguments) -> Mapping[str, Shape]:
    """What the subgraphs say of inputs such as weights."""
    scanned = len(arguments.get("in_data_locs", ()))
    known = {
        at: x.actual_shape[at < scanned :]
        for at, x in enumerate(arguments["inputs"])
        if type(x) is Array and 0 not in x.actual_shape
    }

    def found() -> Iterator[tuple[str, Shape]]:
        for symbol, wiring in zip(
            _loaded(arguments["subgraphs"]), wiring_of(arguments), strict=True
        ):
            given = {str(name): known.get(at) for name, at in enumerate(wiring)}
            shapes = Inference(symbol._ports, given, {}).shapes
            for name, at in enumerate(wiring):
                if (
                    at >= scanned
                    and (shape := shapes.get(str(name))) is not None
                    and is_complete(shape)
                ):
                    yield f"input{at}", shape

    return dict(found())


def _node(name: str, wiring_of: Callable[[Arguments], Wiring]) -> Callable[[Function], Function]:
    return classic(
        name,
        inputs=lambda arguments: {f"input{at}": x for at, x in enumerate(arguments["inputs"])},
        outputs=lambda arguments: arguments["num_outputs"],
        refine=functools.partial(_shapes, wiring_of),
    )


@_node("_foreach", _foreach_wiring)
def foreach(
    *inputs: Array,
    subgraphs: str,
    num_outputs: int,
    num_out_data: int,
    in_data_locs: Sequence[int],
    in_state_locs: Sequence[int],
    remain_locs: Sequence[int],
) -> list[Array]:
    """A scan. The inputs are the data, the states, and whatever else the body uses."""
    places = {
        "in_data_locs": in_data_locs,
        "in_state_locs": in_state_locs,
        "remain_locs": remain_locs,
    }
    scanned, varying = len(in_data_locs), len(in_data_locs) + len(in_state_locs)
    step = _function(_loaded(subgraphs)[0], _foreach_wiring(places)[0], inputs, range(varying))
    return running.scan(step, inputs[:scanned], inputs[scanned:varying], mode.shape)


@_node("_while_loop", _wiring_of("cond", "func"))
def while_loop(
    *inputs: Array,
    subgraphs: str,
    num_outputs: int,
    num_out_data: int,
    max_iterations: int,
    cond_input_locs: Sequence[int],
    func_input_locs: Sequence[int],
    func_var_locs: Sequence[int],
) -> list[Array]:
    """A loop. `func_var_locs` says which of the body's variables are its states."""
    varying = [func_input_locs[variable] for variable in func_var_locs]
    test, step = (
        _function(symbol, wiring, inputs, varying)
        for symbol, wiring in zip(
            _loaded(subgraphs), (cond_input_locs, func_input_locs), strict=True
        )
    )
    return running.loop(test, step, [inputs[at] for at in varying], max_iterations, True)


@_node("_cond", _wiring_of("cond", "then", "else"))
def cond(
    *inputs: Array,
    subgraphs: str,
    num_outputs: int,
    cond_input_locs: Sequence[int],
    then_input_locs: Sequence[int],
    else_input_locs: Sequence[int],
) -> list[Array]:
    """A choice. The subgraphs are the condition and the two branches."""
    wirings = cond_input_locs, then_input_locs, else_input_locs
    test, then, otherwise = (
        _function(symbol, wiring, inputs)
        for symbol, wiring in zip(_loaded(subgraphs), wirings, strict=True)
    )
    return running.choice(test()[0], then, otherwise)


def variables_of(ports: Sequence[Port]) -> list[SymbolNode]:
    return [node for node in ordered(ports) if node.operator is None]
