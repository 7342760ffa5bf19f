"""Elementwise ops on complex numbers, written in real ops on their two parts.

Each result is NumPy's to a few ulp of its modulus, on the same side of a branch cut, and finite or
NaN where NumPy's is. Every op used here is one that code is generated for.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable

import numpy

from opgraft._core.op import Op
from opgraft._core.types import BOOL, SCALARS, DType, Tensor, broadcasts_to
from opgraft._graph.ir import Value
from opgraft._ops import elementwise as real
from opgraft._ops.chain import over, times
from opgraft._ops.create import full, full_like
from opgraft._ops.elementwise import absolute, astype, copysign, equal, isinf, isnan, where

Pair = tuple[Tensor, Tensor]

_MOST_MULTIPLIED = 99  # NumPy multiplies out whole powers up to this one.
_TANH_SATURATES = 20
_PAST_SUBNORMALS = 2.0**60  # A factor that gives the least modulus all its digits.


def split(op: Op, *operands: Pair | Tensor, **attrs: DType) -> Pair | Tensor:
    """The result of `op`, or NotImplemented. A complex tensor is a pair of one shape and dtype.

    A real operand counts as complex, unless it is a condition.
    """
    if op is real.where:
        return _where(operands[0], *map(_paired, operands[1:]))
    return _RULES[op](*map(_paired, operands), **attrs) if op in _RULES else NotImplemented


def _paired(x: Pair | Tensor) -> Pair:
    return x if isinstance(x, tuple) else (x, full_like(x, 0))


def _one(like: Pair) -> Pair:
    return _paired(full_like(like[0], 1))


def _each(function: Callable[..., Tensor]) -> Callable[..., Pair]:
    return lambda *pairs: (function(*(z[0] for z in pairs)), function(*(z[1] for z in pairs)))


def _where(condition: Tensor, z: Pair, w: Pair) -> Pair:
    return where(condition, z[0], w[0]), where(condition, z[1], w[1])


def _cast(z: Pair, *, dtype: DType) -> Pair | Tensor:
    if dtype.kind == "c":
        return tuple(astype(part, numpy.finfo(dtype).dtype) for part in z)
    return ~_is_zero(z) if dtype == BOOL else astype(z[0], dtype)


# Conditions.


def _is_zero(z: Pair) -> Tensor:
    return equal(z[0], 0) & equal(z[1], 0)


def _is_nan(z: Pair) -> Tensor:
    return isnan(z[0]) | isnan(z[1])


def _is_infinite(z: Pair) -> Tensor:
    return isinf(z[0]) | isinf(z[1])


def _equal(z: Pair, w: Pair) -> Tensor:
    return equal(z[0], w[0]) & equal(z[1], w[1])


# Arithmetic.


def _scaled(z: Pair, factor: float) -> Pair:
    return z[0] * factor, z[1] * factor


def _multiply(z: Pair, w: Pair) -> Pair:
    (a, b), (c, d) = z, w
    return a * c - b * d, a * d + b * c


def _smith(w: Pair) -> tuple[Tensor, Tensor, Tensor]:
    """Whether the real part is the larger; the smaller over the larger; `|w|^2` over the larger."""
    is_flat = absolute(w[0]) >= absolute(w[1])
    larger, smaller = _where(is_flat, w, w[::-1])
    ratio = smaller / larger
    return is_flat, ratio, larger + smaller * ratio


def _divide(z: Pair, w: Pair) -> Pair:
    (a, b), (is_flat, ratio, size) = z, _smith(w)
    a_part, b_part = a * ratio, b * ratio
    turned = _where(is_flat, (a + b_part, b - a_part), (a_part + b, b_part - a))
    is_by_zero = _is_zero(w)
    (re, im), scale = _where(is_by_zero, z, turned), where(is_by_zero, math.inf, 1 / size)
    return re * scale, im * scale


def _reciprocal(z: Pair) -> Pair:
    is_flat, ratio, size = _smith(z)
    return where(is_flat, 1, ratio) / size, -where(is_flat, ratio, 1) / size


def _zero_if_nan(result: Pair, is_zero: Tensor) -> Pair:
    return _where(_is_nan(result) & is_zero, (0, 0), result)


def _sign(z: Pair) -> Pair:
    a, b = _where(absolute(z[0]) + absolute(z[1]) < 1, _scaled(z, _PAST_SUBNORMALS), z)
    size = real.hypot(a, b)
    axis = _where(isinf(a), (copysign(1, a), 0), (0, copysign(1, b)))
    is_on_axis = isinf(size) & ~(isinf(a) & isinf(b))
    return _where(equal(size, 0), (0, 0), _where(is_on_axis, axis, (a / size, b / size)))


def _sqrt(z: Pair) -> Pair:
    a, b = z
    # The modulus may neither overflow nor lose digits as a subnormal number.
    root_of_scale = where(absolute(a) + absolute(b) > 1, full_like(a, 0.5), _PAST_SUBNORMALS**0.5)
    scale = root_of_scale * root_of_scale
    mean = (absolute(a * scale) + real.hypot(a * scale, b * scale)) * 0.5
    larger = where(isinf(b), math.inf, real.sqrt(mean) / root_of_scale)
    smaller = where(isinf(b) | equal(b, 0), absolute(b), absolute(b) / (larger + larger))
    re, im = _where(a >= 0, (larger, smaller), (smaller, larger))
    return re, copysign(im, b)


# Exponentials and logarithms.


def _is_near_overflow(exponent: Tensor) -> Tensor:
    return exponent > math.floor(math.log(numpy.finfo(exponent.dtype).max))


def _exp(z: Pair) -> Pair:
    a, b = z
    is_large = _is_near_overflow(a)  # A part may be finite although the modulus is not.
    size = real.exp(where(is_large, a * 0.5, a))
    again = where(is_large, size, 1)
    angle = where(equal(a, -math.inf) & ~real.isfinite(b), 0, b)
    im = where(equal(b, 0), b, size * real.sin(angle) * again)
    return size * real.cos(angle) * again, im


def _expm1(z: Pair) -> Pair:
    (a, b), half_sine = z, real.sin(z[1] * 0.5)
    return real.expm1(a) * real.cos(b) - 2 * half_sine * half_sine, real.exp(a) * real.sin(b)


def _log(z: Pair) -> Pair:
    a, b = map(absolute, z)
    larger, smaller = real.maximum(a, b), real.minimum(a, b)
    ratio = where(equal(a, b), 1, smaller / larger)
    is_near_one = (larger > 0.5) & (larger < 2)  # There the modulus would round the result away.
    excess = where(is_near_one, (larger - 1) * (larger + 1) + smaller * smaller, ratio * ratio)
    re = where(is_near_one, 0, real.log(larger)) + real.log1p(excess) * 0.5
    return where(_is_infinite(z), math.inf, re), real.arctan2(z[1], z[0])


# Powers.


def _constant(x: Tensor) -> float | None:
    """The number that `x` is known to be filled with."""
    if isinstance(x, Value):
        is_filled = x.node.op is full and type(x.node.attrs["value"]) in SCALARS
        return x.node.attrs["value"] if is_filled else None
    return x.item() if isinstance(x, numpy.ndarray | numpy.generic) and x.size == 1 else None


def _squares(z: Pair, count: int) -> list[Pair]:
    return list(itertools.accumulate(range(count - 1), lambda w, _: _multiply(w, w), initial=z))


def _constant_power(z: Pair, n: int) -> Pair:
    """NumPy's products in NumPy's order, so that infinities turn into NaN just as there."""
    one, squares = _one(z), _squares(z, abs(n).bit_length())
    factors = [square for bit, square in enumerate(squares) if (abs(n) >> bit) & 1]
    result = functools.reduce(_multiply, factors if n in (1, 2, 3) else [one, *factors])
    return _divide(one, result) if n < 0 else result


def _whole_power(z: Pair, n: Tensor) -> Pair:
    """The same, where each element has an exponent of its own."""
    result = one = _one(z)
    left = absolute(n)
    for square in _squares(z, _MOST_MULTIPLIED.bit_length()):
        half = real.floor(left * 0.5)
        result, left = _where(left > half + half, _multiply(result, square), result), half
    for small in 1, 2, 3:
        result = _where(equal(n, small), _constant_power(z, small), result)
    return _where(n < 0, _divide(one, result), result)


def _direction(z: Pair) -> Pair:
    """What C multiplies in place of `z`, to recover an infinite product from two NaNs."""
    is_infinite = _is_infinite(z)
    return _each(lambda x: where(isinf(x), real.sign(x), where(is_infinite | isnan(x), 0, x)))(z)


def _any_power(z: Pair, w: Pair) -> Pair:
    logarithm = _log(z)
    re, im = _multiply(w, logarithm)
    is_lost = isnan(re) & isnan(im) & (_is_infinite(w) | _is_infinite(logarithm))
    vanishes = is_lost & (_multiply(_direction(w), _direction(logarithm))[0] < 0)
    return _exp((where(vanishes, -math.inf, re), im))


def _power(z: Pair, w: Pair) -> Pair:
    n, imaginary = map(_constant, w)
    if n is None or imaginary is None or not broadcasts_to(w[0].shape, z[0].shape):
        is_whole = equal(w[1], 0) & equal(real.floor(w[0]), w[0])
        is_multiplied = is_whole & (absolute(w[0]) <= _MOST_MULTIPLIED)
        result = _where(is_multiplied, _whole_power(z, w[0]), _any_power(z, w))
    elif imaginary == 0 and n in range(-_MOST_MULTIPLIED, _MOST_MULTIPLIED + 1):
        result = _constant_power(z, int(n))
    else:
        result = _any_power(z, w)
    of_zero = where(w[0] > 0, full_like(w[0], 0), math.nan)
    return _where(_is_zero(w), (1, 0), _where(_is_zero(z), (of_zero, of_zero), result))


# Hyperbolic functions, and the circular ones that are those turned by a right angle.


def _hyperbolic(z: Pair, *, is_odd: bool) -> Pair:
    a, b = z
    is_large = _is_near_overflow(absolute(a))
    again = where(is_large, real.exp(absolute(a) * 0.5), 1)
    half = again * 0.5
    sinh, cosh = _where(is_large, (copysign(half, a), half), (real.sinh(a), real.cosh(a)))
    value, slope = (sinh, cosh) if is_odd else (cosh, sinh)
    im = where(equal(b, 0), b * copysign(1, slope), slope * real.sin(b) * again)
    return value * real.cos(b) * again, im


def _tanh(z: Pair) -> Pair:
    a, b = z
    size = real.minimum(absolute(a), _TANH_SATURATES)
    angle = where(isinf(a) & ~real.isfinite(b), 0, b)
    sinh, cos = real.sinh(size), real.cos(angle)
    divisor = sinh * sinh + cos * cos
    re = where(equal(size, _TANH_SATURATES) & ~isnan(cos), 1, sinh * real.cosh(size) / divisor)
    im = real.sin(angle) * cos / divisor * real.exp(2 * (size - absolute(a)))
    return copysign(re, a), where(equal(b, 0), b, im)


def _times_i(z: Pair) -> Pair:
    return -z[1], z[0]


def _over_i(z: Pair) -> Pair:
    return z[1], -z[0]


_RULES: dict[Op, Callable[..., Pair | Tensor]] = {
    **{op: _each(op) for op in (real.add, real.subtract, real.negative, real.rint)},
    real.identity: lambda z: z,
    real.cast: _cast,
    real.complex_of: lambda z, w: (z[0], w[0]),
    real.real_part: lambda z: z[0],
    real.imaginary_part: lambda z: z[1],
    real.conjugate: lambda z: (z[0], -z[1]),
    real.absolute: lambda z: real.hypot(*z),
    real.sign: _sign,
    real.equal: _equal,
    real.not_equal: lambda z, w: ~_equal(z, w),
    real.isnan: _is_nan,
    real.isinf: _is_infinite,
    real.isfinite: lambda z: real.isfinite(z[0]) & real.isfinite(z[1]),
    real.multiply: _multiply,
    real.square: lambda z: _multiply(z, z),
    real.divide: _divide,
    real.reciprocal: _reciprocal,
    times: lambda z, w: _zero_if_nan(_multiply(z, w), _is_zero(z) | _is_zero(w)),
    over: lambda z, w: _zero_if_nan(_divide(z, w), _is_zero(z) | isinf(real.hypot(*w))),
    real.sqrt: _sqrt,
    real.power: _power,
    real.exp: _exp,
    real.exp2: lambda z: _exp(_scaled(z, math.log(2))),
    real.expm1: _expm1,
    real.log: _log,
    real.log2: lambda z: _scaled(_log(z), math.log2(math.e)),
    real.log10: lambda z: _scaled(_log(z), math.log10(math.e)),
    real.sinh: lambda z: _hyperbolic(z, is_odd=True),
    real.cosh: lambda z: _hyperbolic(z, is_odd=False),
    real.tanh: _tanh,
    real.sin: lambda z: _over_i(_hyperbolic(_times_i(z), is_odd=True)),
    real.cos: lambda z: _hyperbolic(_times_i(z), is_odd=False),
    real.tan: lambda z: _over_i(_tanh(_times_i(z))),
}
