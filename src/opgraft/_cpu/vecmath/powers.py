"""Powers and roots. A result that a float can hold, such as `10 ** 3`, is exact."""

from __future__ import annotations

import math

from opgraft._core.types import FLOAT32
from opgraft._cpu.builder import Register
from opgraft._cpu.vecmath.branches import mended
from opgraft._cpu.vecmath.coefficients import CBRT, SHORT_EXP2, SHORT_LOG2
from opgraft._cpu.vecmath.exponentials import scaled, split_exp
from opgraft._cpu.vecmath.floats import (
    at_least,
    at_most,
    constant,
    copysign,
    fabs,
    fma,
    format_of,
    head,
    is_finite,
    is_odd,
    narrowed,
    nearest,
    polynomial,
    power_of_two,
    rint,
    sqrt,
    widened,
)
from opgraft._cpu.vecmath.logarithms import decomposed, decomposed_normal, long_log

_SATURATING = 2.0**64  # With such an exponent, any base but 1 leaves the range of floats.


def _clipped(x: Register, limit: float) -> Register:
    return at_least(at_most(x, limit), -limit)


def log_of_power(x: Register, y: Register) -> tuple[Register, Register]:
    """`y * log(x)` in float64, as an exact product and a small rest."""
    (first, rest), y_head = long_log(x), head(y, 26)
    return y_head * first, fma(y, rest, (y - y_head) * first)


def _narrow_power(x: Register, y: Register) -> Register:
    """In float64, whose range and digits leave room for the plainest way."""
    e, m = decomposed_normal(widened(x))
    s, wide = (m - 1) / (m + 1), widened(y)
    exponent = _clipped(fma(wide * s, polynomial(s * s, SHORT_LOG2), wide * e), 200)
    n = nearest(exponent)
    return narrowed(polynomial(exponent - n, SHORT_EXP2) * power_of_two(n), x)


def _positive_power(x: Register, y: Register) -> Register:
    y = _clipped(y, _SATURATING)
    return _narrow_power(x, y) if x.dtype == FLOAT32 else scaled(*split_exp(*log_of_power(x, y)))


def power(x: Register, y: Register) -> Register:
    """With the special cases of C's `pow`."""
    size = fabs(x)
    usual = _positive_power(size, y)

    def special() -> Register:
        limit = ((size > 1) ^ (y > 0)).select(0, constant(math.inf, x))
        result = (size.equals(0) | size.equals(math.inf)).select(limit, usual)
        is_whole = rint(y).equals(y)
        result = (is_whole & is_odd(y)).select(copysign(result, x), result)
        is_nan = x.differs(x) | y.differs(y) | ((x < 0) & is_finite(x) & ~is_whole)
        return (x.equals(1) | y.equals(0)).select(1, is_nan.select(math.nan, result))

    return mended(usual, ~((x > 0) & (x < math.inf)) | y.differs(y), special)


def cbrt(x: Register) -> Register:
    e, m = decomposed(fabs(x))
    n = nearest(e, 1 / 3)
    left = fma(n, -3, e)  # It is -1, 0 or 1, so a parabola gives `2^(left / 3)`.
    up, down = 2 ** (1 / 3), 2 ** (-1 / 3)
    factor = fma(left, fma(left, (up + down) / 2 - 1, (up - down) / 2), 1)
    # The guess is so short that its cube is exact. The root is `guess * (1 - miss)^(-1/3)`.
    guess = head(polynomial(m, CBRT) * factor, (format_of(x).mantissa + 1) // 3)
    cube = m * power_of_two(left)
    miss = fma(-guess * guess, guess, cube) * (1 / cube)
    series = fma(miss * miss, fma(miss, 35 / 243, 14 / 81), fma(miss, 2 / 9, 1 / 3))
    root = fma(guess * miss, series, guess) * copysign(power_of_two(n), x)
    return is_finite(e).select(root, x)


def hypot(x: Register, y: Register) -> Register:
    bias, total = format_of(x).bias, x * x + y * y

    def rescaled() -> Register:
        step = constant(2.0 ** (3 * bias // 4), x)
        is_large = total > 1
        scale, back = is_large.select(1 / step, step), is_large.select(step, 1 / step)
        a, b = x * scale, y * scale
        is_infinite = fabs(x).equals(math.inf) | fabs(y).equals(math.inf)
        return is_infinite.select(math.inf, sqrt(a * a + b * b) * back)

    return mended(sqrt(total), ~((total > 2.0 ** (16 - bias)) & (total < math.inf)), rescaled)
