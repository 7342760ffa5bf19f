"""Statistical tests of a random generator, which is a function from a count to NumPy samples."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

import numpy
from numpy.typing import ArrayLike

from opgraft.test_utils._compare import on_host

Generator = Callable[[int], "ArrayLike"]
Bucket = float | Sequence[float]


def mean_check(generator: Generator, mu: float, sigma: float, nsamples: int = 1000000) -> bool:
    """Whether the samples' mean lies within three standard errors of `mu`."""
    mean = on_host(generator(nsamples)).mean(dtype="float64")
    return bool(abs(mean - mu) < 3 * sigma / math.sqrt(nsamples))


def var_check(generator: Generator, sigma: float, nsamples: int = 1000000) -> bool:
    """Whether their variance lies within three standard errors, for a normal, of `sigma ** 2`."""
    variance = on_host(generator(nsamples)).var(ddof=1, dtype="float64")
    return bool(abs(variance - sigma**2) < 3 * sigma**2 * math.sqrt(2 / (nsamples - 1)))


def gen_buckets_probs_with_ppf(
    ppf: Callable[[float], float], nbuckets: int
) -> tuple[list[tuple[float, float]], list[float]]:
    """Equally likely intervals of the distribution with this quantile function, and their odds."""
    edges = [ppf(i / nbuckets) for i in range(nbuckets + 1)]
    return list(itertools.pairwise(edges)), [1 / nbuckets] * nbuckets


def chi_square_check(
    generator: Generator, buckets: Sequence[Bucket], probs: Sequence[float], nsamples: int = 1000000
) -> tuple[float, numpy.ndarray, numpy.ndarray]:
    """The p-value and the observed and expected counts. A bucket is `(low, high)` or one value."""
    from scipy.special import chdtrc

    samples = on_host(generator(nsamples))

    def count(bucket: Bucket) -> int:
        if not isinstance(bucket, tuple | list):
            return int(numpy.count_nonzero(samples == bucket))
        return int(numpy.count_nonzero((bucket[0] <= samples) & (samples < bucket[1])))

    observed, expected = (
        numpy.array([count(each) for each in buckets]),
        nsamples * numpy.array(probs),
    )
    statistic = ((observed - expected) ** 2 / expected).sum()
    return float(chdtrc(len(buckets) - 1, statistic)), observed, expected


def verify_generator(
    generator: Generator,
    buckets: Sequence[Bucket],
    probs: Sequence[float],
    nsamples: int = 1000000,
    nrepeat: int = 5,
    success_rate: float = 0.2,
    alpha: float = 0.05,
) -> list[float]:
    """Assert that `success_rate` of `nrepeat` chi-square tests pass, and return the p-values."""
    values = [chi_square_check(generator, buckets, probs, nsamples)[0] for _ in range(nrepeat)]
    if sum(value > alpha for value in values) < nrepeat * success_rate:
        raise AssertionError(
            f"the samples do not follow the distribution; the p-values are {values}"
        )
    return values
