"""Elementary functions as straight-line code on vectors, for float32 and float64.

Each is within a few ulp over its whole range, and right for NaN, infinities and subnormals.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy

from opgraft._core.types import DType
from opgraft._cpu.builder import Register


class _Format(NamedTuple):
    integer: DType
    mantissa: int  # Bits.
    bias: int
    exp_terms: int  # Of the series for exp and for log that reach full precision.
    log_terms: int

    @property
    def ln2(self) -> tuple[float, float]:
        """Two parts, the first short enough that multiplying it by an exponent is exact."""
        scale = 2 ** (self.mantissa - self.bias.bit_length() - 2)
        high = round(math.log(2) * scale) / scale
        return high, float(Decimal(2).ln() - Decimal(high))


_FORMATS = {
    4: _Format(numpy.dtype("int32"), 23, 127, 7, 4),
    8: _Format(numpy.dtype("int64"), 52, 1023, 13, 10),
}


def _format(x: Register) -> _Format:
    return _FORMATS[x.dtype.itemsize]


def _fma(x: Register, factor: Register | float, term: Register | float) -> Register:
    return x.intrinsic("fmuladd", factor, term)


def _polynomial(x: Register, coefficients: Sequence[float]) -> Register:
    """Horner's rule; the constant term comes first."""
    total = _fma(x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = _fma(x, total, coefficient)
    return total


def _at_most(x: Register, limit: float) -> Register:
    return (x > limit).select(limit, x)  # NaN stays.


def _split_exp(x: Register) -> tuple[Register, Register]:
    """An integer `n` and a small `q` with `exp(x) = 2^n * (1 + q)`."""
    form = _format(x)
    # Adding this leaves no bits for a fraction, so it rounds, and the low bits are the integer.
    magic = x.code.operand(1.5 * 2**form.mantissa, x.dtype)
    rounded = _fma(x, 1 / math.log(2), magic)
    n = rounded - magic
    r = _fma(n, -form.ln2[1], _fma(n, -form.ln2[0], x))
    series = _polynomial(r, [1 / math.factorial(k) for k in range(2, form.exp_terms + 1)])
    bits = rounded.converted("bitcast", form.integer) - magic.converted("bitcast", form.integer)
    return bits, _fma(r * r, series, r)


def _power_of_two(n: Register, like: Register) -> Register:
    form = _format(like)
    return ((n + form.bias) << form.mantissa).converted("bitcast", like.dtype)


def exp(x: Register) -> Register:
    form = _format(x)
    # Computing a zero by way of subnormals is very slow, and masked softmaxes are full of them.
    vanishes = x < -(form.bias + form.mantissa) * math.log(2)
    n, q = _split_exp(vanishes.select(0, _at_most(x, (form.bias + 2) * math.log(2))))
    half = n >> 1  # 2^n itself may be out of range where the result is not.
    first = _power_of_two(half, x)
    return vanishes.select(0, _fma(q, first, first) * _power_of_two(n - half, x))


def expm1(x: Register) -> Register:
    form = _format(x)
    lowest = -(form.mantissa + 3) * math.log(2)
    n, q = _split_exp((x < lowest).select(lowest, _at_most(x, (form.bias + 1.25) * math.log(2))))
    scale = _power_of_two(n - 1, x)
    is_tiny = x.intrinsic("fabs") < 2.0 ** -(form.mantissa + 1)
    return is_tiny.select(x, _fma(scale, q, scale - 0.5) * 2)


def tanh(x: Register) -> Register:
    saturated = (_format(x).mantissa + 4) * math.log(2)
    n, q = _split_exp(_at_most(x.intrinsic("fabs") * 2, saturated))
    scale = _power_of_two(n, x)
    grown = _fma(scale, q, scale - 1)
    return (grown / (grown + 2)).intrinsic("copysign", x)


def _split_log(x: Register) -> tuple[Register, Register]:
    """A whole `e` and a small `t` with `log(x) = e * log(2) + t`; `t` has the special cases."""
    form = _format(x)
    is_subnormal = x < 2.0 ** (1 - form.bias)
    bits = is_subnormal.select(x * 2.0**form.mantissa, x).converted("bitcast", form.integer)
    root_half = x.code.operand(math.sqrt(0.5), x.dtype).converted("bitcast", form.integer)
    exponent = (bits - root_half) >> form.mantissa
    f = (bits - (exponent << form.mantissa)).converted("bitcast", x.dtype) - 1
    s = f / (f + 2)  # log(1 + f) is 2 * artanh(s).
    z = s * s
    tail = z * _polynomial(z, [2 / (2 * k + 1) for k in range(1, form.log_terms + 1)])
    unusual = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
    t = ((x > 0) & (x < math.inf)).select(_fma(s, tail - f, f), unusual)
    e = exponent.converted("sitofp", x.dtype)
    return is_subnormal.select(e - form.mantissa, e), t


def log(x: Register) -> Register:
    (e, t), (high, low) = _split_log(x), _format(x).ln2
    return _fma(e, high, _fma(e, low, t))


def log2(x: Register) -> Register:
    e, t = _split_log(x)
    return _fma(t, 1 / math.log(2), e)


def log1p(x: Register) -> Register:
    rounded = x + 1
    lost = (x - (rounded - 1)) / rounded
    result = log(rounded) + ((rounded > 0) & (rounded < math.inf)).select(lost, 0)
    return rounded.equals(1).select(x, result)


@functools.cache
def _fitted(
    function: Callable[[float], float], low: float, high: float, degree: int
) -> list[float]:
    """A polynomial in the distance from the interval's middle that is close to `function` there."""
    middle, radius = (low + high) / 2, (high - low) / 2
    nodes = radius * numpy.cos(numpy.pi * (numpy.arange(64) + 0.5) / 64)
    values = [function(middle + node) for node in nodes]
    return list(numpy.polynomial.polynomial.polyfit(nodes, values, degree))


def _erf_over_x(square: float) -> float:
    return math.erf(math.sqrt(square)) / math.sqrt(square)


def _log_erfc(x: float) -> float:
    return math.log(math.erfc(x))


def erf(x: Register) -> Register:
    """For float32 only, in which the result is 1 from 4 on."""
    size = x.intrinsic("fabs")
    near = x * _polynomial(_fma(x, x, -0.5), _fitted(_erf_over_x, 0, 1, 6))
    far = 1 - exp(_polynomial(_at_most(size, 4) - 2.5, _fitted(_log_erfc, 1, 4, 9)))
    return (size < 1).select(near, far.intrinsic("copysign", x))
