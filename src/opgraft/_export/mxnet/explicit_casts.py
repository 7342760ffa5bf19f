"""Spelling out the conversions of integers to floats, for a symbol that is to be saved.

Where integers meet floats, MXNet cuts the fraction or picks another dtype. A cast makes it agree.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from opgraft._core.types import FLOAT64, DType, map_leaves
from opgraft._export.mxnet.table import wording_of
from opgraft._operators.table import OPERATORS
from opgraft._symbol.composition import Port, SymbolNode, ordered
from opgraft._symbol.inference.dtypes import declared_dtype, infer_dtypes
from opgraft._symbol.inference.probing import is_elementwise


def with_explicit_casts(ports: Sequence[Port]) -> list[Port]:
    """The same computation, with a cast wherever declared dtypes show that one is implied."""
    nodes = ordered(ports)
    declared = {node: declared_dtype(node) for node in nodes if node.operator is None}
    if not any(dtype is not None and dtype.kind in "biu" for dtype in declared.values()):
        return list(ports)
    dtype_of = infer_dtypes(ports, {})
    guessed = {node for node, dtype in declared.items() if dtype is None}
    copies = {node: node for node in declared}
    for node in (node for node in nodes if node.operator is not None):
        if not guessed.isdisjoint(port.node for port in node.inputs):
            guessed.add(node)
        goal = None if node in guessed else _working_dtype(node, dtype_of)
        inputs = {port: Port(copies[port.node], port.index) for port in node.inputs}
        for number, port in enumerate(inputs):
            if goal is not None and dtype_of(port) != goal:
                inputs[port] = _cast(inputs[port], goal, node, f"{node.name}_cast{number}")
        copies[node] = _reading(node, inputs)
    return [Port(copies[port.node], port.index) for port in ports]


def _working_dtype(node: SymbolNode, dtype_of: Callable[[Port], DType]) -> DType | None:
    """The floats in which a norm or an elementwise node computes, if it is given integers."""
    assert node.operator is not None
    kinds = {dtype_of(port).kind for port in node.inputs}
    if kinds.isdisjoint("biu") or "dtype" in node.arguments:
        return None
    has_floats = "f" in kinds or float in map(type, node.arguments.values())
    result = dtype_of(Port(node))
    goal = FLOAT64 if result.kind == "b" and has_floats else result  # No side is rounded.
    casts = goal.kind == "f" and wording_of(node.operator.name).casts
    return goal if casts or (casts is None and is_elementwise(node)) else None


def _cast(port: Port, dtype: DType, user: SymbolNode, name: str) -> Port:
    assert user.operator is not None
    cast = OPERATORS["_npi_astype" if user.operator.name.startswith("_npi_") else "Cast"]
    operand = next(iter(cast.signature.parameters))
    return Port(SymbolNode(name, {}, cast, {operand: port, "dtype": dtype.name}))


def _reading(node: SymbolNode, inputs: dict[Port, Port]) -> SymbolNode:
    arguments = map_leaves(lambda x: inputs[x] if type(x) is Port else x, dict(node.arguments))
    return SymbolNode(node.name, node.attrs, node.operator, arguments, node.count)
