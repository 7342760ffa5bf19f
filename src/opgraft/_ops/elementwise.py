"""Elementwise ops. A rule's underscored parameters are the operands that need not be saved."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._core.namespace import namespace_of
from opgraft._core.op import BUILT_IN, ZERO, Op, Rule, built_in, composite, primitive
from opgraft._core.types import (
    BOOL,
    FLOAT64,
    INT32,
    SCALARS,
    DType,
    Tensor,
    TensorType,
    broadcast_shapes,
)
from opgraft._graph.ir import Value
from opgraft._ops.chain import PRODUCT_RULE, QUOTIENT_RULE, over, times
from opgraft._ops.samples import Draw, complexes, integers, mask, positive, real, unit

ANY, POSITIVE, UNIT = real(3, 21), positive(3, 21), unit(3, 21)
WHOLE, SMALL = integers(3, 21, low=-40, high=40), integers(21, low=1, high=6)


def _same(dtype: DType) -> DType:
    return dtype


def _boolean(_dtype: DType) -> DType:
    return BOOL


def _real_part(dtype: DType) -> DType:
    return numpy.finfo(dtype).dtype if dtype.kind == "c" else dtype


def _broadcasting(result_dtype: Callable[[DType], DType] = _same) -> Callable[..., TensorType]:
    def infer(*operands: TensorType, **_attrs: Any) -> TensorType:
        shape = broadcast_shapes(*(operand.shape for operand in operands))
        return TensorType(shape, result_dtype(operands[-1].dtype))

    return infer


def _ufunc(ufunc: Any, *rules: Rule, on: Any = ANY, gives: Callable[[DType], DType] = _same) -> Op:
    """An op whose kernel is a NumPy ufunc. Without rules its gradient is zero."""
    op = built_in(ufunc.__name__, ufunc, infer=_broadcasting(gives), elementwise=True)
    op.derive(*(rules or [ZERO] * ufunc.nin))
    if gives is _same:
        op.in_place = lambda x, *others: ufunc(x, *others, out=x)
    op.sample(*(on if isinstance(on, tuple) else (on, real(21))[: ufunc.nin]))
    return op


def _special(name: str, rule: Rule, on: Draw) -> Op:
    """An op whose kernel is in `scipy.special`, which is slow to import and rarely needed."""

    def kernel(x: Tensor) -> Tensor:
        function = getattr(importlib.import_module("scipy.special"), name)
        return function(x).astype(x.dtype, copy=False)

    op = built_in(name, kernel, infer=_broadcasting(), elementwise=True)
    op.derive(rule)
    op.sample(on)
    return op


def _passing(g: Tensor, _out: Tensor, *_operands: Tensor, **_attrs: Any) -> Tensor:
    return g


def _only(condition: Tensor, g: Tensor) -> Tensor:
    return where(condition, g, 0)


# Arithmetic.

add = _ufunc(numpy.add, _passing, _passing)
subtract = _ufunc(numpy.subtract, _passing, lambda g, _out, _x, _y: -g)
multiply = _ufunc(numpy.multiply, *PRODUCT_RULE)
divide = _ufunc(numpy.divide, *QUOTIENT_RULE, on=(ANY, positive(21)))
negative = _ufunc(numpy.negative, lambda g, _out, _x: -g)
square = _ufunc(numpy.square, lambda g, _out, x: times(g, 2 * x))
sqrt = _ufunc(numpy.sqrt, lambda g, out, _x: over(g, 2 * out), on=POSITIVE)
cbrt = _ufunc(numpy.cbrt, lambda g, out, _x: over(g, 3 * out * out), on=POSITIVE)
reciprocal = _ufunc(numpy.reciprocal, lambda g, out, _x: -times(times(g, out), out), on=POSITIVE)


def _as_written(x: Tensor) -> Tensor:
    """The Python number that a graph has made a value of, so that a rule can treat both alike."""
    is_filled = isinstance(x, Value) and x.node.op is BUILT_IN["full"] and not x.shape
    return x.node.attrs["value"] if is_filled and type(x.node.attrs["value"]) in SCALARS else x


def _power_by_base(g: Tensor, _out: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if not hasattr(y := _as_written(y), "dtype"):
        return ZERO if y == 0 else times(g, y * x ** (y - 1))
    return times(g, times(y, x ** (y - 1)))


def _power_by_exponent(g: Tensor, out: Tensor, x: Tensor, _y: Tensor) -> Tensor:
    if not hasattr(x, "dtype"):
        return times(times(g, out), numpy.log(x).item() if x != 0 else 0)
    return times(times(g, out), log(where(equal(x, 0), 1, x)))


def cosine(side: Tensor, radius: Tensor) -> Tensor:
    """`side / radius`, which is 0 at the origin and tends to the sign of an infinite side."""
    if not hasattr(side, "dtype"):
        return over(side, radius)
    return where(isinf(side), sign(side), over(side, radius))


power = _ufunc(numpy.power, _power_by_base, _power_by_exponent, on=(POSITIVE, real(21)))
power.sample(ANY, 3)
power.sample(POSITIVE, -0.5)
power.sample(2.0, ANY)
floor_divide = _ufunc(numpy.floor_divide, on=(WHOLE, SMALL))
remainder = _ufunc(
    numpy.remainder,
    _passing,
    lambda g, _out, x, y: -times(g, floor_divide(x, y)),
    on=(ANY, positive(21)),
)
fmod = _ufunc(
    numpy.fmod, _passing, lambda g, _out, x, y: -times(g, trunc(x / y)), on=(ANY, positive(21))
)
hypot = _ufunc(
    numpy.hypot,
    lambda g, out, x, _y: times(g, cosine(x, out)),
    lambda g, out, _x, y: times(g, cosine(y, out)),
)
copysign = _ufunc(numpy.copysign, lambda g, out, x, _y: times(g, sign(x) * sign(out)), ZERO)

# Exponentials and logarithms.

exp = _ufunc(numpy.exp, lambda g, out, _x: times(g, out))
exp2 = _ufunc(numpy.exp2, lambda g, out, _x: times(g, out * math.log(2)))
expm1 = _ufunc(numpy.expm1, lambda g, _out, x: times(g, exp(x)))
log = _ufunc(numpy.log, lambda g, _out, x: over(g, x), on=POSITIVE)
log2 = _ufunc(numpy.log2, lambda g, _out, x: over(g / math.log(2), x), on=POSITIVE)
log10 = _ufunc(numpy.log10, lambda g, _out, x: over(g / math.log(10), x), on=POSITIVE)
log1p = _ufunc(numpy.log1p, lambda g, _out, x: over(g, 1 + x), on=POSITIVE)


def _log_of_sum(ufunc: numpy.ufunc, power: Op) -> Op:
    def share(g: Tensor, own: Tensor, other: Tensor) -> Tensor:
        """`g * power(own - out)`, although `out` may have lost the difference."""
        gap = other - own
        gap = where(isnan(gap) & equal(own, other), 0, gap)
        weight = power(-maximum(gap, 0))
        return times(g, weight / (weight + power(where(gap < 0, gap, 0))))

    return _ufunc(ufunc, lambda g, _out, x, y: share(g, x, y), lambda g, _out, x, y: share(g, y, x))


logaddexp, logaddexp2 = _log_of_sum(numpy.logaddexp, exp), _log_of_sum(numpy.logaddexp2, exp2)

# Trigonometry.


def _turn(g: Tensor, side: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """`g * side / (x * x + y * y)`, without the squares, which leave the range of floats early."""
    radius = hypot(y, x)
    return times(g, over(over(side, radius), radius))


sin = _ufunc(numpy.sin, lambda g, _out, x: times(g, cos(x)))
cos = _ufunc(numpy.cos, lambda g, _out, x: -times(g, sin(x)))
tan = _ufunc(numpy.tan, lambda g, out, _x: times(g, 1 + out * out), on=UNIT)
arcsin = _ufunc(numpy.arcsin, lambda g, _out, x: over(g, sqrt((1 - x) * (1 + x))), on=UNIT)
arccos = _ufunc(numpy.arccos, lambda g, _out, x: -over(g, sqrt((1 - x) * (1 + x))), on=UNIT)
arctan = _ufunc(numpy.arctan, lambda g, _out, x: over(g, 1 + x * x))
arctan2 = _ufunc(
    numpy.arctan2,
    lambda g, _out, y, x: _turn(g, x, y, x),
    lambda g, _out, y, x: _turn(g, -y, y, x),
)
sinh = _ufunc(numpy.sinh, lambda g, _out, x: times(g, cosh(x)))
cosh = _ufunc(numpy.cosh, lambda g, _out, x: times(g, sinh(x)))
tanh = _ufunc(numpy.tanh, lambda g, out, _x: times(g, 1 - out * out))
arcsinh = _ufunc(numpy.arcsinh, lambda g, out, _x: over(g, cosh(out)))
arccosh = _ufunc(numpy.arccosh, lambda g, out, _x: over(g, sinh(out)), on=real(21, low=1.2, high=3))
arctanh = _ufunc(numpy.arctanh, lambda g, _out, x: over(g, (1 - x) * (1 + x)), on=UNIT)

# Special functions.

_HALF_ROOT_PI = math.sqrt(math.pi) / 2
erf = _special("erf", lambda g, _out, x: times(g, exp(-x * x) / _HALF_ROOT_PI), ANY)
erfinv = _special("erfinv", lambda g, out, _x: times(g, exp(out * out) * _HALF_ROOT_PI), UNIT)
gamma = _special("gamma", lambda g, out, x: times(g, out * polygamma(x, order=0)), POSITIVE)
gammaln = _special("gammaln", lambda g, _out, x: times(g, polygamma(x, order=0)), POSITIVE)


@primitive(infer=_broadcasting(), elementwise=True)
def polygamma(x: Tensor, *, order: int) -> Tensor:
    from scipy import special

    result = special.polygamma(order, x) if order else special.digamma(x)
    return result.astype(x.dtype, copy=False)


polygamma.derive(lambda g, _out, x, *, order: times(g, polygamma(x, order=order + 1)))
polygamma.sample(POSITIVE, order=0)

# Steps and comparisons. On a tie the first operand gets the gradient, as in MXNet.

floor, ceil, trunc = _ufunc(numpy.floor), _ufunc(numpy.ceil), _ufunc(numpy.trunc)
rint = _ufunc(numpy.rint)


def _sign_rule(g: Tensor, out: Tensor, x: Tensor) -> Tensor:
    if x.dtype.kind != "c":
        return ZERO
    turn = where(equal(x, 0), 0, g - conjugate(times(g, out * out)))
    return over(turn, cast(2 * absolute(x), dtype=x.dtype))


def _absolute_rule(g: Tensor, _out: Tensor, x: Tensor) -> Tensor:
    if x.dtype.kind != "c":
        return times(g, sign(x))
    return times(cast(g, dtype=x.dtype), conjugate(sign(x)))


sign = _ufunc(numpy.sign, _sign_rule)
absolute = _ufunc(numpy.absolute, _absolute_rule, gives=_real_part)
maximum = _ufunc(
    numpy.maximum, lambda g, _out, x, y: _only(x >= y, g), lambda g, _out, x, y: _only(x < y, g)
)
minimum = _ufunc(
    numpy.minimum, lambda g, _out, x, y: _only(x <= y, g), lambda g, _out, x, y: _only(x > y, g)
)
equal = _ufunc(numpy.equal, on=(WHOLE, SMALL), gives=_boolean)
not_equal = _ufunc(numpy.not_equal, on=(WHOLE, SMALL), gives=_boolean)
less, less_equal = _ufunc(numpy.less, gives=_boolean), _ufunc(numpy.less_equal, gives=_boolean)
greater = _ufunc(numpy.greater, gives=_boolean)
greater_equal = _ufunc(numpy.greater_equal, gives=_boolean)
isnan, isinf = _ufunc(numpy.isnan, gives=_boolean), _ufunc(numpy.isinf, gives=_boolean)
isfinite = _ufunc(numpy.isfinite, gives=_boolean)

# Bits, and the logic of booleans.

bitwise_and = _ufunc(numpy.bitwise_and, on=(WHOLE, SMALL))
bitwise_or = _ufunc(numpy.bitwise_or, on=(mask(3, 21), mask(21)))
bitwise_xor = _ufunc(numpy.bitwise_xor, on=(WHOLE, SMALL))
invert = _ufunc(numpy.invert, on=WHOLE)
left_shift = _ufunc(numpy.left_shift, on=(WHOLE, SMALL))
right_shift = _ufunc(numpy.right_shift, on=(WHOLE, SMALL))

where = built_in("where", numpy.where, infer=_broadcasting(), elementwise=True)
where.derive(
    ZERO,
    lambda g, _out, condition, _x, _y: where(condition, g, 0),
    lambda g, _out, condition, _x, _y: where(condition, 0, g),
)
where.sample(mask(3, 21), ANY, real(21))
where.sample(mask(3, 1), ANY, 0.5)

# Complex numbers. See `conjugated` for the convention that these rules follow.

conjugate = _ufunc(numpy.conjugate, lambda g, _out, _x: conjugate(g), on=complexes(5))
real_part = built_in("real", numpy.real, infer=_broadcasting(_real_part), elementwise=True)
real_part.derive(_passing)
real_part.sample(complexes(5))
imaginary_part = built_in("imag", numpy.imag, infer=_broadcasting(_real_part), elementwise=True)
imaginary_part.derive(
    lambda g, _out, _x: cast(g, dtype=_x.dtype) * -1j if _x.dtype.kind == "c" else ZERO
)
imaginary_part.sample(complexes(5))


@primitive(infer=_broadcasting(lambda dtype: numpy.result_type(dtype, 1j)), elementwise=True)
def complex_of(real: Tensor, imaginary: Tensor) -> Tensor:
    """Arithmetic would spread a NaN or an infinity from one part to the other."""
    xp = namespace_of(real if hasattr(real, "dtype") else imaginary)
    both = xp.array(real + imaginary * 1j)
    both.real[...], both.imag[...] = real, imaginary
    return both


complex_of.derive(_passing, lambda g, _out, _x, _y: -imaginary_part(g))
complex_of.sample(real(5), real(5))
for _op in sign, absolute, exp, log, sqrt, tanh:
    _op.sample(complexes(5))
multiply.sample(complexes(5), complexes(5))

# Changing the dtype, and steering gradients.


@primitive(infer=lambda x, *, dtype: TensorType(x.shape, dtype), elementwise=True)
def cast(x: Tensor, *, dtype: DType) -> Tensor:
    if x.dtype.kind == "c" and dtype.kind not in "cb":
        x = x.real
    return x.astype(dtype, copy=False)


cast.derive(
    lambda g, _out, _x, *, dtype: g if dtype.kind in "fc" or _x.dtype.kind in "iu" else ZERO
)
cast.sample(ANY, dtype=FLOAT64)
cast.sample(ANY, dtype=INT32)
cast.sample(WHOLE, dtype=BOOL)
cast.sample(mask(21), dtype=FLOAT64)


def astype(x: Tensor, dtype: DType) -> Tensor:
    """`x` itself if it has `dtype` already."""
    return x if x.dtype == dtype else cast(x, dtype=dtype)


def _unchanged(name: str, rule: Rule) -> Op:
    op = built_in(name, lambda x: x, decompose=lambda x: x, infer=lambda x: x)
    op.derive(rule)
    op.sample(ANY)
    return op


identity = _unchanged("identity", _passing)
identity.put_back = lambda _x, part: part
stop_gradient = _unchanged("stop_gradient", ZERO)
detach = _unchanged("detach", None)


@composite(infer=lambda _old, new: new)
def overwrite(_old: Tensor, new: Tensor) -> Tensor:
    """A write that is not recorded: the array takes new values and keeps its gradient's path."""
    return new


overwrite.derive(_passing, None)
overwrite.sample(ANY, ANY)
