"""A very small graph as Python's arithmetic on floats.

A solver calls from Python, one point at a time, and entering native code costs as much as a hundred
such operations. So arrays of symbols go through the graph, and leave a line for each element.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy

from opgraft._core.array import quietly
from opgraft._core.dim import is_static
from opgraft._core.types import BOOL, FLOAT64
from opgraft._graph.ir import Graph, Node, Value

# From the classes of a point's parts, the other inputs' raw data and a function to call instead, to
# a function of the point. It calls that one if the graph's check fails, or if Python raises.
Binder = Callable[[Sequence[type], Sequence[Any], Callable[..., Any]], Callable[..., Any]]

_MOST_LINES = 200
_MOST_ELEMENTS = 400  # Of any one value.
_INFIX = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "equal": "=="}
_INFIX |= {
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_IN_MATH = (
    "cos cosh erf exp expm1 hypot isfinite isinf isnan log log10 log1p sin sinh sqrt tan tanh"
)
_ON_FLOATS = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in _INFIX.items()},
    **{name: f"{name}({{all}})" for name in _IN_MATH.split()},
    **{f"arc{name}": f"a{name}({{all}})" for name in ("sin", "cos", "tan", "tan2")},
    "absolute": "abs({0})",
    "maximum": "{0} if {0} > {1} or {0} != {0} else {1}",
    "minimum": "{0} if {0} < {1} or {0} != {0} else {1}",
    "negative": "-{0}",
    "over": "{0} / {1} if {0} and -inf != {1} != inf else 0.0",
    "power": "pow({0}, {1})",
    "reciprocal": "1.0 / {0}",
    "square": "{0} * {0}",
    "times": "{0} * {1} if {0} and {1} else 0.0",
    "where": "{1} if {0} else {2}",
}
_ON_BOOLEANS = {
    "bitwise_and": "{0} and {1}",
    "bitwise_or": "{0} or {1}",
    "equal": "{0} == {1}",
    "invert": "not {0}",
}
_MOVING = {"broadcast_to", "concatenate", "narrow", "reshape", "transpose"}
_MOVING |= {"embed", "getitem", "setitem", "take"}


class _TooMuch(Exception):
    """The graph is better left to the compiler."""


class _Symbol:
    """A float or a boolean: an input's element, or a `template` filled with its `operands`."""

    def __init__(self, template: str = "", *operands: Any, varies: bool = False) -> None:
        self.template, self.operands = template, operands
        self.varies: bool = varies or any(getattr(x, "varies", False) for x in operands)

    def __add__(self, other: Any) -> Any:
        return _element("add", _ON_FLOATS["add"], self, other)

    __radd__ = __add__


def _element(name: str, template: str, *operands: Any) -> Any:
    """Slopes begin as unit vectors, so most of their terms vanish."""
    for own, other in (operands, operands[::-1]) if len(operands) == 2 else ():
        if type(own) is not _Symbol and (name, own) in (("add", 0), ("times", 1), ("multiply", 1)):
            return other
        if type(own) is not _Symbol and (name, own) == ("times", 0):
            return 0.0
    return _Symbol(template, *operands)


def _elementwise(name: str, template: str, *operands: Any) -> Any:
    function = numpy.frompyfunc(functools.partial(_element, name, template), len(operands), 1)
    return function(*operands)


# NumPy stores an array without axes in an array of objects as it is.
_unboxed = numpy.frompyfunc(lambda x: x.item() if type(x) is numpy.ndarray else x, 1, 1)


def _applied(node: Node, operands: Sequence[Any]) -> Any:
    name, attrs, dtype = node.op.name, node.attrs, node.output.dtype
    if all(x.dtype != object for x in operands) and not node.op.opaque:
        return quietly(node.op.kernel, *operands, **attrs)
    given = node.inputs[-1].dtype
    if name in _MOVING and (name != "embed" or len(operands) == 1):
        pairs = zip(node.inputs, operands, strict=True)
        moved = node.op.kernel(
            *(x.astype(object) if v.dtype == dtype else x for v, x in pairs), **attrs
        )
        return _unboxed(moved)
    if name == "cast" and dtype == FLOAT64 and given.kind != "c":
        return _elementwise(name, "float({0})", *operands)
    if name == "sum" and dtype == FLOAT64:
        return numpy.add.reduce(operands[0], attrs["axes"], keepdims=attrs["keepdims"], initial=0.0)
    if name == "matmul" and dtype == FLOAT64:
        name = "times" if attrs.get("zero_wins") else "multiply"
        a, b = operands[0][..., None], operands[1][..., None, :, :]
        return numpy.add.reduce(_elementwise(name, _ON_FLOATS[name], a, b), -2, initial=0.0)
    templates = _ON_FLOATS if given == FLOAT64 else _ON_BOOLEANS if given == BOOL else {}
    if name not in templates:
        raise _TooMuch
    return _elementwise(name, templates[name], *operands)


def _size(value: Value) -> int:
    return math.prod(cast(Sequence[int], value.shape))


def _symbols(graph: Graph, count: int) -> dict[Value, Any]:
    values = [*graph.inputs, *(x for node in graph.nodes for x in node.outputs)]
    if not all(is_static(*x.shape) and _size(x) <= _MOST_ELEMENTS for x in values):
        raise _TooMuch
    known: dict[Value, Any] = {}
    for position, value in enumerate(graph.inputs):
        elements = [_Symbol(varies=position < count) for _ in range(_size(value))]
        known[value] = numpy.reshape(numpy.array(elements, object), value.shape)
    for node in graph.nodes:
        operands = [known[x] for x in node.inputs]
        has_moving_index = node.op.name in _MOVING and any(
            x.dtype.kind in "iu" and known[x].dtype == object for x in node.inputs
        )
        if node.op.multiple or has_moving_index:
            raise _TooMuch
        result = _applied(node, operands)
        is_symbolic = any(x.dtype == object for x in operands)
        known[node.output] = numpy.asarray(result, object if is_symbolic else None)
    return known


class _Writer:
    """It names each symbol that is asked for, after adding the lines that compute it."""

    def __init__(self) -> None:
        self._names: dict[_Symbol, str] = {}
        self.once: list[str] = []
        self.for_each_point: list[str] = []

    def unpack(self, elements: Any, source: str) -> None:
        if not elements.size:
            return
        names = [self._names.setdefault(x, f"v{len(self._names)}") for x in elements.flat]
        lines = self.for_each_point if elements.flat[0].varies else self.once
        if elements.ndim:
            flat = source if elements.ndim == 1 else f"{source}.ravel()"
            lines.append(f"{', '.join(names)}, = {flat}.tolist()")
        else:
            number = f"float({source})" if elements.item().varies else f"{source}.item()"
            lines.append(f"{names[0]} = {number}")

    def name(self, x: Any) -> str:
        if type(x) is not _Symbol:
            return f"({x if isinstance(x, bool) else float(x)!r})"
        if x not in self._names:
            operands = list(map(self.name, x.operands))
            self._names[x] = f"v{len(self._names)}"
            line = f"{self._names[x]} = {x.template.format(*operands, all=', '.join(operands))}"
            (self.for_each_point if x.varies else self.once).append(line)
            if len(self.for_each_point) > _MOST_LINES:
                raise _TooMuch
        return self._names[x]


def _source(graph: Graph, count: int) -> Iterator[str]:
    known, writer = _symbols(graph, count), _Writer()
    for position, value in enumerate(graph.inputs):
        source = f"x{position}" if position < count else f"others[{position - count}]"
        writer.unpack(known[value], source)
    result, *checks = (known[x].astype(object) for x in graph.outputs)
    elements = ", ".join(map(writer.name, result.flat))
    answer = f"array([{elements}])" if result.ndim else f"float64({elements})"
    answer += f".reshape{result.shape}" * (result.ndim > 1)
    holds = writer.name(checks[0].item()) if checks else "True"
    point = ", ".join(f"x{i}" for i in range(count))
    fits = [f"type(x{i}) is class{i}" for i in range(count)]
    fits += [
        f"x{i}.shape == {x.shape} and x{i}.dtype == FLOAT64"
        for i, x in enumerate(graph.inputs[:count])
        if x.ndim
    ]
    yield "def bind(classes, others, otherwise):"
    yield f" {point.replace('x', 'class')}, = classes"
    yield from (f" {line}" for line in writer.once)
    yield f" def function({point}):"
    yield f"  if {' and '.join(fits)}:"
    yield "   try:"
    yield from (f"    {line}" for line in writer.for_each_point)
    yield f"    if {holds}: return {answer}"
    yield "   except (ArithmeticError, ValueError): pass"
    yield f"  return otherwise({point})"
    yield " return function"


def binder(graph: Graph, count: int) -> Binder | None:
    """For a graph of a result and perhaps a check. Its first `count` inputs are the point."""
    if any(x.dtype != FLOAT64 for x in (*graph.inputs[:count], graph.outputs[0])):
        return None
    try:
        source = "\n".join(_source(graph, count))
    except (_TooMuch, RecursionError):
        return None
    scope = {**vars(math), "array": numpy.array, "float64": numpy.float64, "FLOAT64": FLOAT64}
    exec(compile(source, "<callback>", "exec"), scope)
    return scope["bind"]
