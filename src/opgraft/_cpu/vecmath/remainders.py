"""Whole quotients and remainders of floats, with NumPy's results to the bit."""

from __future__ import annotations

import math

from opgraft._core.types import FLOAT64
from opgraft._cpu.builder import Register
from opgraft._cpu.vecmath.branches import mended_by_lane
from opgraft._cpu.vecmath.floats import (
    bits_of,
    constant,
    copysign,
    fabs,
    fma,
    from_bits,
    head,
    narrowed,
    nearest,
    rint,
    widened,
)


def _digits_and_exponent(x: Register) -> tuple[Register, Register]:
    exponent = (bits_of(x) >> 52).intrinsic("umax", 1)
    return bits_of(x) - ((exponent - 1) << 52), exponent


def _long_division(a: Register, b: Register) -> list[Register]:
    """The remainder of two float64 scalars without signs, eleven bits at a time."""
    code = a.code
    (digits, a_exponent), (divisor, b_exponent) = map(_digits_and_exponent, (a, b))
    is_defined = (a < math.inf) & (b > 0)
    result = code.variable(is_defined.select(a, math.nan), FLOAT64)
    with code.when(is_defined & (a >= b)):
        rest = code.variable(digits % divisor, digits.dtype)
        gap = code.variable(a_exponent - b_exponent, digits.dtype)
        with code.while_(lambda: gap.value > 0):
            step = gap.value.intrinsic("umin", 11)
            rest.value = (rest.value << step) % divisor
            gap.value -= step
        result.value = (
            rest.value.converted("sitofp", FLOAT64) * 2**-52 * from_bits(b_exponent << 52)
        )
    return [result.value]


def fmod(x: Register, y: Register) -> Register:
    a, b = fabs(widened(x)), fabs(widened(y))
    quotient, b_head = a / b, head(b, 26)
    n = nearest(quotient)
    rest = fma(n, b_head - b, fma(n, -b_head, a))  # For a short `n`, each step is exact.
    is_usual = (quotient < 2.0**25) & (a + b < 2.0**1023)
    rest = (rest < 0).select(rest + b, rest)
    (size,) = mended_by_lane([rest], ~is_usual, _long_division, a, b)
    return copysign(narrowed(size, x), x)


def _is_past_floor(rest: Register, y: Register) -> Register:
    return rest.differs(0) & ((rest < 0) ^ (y < 0))


def remainder(x: Register, y: Register) -> Register:
    rest = fmod(x, y)
    return copysign(_is_past_floor(rest, y).select(rest + y, rest), y)


def floor_divide(x: Register, y: Register) -> Register:
    rest, plain = fmod(x, y), x / y
    quotient = (x - rest) / y - _is_past_floor(rest, y).select(constant(1, x), 0)
    whole = rint(quotient)
    whole = (whole - quotient).equals(0.5).select(whole - 1, whole)  # NumPy rounds a half down.
    return y.equals(0).select(plain, copysign(whole, plain))
