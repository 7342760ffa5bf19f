"""Running a symbol on arrays."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opgraft._arrays.handle import blame_call
from opgraft._arrays.indexing import as_bound, getitem
from opgraft._core.array import Array
from opgraft._core.dim import Dim
from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._core.size import larger_size
from opgraft._core.types import Shape, leaves, map_leaves
from opgraft._formats.literal import Measure, Written, substituted
from opgraft._operators.gate import Gate
from opgraft._operators.numpy.creation import copied
from opgraft._operators.table import Arguments
from opgraft._operators.watcher import label_next_call, watcher
from opgraft._symbol.composition import (
    Port,
    SymbolBase,
    SymbolNode,
    named_inputs,
    ordered,
    positional,
    with_defaults,
)
from opgraft._symbol.drafts import finished, settling

Results = dict[SymbolNode, list[Array]]


def _declared(length: Any, number: int) -> int:
    if length != number:
        raise ArgumentError(
            f"the model takes only the shapes that its file declares, with {number} where this "
            f"input has {length}"
        )
    return number


_MEASURES: Mapping[str, Callable[[Any, Any], Any]] = {
    "length": lambda array, axis: array.shape[axis],
    "element": lambda vector, index: as_bound(getitem(vector, index)),
    "sum": operator.add,
    "product": operator.mul,
    "quotient": operator.floordiv,
    "larger": lambda left, right: right + larger_size(left - right, 0),
    "smaller": lambda left, right: left - larger_size(left - right, 0),
    "declared": _declared,
}


def evaluate(symbol: SymbolBase, arrays: Mapping[str, Array]) -> list[Array]:
    """The symbol's outputs, given an array for each variable by name."""
    nodes = ordered(symbol._ports)
    last_users = {port.node: node for node in nodes for port in node.inputs}
    kept = {port.node for port in symbol._ports}
    results: Results = {}
    for node in nodes:
        if node.operator is not None:
            results[node] = evaluate_node(node, {p: results[p.node][p.index] for p in node.inputs})
        elif node.name in arrays:
            results[node] = [arrays[node.name]]
        else:
            raise ArgumentError(f"no array was given for the variable {node.name!r}")
        for source in {port.node for port in node.inputs} - kept:
            if last_users[source] is node:
                del results[source]
    return [finished(results[port.node][port.index]) for port in symbol._ports]


def evaluate_node(node: SymbolNode, inputs: Mapping[Port, Array]) -> list[Array]:
    assert node.operator is not None
    gate = Gate(node.operator, node.name, is_numpy=False, symbolic=False)
    try:
        arguments, written = _filled(node, inputs)
        label_next_call(node.name, node.attrs)
        result = for_symbol(gate, *positional(node.operator, arguments))
    except Exception as error:
        raise blame_call(error, _title(node), inputs.values()) from error.__cause__
    arrays = [leaf for leaf in leaves(result) if type(leaf) is Array] + written
    if len(arrays) != node.count:
        raise ArgumentError(
            f"{_title(node)} gave {len(arrays)} arrays where its symbol has {node.count}; call it "
            "on arrays or in a hybridized block, where its results are seen"
        )
    return arrays


def for_symbol(gate: Gate, args: Sequence[object], kwargs: dict[str, Any]) -> Any:
    """`gate.compute` for a symbol's node, whose inputs may have left a length open."""
    if top := watcher():
        return top.call(gate.operator, args, kwargs, functools.partial(for_symbol, gate))
    return settling(gate.operator, args, kwargs, gate.compute)


def refined(node: SymbolNode, known: Mapping[Port, Array]) -> dict[Port, Shape]:
    """The shapes that a node's operator wants for its inputs, given some of them."""
    if node.operator is None or node.operator.refine is None:
        return {}
    try:
        shapes = node.operator.refine(partly_filled(node, known))
    except Exception as error:
        raise blame_call(error, _title(node), known.values()) from error.__cause__
    inputs = {**node.arguments, **named_inputs(node.operator, node.arguments)}
    return {inputs[n]: tuple(shape) for n, shape in shapes.items() if type(inputs.get(n)) is Port}


def partly_filled(node: SymbolNode, known: Mapping[Port, Array]) -> Arguments:
    """A node's arguments as its operator's callbacks take them."""
    assert node.operator is not None
    given = map_leaves(lambda x: known.get(x, x) if type(x) is Port else x, dict(node.arguments))
    return with_defaults(node.operator, given)


def _title(node: SymbolNode) -> str:
    return f"{node.operator and node.operator.name} {node.name!r}"


def _filled(node: SymbolNode, inputs: Mapping[Port, Array]) -> tuple[Arguments, list[Array]]:
    """A node's arguments with arrays and lengths in them, and the arrays that it writes to."""
    written: dict[Port, Array] = {}

    def value(part: object) -> object:
        if type(part) is Written:
            return written.setdefault(part.array, copied(inputs[part.array]))
        if type(part) is Measure:
            size = _MEASURES[part.operation](value(part.left), value(part.right))
            if type(size) is Dim:  # Only shapes are being inferred.
                raise UnsupportedError("it uses a length that depends on values")
            return size
        return inputs[part] if type(part) is Port else part

    return substituted(dict(node.arguments), value), list(written.values())
