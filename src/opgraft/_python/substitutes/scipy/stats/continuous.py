"""The formulas of continuous distributions."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy
from scipy import special

from opgraft._arrays.host import Values
from opgraft._python.aids import holds
from opgraft._python.substitutes.scipy.stats.family import Family, Hazardous, Positive

_LOG_2, _LOG_PI, _LOG_TAU = math.log(2), math.log(math.pi), math.log(math.tau)
_ROOT_2 = math.sqrt(2)


class _Symmetric(Family):
    def sf(self, x: Values) -> Values:
        return self.cdf(-x)

    def logsf(self, x: Values) -> Values:
        return self.logcdf(-x)

    def ppf(self, q: Values) -> Values:
        raise NotImplementedError

    def isf(self, q: Values) -> Values:
        return -self.ppf(q)


class _Stretched(Hazardous):
    """An exponential variable, changed by a function that grows."""

    def stretch(self, exponential: Values) -> Values:
        raise NotImplementedError

    def ppf(self, q: Values) -> Values:
        return self.stretch(-numpy.log1p(-q))

    def isf(self, q: Values) -> Values:
        return self.stretch(-numpy.log(q))


# The normal distribution and its kin.


def _log_bell(x: Values) -> Values:
    return x * x * -0.5 - _LOG_TAU / 2


class Normal(_Symmetric, name="norm"):
    def logpdf(self, x: Values) -> Values:
        return _log_bell(x)

    def cdf(self, x: Values) -> Values:
        return special.ndtr(x)

    def logcdf(self, x: Values) -> Values:
        return special.log_ndtr(x)

    def ppf(self, q: Values) -> Values:
        return special.ndtri(q)


@dataclass
class LogNormal(Positive, name="lognorm"):
    s: Values
    is_open = True

    def is_valid(self) -> Values:
        return self.s > 0

    def logpdf(self, x: Values) -> Values:
        return _log_bell(numpy.log(x) / self.s) - numpy.log(x) - numpy.log(self.s)

    def cdf(self, x: Values) -> Values:
        return special.ndtr(numpy.log(x) / self.s)

    def sf(self, x: Values) -> Values:
        return special.ndtr(-numpy.log(x) / self.s)

    def logcdf(self, x: Values) -> Values:
        return special.log_ndtr(numpy.log(x) / self.s)

    def logsf(self, x: Values) -> Values:
        return special.log_ndtr(-numpy.log(x) / self.s)

    def ppf(self, q: Values) -> Values:
        return numpy.exp(self.s * special.ndtri(q))

    def isf(self, q: Values) -> Values:
        return numpy.exp(-self.s * special.ndtri(q))


class HalfNormal(Positive, name="halfnorm"):
    def logpdf(self, x: Values) -> Values:
        return _log_bell(x) + _LOG_2

    def cdf(self, x: Values) -> Values:
        return special.erf(x / _ROOT_2)

    def sf(self, x: Values) -> Values:
        return 2 * special.ndtr(-x)

    def ppf(self, q: Values) -> Values:
        return _ROOT_2 * special.erfinv(q)

    def isf(self, q: Values) -> Values:
        return -special.ndtri(q / 2)


def _log_normal_mass(low: Values, high: Values) -> Values:
    """An interval on the right is mirrored, since the left tail has all its digits."""
    is_right = low > 0
    low, high = numpy.where(is_right, -high, low), numpy.where(is_right, -low, high)
    upper = special.log_ndtr(high)
    in_tail = upper + numpy.log(-numpy.expm1(special.log_ndtr(low) - upper))
    around_zero = numpy.log((special.erf(high / _ROOT_2) - special.erf(low / _ROOT_2)) / 2)
    return numpy.where(high > -0.5, around_zero, in_tail)


@dataclass
class TruncatedNormal(Family, name="truncnorm"):
    a: Values
    b: Values

    def is_valid(self) -> Values:
        return self.a < self.b

    def support(self) -> tuple[Values, Values]:
        return self.a, self.b

    def logpdf(self, x: Values) -> Values:
        return _log_bell(x) - _log_normal_mass(self.a, self.b)

    def cdf(self, x: Values) -> Values:
        return numpy.exp(self._log_share(self.a, x))

    def sf(self, x: Values) -> Values:
        return numpy.exp(self._log_share(x, self.b))

    def logcdf(self, x: Values) -> Values:
        own = self._log_share(self.a, x)
        return numpy.where(own < -_LOG_2, own, numpy.log1p(-self.sf(x)))

    def logsf(self, x: Values) -> Values:
        own = self._log_share(x, self.b)
        return numpy.where(own < -_LOG_2, own, numpy.log1p(-self.cdf(x)))

    def _log_share(self, low: Values, high: Values) -> Values:
        return _log_normal_mass(low, high) - _log_normal_mass(self.a, self.b)


# Others on the whole line.


@dataclass
class Student(_Symmetric, name="t"):
    df: Values

    def is_valid(self) -> Values:
        return self.df > 0

    def logpdf(self, x: Values) -> Values:
        df = self.df
        height = numpy.log(special.poch(df / 2, 0.5)) - (numpy.log(df) + _LOG_PI) / 2
        finite = height - (df + 1) / 2 * numpy.log1p(x * x / df)
        return numpy.where(df == math.inf, _log_bell(x), finite)

    def cdf(self, x: Values) -> Values:
        return special.stdtr(self.df, x)

    def logcdf(self, x: Values) -> Values:
        tail = self.cdf(numpy.where(x < 0, x, -x))
        return numpy.where(x < 0, numpy.log(tail), numpy.log1p(-tail))

    def ppf(self, q: Values) -> Values:
        return special.stdtrit(self.df, q)


class Cauchy(_Symmetric, name="cauchy"):
    def logpdf(self, x: Values) -> Values:
        return -2 * numpy.log(numpy.hypot(1.0, x)) - _LOG_PI

    def pdf(self, x: Values) -> Values:
        return 1 / math.pi / (1 + x * x)

    def cdf(self, x: Values) -> Values:
        return numpy.arctan2(1.0, -x) / math.pi

    def ppf(self, q: Values) -> Values:
        tail = numpy.minimum(q, 1 - q)
        is_far = tail < 0.25
        tangent = numpy.tan(math.pi * numpy.where(is_far, tail, q - 0.5))
        return numpy.where(is_far, numpy.sign(q - 0.5) / tangent, tangent)


class Laplace(_Symmetric, name="laplace"):
    def logpdf(self, x: Values) -> Values:
        return -numpy.abs(x) - _LOG_2

    def cdf(self, x: Values) -> Values:
        tail = numpy.exp(numpy.minimum(x, -x)) / 2
        return numpy.where(x > 0, 1 - tail, tail)

    def logcdf(self, x: Values) -> Values:
        return numpy.where(x > 0, numpy.log1p(numpy.exp(-x) / -2), x - _LOG_2)

    def ppf(self, q: Values) -> Values:
        return numpy.where(q > 0.5, -1.0, 1.0) * numpy.log(2 * numpy.minimum(q, 1 - q))


class Logistic(_Symmetric, name="logistic"):
    def logpdf(self, x: Values) -> Values:
        left = numpy.minimum(x, -x)  # Unlike `abs`, it leaves the curvature at 0 right.
        return left - 2 * numpy.log1p(numpy.exp(left))

    def cdf(self, x: Values) -> Values:
        tail = special.expit(numpy.minimum(x, -x))  # The slope of `expit` is lost near 1.
        return numpy.where(x > 0, 1 - tail, tail)

    def logcdf(self, x: Values) -> Values:
        return special.log_expit(x)

    def ppf(self, q: Values) -> Values:
        return special.logit(q)


class RightGumbel(Family, name="gumbel_r"):
    def logpdf(self, x: Values) -> Values:
        return -x - numpy.exp(-x)

    def logcdf(self, x: Values) -> Values:
        return -numpy.exp(-x)

    def cdf(self, x: Values) -> Values:
        return numpy.exp(self.logcdf(x))

    def sf(self, x: Values) -> Values:
        return -numpy.expm1(self.logcdf(x))

    def ppf(self, q: Values) -> Values:
        return -numpy.log(-numpy.log(q))

    def isf(self, q: Values) -> Values:
        return -numpy.log(-numpy.log1p(-q))


@dataclass
class VonMises(Family, name="vonmises"):
    """As in SciPy, it goes round and round: each turn adds 1 to `cdf`."""

    kappa: Values

    def is_valid(self) -> Values:
        return self.kappa >= 0

    def logpdf(self, x: Values) -> Values:
        height = -numpy.log(special.i0e(self.kappa)) - _LOG_TAU
        return height - 2 * self.kappa * numpy.sin(x / 2) ** 2

    def cdf(self, x: Values) -> Values:
        """A Fourier series, which is long enough below the `kappa` where SciPy approximates."""
        if not holds(~(self.kappa >= 50)):
            return NotImplemented
        orders, kappa = numpy.arange(1.0, 65), self.kappa[..., None]
        amplitudes = special.ive(orders, kappa) / (special.i0e(kappa) * orders * math.pi)
        return 0.5 + x / math.tau + numpy.sum(amplitudes * numpy.sin(orders * x[..., None]), -1)

    def sf(self, x: Values) -> Values:
        return self.cdf(-x)

    def logcdf(self, x: Values) -> Values:
        return NotImplemented

    logsf = logcdf


# Waiting times.


class Exponential(_Stretched, name="expon"):
    def logpdf(self, x: Values) -> Values:
        return -x

    def logsf(self, x: Values) -> Values:
        return -x

    def stretch(self, exponential: Values) -> Values:
        return exponential


class Rayleigh(_Stretched, name="rayleigh"):
    is_open = True

    def logpdf(self, x: Values) -> Values:
        return numpy.log(x) + self.logsf(x)

    def logsf(self, x: Values) -> Values:
        return x * x * -0.5

    def stretch(self, exponential: Values) -> Values:
        return numpy.sqrt(2 * exponential)


@dataclass
class Weibull(_Stretched, name="weibull_min"):
    c: Values

    def is_valid(self) -> Values:
        return self.c > 0

    def logpdf(self, x: Values) -> Values:
        return numpy.log(self.c) + special.xlogy(self.c - 1, x) + self.logsf(x)

    def logsf(self, x: Values) -> Values:
        return numpy.where(self.c > 0, -(x**self.c), math.nan)  # Even NaN to the power 0 is 1.

    def stretch(self, exponential: Values) -> Values:
        return exponential ** (1 / self.c)


@dataclass
class Pareto(_Stretched, name="pareto"):
    b: Values

    def is_valid(self) -> Values:
        return self.b > 0

    def support(self) -> tuple[float, float]:
        return 1.0, math.inf

    def logpdf(self, x: Values) -> Values:
        return numpy.log(self.b) - (self.b + 1) * numpy.log(x)

    def logsf(self, x: Values) -> Values:
        return -self.b * numpy.log(x)

    def stretch(self, exponential: Values) -> Values:
        return numpy.exp(exponential / self.b)


class HalfCauchy(Positive, name="halfcauchy"):
    def logpdf(self, x: Values) -> Values:
        return _LOG_2 - _LOG_PI - numpy.log1p(x * x)

    def cdf(self, x: Values) -> Values:
        return numpy.arctan(x) * (2 / math.pi)

    def sf(self, x: Values) -> Values:
        return numpy.arctan2(1.0, x) * (2 / math.pi)

    def ppf(self, q: Values) -> Values:
        return numpy.tan(math.pi / 2 * q)

    def isf(self, q: Values) -> Values:
        return 1 / self.ppf(q)


# The gamma distribution and its kin.


@dataclass
class Gamma(Positive, name="gamma"):
    a: Values

    def is_valid(self) -> Values:
        return self.a > 0

    def logpdf(self, x: Values) -> Values:
        return special.xlogy(self.a - 1, x) - x - special.gammaln(self.a)

    def cdf(self, x: Values) -> Values:
        return special.gammainc(self.a, x)

    def sf(self, x: Values) -> Values:
        return special.gammaincc(self.a, x)

    def ppf(self, q: Values) -> Values:
        return special.gammaincinv(self.a, q)

    def isf(self, q: Values) -> Values:
        return special.gammainccinv(self.a, q)


@dataclass
class ChiSquared(Positive, name="chi2"):
    df: Values

    def is_valid(self) -> Values:
        return self.df > 0

    def logpdf(self, x: Values) -> Values:
        return Gamma(self.df / 2).logpdf(x / 2) - _LOG_2

    def cdf(self, x: Values) -> Values:
        return special.gammainc(self.df / 2, x / 2)

    def sf(self, x: Values) -> Values:
        return special.gammaincc(self.df / 2, x / 2)

    def ppf(self, q: Values) -> Values:
        return 2 * special.gammaincinv(self.df / 2, q)

    def isf(self, q: Values) -> Values:
        return 2 * special.gammainccinv(self.df / 2, q)


@dataclass
class InverseGamma(Positive, name="invgamma"):
    a: Values
    is_open = True

    def is_valid(self) -> Values:
        return self.a > 0

    def logpdf(self, x: Values) -> Values:
        return -(self.a + 1) * numpy.log(x) - special.gammaln(self.a) - 1 / x

    def cdf(self, x: Values) -> Values:
        return special.gammaincc(self.a, 1 / x)

    def sf(self, x: Values) -> Values:
        return special.gammainc(self.a, 1 / x)

    def ppf(self, q: Values) -> Values:
        return 1 / special.gammainccinv(self.a, q)

    def isf(self, q: Values) -> Values:
        return 1 / special.gammaincinv(self.a, q)


# On the unit interval.


class _OnUnitInterval(Family):
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0


class Uniform(_OnUnitInterval, name="uniform"):
    def logpdf(self, x: Values) -> Values:
        return 0 * x

    def pdf(self, x: Values) -> Values:
        return 0 * x + 1

    def cdf(self, x: Values) -> Values:
        return x

    def sf(self, x: Values) -> Values:
        return 1 - x

    def ppf(self, q: Values) -> Values:
        return q

    def isf(self, q: Values) -> Values:
        return 1 - q


@dataclass
class Beta(_OnUnitInterval, name="beta"):
    a: Values
    b: Values

    def is_valid(self) -> Values:
        return (self.a > 0) & (self.b > 0)

    def logpdf(self, x: Values) -> Values:
        powers = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x)
        return powers - special.betaln(self.a, self.b)

    def cdf(self, x: Values) -> Values:
        return special.betainc(self.a, self.b, x)

    def sf(self, x: Values) -> Values:
        return special.betaincc(self.a, self.b, x)

    def ppf(self, q: Values) -> Values:
        return special.betaincinv(self.a, self.b, q)

    def isf(self, q: Values) -> Values:
        return special.betainccinv(self.a, self.b, q)
