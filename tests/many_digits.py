"""Functions of `Decimal`s, from their series: for fitting, and where no wider float can judge."""

import decimal
import functools
import math
from decimal import Decimal
from fractions import Fraction

from scipy import special

DIGITS = 60
HALF = Decimal("0.5")


def _summed(term, ratio):
    """A series from its first term and the ratio of term `k` to the one before."""
    total, k = Decimal(0), 0
    while total + term != total:
        total, k = total + term, k + 1
        term *= ratio(k)
    return total


def sin(x):
    return _summed(x, lambda k: -x * x / (2 * k * (2 * k + 1)))


def cos(x):
    return _summed(Decimal(1), lambda k: -x * x / (2 * k * (2 * k - 1)))


def arcsin(x):
    return _summed(x, lambda k: x * x * (2 * k - 1) ** 2 / (2 * k * (2 * k + 1)))


def arctan(x):
    return arcsin(x / (1 + x * x).sqrt())


def artanh(x):
    return ((1 + x) / (1 - x)).ln() / 2


with decimal.localcontext(prec=420):
    PI = 6 * arcsin(HALF)
with decimal.localcontext(prec=DIGITS):
    LOG_ROOT_TAU = (2 * PI).ln() / 2


def _erf_slope(x):
    return 2 * (-x * x).exp() / (+PI).sqrt()


def erf(x):
    if abs(x) > 9:
        return Decimal(1).copy_sign(x)
    return _erf_slope(x) * _summed(x, lambda k: 2 * x * x / (2 * k + 1))


def erfinv(y):
    """Newton's method doubles SciPy's digits twice."""
    is_small = abs(y) < HALF
    x = Decimal(special.erfinv(float(y)) if is_small else special.erfcinv(float(1 - abs(y))))
    x = x.copy_sign(y)
    for _ in range(2):
        x -= (erf(x) - y) / _erf_slope(x)
    return x


@functools.cache
def _bernoulli(n):
    lower = sum(math.comb(n + 1, k) * _bernoulli(k) for k in range(n))
    return -lower / (n + 1) if n else Fraction(1)


def stirling(x):
    """The leading terms of `gammaln` for a large `x`."""
    return (x - HALF) * x.ln() - x + LOG_ROOT_TAU


def gammaln(x):
    if x < 0:
        return (PI / abs(sin(PI * (x - x.to_integral_value())))).ln() - gammaln(1 - x)
    if x in (1, 2):
        return Decimal(0)
    shift = max(0, 40 - int(x))
    product, x = math.prod((x + k for k in range(shift)), start=Decimal(1)), x + shift
    numbers = ((k, _bernoulli(k)) for k in range(2, 32, 2))
    rest = sum(b.numerator / (b.denominator * k * (k - 1) * x ** (k - 1)) for k, b in numbers)
    return stirling(x) + rest - product.ln()


def gamma(x):
    size = max(min(gammaln(x), Decimal(1000)), Decimal(-1000)).exp()  # Beyond every float.
    return -size if x < 0 and math.floor(x) % 2 else size
