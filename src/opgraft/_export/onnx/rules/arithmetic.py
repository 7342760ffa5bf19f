"""Exact elementwise ops: arithmetic, comparisons, bits and casts."""

from __future__ import annotations

import math

import numpy

from opgraft._core.op import Op
from opgraft._core.types import BOOL, FLOAT32, INT32, INT64, DType, TensorType
from opgraft._export.onnx.nodes import RULES, Rule, each, filled, known, rule
from opgraft._graph.ir import Value
from opgraft._ops import elementwise as ops
from opgraft._ops.chain import over, times
from opgraft._ops.create import full_like
from opgraft._ops.elementwise import absolute, astype, equal, isinf, isnan, not_equal, where
from opgraft._ops.widening import widened

UINT64 = numpy.dtype("uint64")


def usual(x: Value) -> Value:
    """Booleans and narrow integers as int32 or int64, which most operators are limited to."""
    if x.dtype.kind == "f" or x.dtype == UINT64:
        return x
    return astype(x, INT32 if numpy.can_cast(x.dtype, INT32) else INT64)


def wrapping(x: Value) -> Value:
    """`usual`, for an operator that gives the same bits with or without a sign."""
    return astype(x, INT64) if x.dtype == UINT64 else usual(x)


def _direct(kind: str) -> Rule:
    return lambda out, *inputs: astype(each(kind, *map(wrapping, inputs)), out.dtype)


def _comparison(kind: str) -> Rule:
    return lambda _out, x, y: each(kind, usual(x), usual(y), dtype=BOOL)


def _extreme(kind: str, wins: Op) -> Rule:
    """ONNX Runtime's `Max` and `Min` misjudge some 64-bit integers."""
    return lambda _out, x, y: each(kind, x, y) if x.dtype.kind == "f" else where(wins(x, y), x, y)


def _bitwise(kind: str) -> Rule:
    return lambda out, *inputs: each(kind if out.dtype == BOOL else f"Bitwise{kind}", *inputs)


def _rounding(kind: str) -> Rule:
    return lambda _out, x: each(kind, x) if x.dtype.kind == "f" else x


def _of_floats(kind: str) -> Rule:
    def convert(_out: TensorType, x: Value) -> Value:
        return each(kind, widened(x), dtype=BOOL) if x.dtype.kind == "f" else full_like(x, 0, BOOL)

    return convert


RULES |= {
    ops.add: _direct("Add"),
    ops.subtract: _direct("Sub"),
    ops.multiply: _direct("Mul"),
    ops.divide: _direct("Div"),
    ops.negative: _direct("Neg"),
    ops.square: lambda _out, x: x * x,
    ops.reciprocal: lambda _out, x: each("Reciprocal", x) if x.dtype.kind == "f" else None,
    ops.absolute: lambda _out, x: x if x.dtype.kind in "bu" else each("Abs", x),
    ops.sign: lambda _out, x: where(isnan(x), x, astype(x > 0, x.dtype) - astype(x < 0, x.dtype)),
    ops.copysign: lambda _out, x, y: absolute(x) * (1 - 2 * astype(has_sign(y), x.dtype)),
    ops.maximum: _extreme("Max", ops.greater),
    ops.minimum: _extreme("Min", ops.less),
    ops.floor: _rounding("Floor"),
    ops.ceil: _rounding("Ceil"),
    ops.rint: _rounding("Round"),
    ops.trunc: lambda _out, x: where(x < 0, ops.ceil(x), ops.floor(x)),
    ops.equal: _comparison("Equal"),
    ops.not_equal: lambda _out, x, y: ~equal(x, y),
    ops.less: _comparison("Less"),
    ops.less_equal: _comparison("LessOrEqual"),
    ops.greater: _comparison("Greater"),
    ops.greater_equal: _comparison("GreaterOrEqual"),
    ops.isnan: _of_floats("IsNaN"),
    ops.isinf: _of_floats("IsInf"),
    ops.isfinite: lambda _out, x: ~(isnan(x) | isinf(x)),
    ops.bitwise_and: _bitwise("And"),
    ops.bitwise_or: _bitwise("Or"),
    ops.bitwise_xor: _bitwise("Xor"),
    ops.invert: _bitwise("Not"),
    ops.cast: lambda _out, x, *, dtype: each("Cast", x, dtype=dtype, to=dtype),
    ops.conjugate: lambda _out, x: x,
    ops.real_part: lambda _out, x: x,
    ops.imaginary_part: lambda _out, x: full_like(x, 0),
    times: lambda _out, x, y: _unless_nan(x * y, equal(x, 0) | equal(y, 0)),
    over: lambda _out, x, y: _unless_nan(x / y, equal(x, 0) | isinf(y)),
}


def has_sign(x: Value) -> Value:
    """Whether a float is negative, as -0 is."""
    return (x < 0) | (1 / x < 0)


def _unless_nan(result: Value, is_zero: Value) -> Value:
    return where(isnan(result) & is_zero, 0, result)


@rule(where)
def _(out: TensorType, condition: Value, x: Value, y: Value) -> Value:
    if (verdicts := known(condition)) is not None:
        for chosen, is_always in (x, verdicts.all()), (y, not verdicts.any()):
            if is_always and chosen.shape == out.shape:
                return chosen
    return astype(each("Where", astype(condition, BOOL), wrapping(x), wrapping(y)), out.dtype)


# Division. Integers give 0 for a divisor of 0, and wrap for -1; a runtime would fail on either.


def _truncated(x: Value, y: Value) -> tuple[Value, Value]:
    """The quotient of integers, rounded towards 0, and the remainder."""
    is_unsafe = equal(y, 0) | equal(y + 1, 0) if y.dtype.kind == "i" else equal(y, 0)
    divisor = where(is_unsafe, 1, y)
    quotient = astype(each("Div", usual(x), usual(divisor)), x.dtype)
    return where(is_unsafe, x * y, quotient), x - quotient * divisor


def _is_short(rest: Value, y: Value) -> Value:
    """Whether a quotient that was rounded towards 0 went up."""
    return not_equal(rest, 0) & ((rest < 0) ^ (y < 0))


@rule(ops.fmod)
def _(_out: TensorType, x: Value, y: Value) -> Value:
    return each("Mod", x, y, fmod=1) if x.dtype.kind == "f" else _truncated(x, y)[1]


@rule(ops.remainder)
def _(_out: TensorType, x: Value, y: Value) -> Value:
    rest = ops.fmod(x, y)
    return where(_is_short(rest, y), rest + y, rest)


@rule(ops.floor_divide)
def _(out: TensorType, x: Value, y: Value) -> Value:
    if x.dtype.kind != "f":
        quotient, rest = _truncated(x, y)
        return quotient - astype(_is_short(rest, y), x.dtype)
    x, y = widened(x), widened(y)
    rest = ops.fmod(x, y)
    quotient = ops.rint((x - rest) / y) - astype(_is_short(rest, y), x.dtype)
    return astype(where(equal(y, 0), x / y, quotient), out.dtype)


@rule(ops.power)
def _(out: TensorType, x: Value, y: Value) -> Value:
    if x.dtype.kind == "f":
        return each("Pow", x, y)
    # By squaring, since `Pow` goes through floats and so loses the low digits.
    exponents = known(y)
    highest = numpy.iinfo(y.dtype).max if exponents is None else int(exponents.max(initial=0))
    result = filled((), 1, out.dtype)
    for bit in range(max(highest.bit_length(), 1)):
        result, x = where(equal(y & 1 << bit, 0), result, result * x), x * x
    return result


def _shifted(x: Value, by: Value, direction: str) -> Value:
    """`BitShift` takes no sign, and leaves a shift by the whole width undefined."""
    moved = each("BitShift", astype(x, UINT64), astype(by, UINT64) & 63, direction=direction)
    return where((by >= 0) & (by < 8 * x.dtype.itemsize), astype(moved, x.dtype), 0)


RULES[ops.left_shift] = lambda _out, x, by: _shifted(x, by, "LEFT")


@rule(ops.right_shift)
def _(_out: TensorType, x: Value, by: Value) -> Value:
    signs = -astype(x < 0, x.dtype)
    return _shifted(x ^ signs, by, "RIGHT") ^ signs


def lowest(dtype: DType) -> float:
    return -math.inf if dtype.kind == "f" else 0 if dtype == BOOL else numpy.iinfo(dtype).min


def is_single(x: Value | TensorType) -> bool:
    """Whether it has a float type for which layers have kernels: float32, or narrower."""
    return x.dtype.kind == "f" and x.dtype.itemsize <= FLOAT32.itemsize
