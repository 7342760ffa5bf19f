"""Logarithms and inverse hyperbolic functions, all from `x = 2^e * m` with an `m` near 1."""

from __future__ import annotations

import math
from collections.abc import Callable

from opgraft._cpu.builder import Register
from opgraft._cpu.vecmath.branches import all_mended
from opgraft._cpu.vecmath.coefficients import LOG, LOG10_2, LOG_2, LONG_LOG, TWO_THIRDS
from opgraft._cpu.vecmath.exponentials import exp, exp2
from opgraft._cpu.vecmath.floats import (
    bits_of,
    constant,
    copysign,
    fabs,
    fma,
    format_of,
    from_bits,
    head,
    polynomial,
    power_of_two,
    sqrt,
)


def decomposed_normal(x: Register) -> tuple[Register, Register]:
    form = format_of(x)
    one, lowest, magic = (bits_of(constant(each, x)) for each in (1, math.sqrt(0.5), form.magic))
    bits = bits_of(x) + (one - lowest)  # The exponent steps up at the root of 2.
    e = from_bits((bits >> form.mantissa) | magic) - (form.magic + form.bias)
    return e, from_bits((bits & (2**form.mantissa - 1)) + lowest)


def decomposed(x: Register) -> list[Register]:
    """`e` and `m`. If the logarithm is infinite or NaN, then so is `e`, and `m` is still near 1."""
    form = format_of(x)
    smallest = 2.0 ** (1 - form.bias)

    def unusual() -> tuple[Register, Register]:
        e, m = decomposed_normal(x * 2.0**form.mantissa)
        special = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
        return ((x > 0) & (x < 1)).select(e - form.mantissa, special), m

    return all_mended(decomposed_normal(x), ~((x >= smallest) & (x < math.inf)), unusual)


def _near_one(f: Register, start: Register, m: Register | None = None) -> Register:
    """`start + log(1 + f) - f`. The logarithm is `2 * artanh(s)`, and `2 * s` is `f - s * f`.

    If `m = 1 + f` is known before `f`, the division need not wait.
    """
    s = f / (f + 2 if m is None else m + 1)
    z = s * s
    return fma(s, fma(z, polynomial(z, LOG), -f), start)


def _natural(e: Register, f: Register, m: Register | None = None) -> Register:
    high, low = LOG_2[e.dtype.itemsize]
    return fma(e, high, _near_one(f, fma(e, low, f), m))


def _binary(e: Register, f: Register, m: Register | None = None) -> Register:
    return fma(_near_one(f, f, m), 1 / math.log(2), e)


def log(x: Register) -> Register:
    e, m = decomposed(x)
    return _natural(e, m - 1, m)


def log2(x: Register) -> Register:
    e, m = decomposed(x)
    return _binary(e, m - 1, m)


def log10(x: Register) -> Register:
    (e, m), (high, low) = decomposed(x), LOG10_2[x.dtype.itemsize]
    return fma(e, high, fma(_near_one(f := m - 1, f, m), math.log10(math.e), e * low))


def long_log(x: Register) -> tuple[Register, Register]:
    """The logarithm of a positive, finite float64 to 62 bits: the first 26, and a small rest."""
    e, m = decomposed(x)
    f = m - 1
    s, inverse = f / (m + 1), 1 / (m + 1)
    # Unrounded, `s` is `short + rest`, and the series' first two terms are exact for `short`.
    short, f_head = head(s, 14), head(f, 26)
    rest = fma(-short, f - f_head, fma(-short, f_head, fma(short, -2, f))) * inverse
    cube = short * short * short
    (log_high, log_low), (high, low) = LOG_2[8], TWO_THIRDS[8]
    first = head(fma(cube, high, fma(short, 2, e * log_high)), 26)
    left_over = fma(cube, high, fma(short, 2, fma(e, log_high, -first)))
    z = s * s
    small = fma(z * z * s, polynomial(z, LONG_LOG), left_over + fma(e, log_low, cube * low))
    slope = fma(fma(short, s + short, z), 2 / 3, 2)  # Of those two terms, from `short` to `s`.
    return first, fma(rest, slope, small)


def _decomposed_above_one(x: Register) -> tuple[Register, Register]:
    """`e` and `m - 1` for `1 + x`, with the bits of `x` that this sum rounds away."""
    e, m = decomposed(x + 1)
    scale = power_of_two(-e)
    return e, (fabs(e) < 64).select(fma(x, scale, scale - 1), m - 1)


def log1p(x: Register) -> Register:
    return copysign(_natural(*_decomposed_above_one(x)), x)


def _area(x: Register, excess: Register) -> Register:
    """`log1p(excess)`, where `excess` tends to `2 * x` but overflows long before."""
    is_large = x > 2.0 ** (format_of(x).mantissa + 2)
    e, f = _decomposed_above_one(is_large.select(x, excess))
    return _natural(is_large.select(e + 1, e), f)


def arcsinh(x: Register) -> Register:
    size = fabs(x)
    return copysign(_area(size, size + x * x / (1 + sqrt(fma(x, x, 1)))), x)


def arccosh(x: Register) -> Register:
    above = (x < 1).select(math.nan, x - 1)
    return _area(x, above + sqrt(fma(above, above, above + above)))


def arctanh(x: Register) -> Register:
    size = fabs(x)
    return copysign(_natural(*_decomposed_above_one((size + size) / (1 - size))) * 0.5, x)


def _log_of_sum(
    x: Register,
    y: Register,
    power: Callable[[Register], Register],
    logarithm: Callable[[Register, Register], Register],
) -> Register:
    ratio = power(x.equals(y).select(0, -fabs(x - y)))  # Equal infinities have no difference.
    is_halved = ratio > math.sqrt(2) - 1
    e, f = is_halved.select(constant(1, x), 0), is_halved.select(fma(ratio, 0.5, -0.5), ratio)
    return (x > y).select(x, y) + logarithm(e, f)


def logaddexp(x: Register, y: Register) -> Register:
    return _log_of_sum(x, y, exp, _natural)


def logaddexp2(x: Register, y: Register) -> Register:
    return _log_of_sum(x, y, exp2, _binary)
