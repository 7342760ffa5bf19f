"""Distributions of one real number that have an inverse distribution function."""

from __future__ import annotations

import math
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from opgraft import numpy as np
from opgraft import numpy_extension as npx
from opgraft._interface.arrays import ndarray
from opgraft.gluon.probability._distribution import Distribution, ExponentialFamily, Size
from opgraft.gluon.probability._functions import EULER, log1p_square, softplus, times_log
from opgraft.gluon.probability.constraint import (
    GreaterThanEq,
    Interval,
    NonNegative,
    Positive,
    Real,
    dependent,
    dependent_property,
)

_SQRT_2 = math.sqrt(2)
_LOG_SQRT_2PI = math.log(2 * math.pi) / 2


class _LocationScale(Distribution):
    """`loc + scale * z`. A subclass describes the standard variable `z`."""

    loc: ndarray | int
    scale: ndarray
    has_grad = True
    support: Any = Real()
    arg_constraints: ClassVar = {"loc": Real(), "scale": Positive()}
    _moments: ClassVar[tuple[float, float]]  # The mean and the variance.
    _entropy: ClassVar[float]
    # Functions of `z`, or of a probability.
    _log_density: ClassVar[staticmethod[[ndarray], ndarray]]
    _probability: ClassVar[staticmethod[[ndarray], ndarray]]
    _quantile: ClassVar[staticmethod[[ndarray], ndarray]]

    def __init__(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, validate_args: bool | None = None
    ) -> None:
        super().__init__(0, validate_args, loc=loc, scale=scale)

    @property
    def mean(self) -> ndarray:
        return self.loc + self.scale * self._moments[0]

    @property
    def variance(self) -> ndarray:
        return self._each(self.scale**2 * self._moments[1])

    def entropy(self) -> ndarray:
        return self._each(np.log(self.scale) + self._entropy)

    def _log_prob(self, value: ndarray) -> ndarray:
        return self._log_density((value - self.loc) / self.scale) - np.log(self.scale)

    def _cdf(self, value: ndarray) -> ndarray:
        return self._probability((value - self.loc) / self.scale)

    def _icdf(self, value: ndarray) -> ndarray:
        return self.loc + self.scale * self._quantile(value)


class Normal(_LocationScale, ExponentialFamily):
    """The normal distribution with the mean `loc` and the standard deviation `scale`."""

    _moments, _entropy = (0, 1), _LOG_SQRT_2PI + 0.5
    _log_density = staticmethod(lambda z: -z * z / 2 - _LOG_SQRT_2PI)
    _probability = staticmethod(lambda z: (1 + npx.erf(z / _SQRT_2)) / 2)
    _quantile = staticmethod(lambda p: _SQRT_2 * npx.erfinv(2 * p - 1))

    def _draw(self, size: Size) -> ndarray:
        return self.loc + self.scale * np.random.normal(size=size)


class Laplace(_LocationScale):
    """The density `exp(-abs(x - loc) / scale) / (2 * scale)`."""

    _moments, _entropy = (0, 2), 1 + math.log(2)
    _log_density = staticmethod(lambda z: -abs(z) - math.log(2))

    # Neither of these uses `abs`, whose slope of 0 at the median would become theirs.

    @staticmethod
    def _probability(z: ndarray) -> ndarray:
        tail = np.exp(np.where(z < 0, z, -z)) / 2
        return np.where(z < 0, tail, 1 - tail)

    @staticmethod
    def _quantile(p: ndarray) -> ndarray:
        z = np.log(2 * np.where(p < 0.5, p, 1 - p))
        return np.where(p < 0.5, z, -z)


def _tangent(share: ndarray, rest: ndarray) -> ndarray:
    """The tangent of a `share` of a right angle. Near the pole only `rest` keeps its digits."""
    is_steep = share > 0.5
    slope = np.tan(math.pi / 2 * np.where(is_steep, rest, share))
    return np.where(is_steep, 1 / np.where(is_steep, slope, 1), slope)


class Cauchy(_LocationScale):
    """The Cauchy distribution about `loc`. It has no mean and no variance: they are NaN."""

    _moments, _entropy = (math.nan, math.nan), math.log(4 * math.pi)
    _log_density = staticmethod(lambda z: -log1p_square(z) - math.log(math.pi))
    _probability = staticmethod(lambda z: np.arctan2(1, -z) / math.pi)

    @staticmethod
    def _quantile(p: ndarray) -> ndarray:
        tail = 2 * np.where(p < 0.5, p, 1 - p)
        z = _tangent(1 - tail, tail)
        return np.where(p < 0.5, -z, z)


class Gumbel(_LocationScale):
    """The distribution of maxima, with the mode `loc`."""

    _moments, _entropy = (EULER, math.pi**2 / 6), 1 + EULER
    _log_density = staticmethod(lambda z: -z - np.exp(-z))
    _probability = staticmethod(lambda z: np.exp(-np.exp(-z)))
    _quantile = staticmethod(lambda p: -np.log(-np.log(p)))


class Logistic(_LocationScale):
    """The distribution whose `cdf` is the sigmoid."""

    _moments, _entropy = (0, math.pi**2 / 3), 2
    _log_density = staticmethod(lambda z: -softplus(z) - softplus(-z))
    _probability = staticmethod(lambda z: npx.sigmoid(z))
    _quantile = staticmethod(lambda p: np.log(p) - np.log1p(-p))


class _Scale(_LocationScale):
    """`scale * z`, for a `z` that is never negative."""

    loc, support = 0, NonNegative()
    arg_constraints: ClassVar = {"scale": Positive()}

    def __init__(self, scale: ArrayLike = 1.0, validate_args: bool | None = None) -> None:
        Distribution.__init__(self, 0, validate_args, scale=scale)

    def _log_prob(self, value: ndarray) -> ndarray:
        return np.where(value < 0, -math.inf, super()._log_prob(value))

    def _cdf(self, value: ndarray) -> ndarray:
        return super()._cdf(np.maximum(value, 0))


class Exponential(_Scale, ExponentialFamily):
    """The exponential distribution with the mean `scale`."""

    _moments, _entropy = (1, 1), 1
    _log_density = staticmethod(lambda z: -z)
    _probability = staticmethod(lambda z: -np.expm1(-z))
    _quantile = staticmethod(lambda p: -np.log1p(-p))

    @property
    def rate(self) -> ndarray:
        return 1 / self.scale


class HalfNormal(_Scale):
    """The absolute value of `Normal(0, scale)`."""

    _moments, _entropy = (math.sqrt(2 / math.pi), 1 - 2 / math.pi), Normal._entropy - math.log(2)
    _log_density = staticmethod(lambda z: Normal._log_density(z) + math.log(2))
    _probability = staticmethod(lambda z: npx.erf(z / _SQRT_2))
    _quantile = staticmethod(lambda p: _SQRT_2 * npx.erfinv(p))


class HalfCauchy(_Scale):
    """The absolute value of `Cauchy(0, scale)`."""

    _moments, _entropy = (math.inf, math.inf), math.log(2 * math.pi)
    _log_density = staticmethod(lambda z: Cauchy._log_density(z) + math.log(2))
    _probability = staticmethod(lambda z: 2 * np.arctan(z) / math.pi)
    _quantile = staticmethod(lambda p: _tangent(p, 1 - p))


class Uniform(_LocationScale):
    """The even distribution from `low` to `high`."""

    low: ndarray
    high: ndarray
    arg_constraints: ClassVar = {"low": dependent, "high": dependent}
    support = dependent_property(lambda self: Interval(self.low, self.high))
    loc, scale = property(lambda self: self.low), property(lambda self: self.high - self.low)
    _moments, _entropy = (1 / 2, 1 / 12), 0
    _log_density = staticmethod(lambda z: np.where((z >= 0) & (z <= 1), 0 * z, -math.inf))
    _probability = staticmethod(lambda z: np.clip(z, 0, 1))
    _quantile = staticmethod(lambda p: p)

    def __init__(
        self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, validate_args: bool | None = None
    ) -> None:
        Distribution.__init__(self, 0, validate_args, low=low, high=high)


class Weibull(Distribution):
    """The distribution whose `cdf` is `1 - exp(-(x / scale) ** concentration)`."""

    concentration: ndarray
    scale: ndarray
    has_grad, support = True, Positive()
    arg_constraints: ClassVar = {"concentration": Positive(), "scale": Positive()}

    def __init__(
        self, concentration: ArrayLike, scale: ArrayLike = 1.0, validate_args: bool | None = None
    ) -> None:
        super().__init__(0, validate_args, concentration=concentration, scale=scale)

    def _moment(self, order: int) -> ndarray:
        return self.scale**order * np.exp(npx.gammaln(1 + order / self.concentration))

    @property
    def mean(self) -> ndarray:
        return self._moment(1)

    @property
    def variance(self) -> ndarray:
        return self._moment(2) - self.mean**2

    def entropy(self) -> ndarray:
        return EULER * (1 - 1 / self.concentration) + np.log(self.scale / self.concentration) + 1

    def _log_prob(self, value: ndarray) -> ndarray:
        k, z = self.concentration, value / self.scale
        return np.log(k / self.scale) + times_log(k - 1, z) - z**k

    def _cdf(self, value: ndarray) -> ndarray:
        is_below = value <= 0  # The slope of the power may be infinite there.
        z = np.where(is_below, 1, value) / self.scale
        return np.where(is_below, 0, -np.expm1(-(z**self.concentration)))

    def _icdf(self, value: ndarray) -> ndarray:
        return self.scale * (-np.log1p(-value)) ** (1 / self.concentration)


class Pareto(Distribution):
    """The distribution above `scale` whose `cdf` is `1 - (scale / x) ** alpha`."""

    alpha: ndarray
    scale: ndarray
    has_grad, support = True, dependent_property(lambda self: GreaterThanEq(self.scale))
    arg_constraints: ClassVar = {"alpha": Positive(), "scale": Positive()}

    def __init__(
        self, alpha: ArrayLike, scale: ArrayLike = 1.0, validate_args: bool | None = None
    ) -> None:
        super().__init__(0, validate_args, alpha=alpha, scale=scale)

    @property
    def mean(self) -> ndarray:
        return self.alpha * self.scale / np.maximum(self.alpha - 1, 0)

    @property
    def variance(self) -> ndarray:
        return self.mean**2 / (self.alpha * np.maximum(self.alpha - 2, 0))

    def entropy(self) -> ndarray:
        return np.log(self.scale / self.alpha) + 1 / self.alpha + 1

    def _log_prob(self, value: ndarray) -> ndarray:
        density = np.log(self.alpha / value) + self.alpha * np.log(self.scale / value)
        return np.where(value < self.scale, -math.inf, density)

    def _cdf(self, value: ndarray) -> ndarray:
        return 1 - (self.scale / np.maximum(value, self.scale)) ** self.alpha

    def _icdf(self, value: ndarray) -> ndarray:
        return self.scale * (1 - value) ** (-1 / self.alpha)
