"""The formulas of discrete distributions. They are given whole numbers."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy
from scipy import special

from opgraft._arrays.host import Values
from opgraft._python.aids import constant
from opgraft._python.substitutes.scipy.stats.family import Family, Hazardous, Positive


def _upper_beta(a: Values, b: Values, x: Values) -> Values:
    """`betaincc` for `a >= 1`, ten times as fast. A slope makes up for the rounding of `1 - x`."""
    tail = special.betainc(b, a, 1 - x)
    a, b, x = constant(a), constant(b), constant(x)
    scale = special.gammaln(a + b) - special.gammaln(a) - special.gammaln(b)
    density = numpy.exp(special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) + scale)
    lost = 1 - (1 - x) - x
    return tail + numpy.where(lost == 0, 0, lost * density)


@dataclass
class Poisson(Positive, name="poisson"):
    mu: Values

    def is_valid(self) -> Values:
        return self.mu >= 0

    def logpdf(self, x: Values) -> Values:
        return special.xlogy(x, self.mu) - special.gammaln(x + 1) - self.mu

    def pdf(self, x: Values) -> Values:
        # The logarithm of a mass of 0 would hide its slope.
        return numpy.where((self.mu == 0) & (x == 1), self.mu, numpy.exp(self.logpdf(x)))

    def cdf(self, x: Values) -> Values:
        return special.gammaincc(x + 1, self.mu)

    def sf(self, x: Values) -> Values:
        return special.gammainc(x + 1, self.mu)


@dataclass
class Bernoulli(Family, name="bernoulli"):
    p: Values

    def is_valid(self) -> Values:
        return (self.p >= 0) & (self.p <= 1)

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def logpdf(self, x: Values) -> Values:
        return numpy.where(x == 0, numpy.log1p(-self.p), numpy.log(self.p)) + 0 * x

    def pdf(self, x: Values) -> Values:
        return numpy.where(x == 0, 1 - self.p, self.p) + 0 * x

    def cdf(self, x: Values) -> Values:
        return 1 - self.sf(x)

    def sf(self, x: Values) -> Values:
        return self.p + 0 * x


@dataclass
class Binomial(Family, name="binom"):
    n: Values
    p: Values

    def __post_init__(self) -> None:
        self.n = constant(self.n)

    def is_valid(self) -> Values:
        return (self.n >= 0) & (self.n == numpy.floor(self.n)) & (self.p >= 0) & (self.p <= 1)

    def support(self) -> tuple[float, Values]:
        return 0.0, self.n

    def logpdf(self, x: Values) -> Values:
        n = self.n
        ways = special.gammaln(n + 1) - (special.gammaln(x + 1) + special.gammaln(n - x + 1))
        return ways + special.xlogy(x, self.p) + special.xlog1py(n - x, -self.p)

    def pdf(self, x: Values) -> Values:
        n, p = self.n, self.p
        mass = numpy.where((p == 0) & (x == 1), n * p, numpy.exp(self.logpdf(x)))
        return numpy.where((p == 1) & (x == n - 1), n * (1 - p), mass)

    def cdf(self, x: Values) -> Values:
        return _upper_beta(x + 1, self.n - x, self.p)

    def sf(self, x: Values) -> Values:
        return special.betainc(x + 1, self.n - x, self.p)


@dataclass
class NegativeBinomial(Positive, name="nbinom"):
    n: Values
    p: Values

    def is_valid(self) -> Values:
        return (self.n > 0) & (self.p > 0) & (self.p <= 1)

    def logpdf(self, x: Values) -> Values:
        ways = special.gammaln(self.n + x) - special.gammaln(x + 1) - special.gammaln(self.n)
        return ways + self.n * numpy.log(self.p) + special.xlog1py(x, -self.p)

    def pdf(self, x: Values) -> Values:
        mass = numpy.exp(self.logpdf(x))
        return numpy.where((self.p == 1) & (x == 1), self.n * (1 - self.p), mass)

    def cdf(self, x: Values) -> Values:
        return special.betainc(self.n, x + 1, self.p)

    def sf(self, x: Values) -> Values:
        return special.betaincc(self.n, x + 1, self.p)


@dataclass
class Geometric(Hazardous, name="geom"):
    p: Values

    def is_valid(self) -> Values:
        return (self.p > 0) & (self.p <= 1)

    def support(self) -> tuple[float, float]:
        return 1.0, math.inf

    def logpdf(self, x: Values) -> Values:
        return special.xlog1py(x - 1, -self.p) + numpy.log(self.p)

    def pdf(self, x: Values) -> Values:
        return numpy.where(x == 2, (1 - self.p) * self.p, numpy.exp(self.logpdf(x)))

    def logsf(self, x: Values) -> Values:
        return x * numpy.log1p(-self.p)
