"""The error and gamma functions, with SciPy's results at their poles and ends."""

from __future__ import annotations

import math
from collections.abc import Callable

from opgraft._cpu.builder import Register
from opgraft._cpu.vecmath import coefficients
from opgraft._cpu.vecmath.branches import either, mended, mended_by_lane
from opgraft._cpu.vecmath.exponentials import exp, scaled, split_exp
from opgraft._cpu.vecmath.floats import (
    at_most,
    careful_polynomial,
    copysign,
    fabs,
    fma,
    head,
    is_odd,
    ldexp,
    narrowed,
    nearest,
    polynomial,
    rint,
    sqrt,
    widened,
)
from opgraft._cpu.vecmath.logarithms import log
from opgraft._cpu.vecmath.powers import log_of_power

_STIRLING_FROM, _REFLECTED_BELOW = 4.5, -0.5
_GAMMA_LIMIT = 200.0  # Gamma overflows before it, and vanishes before its negative.


def erf(x: Register) -> Register:
    size = fabs(x)

    def far() -> Register:
        beyond_one = at_most(size, 4 if x.dtype.itemsize == 4 else 6) - 1  # From there on it is 1.
        return copysign(1 - exp(polynomial(beyond_one, coefficients.LOG_ERFC)), x)

    return either(x, size < 1, lambda: fma(x, careful_polynomial(x * x, coefficients.ERF), x), far)


def erfinv(x: Register) -> Register:
    w = -log((1 - x) * (1 + x))

    def tail() -> Register:
        finite = careful_polynomial(sqrt(w) - 4, coefficients.ERFINV_TAIL)
        return w.equals(math.inf).select(w, finite)

    ratio = mended(careful_polynomial(w - 2, coefficients.ERFINV), w > 6.25, tail)
    return fma(x, ratio, 0)  # SciPy gives 0 for -0.


def _from_near_two(x: Register) -> tuple[Register, Register, Register]:
    """`gammaln(2 + t)` for a small `x = n + t`, its gamma's factor, and whether that divides."""
    n = nearest(x)
    t = x - n
    below = (n < 1).select(x * (x + 1), x)
    above = (n > 3).select(x - 2, 1) * (n > 2).select(x - 1, 1)
    return t * careful_polynomial(t, coefficients.GAMMALN), (n < 2).select(below, above), n < 2


def _stirling_series(x: Register) -> Register:
    inverse = 1 / x
    return inverse * polynomial(inverse * inverse, coefficients.STIRLING)


def _sin_pi_over_pi(x: Register) -> Register:
    """Without its sign."""
    t = fabs(x - rint(x))
    return fma(t * t * t, careful_polynomial(t * t, coefficients.SIN_PI), t)


def _on_either_side(
    x: Register,
    direct: Callable[[Register], Register],
    reflected: Callable[[Register], list[Register]],
) -> Register:
    """In float64, which hides from float32 how the terms cancel."""
    wide = widened(x)
    (result,) = mended_by_lane([direct(wide)], x < _REFLECTED_BELOW, reflected, wide)
    return narrowed(result, x)


def _direct_gammaln(x: Register) -> Register:
    is_small = x < _STIRLING_FROM
    near_two, factor, divides = _from_near_two(x)
    logarithm = log(is_small.select(fabs(factor), x))
    rest = _stirling_series(x) + (sum(coefficients.LOG_ROOT_TAU[8]) - 0.5)
    large = fma(x - 0.5, logarithm - 1, rest)
    return is_small.select(near_two + divides.select(-logarithm, logarithm), large)


def _reflected_gammaln(x: Register) -> list[Register]:
    result = -log(-x * _sin_pi_over_pi(x)) - _direct_gammaln(-x)
    return [x.equals(-math.inf).select(x, rint(x).equals(x).select(math.inf, result))]


def gammaln(x: Register) -> Register:
    return _on_either_side(x, _direct_gammaln, _reflected_gammaln)


def _split_gamma(x: Register) -> tuple[Register, Register, Register]:
    """`n`, `q` and a factor, with `gamma(x) = 2^n * (1 + q) * factor`."""
    is_small, x = x < _STIRLING_FROM, at_most(x, _GAMMA_LIMIT)
    near_two, factor, divides = _from_near_two(x)
    (first, rest), x_head = log_of_power(fabs(x), x - 0.5), head(x, 26)
    high, low = coefficients.LOG_ROOT_TAU[8]
    first, rest = first + (high - x_head), rest + (low - (x - x_head)) + _stirling_series(x)
    n, q = split_exp(is_small.select(near_two, first), is_small.select(0, rest))
    return n, q, is_small.select(divides.select(1 / factor, factor), 1)


def _direct_gamma(x: Register) -> Register:
    n, q, factor = _split_gamma(x)
    return scaled(n, q) * factor


def _reflected_gamma(x: Register) -> list[Register]:
    n, q, factor = _split_gamma(-x)
    size = ldexp(1 / (fma(q, factor, factor) * -x * _sin_pi_over_pi(x)), -n)
    whole = rint(x)
    is_negative = is_odd(whole) ^ (x < whole)
    return [whole.equals(x).select(math.nan, is_negative.select(-size, size))]


def gamma(x: Register) -> Register:
    return _on_either_side(x, _direct_gamma, _reflected_gamma)
