"""Operators and ufuncs: by NumPy's rules, or by Python's where all operands are its numbers."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.layout import memory_order, miniature
from opgraft._core.op import BUILT_IN, Op
from opgraft._core.types import BOOL, FLOAT64, INT64, DType
from opgraft._loops.builder import Builder
from opgraft._loops.expressions import (
    Apply,
    Expr,
    Memory,
    corners,
    fits,
    gap,
    range_of,
    static,
    whole,
)
from opgraft._loops.lowering import is_generated, require_storable
from opgraft._loops.views import Order, View
from opgraft._ops import elementwise as ops
from opgraft._python.lifted import resolved_dtypes
from opgraft._python.lifted_methods import COMPARISONS
from opgraft._python.staged.forms import converted, exactly
from opgraft._python.staged.values import Number, Unsupported, as_number, is_number
from opgraft._python.tagged import PYTHONS

_LOWEST, _HIGHEST = range_of(INT64)
_ABOUT_THE_HIGHEST = 9.2e18  # What a product in floats must stay below.
# Integers that these give stay in the form in which bounds and equality can be seen.
_KEPT_OPEN = ops.multiply, ops.floor_divide, ops.remainder, ops.maximum, ops.minimum, ops.cast
_DIVISIONS = numpy.divide, numpy.floor_divide, numpy.remainder


def number(b: Builder, expr: Expr, cls: type | None = None) -> Any:
    """The value itself, if it is known."""
    if (known := static(expr)) is not None:
        return (cls or expr.dtype.type)(known)
    is_open = expr.dtype == INT64 and (type(expr) is not Apply or expr.op in _KEPT_OPEN)
    return Number(expr if is_open else b.let(expr), cls)


def truth(x: Any) -> Expr:
    """That of a number, or of an array of one element."""
    if type(x) is View:
        if static(x.size) != 1:
            raise Unsupported("it asks for the truth of an array")
        return ops.astype(x.at(*[0] * x.ndim), BOOL)
    return ops.astype(as_number(x).expr, BOOL)


def as_view(b: Builder, x: Any, dtype: DType) -> View:
    """A number as an array of `dtype`, as assigning it to an element would convert it."""
    if type(x) is View:
        return x
    expr = as_number(x).expr
    if expr.dtype.kind == "c" != dtype.kind:
        raise Unsupported("it stores a complex number in a real array")
    if expr.dtype.kind == "f" and dtype.kind in "iu":
        x = Number(truncated(b, expr))
    return b.filled((), converted(b, x, dtype))


def truncated(b: Builder, x: Expr) -> Expr:
    """A float's whole part, which Python would refuse for NaN and can have at any size."""
    b.check(ops.absolute(x) < _ABOUT_THE_HIGHEST)
    return b.let(whole(x))


def apply_ufunc(b: Builder, ufunc: numpy.ufunc, operands: Sequence[Any]) -> Any:
    """NotImplemented if it takes an operator."""
    op = BUILT_IN.get(ufunc.__name__)
    is_plain = all(type(x) is View or is_number(x) for x in operands) and len(operands) == ufunc.nin
    if op is None or op.kernel is not ufunc or not op.elementwise or not is_plain:
        return NotImplemented
    *dtypes, result = resolved_dtypes(ufunc, *map(_promoted_as, operands))
    require_storable(result)
    if len(set(dtypes)) > 1 or any(
        type(x) is int and not fits((x, x), dtypes[0]) for x in operands if dtypes[0].kind in "iu"
    ):
        return NotImplemented
    arrays = [x for x in operands if type(x) is View]
    terms = [x if type(x) is View else _operand(b, x, dtypes[0]) for x in operands]
    probes = (Memory((), dtypes[0]).at() if type(x) is View else x for x in terms)
    if not is_generated(op(*probes)):
        return NotImplemented

    def element(position: Sequence[Expr]) -> Expr:
        return op(
            *(ops.astype(x.spread(position), dtypes[0]) if type(x) is View else x for x in terms)
        )

    if not arrays:
        return number(b, element(()))
    if not (shape := b.broadcast(*(x.shape for x in arrays))):
        return Number(b.let(element(())))
    view = b.computed(shape, element)
    if view.ndim > 1 and any(x.order is Order.UNKNOWN for x in arrays):
        view.order = Order.UNKNOWN
        view.laid_out(_common_axes(arrays))
    return view


def _common_axes(arrays: Sequence[View]) -> tuple[int, ...] | None:
    """Those of a ufunc's result."""
    if any(x.axes is None for x in arrays):
        return None
    tiny = (miniature(x.axes or (), [static(n) == 1 for n in x.shape]) for x in arrays)
    like = functools.reduce(numpy.logical_or, tiny)
    return memory_order(like.shape, like.strides)


def _operand(b: Builder, x: Any, dtype: DType) -> Expr:
    if type(x) is int:
        return as_number(dtype.type(x)).expr
    return converted(b, x, dtype)


def _promoted_as(x: Any) -> tuple[Any, bool]:
    cls = x.cls if type(x) is Number else type(x)
    if cls in (int, float, complex):
        return cls, True
    return x.dtype if type(x) is View else numpy.dtype(cls), False


def are_pythons(operands: Sequence[Any]) -> bool:
    return all(type(x) in PYTHONS or (type(x) is Number and x.is_pythons) for x in operands)


def by_pythons_rules(b: Builder, ufunc: numpy.ufunc, operands: Sequence[Any]) -> Any:
    """Where Python would raise, or need more than 64 bits, a check fails."""
    numbers = list(map(as_number, operands))
    cls = max((x.cls for x in numbers), key=PYTHONS.index)
    if cls is bool and ufunc not in (numpy.bitwise_and, numpy.bitwise_or, numpy.bitwise_xor):
        cls = int
    if cls is int and ufunc is numpy.divide:
        cls = float
    # Python compares an integer with a float without rounding it.
    convert = exactly if ufunc in COMPARISONS.values() else converted
    exprs = [convert(b, x, numpy.dtype(cls)) for x in numbers]
    op = BUILT_IN.get(ufunc.__name__, ops.identity)
    if ufunc in _DIVISIONS:
        b.check(ops.not_equal(exprs[1], 0))
    if cls is int and op in _OF_INTEGERS:
        result = _OF_INTEGERS[op](b, *exprs)
    else:
        result = exprs[0] if op is ops.identity else op(*exprs)
    resolved_dtypes(
        ufunc, *[(numpy.dtype(cls), False)] * ufunc.nin
    )  # It raises where Python would.
    if not is_generated(result) or (
        cls is complex and op in (ops.less, ops.greater, ops.less_equal, ops.greater_equal)
    ):
        raise Unsupported(f"it applies {ufunc.__name__} to a {cls.__name__}")
    found = number(b, result, type(numpy.zeros((), result.dtype).item()))
    if op is ops.power and cls is not int:
        b.check(ops.isfinite(as_number(found).expr))
    return found


def _added(b: Builder, x: Expr, y: Expr) -> Expr:
    if not fits(gap(x, -y)) or y.low == _LOWEST:
        b.check(ops.where(y >= 0, x <= _HIGHEST - y, x >= _LOWEST - y))
        return b.let(x + y)
    return x + y


def _negated(b: Builder, x: Expr) -> Expr:
    b.check(x > _LOWEST)
    return -x if x.low > _LOWEST else b.variable(-x, (-x.high, _HIGHEST))


def _subtracted(b: Builder, x: Expr, y: Expr) -> Expr:
    if not fits(gap(x, y)):
        b.check(ops.where(y >= 0, x >= _LOWEST + y, x <= _HIGHEST + y))
        return b.let(x - y)
    return x - y


def _multiplied(b: Builder, x: Expr, y: Expr) -> Expr:
    if not fits(corners(operator.mul, x, y)):
        b.check(ops.absolute(ops.astype(x, FLOAT64) * ops.astype(y, FLOAT64)) < _ABOUT_THE_HIGHEST)
        return b.let(x * y)
    return x * y


def _divided(b: Builder, x: Expr, y: Expr) -> Expr:
    b.check((x > _LOWEST) | ops.not_equal(y, -1))
    return x // y


def _shifted_left(b: Builder, x: Expr, y: Expr) -> Expr:
    b.check((y >= 0) & (y < 63))
    if ((result := ops.left_shift(x, y)).low, result.high) == (_LOWEST, _HIGHEST):
        b.check(ops.equal(result >> y, x))
    return result


def _shifted_right(b: Builder, x: Expr, y: Expr) -> Expr:
    b.check(y >= 0)
    return x >> y


def _raised(b: Builder, x: Expr, y: Expr) -> Expr:
    if (count := static(y)) is not None and 0 <= count < 64:
        return functools.reduce(functools.partial(_multiplied, b), [x] * count, whole(1))
    if static(x) == 2:
        return _shifted_left(b, whole(1), y)
    b.check(y >= 0)
    if static(x) == -1:
        return 1 - 2 * (y & 1)
    total = b.variable(whole(1))
    with b.loop(b.bounded(y, 0, 64)):
        b.assign(total, _multiplied(b, total, x))
    return b.let(total)


_OF_INTEGERS: dict[Op, Callable[..., Expr]] = {
    ops.add: _added,
    ops.subtract: _subtracted,
    ops.negative: _negated,
    ops.absolute: lambda b, x: ops.maximum(x, _negated(b, x)),
    ops.multiply: _multiplied,
    ops.floor_divide: _divided,
    ops.left_shift: _shifted_left,
    ops.right_shift: _shifted_right,
    ops.power: _raised,
}
