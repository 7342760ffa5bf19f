"""Elementary and special functions, as operators or as formulas that keep their digits."""

from __future__ import annotations

import math
from collections.abc import Callable

from opgraft._core.op import Op
from opgraft._core.types import FLOAT32, FLOAT64, TensorType
from opgraft._export.onnx.nodes import RULES, Rule, each
from opgraft._export.onnx.rules.arithmetic import has_sign, is_single
from opgraft._graph.ir import Value
from opgraft._ops import elementwise as ops
from opgraft._ops import nn
from opgraft._ops.elementwise import (
    absolute,
    astype,
    copysign,
    cos,
    equal,
    exp,
    expm1,
    floor,
    isinf,
    log,
    log1p,
    maximum,
    minimum,
    sin,
    sqrt,
    where,
)
from opgraft._ops.widening import widening

Formula = Callable[..., Value]
_LN2 = math.log(2)


def _expm1(x: Value) -> Value:
    """Kahan's way: the rounding error of the power cancels against that of its logarithm."""
    power = exp(x)
    near = where(equal(power, 1), x, (power - 1) * (x / log(power)))
    return where(absolute(x) < 1, near, power - 1)


def _log1p(x: Value) -> Value:
    total = 1 + x
    near = where(equal(total, 1), x, log(total) * (x / (total - 1)))
    return where(absolute(x) < 1, near, log(total))


def _log_of_sum(x: Value, y: Value, unit: float) -> Value:
    gap = where(equal(x, y), 0, absolute(x - y))
    return maximum(x, y) + log1p(exp(-gap * unit)) / unit


def _hypot(x: Value, y: Value) -> Value:
    long, short = maximum(absolute(x), absolute(y)), minimum(absolute(x), absolute(y))
    ratio = short / where(equal(long, 0), 1, long)
    return where(isinf(x) | isinf(y), math.inf, long * sqrt(1 + ratio * ratio))


def _arctan2(y: Value, x: Value) -> Value:
    is_diagonal = equal(absolute(x), absolute(y))
    angle = ops.arctan(where(is_diagonal, absolute(ops.sign(y)), absolute(y / x)))
    return copysign(where(has_sign(x), math.pi - angle, angle), y)


def _arctan(x: Value) -> Value:
    """The angle in float32, and then the small one that is missing."""
    x = nn.clip(x, -1e30, 1e30)
    rough = astype(ops.arctan(astype(x, FLOAT32)), x.dtype)
    return rough + (x * cos(rough) - sin(rough)) / (cos(rough) + x * sin(rough))


def _hyperbolic(x: Value, sign: int) -> Value:
    root = exp(absolute(x) / 2)  # Its square overflows before the result does.
    return root / 2 * root + sign * 0.5 / (root * root)


def _sinh(x: Value) -> Value:
    return where(absolute(x) < 1, (expm1(x) - expm1(-x)) / 2, copysign(_hyperbolic(x, -1), x))


def _arcsinh(x: Value) -> Value:
    size = absolute(x)
    near = log1p(size + size * (size / (1 + ops.hypot(size, 1))))
    return copysign(where(size > 1e9, log(size) + _LN2, near), x)


def _arccosh(x: Value) -> Value:
    return where(x > 1e9, log(x) + _LN2, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)))


def _erf(x: Value) -> Value:
    """Taylor's series near 0. Elsewhere the trapezoidal rule for `erfc`, with its pole's share."""
    size, step = minimum(absolute(x), 7), 0.5
    square, series = size * size, 0.0
    for k in reversed(range(13)):
        series = 1 / (math.factorial(k) * (2 * k + 1)) - square * series
    nodes = ((k * step) ** 2 for k in range(1, 14))
    total = 0.5 / square + sum(math.exp(-node) / (node + square) for node in nodes)
    rest = 2 * step / math.pi * size * exp(-square) * total - 2 / (exp(math.tau / step * size) - 1)
    return copysign(where(size < 0.5, 2 / math.sqrt(math.pi) * size * series, 1 - rest), x)


_STIRLING = 1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360
_STEPS = 12  # From this number on, the series has all the digits of a double.


def _gammaln(given: Value) -> Value:
    """Stirling's series, after moving a small argument up and reflecting a negative one."""
    x = astype(given, FLOAT64)
    start = where(x < 0, 1 - x, x)
    is_small = start < _STEPS
    z, skipped = where(is_small, start + _STEPS, start), math.prod(start + k for k in range(_STEPS))
    series = sum(term / z ** (2 * k + 1) for k, term in enumerate(_STIRLING))
    result = (z - 0.5) * (log(z) - 1) + (math.log(math.tau) - 1) / 2 + series
    result = result - where(is_small, log(skipped), 0)
    reflected = math.log(math.pi) - log(absolute(sin(math.pi * (x - ops.rint(x))))) - result
    result = where(x < 0, where(equal(x, floor(x)), math.inf, reflected), result)
    return astype(where(isinf(x), x, result), given.dtype)


def _gamma(given: Value) -> Value:
    x = astype(given, FLOAT64)
    is_negative = has_sign(x) & (equal(x, 0) | equal(ops.remainder(floor(x), 2), 1))
    size = where((x < 0) & equal(x, floor(x)), math.nan, exp(_gammaln(x)))
    return astype(where(is_negative, -size, size), given.dtype)


_FORMULAS: dict[Op, Formula] = {
    ops.cbrt: lambda x: copysign(absolute(x) ** (1 / 3), x),
    ops.exp2: lambda x: 2**x,
    ops.expm1: _expm1,
    ops.log1p: _log1p,
    ops.log2: lambda x: astype(log(astype(x, FLOAT64)) / _LN2, x.dtype),
    ops.log10: lambda x: astype(log(astype(x, FLOAT64)) / math.log(10), x.dtype),
    ops.logaddexp: lambda x, y: _log_of_sum(x, y, 1),
    ops.logaddexp2: lambda x, y: _log_of_sum(x, y, _LN2),
    ops.hypot: _hypot,
    ops.arctan2: _arctan2,
    ops.gamma: _gamma,
    ops.gammaln: _gammaln,
}
# Each operator, with a formula if ONNX Runtime has no kernel for doubles.
_OPERATORS: dict[Op, tuple[str, Formula | None]] = {
    ops.sqrt: ("Sqrt", None),
    ops.exp: ("Exp", None),
    ops.log: ("Log", None),
    ops.sin: ("Sin", None),
    ops.cos: ("Cos", None),
    ops.tanh: ("Tanh", None),
    ops.erf: ("Erf", _erf),
    nn.sigmoid: ("Sigmoid", None),
    ops.tan: ("Tan", lambda x: sin(x) / cos(x)),
    ops.arcsin: ("Asin", lambda x: _arctan2(x, sqrt((1 - x) * (1 + x)))),
    ops.arccos: ("Acos", lambda x: _arctan2(sqrt((1 - x) * (1 + x)), x)),
    ops.arctan: ("Atan", _arctan),
    ops.sinh: ("Sinh", _sinh),
    ops.cosh: ("Cosh", lambda x: _hyperbolic(x, 1)),
    ops.arcsinh: ("Asinh", _arcsinh),
    ops.arccosh: ("Acosh", _arccosh),
    ops.arctanh: ("Atanh", lambda x: (log1p(x) - log1p(-x)) / 2),
}


def _by_formula(formula: Formula) -> Rule:
    return lambda _out, *inputs: widening(formula)(*inputs)


def _by_operator(kind: str, of_doubles: Formula | None) -> Rule:
    def convert(_out: TensorType, x: Value) -> Value:
        return of_doubles(x) if of_doubles and x.dtype == FLOAT64 else each(kind, x)

    return convert


RULES |= {op: _by_formula(formula) for op, formula in _FORMULAS.items()}
RULES |= {op: _by_operator(*how) for op, how in _OPERATORS.items()}
RULES[nn.relu] = lambda _out, x: each("Relu", x) if x.dtype.kind == "f" else None
RULES[nn.softmax] = lambda _out, x, *, axis: each("Softmax", x, axis=axis)
# In ONNX Runtime, `LogSoftmax` of doubles mistreats infinity, and `Softplus` of halves overflows.
RULES[nn.log_softmax] = lambda _out, x, *, axis: (
    each("LogSoftmax", x, axis=axis) if is_single(x) else None
)
RULES[nn.softplus] = lambda _out, x: each("Softplus", x) if x.dtype == FLOAT32 else None
