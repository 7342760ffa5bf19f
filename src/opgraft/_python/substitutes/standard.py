"""Substitutes for Python's own library."""

from __future__ import annotations

import math
from collections.abc import Sequence

from opgraft._python.substitutes.table import substitutes

Numbers = Sequence[float]


@substitutes("math.dist")
def distance(p: Numbers, q: Numbers, /) -> float:
    return math.hypot(*(a - b for a, b in zip(p, q, strict=True)))


@substitutes("math.sumprod")
def sum_of_products(p: Numbers, q: Numbers, /) -> float:
    return sum(a * b for a, b in zip(p, q, strict=True))


@substitutes("statistics.fmean")
def float_mean(data: Numbers, weights: Numbers | None = None) -> float:
    if not len(data):
        return NotImplemented
    if weights is None:
        return math.fsum(data) / len(data)
    return float(sum_of_products(data, weights)) / math.fsum(weights)


@substitutes("statistics.mean")
def mean(data: Numbers) -> float:
    return sum(data) / len(data) if _are_floats(data, 1) else NotImplemented


@substitutes("statistics.pvariance")
def population_variance(data: Numbers, mu: float | None = None) -> float:
    return _squares(data, mu) / len(data) if _are_floats(data, 1) else NotImplemented


@substitutes("statistics.variance")
def variance(data: Numbers, xbar: float | None = None) -> float:
    return _squares(data, xbar) / (len(data) - 1) if _are_floats(data, 2) else NotImplemented


@substitutes("statistics.pstdev")
def population_deviation(data: Numbers, mu: float | None = None) -> float:
    return math.sqrt(population_variance(data, mu)) if _are_floats(data, 1) else NotImplemented


@substitutes("statistics.stdev")
def deviation(data: Numbers, xbar: float | None = None) -> float:
    return math.sqrt(variance(data, xbar)) if _are_floats(data, 2) else NotImplemented


def _are_floats(data: Numbers, least: int) -> bool:
    return len(data) >= least and all(isinstance(x, float) for x in data)


def _squares(data: Numbers, centre: float | None) -> float:
    centre = mean(data) if centre is None else centre
    return sum((x - centre) ** 2 for x in data)
