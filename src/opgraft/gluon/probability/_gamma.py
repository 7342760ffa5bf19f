"""The gamma distribution, and those that are drawn by way of it."""

from __future__ import annotations

import math
from typing import ClassVar

from numpy.typing import ArrayLike

from opgraft import numpy as np
from opgraft import numpy_extension as npx
from opgraft._interface.arrays import ndarray
from opgraft.gluon.probability._distribution import Distribution, ExponentialFamily, Size, as_real
from opgraft.gluon.probability._functions import (
    log1p_square,
    log_beta,
    log_multivariate_beta,
    times_log,
)
from opgraft.gluon.probability.constraint import Positive, Real, Simplex, UnitInterval

_TINY = 1e-37  # A small shape gives draws that underflow, and their ratio would be NaN.


def _standard_gamma(shape: ndarray, size: Size) -> ndarray:
    return np.maximum(np.random.gamma(shape, 1.0, size), _TINY)


class Gamma(ExponentialFamily):
    """The gamma distribution, whose mean is `shape * scale`."""

    shape: ndarray
    scale: ndarray
    has_grad, support = True, Positive()
    arg_constraints: ClassVar = {"shape": Positive(), "scale": Positive()}

    def __init__(
        self, shape: ArrayLike, scale: ArrayLike = 1.0, validate_args: bool | None = None
    ) -> None:
        super().__init__(0, validate_args, shape=shape, scale=scale)

    @property
    def mean(self) -> ndarray:
        return self.shape * self.scale

    @property
    def variance(self) -> ndarray:
        return self.mean * self.scale

    def entropy(self) -> ndarray:
        k = self.shape
        return k + np.log(self.scale) + npx.gammaln(k) + (1 - k) * npx.digamma(k)

    def _log_prob(self, value: ndarray) -> ndarray:
        z = value / self.scale
        return times_log(self.shape - 1, z) - z - npx.gammaln(self.shape) - np.log(self.scale)

    def _draw(self, size: Size) -> ndarray:
        return self.scale * _standard_gamma(self.shape, size)


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal variables."""

    def __init__(self, df: ArrayLike, validate_args: bool | None = None) -> None:
        super().__init__(as_real(df) / 2, 2, validate_args)

    @property
    def df(self) -> ndarray:
        return 2 * self.shape


class Beta(ExponentialFamily):
    """The distribution from 0 to 1 whose mean is `alpha / (alpha + beta)`."""

    alpha: ndarray
    beta: ndarray
    has_grad, support = True, UnitInterval()
    arg_constraints: ClassVar = {"alpha": Positive(), "beta": Positive()}

    def __init__(
        self, alpha: ArrayLike, beta: ArrayLike, validate_args: bool | None = None
    ) -> None:
        super().__init__(0, validate_args, alpha=alpha, beta=beta)

    @property
    def mean(self) -> ndarray:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> ndarray:
        return self.mean * (1 - self.mean) / (self.alpha + self.beta + 1)

    def entropy(self) -> ndarray:
        return self._as_dirichlet().entropy()

    def _as_dirichlet(self) -> Dirichlet:
        return Dirichlet(np.stack(np.broadcast_arrays(self.alpha, self.beta), -1), False)

    def _log_prob(self, value: ndarray) -> ndarray:
        a, b = self.alpha, self.beta
        return times_log(a - 1, value) + times_log(b - 1, 1 - value) - log_beta(a, b)

    def _draw(self, size: Size) -> ndarray:
        return self._as_dirichlet().sample(size)[..., 0]


class Dirichlet(ExponentialFamily):
    """Probabilities along the last axis, whose means are in proportion to `alpha`."""

    alpha: ndarray
    has_grad, support = True, Simplex()
    arg_constraints: ClassVar = {"alpha": Positive()}
    _ranks: ClassVar = {"alpha": 1}

    def __init__(self, alpha: ArrayLike, validate_args: bool | None = None) -> None:
        super().__init__(1, validate_args, alpha=alpha)

    @property
    def mean(self) -> ndarray:
        return self.alpha / self.alpha.sum(-1, keepdims=True)

    @property
    def variance(self) -> ndarray:
        return self.mean * (1 - self.mean) / (self.alpha.sum(-1, keepdims=True) + 1)

    def entropy(self) -> ndarray:
        return log_multivariate_beta(self.alpha) - ((self.alpha - 1) * self._mean_log()).sum(-1)

    def _mean_log(self) -> ndarray:
        return npx.digamma(self.alpha) - npx.digamma(self.alpha.sum(-1, keepdims=True))

    def _log_prob(self, value: ndarray) -> ndarray:
        return times_log(self.alpha - 1, value).sum(-1) - log_multivariate_beta(self.alpha)

    def _draw(self, size: Size) -> ndarray:
        draws = _standard_gamma(self.alpha, (*size, self.alpha.shape[-1]))
        return draws / draws.sum(-1, keepdims=True)


class FisherSnedecor(Distribution):
    """The F distribution: the ratio of two `Chi2` variables, each over its degrees of freedom."""

    df1: ndarray
    df2: ndarray
    has_grad, support = True, Positive()
    arg_constraints: ClassVar = {"df1": Positive(), "df2": Positive()}

    def __init__(self, df1: ArrayLike, df2: ArrayLike, validate_args: bool | None = None) -> None:
        super().__init__(0, validate_args, df1=df1, df2=df2)

    @property
    def mean(self) -> ndarray:
        return self._each(np.where(self.df2 > 2, self.df2 / (self.df2 - 2), math.nan))

    @property
    def variance(self) -> ndarray:
        m, n = self.df1, self.df2
        return np.where(n > 4, 2 * self.mean**2 * (m + n - 2) / (m * (n - 4)), math.nan)

    def _log_prob(self, value: ndarray) -> ndarray:
        a, b = self.df1 / 2, self.df2 / 2
        z = value * a / b
        return np.log(a / b) + times_log(a - 1, z) - (a + b) * np.log1p(z) - log_beta(a, b)

    def _draw(self, size: Size) -> ndarray:
        above, below = (_standard_gamma(df / 2, size) / df for df in (self.df1, self.df2))
        return above / below


class StudentT(Distribution):
    """Student's t distribution with `df` degrees of freedom, times `scale` plus `loc`."""

    df: ndarray
    loc: ndarray
    scale: ndarray
    has_grad, support = True, Real()
    arg_constraints: ClassVar = {"df": Positive(), "loc": Real(), "scale": Positive()}

    def __init__(
        self,
        df: ArrayLike,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(0, validate_args, df=df, loc=loc, scale=scale)

    @property
    def mean(self) -> ndarray:
        return self._each(np.where(self.df > 1, self.loc, math.nan))

    @property
    def variance(self) -> ndarray:
        finite_or_not = self.scale**2 * self.df / np.maximum(self.df - 2, 0)
        return self._each(np.where(self.df > 1, finite_or_not, math.nan))

    def entropy(self) -> ndarray:
        half = (self.df + 1) / 2
        gap = npx.digamma(half) - npx.digamma(self.df / 2)
        return self._each(half * gap + self._log_normalizer())

    def _log_normalizer(self) -> ndarray:
        return np.log(self.scale) + np.log(self.df) / 2 + log_beta(self.df / 2, as_real(0.5))

    def _log_prob(self, value: ndarray) -> ndarray:
        z = (value - self.loc) / self.scale
        return -(self.df + 1) / 2 * log1p_square(z / np.sqrt(self.df)) - self._log_normalizer()

    def _draw(self, size: Size) -> ndarray:
        spread = np.sqrt(self.df / (2 * _standard_gamma(self.df / 2, size)))
        return self.loc + self.scale * spread * np.random.normal(size=size)
