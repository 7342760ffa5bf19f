"""The intermediate representation: an immutable graph of typed values.

A value points to its node and a node to its operands, so a graph is just its inputs and results,
and whatever they do not need is no part of it. Nodes are numbered as they are made; that order is
both a valid schedule and, for ops with effects, the program's order.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy

from opgraft._core.dim import Axis, Dim, is_static
from opgraft._core.errors import Location, UnsupportedError
from opgraft._core.op import BUILT_IN, Op, Operand, ShapesOnly
from opgraft._core.process.locks import cached_property
from opgraft._core.storage import DENSE, choose, is_sparse, stored_as, takes_any_storage
from opgraft._core.types import DYNAMIC, SCALARS, Attrs, Tensor, TensorType, leaves, type_of

_serials = itertools.count()
_FIXED, _IS_FIXED = frozenset([int]), operator.attrgetter("is_fixed")


def _unbound(**_attrs: Any) -> Any:
    raise AssertionError("a graph input was not given a value")


INPUT = Op("input", _unbound, infer=lambda *, type: type)
CONSTANT = Op(
    "constant",
    lambda *, data: data,
    infer=lambda *, data: type_of(data),
    gradient=ShapesOnly(lambda _grads, _call: ()),
)


# A scalar beside a sparse operand. Unlike an array's, its value can decide how a result is stored.
LITERAL = Op(
    "literal",
    lambda *, value, dtype: numpy.full((), value, dtype),
    infer=lambda *, value, dtype: TensorType((), dtype),
)


class Value(Operand):
    """One result of a node. Applying an op to it adds a node."""

    __slots__ = ("dtype", "index", "is_fixed", "ndim", "node", "shape", "stype", "type")
    rank = 2

    def __init__(self, node: Node, index: int, declared: TensorType) -> None:
        self.node, self.index, self.type = node, index, declared
        self.is_fixed = _FIXED.issuperset(map(type, declared.shape))  # No length varies.
        if not self.is_fixed or type(declared.shape) is not tuple:
            lengths = enumerate(declared.shape)
            shape = tuple(Dim.of(Axis(self, axis)) if n is DYNAMIC else n for axis, n in lengths)
            self.type, self.is_fixed = declared._replace(shape=shape), is_static(*shape)
        self.shape, self.dtype, self.stype = self.type
        self.ndim = len(self.shape)

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Tensor:
        latest = self.node
        for x in operands:
            if type(x) is Value and x.node.location:
                latest = latest if latest.location and latest.serial > x.node.serial else x.node
        outputs = Node(op, lift(operands), attrs, latest.location).outputs
        return list(outputs) if op.multiple else outputs[0]

    def dense(self) -> Any:
        raise UnsupportedError("an array's values are not known while only shapes are inferred")

    def __repr__(self) -> str:
        return f"%{self.node.serial}" + (f".{self.index}" if self.index else "")


class Node:
    """One application of an op."""

    __slots__ = (
        *("attrs", "declared", "inputs", "is_fixed", "location", "needs", "op", "outputs"),
        "serial",
    )

    def __init__(
        self,
        op: Op,
        inputs: Sequence[Value],
        attrs: Attrs,
        location: Location | None = None,
        observed: Sequence[TensorType] | None = None,
        *,
        is_known: bool = False,
    ) -> None:
        """`observed` stands in for the types that no rule can give, or if `is_known` for any."""
        self.op, self.inputs, self.attrs, self.location = op, tuple(inputs), attrs, location
        declared = observed if is_known else _infer(op, self.inputs, attrs) or observed
        if declared is None:
            raise UnsupportedError(f"the shape of {op}'s result is known only by running it")
        self.declared: Sequence[TensorType] = declared
        self.serial = next(_serials)
        self.outputs = tuple([Value(self, i, each) for i, each in enumerate(declared)])
        sizes = leaves(attrs) if attrs else []
        self.is_fixed = Dim not in map(type, sizes) and all(
            map(_IS_FIXED, self.inputs + self.outputs)
        )
        self.needs = self.inputs  # And the values whose lengths it uses.
        if not self.is_fixed:
            sizes += itertools.chain(*(x.shape for x in self.inputs), *(x.shape for x in declared))
            self.needs += tuple(v for v in measured_by(sizes) if v not in self.inputs)

    @property
    def output(self) -> Value:
        return self.outputs[0]


@dataclass(frozen=True, eq=False)
class Graph:
    """What computes `outputs`, and performs `effects`, from `inputs`.

    Any value can be an input, so a part of one graph is a graph without any copying.
    """

    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    effects: tuple[Node, ...] = ()

    @cached_property
    def nodes(self) -> list[Node]:
        return schedule(self.outputs, set(self.inputs), self.effects)


def schedule(
    values: Iterable[Value], known: Container[Value], effects: Iterable[Node] = ()
) -> list[Node]:
    """The nodes that `values` and `effects` need, beyond what is `known`, in order."""
    found: set[Node] = set()
    stack = [*effects, *(value.node for value in values if value not in known)]
    while stack:
        node = stack.pop()
        if node not in found:
            found.add(node)
            stack += [value.node for value in node.needs if value not in known]
    return sorted(found, key=lambda node: node.serial)


def placeholder(declared: TensorType) -> Value:
    """A new value to be a graph's input."""
    return Node(INPUT, (), {"type": declared}).output


def constant(data: Any) -> Value:
    """A value that is always `data`, which must never change."""
    if isinstance(data, numpy.ndarray | numpy.generic) and data.size == 1:
        attrs = {"shape": data.shape, "value": data.item(), "dtype": data.dtype}
        return Node(BUILT_IN["full"], (), attrs).output
    return Node(CONSTANT, (), {"data": data}).output


def lift(operands: Sequence[Tensor]) -> list[Value]:
    """Operands as values. A scalar or a size takes the dtype of the last array among them."""
    if {*map(type, operands)} == {Value}:
        return list(operands)
    dtypes = [operand.dtype for operand in operands if hasattr(operand, "dtype")]

    def lifted(operand: Tensor) -> Value:
        if isinstance(operand, Value):
            return operand
        if hasattr(operand, "dtype"):
            return constant(operand)
        if type(operand) in SCALARS and any(map(is_sparse, operands)):
            return Node(LITERAL, (), {"value": operand, "dtype": dtypes[-1]}).output
        attrs = {"shape": (), "value": operand, "dtype": dtypes[-1]}
        return Node(BUILT_IN["full"], (), attrs).output

    return [lifted(operand) for operand in operands]


def literal_or(value: Value, otherwise: Any) -> Any:
    """The scalar that `value` was lifted from beside a sparse operand, if it was."""
    return value.node.attrs["value"] if value.node.op is LITERAL else otherwise


def axes_in(sizes: Iterable[Any]) -> list[Axis]:
    """The lengths that the `Dim`s among `sizes` are made of."""
    return list(dict.fromkeys(a for size in sizes if type(size) is Dim for a in size.axes()))


def measured_by(sizes: Iterable[Any]) -> list[Value]:
    """The values that have those lengths."""
    return list(dict.fromkeys(axis.value for axis in axes_in(sizes)))


def _infer(op: Op, inputs: Sequence[Value], attrs: Attrs) -> Sequence[TensorType] | None:
    if not any(map(is_sparse, inputs)) or takes_any_storage(op):
        return _apply_type_rule(op, inputs, attrs)
    types = _apply_type_rule(op, [stored_as(value, DENSE) for value in inputs], attrs)
    kernel = choose(op, [literal_or(value, value) for value in inputs], attrs)
    if types is None or kernel is None:
        return types
    return [each._replace(stype=kernel.stype) for each in types]


def _apply_type_rule(op: Op, inputs: Sequence[Value], attrs: Attrs) -> Sequence[TensorType] | None:
    if op.infer is not None:
        result = op.infer(*[value.type for value in inputs], **attrs)
        if result is not NotImplemented:
            return result if op.multiple else [result]
    start = next(_serials)
    result = NotImplemented if op.decompose is None else op.decompose(*inputs, **attrs)
    if result is NotImplemented:
        return None

    def outside(length: Any) -> Any:
        """A length of one of the parts means nothing once they are thrown away."""
        is_inner = any(value.node.serial > start for value in measured_by([length]))
        return DYNAMIC if is_inner else length

    values = result if op.multiple else [result]
    return [value.type._replace(shape=tuple(map(outside, value.shape))) for value in values]
