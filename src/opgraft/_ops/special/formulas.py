"""Some of SciPy's ufuncs in other ops, which the compiler fuses with their neighbours.

Each has SciPy's results at the ends of its domain and beyond them, and is as accurate in the tails.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy

from opgraft._core.types import FLOAT64, Tensor
from opgraft._ops.elementwise import (
    absolute,
    astype,
    cbrt,
    equal,
    exp,
    exp2,
    expm1,
    isnan,
    log,
    log1p,
    where,
)
from opgraft._ops.nn import softplus
from opgraft._ops.widening import widened

Formula = Callable[..., Tensor]

FORMULAS: dict[str, Formula] = {}  # Decompositions, by the ufunc's name.


def _formula(function: Formula, name: str = "") -> Formula:
    def decompose(*operands: Tensor) -> Tensor:
        dtype = operands[0].dtype
        if dtype.kind != "f":
            return NotImplemented
        return astype(function(*map(widened, operands)), dtype)

    FORMULAS[name or function.__name__] = decompose
    return function


for _op in cbrt, exp2, expm1, log1p:
    _formula(_op, _op.name)


# The normal distribution. Its tail is a Gaussian times a slowly changing factor.

_MIDDLE = 3.75  # Of the half line, which `_scaled_tail` maps onto [-1, 1].
_DEGREES = {4: 11, 8: 22}  # That reach full precision, by the size of a float.


@functools.cache
def _tail_polynomial(degree: int) -> list[float]:
    """The coefficients of `(x + 1/2) * erfcx(x)` on that interval, the highest first."""
    from scipy import special

    def smooth(t: Tensor) -> Tensor:
        x = _MIDDLE * (1 + t) / (1 - t)
        return (x + 0.5) * special.erfcx(x)

    chebyshev = numpy.polynomial.chebyshev
    nodes = chebyshev.chebpts1(1024)  # So many average SciPy's rounding away.
    series = chebyshev.chebfit(nodes, smooth(nodes), degree)
    series += chebyshev.chebfit(nodes, smooth(nodes) - chebyshev.chebval(nodes, series), degree)
    return chebyshev.cheb2poly(series)[::-1].tolist()


def _scaled_tail(x: Tensor, scale: float = 1) -> Tensor:
    """`erfcx(scale * abs(x))`, as a double."""
    size = absolute(astype(x, FLOAT64)) * scale
    t = 1 - 2 * _MIDDLE / (size + _MIDDLE)
    coefficients = _tail_polynomial(_DEGREES[x.dtype.itemsize])
    smooth = functools.reduce(lambda total, term: total * t + term, coefficients)
    return where(equal(size, 0), 1, smooth / (size + 0.5))


def _square(x: Tensor) -> Tensor:
    """As a double, since its exponential magnifies the rounding."""
    return astype(x, FLOAT64) * astype(x, FLOAT64)


def _normal_tail(x: Tensor) -> Tensor:
    return exp(_square(x) * -0.5) * _scaled_tail(x, math.sqrt(0.5)) * 0.5


@_formula
def erfcx(x: Tensor) -> Tensor:
    return where(x < 0, 2 * exp(_square(x)) - _scaled_tail(x), _scaled_tail(x))


@_formula
def erfc(x: Tensor) -> Tensor:
    tail = exp(-_square(x)) * _scaled_tail(x)
    return where(x < 0, 2 - tail, tail)


@_formula
def ndtr(x: Tensor) -> Tensor:
    return where(x < 0, _normal_tail(x), 1 - _normal_tail(x))


@_formula
def log_ndtr(x: Tensor) -> Tensor:
    below = log(_scaled_tail(x, math.sqrt(0.5)) * 0.5) + _square(x) * -0.5
    return where(x < 0, below, log1p(-_normal_tail(x)))


# Logistic functions, entropies and losses.


@_formula
def logit(x: Tensor) -> Tensor:
    return where(x < 0.25, log(x / (1 - x)), log1p((2 * x - 1) / (1 - x)))


@_formula
def log_expit(x: Tensor) -> Tensor:
    return -softplus(-x)


@_formula
def xlogy(x: Tensor, y: Tensor) -> Tensor:
    return where(equal(x, 0) & ~isnan(y), 0, x * log(y))


@_formula
def xlog1py(x: Tensor, y: Tensor) -> Tensor:
    return where(equal(x, 0) & ~isnan(y), 0, x * log1p(y))


@_formula
def entr(x: Tensor) -> Tensor:
    return where(x < 0, -math.inf, where(equal(x, 0), 0, -x * log(x)))


def _divergence(x: Tensor, y: Tensor, inside: Tensor, at_zero: Tensor) -> Tensor:
    beyond = where(equal(x, 0) & (y >= 0), at_zero, math.inf)
    return where(((x > 0) & (y > 0)) | isnan(x) | isnan(y), inside, beyond)


@_formula
def rel_entr(x: Tensor, y: Tensor) -> Tensor:
    ratio, limits = x / y, numpy.finfo(x.dtype)
    is_held = (ratio > float(limits.tiny)) & (ratio < math.inf)
    far = log(where(is_held, ratio, x)) - where(is_held, 0, log(y))
    return _divergence(x, y, x * where((ratio > 0.5) & (ratio < 2), log1p((x - y) / y), far), 0 * x)


@_formula
def kl_div(x: Tensor, y: Tensor) -> Tensor:
    x, y = astype(x, FLOAT64), astype(y, FLOAT64)  # The terms cancel.
    return _divergence(x, y, x * log(x / y) - x + y, y)


@_formula
def huber(delta: Tensor, r: Tensor) -> Tensor:
    loss = where(absolute(r) <= delta, 0.5 * r * r, delta * (absolute(r) - 0.5 * delta))
    return where(delta < 0, math.inf, loss)
