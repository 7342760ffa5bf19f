"""What the tape has recorded, as a symbol."""

from __future__ import annotations

from opgraft._core.array import Array, apply
from opgraft._core.errors import ArgumentError, describe
from opgraft._core.tape import Entry, Record
from opgraft._core.types import Tensor, type_of
from opgraft._operators.table import Nested, Operator
from opgraft._symbol.composition import Port, SymbolNode
from opgraft._symbol.making import var
from opgraft._symbol.naming import NameManager


def port_of(array: Array) -> Port:
    """The primitive ops behind `array`. They hold only for the shapes that they had."""
    if type(head := array.origin()) is not tuple:
        raise ArgumentError(f"{describe(array)} was not computed inside autograd.record()")
    names, nodes, variables = NameManager(), dict[Record, SymbolNode](), dict[object, Port]()

    def operand(parent: Entry | None, data: Tensor) -> object:
        if type(parent) is tuple:
            return Port(nodes[parent[0]], parent[1])
        if not hasattr(data, "shape"):
            return data
        if (key := parent or id(data)) not in variables:
            shape, dtype, stype = data if isinstance(data, tuple) else type_of(data)
            name = names.get(None, "var")
            variables[key] = var(name, shape=shape, dtype=dtype, stype=stype)._ports[0]
        return variables[key]

    for record in _behind(head[0]):
        arguments = {"operands": tuple(map(operand, record.parents, record.inputs))}
        name = names.get(None, record.op.name)
        nodes[record] = SymbolNode(name, {}, _operator(record), arguments, len(record.outputs))
    return Port(nodes[head[0]], head[1])


def _behind(head: Record) -> list[Record]:
    found, stack = set[Record](), [head]
    while stack:
        if (record := stack.pop()) not in found:
            if not record.outputs:
                raise ArgumentError("a backward has released part of it; pass retain_graph=True")
            found.add(record)
            stack += [parent[0] for parent in record.parents if type(parent) is tuple]
    return sorted(found, key=lambda record: -record.serial)


def _operator(record: Record) -> Operator:
    op, attrs, count = record.op, record.attrs, len(record.outputs)
    shapes = [getattr(data, "shape", None) for data in record.inputs]

    def again(*operands: Nested) -> Array | list[Array]:
        if (given := [getattr(x, "actual_shape", None) for x in operands]) != shapes:
            raise ArgumentError(f"it was recorded for the shapes {shapes}, not {given}")
        return apply(op, operands, attrs)

    return Operator(f"primitive.{op.name}", again, outputs=lambda _arguments: count)
