"""Exponentials and hyperbolic functions, all from `exp(x) = 2^n * (1 + q)` with a small `q`."""

from __future__ import annotations

import math

from opgraft._cpu.builder import Register
from opgraft._cpu.vecmath.branches import mended
from opgraft._cpu.vecmath.coefficients import EXP, LOG_2
from opgraft._cpu.vecmath.floats import (
    at_least,
    at_most,
    copysign,
    fabs,
    fma,
    format_of,
    ldexp,
    nearest,
    polynomial,
    power_of_two,
)

_LOG_2 = math.log(2)


def _reduced(x: Register) -> tuple[Register, Register]:
    """A whole `n` and a small `r` with `x = n * log(2) + r`."""
    n, (high, low) = nearest(x, 1 / _LOG_2), LOG_2[x.dtype.itemsize]
    return n, fma(n, -low, fma(n, -high, x))


def _small_expm1(r: Register) -> Register:
    return fma(r * r, polynomial(r, EXP), r)


def split_exp(x: Register, tail: Register | None = None) -> tuple[Register, Register]:
    """`n` and `q` for `x + tail`. It takes a step more than `exp` does, to round only once."""
    high, low = LOG_2[x.dtype.itemsize]
    n = nearest(x if tail is None else x + tail, 1 / _LOG_2)
    exact, rest = fma(n, -high, x), n * -low if tail is None else fma(n, -low, tail)
    r = exact + rest
    return n, exact + fma(r * r, polynomial(r, EXP), rest)


def _is_extreme(n: Register) -> Register:
    return fabs(n) > format_of(n).bias - 8


def _scaled_at_extremes(n: Register, q: Register) -> Register:
    form = format_of(n)
    vanishes, overflows = n < -(form.bias + form.mantissa), n > form.bias + 1
    # Computing a zero by way of subnormals is very slow, and masked softmaxes are full of them.
    result = ldexp(q + 1, vanishes.select(0, n))
    return vanishes.select(0, overflows.select(math.inf, result))


def scaled(n: Register, q: Register) -> Register:
    """`2^n * (1 + q)`. If `n` is far out of range, `q` may be anything."""
    scale = power_of_two(n)
    return mended(fma(q, scale, scale), _is_extreme(n), lambda: _scaled_at_extremes(n, q))


def exp(x: Register) -> Register:
    n, r = _reduced(x)
    return scaled(n, _small_expm1(r))


def exp2(x: Register) -> Register:
    n = nearest(x)
    return scaled(n, _small_expm1((x - n) * _LOG_2))


def expm1(x: Register) -> Register:
    n, q = split_exp(at_least(x, -(format_of(x).mantissa + 3) * _LOG_2))
    scale = power_of_two(n)
    usual = copysign(fma(scale, q, scale - 1), x)
    return mended(usual, _is_extreme(n), lambda: _scaled_at_extremes(n, q))


def _hyperbolic(x: Register, sign: int) -> Register:
    """`(exp(|x|) + sign * exp(-|x|)) / 2`, from the even and odd terms of one polynomial."""
    n, r = _reduced(fabs(x))
    z = r * r
    even = z * polynomial(z, EXP, slice(0, None, 2))
    odd = fma(r * z, polynomial(z, EXP, slice(1, None, 2)), r)
    up, down = power_of_two(n - 1), power_of_two(-1 - n)
    value, slope = (up + down, up - down)[::sign]
    usual = value + fma(slope, odd, value * even)
    return mended(usual, _is_extreme(n), lambda: _scaled_at_extremes(n - 1, even + odd))


def sinh(x: Register) -> Register:
    return copysign(_hyperbolic(x, -1), x)


def cosh(x: Register) -> Register:
    return _hyperbolic(x, 1)


def tanh(x: Register) -> Register:
    saturated = (format_of(x).mantissa + 4) * _LOG_2
    n, r = _reduced(at_most(fabs(x) * 2, saturated))
    scale = power_of_two(n)
    grown = fma(scale, _small_expm1(r), scale - 1)
    return copysign(grown / (grown + 2), x)
