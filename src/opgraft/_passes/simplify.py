"""Decomposing ops and removing needless ones.

Assumes that nothing will differentiate the result. Guarantees equal values up to rounding, and
keeps every check that could fail at run time.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.array import quietly
from opgraft._core.dim import is_static
from opgraft._core.op import Op
from opgraft._core.types import SCALARS, Tensor, broadcasts_to, with_axis
from opgraft._graph.ir import Node, Value
from opgraft._ops.chain import over, times
from opgraft._ops.create import full, full_like
from opgraft._ops.elementwise import (
    absolute,
    cast,
    divide,
    equal,
    multiply,
    power,
    reciprocal,
    sqrt,
    square,
    where,
)
from opgraft._ops.index import ALL, getitem
from opgraft._ops.reduce import sum_
from opgraft._ops.shape import broadcast_to, concatenate, narrow, reshape, transpose

_RULES: dict[Op, Callable[..., Value | None]] = {}


def simplify(node: Node) -> Sequence[Value] | None:
    rule = _RULES.get(node.op)
    simpler = None if rule is None else rule(node.output, *node.inputs, **node.attrs)
    return None if simpler is None else [simpler]


def decompose(node: Node) -> Sequence[Value] | None:
    parts = node.op.decompose(*node.inputs, **node.attrs) if node.op.decompose else NotImplemented
    if parts is NotImplemented:
        return None
    return parts if node.op.multiple else [parts]


def fold(node: Node) -> Sequence[Value] | None:
    """Compute an elementwise op whose operands are each filled with one number."""
    if not (node.op.elementwise and all(type(filling(value)) in SCALARS for value in node.inputs)):
        return None
    scalars = [numpy.full((), filling(value), value.dtype) for value in node.inputs]
    if not is_static(*node.attrs.values()) or node.output.shape != node.declared[0].shape:
        return None
    return [full_like(node.output, quietly(node.op.kernel, *scalars, **node.attrs).item())]


def _rule(op: Op) -> Callable[[Any], None]:
    """A rule gets the result, the operands and the attributes, and may return a simpler result."""
    return lambda function: _RULES.update({op: function})


def filling(value: Value) -> Any:
    """The number that `value` is filled with, or None."""
    return value.node.attrs["value"] if value.node.op is full else None


@_rule(reshape)
def _(out: Value, x: Value, *, shape: Any) -> Value | None:
    if math.prod(x.shape) != math.prod(out.shape):
        return None
    if out.shape == x.shape:
        return x
    if filling(x) is not None:
        return full_like(out, filling(x))
    if x.node.op is reshape and math.prod(x.node.inputs[0].shape) == math.prod(x.shape):
        return reshape(x.node.inputs[0], shape=out.shape)
    return reshape(x, shape=out.shape) if shape != out.shape else None


@_rule(transpose)
def _(out: Value, x: Value, *, axes: tuple[int, ...]) -> Value | None:
    if x.node.op is transpose:
        return transpose(x.node.inputs[0], axes=tuple(x.node.attrs["axes"][a] for a in axes))
    long = [axis for axis in axes if x.shape[axis] != 1]
    return reshape(x, shape=out.shape) if long == sorted(long) else None


@_rule(broadcast_to)
def _(out: Value, x: Value, *, shape: Any) -> Value | None:
    if filling(x) is not None and broadcasts_to(x.shape, shape):
        return full_like(out, filling(x))
    return x if x.shape == shape else None


@_rule(cast)
def _(_out: Value, x: Value, *, dtype: Any) -> Value | None:
    return x if x.dtype == dtype else None


@_rule(multiply)
def _(out: Value, x: Value, y: Value) -> Value | None:
    return next((a for a, b in ((x, y), (y, x)) if filling(b) == 1 and a.shape == out.shape), None)


def _is_ordinary(x: Value) -> bool:
    """Whether `x` can make no NaN: it holds integers, or one finite number other than 0."""
    if x.dtype.kind != "f" or type(filling(x)) not in SCALARS:
        return x.dtype.kind in "biu"
    return bool(0 < abs(quietly(x.dtype.type, filling(x))) < math.inf)


@_rule(times)
def _(_out: Value, x: Value, y: Value) -> Value | None:
    return multiply(x, y) if _is_ordinary(x) or _is_ordinary(y) else None


@_rule(over)
def _(_out: Value, x: Value, y: Value) -> Value | None:
    return divide(x, y) if _is_ordinary(x) or _is_ordinary(y) else None


@_rule(divide)
def _(out: Value, x: Value, y: Value) -> Value | None:
    return x if filling(y) == 1 and x.shape == out.shape else None


POWERS: dict[float, Callable[[Tensor], Tensor]] = {
    0: lambda x: full_like(x, 1),
    1: lambda x: x,
    2: square,
    3: lambda x: square(x) * x,
    4: lambda x: square(square(x)),
    0.5: sqrt,
    -0.5: lambda x: where(equal(x, -math.inf), 0, reciprocal(absolute(sqrt(x)))),  # As C's `pow`.
    5: lambda x: square(square(x)) * x,
    6: lambda x: square(square(x) * x),
    1.5: lambda x: where(equal(x, -math.inf), math.inf, absolute(x * sqrt(x))),
    -1.5: lambda x: POWERS[3](POWERS[-0.5](x)),
    -1: reciprocal,
    -3: lambda x: POWERS[3](reciprocal(x)),
    -2: lambda x: square(reciprocal(x)),
}


@_rule(power)
def _(out: Value, x: Value, y: Value) -> Value | None:
    rule = POWERS.get(filling(y))
    holds = x.dtype.kind == "f" or (x.dtype.kind in "iu" and filling(y) in range(5))
    return rule(x) if rule and x.shape == out.shape and holds else None


@_rule(sum_)
def _(out: Value, x: Value, *, axes: tuple[int, ...], keepdims: bool) -> Value | None:
    if any(x.shape[axis] != 1 for axis in axes):
        return None
    only = reshape(x, shape=out.shape)
    return only + 0 if x.dtype.kind in "fc" else only  # A sum starts from 0, which undoes a -0.


@_rule(getitem)
def _(_out: Value, x: Value, *_arrays: Value, key: Any) -> Value | None:
    return x if all(item == ALL for item in key) else None


@_rule(narrow)
def _(out: Value, x: Value, *, axis: int, start: Any, length: Any) -> Value | None:
    if x.node.op is concatenate and x.node.attrs["axis"] == axis:
        parts = x.node.inputs
        starts = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
        whole = (part for at, part in zip(starts, parts, strict=False) if at == start)
        is_checked = all(with_axis(part.shape, axis) == with_axis(x.shape, axis) for part in parts)
        return next((part for part in whole if part.shape == out.shape and is_checked), None)
    return x if out.shape == x.shape else None


@_rule(concatenate)
def _(_out: Value, *parts: Value, axis: int) -> Value | None:
    return parts[0] if len(parts) == 1 else None
