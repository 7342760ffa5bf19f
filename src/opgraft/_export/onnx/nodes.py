"""ONNX's operators as nodes of our own graphs, and the tables of the rules that make them.

A rule may so mix ONNX's operators with ops, which are converted in their turn.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy

from opgraft._core.dim import Axis, Derived, Size, is_static, larger, quotient, smaller
from opgraft._core.op import Function, Op
from opgraft._core.types import DYNAMIC, INT64, DType, Shape, TensorType, broadcast_shapes
from opgraft._graph.ir import CONSTANT, LITERAL, Graph, Node, Value, constant, lift, placeholder
from opgraft._ops.create import full, iota
from opgraft._ops.elementwise import maximum, minimum
from opgraft._ops.shape import concatenate

OPSET, IR_VERSION = 18, 8

# From the type of an op's first result, its operands and its attributes, the values that replace
# its results. None leaves it to its decomposition.
Rule = Callable[..., Value | Sequence[Value] | None]
RULES: dict[Op, Rule] = {}
# By operator. These get the first result itself, and the arguments by name.
LAYERS: dict[str, Rule] = {}


def _entering(table: dict[Any, Rule], *keys: Op | str) -> Callable[[Function], Function]:
    def enter(function: Function) -> Function:
        table.update(dict.fromkeys(keys, function))
        return function

    return enter


rule = functools.partial(_entering, RULES)
layer = functools.partial(_entering, LAYERS)


def _unrun(*_operands: object, **_attrs: object) -> NoReturn:
    raise AssertionError("ONNX's operators are written, not run")


def _as_declared(*_operands: TensorType, types: Sequence[Any], **_attrs: Any) -> list[TensorType]:
    return [TensorType(*pair) for pair in types]


ONNX = Op("onnx", _unrun, _as_declared, multiple=True)
RANDOM_ONNX = Op("onnx", _unrun, _as_declared, multiple=True, effects=True)  # It is never merged.
WEIGHT = Op("weight", _unrun, lambda *, data, name: TensorType(data.shape, data.dtype))


class Body(NamedTuple):
    """The graph of a loop or a branch. Its last inputs are the node's last operands."""

    graph: Graph
    borrowed: int


def several(
    kind: str, *inputs: Value | None, out: Sequence[TensorType], op: Op = ONNX, **attrs: Any
) -> list[Value]:
    """The results of an ONNX operator. None is an optional input that is left out."""
    gaps = tuple(position for position, x in enumerate(inputs) if x is None)
    types = [(x.shape, x.dtype) for x in out]  # As tuples, so that lengths are followed.
    described = {"kind": kind, "gaps": gaps, "types": types, "attrs": attrs}
    return list(Node(op, [x for x in inputs if x is not None], described).outputs)


def onnx(kind: str, *inputs: Value | None, out: TensorType, **attrs: Any) -> Value:
    return several(kind, *inputs, out=[out], **attrs)[0]


def each(kind: str, *operands: Value | float, dtype: DType | None = None, **attrs: Any) -> Value:
    """An elementwise operator. The result has the last operand's dtype, unless one is given."""
    inputs = lift(operands)
    out = TensorType(broadcast_shapes(*(x.shape for x in inputs)), dtype or inputs[-1].dtype)
    return onnx(kind, *inputs, out=out, **attrs)


def body(
    function: Callable[..., Sequence[Value]], own: Sequence[TensorType], borrowed: Sequence[Value]
) -> Body:
    """The graph of `function`, which takes values of its `own` and then those from outside."""
    lengths: dict[Size, Size] = {}

    def formal(kind: TensorType) -> Value:
        shape = tuple(n if is_static(n) else lengths.get(n, DYNAMIC) for n in kind.shape)
        value = placeholder(TensorType(shape, kind.dtype))
        for outer, inner in zip(kind.shape, value.shape, strict=True):
            lengths.setdefault(outer, inner)
        return value

    # A constant goes in as itself, so that it is still known to be one.
    outside = [x if known(x) is not None else formal(x.type) for x in borrowed]
    inside = list(map(formal, own))
    inputs = [new for new, old in zip(outside, borrowed, strict=True) if new is not old]
    return Body(Graph((*inside, *inputs), tuple(function(*inside, *outside))), len(inputs))


def variable(values: Sequence[Value]) -> list[Value]:
    """Those of the values that a `body` borrows which its node must have as operands."""
    return [x for x in values if known(x) is None]


def stored(data: Any, name: str = "") -> Value:
    """A constant of the file."""
    return Node(WEIGHT, (), {"data": numpy.asarray(data), "name": name}).output


def known(value: Value) -> numpy.ndarray | None:
    """The data of a constant."""
    op, attrs = value.node.op, value.node.attrs
    if op in (WEIGHT, CONSTANT):
        return attrs["data"]
    if op in (full, LITERAL) and is_static(attrs["value"], *value.shape):
        return numpy.broadcast_to(
            numpy.full((), attrs["value"], value.dtype), attrs.get("shape", ())
        )
    return op.kernel(**attrs) if op is iota and is_static(*value.shape) else None


def filled(shape: Shape, value: Size | float, dtype: DType) -> Value:
    return Node(full, (), {"shape": shape, "value": value, "dtype": dtype}).output


def counting(length: Size) -> Value:
    return Node(iota, (), {"length": length}).output


def integers(*numbers: Size) -> Value:
    """A vector of lengths, positions or axes."""
    if is_static(*numbers):
        return stored(numpy.array(numbers, INT64))
    return concatenate(*map(_measured, numbers), axis=0)


_DERIVATIONS: dict[object, Callable[[Value, Value], Value]] = {
    quotient: lambda left, right: each("Div", left - each("Mod", left, right), right),
    larger: maximum,
    smaller: minimum,
}


def _measured(size: Size | Axis | Derived) -> Value:
    """A vector of one number."""
    if isinstance(size, Axis):
        out = TensorType((1,), INT64)
        return onnx("Shape", size.value, out=out, start=size.axis, end=size.axis + 1)
    if isinstance(size, Derived):
        return _DERIVATIONS[size.function](_measured(size.left), _measured(size.right))
    if isinstance(size, int | numpy.integer):
        return constant(numpy.array([size], INT64))
    terms = []
    for monomial, coefficient in size.terms.items():
        factors = [_measured(x) for x, power in sorted(monomial, key=repr) for _ in range(power)]
        terms.append(functools.reduce(operator.mul, factors, _measured(coefficient)))
    return functools.reduce(operator.add, terms)
