"""Trigonometric functions and their inverses."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy

from opgraft._core.types import FLOAT32, FLOAT64, INT64
from opgraft._cpu.builder import Pointer, Register
from opgraft._cpu.vecmath.branches import mended_by_lane
from opgraft._cpu.vecmath.coefficients import ARCSIN, ARCTAN, COS, HALF_PI, SIN, TWO_OVER_PI
from opgraft._cpu.vecmath.floats import (
    bits_of,
    constant,
    copysign,
    fabs,
    fma,
    format_of,
    from_bits,
    narrowed,
    nearest,
    polynomial,
    sqrt,
    widened,
)

_HUGE = 2.0**22  # Below it, the quarter turns times a part of `HALF_PI` are exact.
_WINDOW = numpy.dtype("V24")  # LLVM's unsigned integer of 192 bits.


def _reduced(x: Register) -> tuple[Register, Register]:
    """A whole `n` and a small `r` with `x = n * pi / 2 + r`, give or take whole turns."""
    r = wide = widened(x)
    n, parts = nearest(wide, 2 / math.pi), HALF_PI[8]
    for part in (parts[0], sum(parts[1:])) if x.dtype == FLOAT32 else parts:
        r = fma(n, -part, r)
    n, r = mended_by_lane([n, r], fabs(x) > _HUGE, _reduced_exactly, wide)
    return narrowed(n, x), narrowed(r, x)


def _reduced_exactly(x: Register) -> tuple[Register, Register]:
    """The same by Payne and Hanek's method, for a size of 1 or more.

    Of `2 / pi`, the bits before a window add whole turns, and those after it add nothing. The
    product has two bits for `n`, and 190 for the fraction.
    """
    code, bits = x.code, bits_of(x)
    skipped = 4 * len(TWO_OVER_PI) + 1075 - 190 - ((bits >> 52) & 2047).intrinsic("umax", 1023)
    table = code.table("two_over_pi", int(TWO_OVER_PI, 16).to_bytes(160, "little"))
    window = Pointer((table + ((skipped + 7) >> 3)).address, _WINDOW).load()
    digits = ((bits & (2**52 - 1)) | 2**52) << (-skipped & 7)  # The window starts at a whole byte.
    product = digits.converted("zext", _WINDOW) * window
    product = (x < 0).select(-product, product)

    def word(lowest: int) -> Register:
        return (product >> lowest).converted("trunc", INT64)

    # The fraction's first 53 bits and next 64. Each part has a sign, so that they cannot cancel.
    parts = word(190) - (word(126) >> 63), (word(126) >> 11) - (word(73) >> 63), word(73)
    n, first, rest = (each.converted("sitofp", FLOAT64) for each in parts)
    high, low = math.pi / 2, math.fsum([*HALF_PI[8], -math.pi / 2])
    r = fma(first, high, fma(first, low, rest * (high / 2**64))) * 2**-53
    return n, r + (x - x)  # An infinite angle gives NaN.


def _on_circle(x: Register) -> Sequence[Register]:
    """The low bits of `n`, and the sine and cosine of `r`. All functions of one `x` share them."""

    def computed() -> tuple[Register, Register, Register]:
        n, r = _reduced(x)
        z = r * r
        cube = fma(r, z, 0)  # It is never -0, which lets the sine of -0 keep its sign.
        sine, cosine = (
            fma(cube, polynomial(z, SIN), r),
            fma(z * z, polynomial(z, COS), fma(z, -0.5, 1)),
        )
        return bits_of(n + format_of(x).magic), sine, cosine

    return x.code.once((_on_circle, str(x)), computed)


def _as_sign(n: Register, bit: int) -> Register:
    """One bit of `n`, where a float has its sign."""
    last = 8 * n.dtype.itemsize - 1
    return (n << (last - bit)) & (1 << last)


def _turned(n: Register, sine: Register, cosine: Register) -> Register:
    """The sine after `n` quarter turns. To choose between scalars as floats, x86 would branch."""
    chosen = _as_sign(n, 0).equals(0).select(bits_of(sine), bits_of(cosine))
    return from_bits(chosen ^ _as_sign(n, 1))


def sin(x: Register) -> Register:
    return _turned(*_on_circle(x))


def cos(x: Register) -> Register:
    n, sine, cosine = _on_circle(x)
    return _turned(n + 1, sine, cosine)


def tan(x: Register) -> Register:
    n, sine, cosine = _on_circle(x)
    is_even = _as_sign(n, 0).equals(0)
    return is_even.select(sine, -cosine) / is_even.select(cosine, sine)


def _small_arcsin(x: Register) -> tuple[Register, Register]:
    """Whether `|x|` is over 1/2; and then `arccos(|x|) / 2`, or else `arcsin(|x|)`."""
    size = fabs(x)
    is_large = size > 0.5
    z = is_large.select(fma(size, -0.5, 0.5), x * x)
    s = is_large.select(sqrt(z), size)
    return is_large, fma(s * z, polynomial(z, ARCSIN), s)


def arcsin(x: Register) -> Register:
    is_large, angle = _small_arcsin(x)
    return copysign(is_large.select(fma(angle, -2, math.pi / 2), angle), x)


def arccos(x: Register) -> Register:
    is_large, angle = _small_arcsin(x)
    start = is_large.select((x < 0).select(constant(math.pi, x), 0), math.pi / 2)
    factor = copysign(constant(1, x), x) * is_large.select(constant(2, x), -1)
    return fma(angle, factor, start)


def _small_arctan(t: Register) -> Register:
    z = t * t
    rest = fma(z, polynomial(z, ARCTAN, slice(1, None)), ARCTAN[t.dtype.itemsize][0])
    return fma(t * z, rest, t)


def arctan(x: Register) -> Register:
    size = fabs(x)
    is_steep = size > 1
    angle = _small_arctan(is_steep.select(1 / size, size))
    return copysign(is_steep.select(math.pi / 2 - angle, angle), x)


def arctan2(y: Register, x: Register) -> Register:
    rise, run = fabs(y), fabs(x)
    is_steep = rise > run
    angle = _small_arctan(is_steep.select(run, rise) / is_steep.select(rise, run))
    # Two zeros or two infinities have no ratio.
    angle = rise.equals(run).select(run.equals(0).select(run, math.pi / 4), angle)
    side = copysign(constant(1, x), x)
    start = is_steep.select(math.pi / 2, (side < 0).select(constant(math.pi, x), 0))
    return copysign(fma(angle, is_steep.select(-side, side), start), y)
