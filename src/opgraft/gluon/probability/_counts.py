"""Distributions of counts of trials and events."""

from __future__ import annotations

from typing import ClassVar

from numpy.typing import ArrayLike

from opgraft import numpy as np
from opgraft import numpy_extension as npx
from opgraft._core.process.locks import cached_property
from opgraft._interface.arrays import ndarray
from opgraft.gluon.probability._continuous import Logistic
from opgraft.gluon.probability._distribution import (
    Distribution,
    ExponentialFamily,
    Size,
    one_given,
    open_uniform,
)
from opgraft.gluon.probability._functions import logit2prob, prob2logit, softplus, times, times_log
from opgraft.gluon.probability.constraint import (
    Boolean,
    IntegerInterval,
    NonNegative,
    NonNegativeInteger,
    Positive,
    Real,
    UnitInterval,
    dependent_property,
)


class _Trials(Distribution):
    """Its trials succeed with the probability `prob`, or with the log-odds `logit`."""

    arg_constraints: ClassVar = {
        "prob": UnitInterval(),
        "logit": Real(),
        "n": NonNegative(),
        "T": Positive(),
    }

    def __init__(
        self,
        prob: ArrayLike | None = None,
        logit: ArrayLike | None = None,
        validate_args: bool | None = None,
        **others: ArrayLike,
    ) -> None:
        super().__init__(0, validate_args, **one_given(prob=prob, logit=logit), **others)

    @cached_property
    def prob(self) -> ndarray:
        return logit2prob(self.logit)

    @cached_property
    def logit(self) -> ndarray:
        return prob2logit(self.prob)

    def _log_chance(self, successes: ndarray, failures: ndarray) -> ndarray:
        """Of one sequence of trials."""
        if "prob" in self._given:
            return times_log(successes, self.prob) + times_log(failures, 1 - self.prob)
        return -times(successes, softplus(-self.logit)) - times(failures, softplus(self.logit))


class Bernoulli(_Trials, ExponentialFamily):
    """1 for a success, and 0 for a failure."""

    support = Boolean()

    @property
    def mean(self) -> ndarray:
        return self.prob

    @property
    def variance(self) -> ndarray:
        return self.prob * (1 - self.prob)

    def entropy(self) -> ndarray:
        return -self._log_prob(self.prob)

    def _log_prob(self, value: ndarray) -> ndarray:
        return self._log_chance(value, 1 - value)

    def _draw(self, size: Size) -> ndarray:
        return (open_uniform(size) < self.prob).astype(self.prob.dtype)


class Binomial(_Trials):
    """The number of successes in `n` trials."""

    n: ndarray
    support = dependent_property(lambda self: IntegerInterval(0, self.n))

    def __init__(
        self,
        n: ArrayLike = 1,
        prob: ArrayLike | None = None,
        logit: ArrayLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(prob, logit, validate_args, n=n)

    @property
    def mean(self) -> ndarray:
        return self.n * self.prob

    @property
    def variance(self) -> ndarray:
        return self.mean * (1 - self.prob)

    def _log_prob(self, value: ndarray) -> ndarray:
        failures = self.n - value
        orders = npx.gammaln(self.n + 1) - npx.gammaln(value + 1) - npx.gammaln(failures + 1)
        return orders + self._log_chance(value, failures)

    def _draw(self, size: Size) -> ndarray:
        return np.random.binomial(self.n.astype("int64"), self.prob, size).astype(self.prob.dtype)


class Geometric(_Trials):
    """The number of failures before the first success."""

    support = NonNegativeInteger()

    @property
    def mean(self) -> ndarray:
        return 1 / self.prob - 1

    @property
    def variance(self) -> ndarray:
        return self.mean / self.prob

    def entropy(self) -> ndarray:
        return -self._log_prob(self.mean)

    def _log_prob(self, value: ndarray) -> ndarray:
        return self._log_chance(np.ones_like(value), value)

    def _draw(self, size: Size) -> ndarray:
        return np.floor(np.log(open_uniform(size)) / np.log1p(-self.prob))


class NegativeBinomial(_Trials):
    """The number of successes before the `n`-th failure."""

    n: ndarray
    support = NonNegativeInteger()

    def __init__(
        self,
        n: ArrayLike,
        prob: ArrayLike | None = None,
        logit: ArrayLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(prob, logit, validate_args, n=n)

    @property
    def mean(self) -> ndarray:
        return self.n * np.exp(self.logit)

    @property
    def variance(self) -> ndarray:
        return self.mean * (1 + np.exp(self.logit))

    def _log_prob(self, value: ndarray) -> ndarray:
        orders = npx.gammaln(value + self.n) - npx.gammaln(value + 1) - npx.gammaln(self.n)
        return orders + self._log_chance(value, self.n)

    def _draw(self, size: Size) -> ndarray:
        return Poisson(np.random.gamma(self.n, np.exp(self.logit), size), False).sample()


class RelaxedBernoulli(_Trials):
    """A number from 0 to 1 with a gradient, which nears `Bernoulli` as `T` falls to 0."""

    T: ndarray
    has_grad, support = True, UnitInterval()

    def __init__(
        self,
        T: ArrayLike,
        prob: ArrayLike | None = None,
        logit: ArrayLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(prob, logit, validate_args, T=T)

    def _log_odds(self) -> Logistic:
        return Logistic(self.logit / self.T, 1 / self.T, False)

    def _log_prob(self, value: ndarray) -> ndarray:
        return self._log_odds().log_prob(prob2logit(value)) - np.log(value * (1 - value))

    def _cdf(self, value: ndarray) -> ndarray:
        return self._log_odds().cdf(prob2logit(value))

    def _icdf(self, value: ndarray) -> ndarray:
        return logit2prob(self._log_odds().icdf(value))


class Poisson(ExponentialFamily):
    """The number of independent events, of which there are `rate` on average."""

    rate: ndarray
    support = NonNegativeInteger()
    arg_constraints: ClassVar = {"rate": Positive()}

    def __init__(self, rate: ArrayLike = 1.0, validate_args: bool | None = None) -> None:
        super().__init__(0, validate_args, rate=rate)

    @property
    def mean(self) -> ndarray:
        return self.rate

    variance = mean

    def _log_prob(self, value: ndarray) -> ndarray:
        return times_log(value, self.rate) - self.rate - npx.gammaln(value + 1)

    def _draw(self, size: Size) -> ndarray:
        return np.random.poisson(self.rate, size).astype(self.rate.dtype)
