"""The Kullback-Leibler divergence: the mean of `p.log_prob - q.log_prob` under `p`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

from opgraft import numpy as np
from opgraft import numpy_extension as npx
from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._interface.arrays import ndarray
from opgraft.gluon.probability._classes import Categorical, OneHotCategorical, _SingleChoice
from opgraft.gluon.probability._continuous import (
    Cauchy,
    Exponential,
    Gumbel,
    HalfNormal,
    Laplace,
    Normal,
    Pareto,
    Uniform,
    _LocationScale,
)
from opgraft.gluon.probability._counts import Bernoulli, Binomial, Geometric, Poisson
from opgraft.gluon.probability._distribution import Distribution, sum_last
from opgraft.gluon.probability._functions import EULER, log_multivariate_beta
from opgraft.gluon.probability._gamma import Beta, Dirichlet, Gamma
from opgraft.gluon.probability._joint import Independent, MultivariateNormal

Formula = Callable[[Any, Any], ndarray]
_formulas: dict[tuple[type, type], Formula] = {}


def register_kl(typeP: type, typeQ: type) -> Callable[[Formula], Formula]:
    """Decorate a function of `p` and `q` that gives the divergence for these two classes."""

    def enter(formula: Formula) -> Formula:
        _formulas[typeP, typeQ] = formula
        return formula

    return enter


def kl_divergence(p: Distribution, q: Distribution) -> ndarray:
    """The divergence of `p` from `q`, by the formula for their classes."""
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if pair in _formulas:
            return _formulas[pair](p, q)
    raise UnsupportedError(
        f"no formula for {type(p).__name__} and {type(q).__name__} is provided; use empirical_kl"
    )


def empirical_kl(p: Distribution, q: Distribution, n_samples: int = 1) -> ndarray:
    """An estimate of the divergence from samples of `p`."""
    samples = p.sample_n(n_samples)
    return (p.log_prob(samples) - q.log_prob(samples)).mean(0)


# Most formulas below are the cross-entropy, less the entropy of `p`.


@register_kl(Bernoulli, Bernoulli)
@register_kl(Geometric, Geometric)
@register_kl(Poisson, Poisson)
@register_kl(Exponential, Exponential)
def _at_the_mean(p: Distribution, q: Distribution) -> ndarray:
    """Where the difference of the log-densities is linear in the outcome."""
    return p._log_prob(p.mean) - q._log_prob(p.mean)


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> ndarray:
    npx.constraint_check(p.n >= q.n, "there is no formula for a p with fewer trials than q")
    counts = p.mean, p.n - p.mean
    return np.where(p.n > q.n, math.inf, p._log_chance(*counts) - q._log_chance(*counts))


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categorical(p: _SingleChoice, q: _SingleChoice) -> ndarray:
    return -q._log_chance(p.prob) - p.entropy()


@register_kl(Normal, Normal)
@register_kl(Uniform, Normal)
@register_kl(Exponential, Normal)
@register_kl(HalfNormal, HalfNormal)
def _from_normal(p: Distribution, q: Normal | HalfNormal) -> ndarray:
    return p.variance / (2 * q.scale**2) - q._log_prob(p.mean) - p.entropy()


def _from_gumbel(p: _LocationScale, q: Gumbel, generating: ndarray) -> ndarray:
    """`generating` is the mean of `exp(-(x - p.loc) / q.scale)` under `p`."""
    tail = np.exp((q.loc - p.loc) / q.scale) * generating
    return np.log(q.scale) + (p.mean - q.loc) / q.scale + tail - p.entropy()


@register_kl(Gumbel, Gumbel)
def _gumbel(p: Gumbel, q: Gumbel) -> ndarray:
    return _from_gumbel(p, q, np.exp(npx.gammaln(1 + p.scale / q.scale)))


@register_kl(Uniform, Gumbel)
def _uniform_from_gumbel(p: Uniform, q: Gumbel) -> ndarray:
    return _from_gumbel(p, q, -np.expm1(-p.scale / q.scale) * q.scale / p.scale)


@register_kl(Exponential, Gumbel)
def _exponential_from_gumbel(p: Exponential, q: Gumbel) -> ndarray:
    return _from_gumbel(p, q, q.scale / (p.scale + q.scale))


def _from_gamma(p: Distribution, q: Gamma, mean_log: ndarray) -> ndarray:
    normalizer = npx.gammaln(q.shape) + q.shape * np.log(q.scale)
    return normalizer - (q.shape - 1) * mean_log + p.mean / q.scale - p.entropy()


@register_kl(Gamma, Gamma)
def _gamma(p: Gamma, q: Gamma) -> ndarray:
    return _from_gamma(p, q, npx.digamma(p.shape) + np.log(p.scale))


@register_kl(Exponential, Gamma)
def _exponential_from_gamma(p: Exponential, q: Gamma) -> ndarray:
    return _from_gamma(p, q, np.log(p.scale) - EULER)


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> ndarray:
    return log_multivariate_beta(q.alpha) - ((q.alpha - 1) * p._mean_log()).sum(-1) - p.entropy()


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> ndarray:
    return _dirichlet(p._as_dirichlet(), q._as_dirichlet())


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> ndarray:
    return np.where((p.low < q.low) | (p.high > q.high), math.inf, np.log(q.scale / p.scale))


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> ndarray:
    return np.log(((p.scale + q.scale) ** 2 + (p.loc - q.loc) ** 2) / (4 * p.scale * q.scale))


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> ndarray:
    gap = abs(p.loc - q.loc)
    return np.log(q.scale / p.scale) + (gap + p.scale * np.exp(-gap / p.scale)) / q.scale - 1


@register_kl(Pareto, Pareto)
def _pareto(p: Pareto, q: Pareto) -> ndarray:
    ratio = q.alpha / p.alpha
    finite = q.alpha * np.log(p.scale / q.scale) - np.log(ratio) + ratio - 1
    return np.where(p.scale < q.scale, math.inf, finite)


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normal(p: MultivariateNormal, q: MultivariateNormal) -> ndarray:
    return q._whitened_square(p.scale_tril) / 2 - q._log_prob(p.loc) - p.entropy()


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> ndarray:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise ArgumentError("both distributions must have as many axes in an outcome")
    return sum_last(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)
