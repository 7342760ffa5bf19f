"""The densities of vectors. Whatever SciPy would refuse is left to it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy
from numpy.typing import ArrayLike
from scipy import special, stats

from opgraft._arrays.host import Values
from opgraft._python.aids import constant, holds, unfollowed
from opgraft._python.substitutes.table import substitutes

_NORMAL, _DIRICHLET = type(stats.multivariate_normal), type(stats.dirichlet)
_FROZEN_NORMAL, _FROZEN_DIRICHLET = type(stats.multivariate_normal()), type(stats.dirichlet([1, 1]))
_NEARLY_SINGULAR = 1e-9  # An eigenvalue's share of the largest. SciPy's limit is a little lower.
_OFF_THE_SIMPLEX = 1e-9


def _densities(cls: Any) -> Callable[[Callable[..., Values]], Callable[..., Values]]:
    """Decorate the substitute for a class's `logpdf`, which gives that for its `pdf` too."""

    def define(logpdf: Callable[..., Values]) -> Callable[..., Values]:
        @substitutes(cls.pdf)
        def pdf(*args: Any, **kwargs: Any) -> Values:
            logarithm = logpdf(*args, **kwargs)
            return logarithm if logarithm is NotImplemented else numpy.exp(logarithm)

        return substitutes(cls.logpdf)(logpdf)

    return define


class _Frozen:
    """Stands for a frozen distribution, since SciPy's would look at the parameters."""

    def __init__(self, cls: type, distribution: Any, **parameters: Any) -> None:
        self._class, self._distribution, self._parameters = cls, distribution, parameters

    def logpdf(self, x: ArrayLike) -> Values:
        return self._distribution.logpdf(x, **self._parameters)

    def pdf(self, x: ArrayLike) -> Values:
        return self._distribution.pdf(x, **self._parameters)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        given = self._parameters
        return given[name] if name in given else getattr(self._class(**given), name)


# The normal distribution.


def _moments(mean: ArrayLike | None, cov: Any) -> tuple[Values, Values] | None:
    """A vector and a positive definite matrix, of which only the lower triangle counts."""
    if isinstance(cov, stats.Covariance):
        return None
    cov = numpy.asarray(1.0 if cov is None else cov, float)
    mean = numpy.zeros(len(cov) if cov.ndim > 1 else 1) if mean is None else mean
    mean = numpy.atleast_1d(numpy.asarray(mean, float))
    size = len(mean)
    if mean.ndim > 1 or cov.shape not in ((), (size,), (size, size)) or size == 0:
        return None
    cov = cov if cov.ndim == 2 else numpy.eye(size) * cov
    if not holds(numpy.isfinite(cov)):
        return None
    spectrum = numpy.linalg.eigvalsh(constant(cov))
    return (mean, cov) if holds(spectrum[0] > _NEARLY_SINGULAR * spectrum[-1]) else None


def _log_bell(x: ArrayLike, mean: Values, whitening: Values, log_determinant: Values) -> Values:
    x = numpy.asarray(x, float)
    x = x[..., None] if x.ndim == 0 or (x.ndim == 1 and len(mean) == 1) else x
    white = (x - mean) @ whitening
    log_volume = log_determinant + len(mean) * math.log(math.tau)
    return numpy.squeeze((numpy.sum(white * white, axis=-1) + log_volume) * -0.5)[()]


@_densities(_NORMAL)
def normal(
    self: object,
    x: ArrayLike,
    mean: ArrayLike | None = None,
    cov: ArrayLike = 1,
    allow_singular: bool = False,
) -> Values:
    if (moments := _moments(mean, cov)) is None:
        return NotImplemented
    root = numpy.linalg.cholesky(moments[1])
    log_determinant = 2 * numpy.sum(numpy.log(numpy.diagonal(root)))
    return _log_bell(x, moments[0], numpy.linalg.inv(root).T, log_determinant)


@substitutes(_NORMAL.__call__)
def freeze_normal(
    self: object,
    mean: ArrayLike | None = None,
    cov: ArrayLike = 1,
    allow_singular: bool = False,
    seed: object = None,
    **options: object,
) -> object:
    if seed is not None or options or (moments := _moments(mean, cov)) is None:
        return NotImplemented
    mean, cov = moments
    return _Frozen(_FROZEN_NORMAL, self, mean=mean, cov=cov, allow_singular=allow_singular)


@_densities(_FROZEN_NORMAL)
def frozen_normal(self: Any, x: ArrayLike) -> Values:
    factors = _factors(self.cov_object)
    return NotImplemented if factors is None else _log_bell(x, self.mean, *factors)


@unfollowed
def _factors(covariance: Any) -> tuple[Values, Values] | None:
    """What SciPy worked out when it froze the distribution."""
    if len(covariance.shape) != 2 or covariance.rank < covariance.shape[0]:
        return None
    return covariance.whiten(numpy.eye(covariance.shape[0])), covariance.log_pdet


# The Dirichlet distribution.


@_densities(_DIRICHLET)
def dirichlet(self: object, x: ArrayLike, alpha: ArrayLike) -> Values:
    """The first axis of `x` runs over the shares, of which the last may be left out."""
    x, alpha = numpy.asarray(x), numpy.asarray(alpha)
    if alpha.ndim != 1 or x.ndim not in (1, 2) or len(alpha) - len(x) not in (0, 1):
        return NotImplemented
    if len(x) < len(alpha):
        x = numpy.concatenate([x, 1 - numpy.sum(x, axis=0, keepdims=True)])
    x = x.T
    is_share = (x >= 0) & (x <= 1) & (alpha > 0) & ((x > 0) | (alpha >= 1))
    if not (holds(is_share) and holds(abs(numpy.sum(x, axis=-1) - 1.0) <= _OFF_THE_SIMPLEX)):
        return NotImplemented
    log_volume = numpy.sum(special.gammaln(alpha)) - special.gammaln(numpy.sum(alpha))
    return numpy.squeeze(numpy.sum(special.xlogy(alpha - 1, x), axis=-1) - log_volume)[()]


@substitutes(_DIRICHLET.__call__)
def freeze_dirichlet(self: object, alpha: ArrayLike, seed: object = None) -> object:
    alpha = numpy.asarray(alpha)
    is_usual = seed is None and alpha.ndim == 1 and holds(alpha > 0)
    return _Frozen(_FROZEN_DIRICHLET, self, alpha=alpha) if is_usual else NotImplemented


@_densities(_FROZEN_DIRICHLET)
def frozen_dirichlet(self: Any, x: ArrayLike) -> Values:
    return dirichlet(self, x, self.alpha)
