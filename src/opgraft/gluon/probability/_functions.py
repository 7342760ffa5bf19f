"""The special functions that densities share."""

from __future__ import annotations

from numpy.typing import ArrayLike

from opgraft import numpy as np
from opgraft import numpy_extension as npx
from opgraft._interface.arrays import ndarray
from opgraft.gluon.probability._distribution import as_real

EULER = 0.5772156649015329


def prob2logit(prob: ArrayLike, binary: bool = True) -> ndarray:
    """The log-odds of a probability, or unless `binary` its logarithm."""
    prob = as_real(prob)
    return np.log(prob) - np.log1p(-prob) if binary else np.log(prob)


def logit2prob(logit: ArrayLike, binary: bool = True) -> ndarray:
    """The sigmoid, or unless `binary` the softmax along the last axis."""
    return npx.sigmoid(as_real(logit)) if binary else npx.softmax(as_real(logit), axis=-1)


def softplus(x: ndarray) -> ndarray:
    return np.logaddexp(x, 0)


def times(weight: ndarray, logarithm: ndarray) -> ndarray:
    """Their product, which is 0 for a weight of 0 even if the logarithm is infinite."""
    return weight * np.where(np.equal(weight, 0) & np.isinf(logarithm), 0, logarithm)


def times_log(weight: ndarray, x: ndarray) -> ndarray:
    """`weight * log(x)`, which is 0 and has a finite gradient where both are 0."""
    return weight * np.log(np.where(np.equal(weight, 0) & np.equal(x, 0), 1, x))


def log1p_square(x: ndarray) -> ndarray:
    """`log(1 + x * x)`, even if the square overflows."""
    is_large = abs(x) > 1
    large = np.where(is_large, abs(x), 1)
    small = np.where(is_large, 1 / large, x)
    return 2 * np.log(large) + np.log1p(small * small)


def log_beta(a: ndarray, b: ndarray) -> ndarray:
    return npx.gammaln(a) + npx.gammaln(b) - npx.gammaln(a + b)


def log_multivariate_beta(alpha: ndarray) -> ndarray:
    return npx.gammaln(alpha).sum(-1) - npx.gammaln(alpha.sum(-1))
