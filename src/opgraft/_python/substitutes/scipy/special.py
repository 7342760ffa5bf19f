"""Substitutes for the functions of `scipy.special` that are not ufuncs."""

from __future__ import annotations

from typing import Any

import numpy
from numpy.typing import ArrayLike
from scipy import special

from opgraft._arrays.host import Values
from opgraft._python.aids import constant
from opgraft._python.substitutes.table import substitutes

Axis = int | tuple[int, ...] | None


def _peak(x: Values, axis: Axis) -> Values:
    """What to subtract before taking exponentials. It cancels, and so needs no gradient."""
    return constant(numpy.max(x, axis=axis, keepdims=True))


def _finite(x: Values) -> Values:
    return numpy.where(numpy.isfinite(x), x, 0)


@substitutes("scipy.special.softmax")
def softmax(x: ArrayLike, axis: Axis = None) -> Values:
    x = numpy.asarray(x)
    weights = numpy.exp(x - _peak(x, axis))
    return weights / numpy.sum(weights, axis=axis, keepdims=True)


@substitutes("scipy.special.log_softmax")
def log_softmax(x: ArrayLike, axis: Axis = None) -> Values:
    x = numpy.asarray(x)
    shifted = x - _finite(_peak(x, axis))
    return shifted - numpy.log(numpy.sum(numpy.exp(shifted), axis=axis, keepdims=True))


@substitutes("scipy.special.logsumexp")
def logsumexp(
    a: ArrayLike,
    axis: Axis = None,
    b: ArrayLike | None = None,
    keepdims: bool = False,
    return_sign: bool = False,
) -> Any:
    given = [x if type(x) in (int, float) else numpy.asarray(x) for x in (a, b) if x is not None]
    dtype = numpy.result_type(*[getattr(x, "dtype", 0.0) for x in given], 0.0)
    a, *weights = numpy.broadcast_arrays(
        *[numpy.atleast_1d(numpy.asarray(x, dtype)) for x in given]
    )
    if dtype.kind != "f" or any(length == 0 for length in a.shape):
        return NotImplemented
    size, sign = _weighted(a, weights[0], axis) if weights else _unweighted(a, axis)
    if weights and not return_sign:
        size = numpy.where(sign < 0, numpy.nan, size)
    size, sign = [x if keepdims else numpy.squeeze(x, axis)[()] for x in (size, sign)]
    return (size, sign) if return_sign else size


def _unweighted(a: Values, axis: Axis) -> tuple[Values, Values]:
    """The largest terms are each 1, which is kept out of the sum so that tiny ones still count."""
    peak = _peak(a, axis)
    shifted = a - _finite(peak)
    ones = (shifted == 0).astype(a.dtype)
    rest = numpy.sum(numpy.exp(shifted) - ones, axis=axis, keepdims=True)
    size = numpy.log1p(rest + (numpy.sum(ones, axis=axis, keepdims=True) - 1)) + _finite(peak)
    return size, numpy.sign(numpy.exp(numpy.minimum(peak - _finite(peak), 0)))


def _weighted(a: Values, b: Values, axis: Axis) -> tuple[Values, Values]:
    """A term whose weight is 0 does not count, whatever it is.

    A sum near 1 is also taken with the largest terms apart, so that tiny ones still count.
    """
    peak = _finite(_peak(numpy.where(b == 0, -numpy.inf, a), axis))
    terms = numpy.exp(a - peak)
    terms, ones = numpy.where(b == 0, _finite(terms), terms), (a == peak).astype(a.dtype)
    total, top, rest = [
        numpy.sum(b * x, axis=axis, keepdims=True) for x in (terms, ones, terms - ones)
    ]
    size, sign = numpy.abs(total), numpy.sign(total)
    is_near = numpy.abs(size - 1) < 0.5
    excess = numpy.where(is_near, sign * rest + (sign * top - 1), 0)
    return numpy.where(is_near, numpy.log1p(excess), numpy.log(size)) + peak, sign


@substitutes("scipy.special.softplus")
def softplus(x: ArrayLike, **options: object) -> Values:
    return NotImplemented if options else numpy.logaddexp(0, x)


@substitutes("scipy.special.comb")
def combinations(
    N: ArrayLike, k: ArrayLike, *, exact: bool = False, repetition: bool = False
) -> Values:
    if exact or repetition:
        return NotImplemented
    N, k = numpy.asarray(N), numpy.asarray(k)
    return numpy.where((k <= N) & (k >= 0), special.binom(N, k), 0)[()]


@substitutes("scipy.special.perm")
def permutations(N: ArrayLike, k: ArrayLike, exact: bool = False) -> Values:
    if exact:
        return NotImplemented
    N, k = numpy.asarray(N), numpy.asarray(k)
    return numpy.where((k <= N) & (k >= 0), special.poch(N - k + 1, k), 0)[()]


@substitutes("scipy.special.factorial")
def factorial(n: ArrayLike, exact: bool = False, extend: str = "zero") -> Values:
    if exact or extend != "zero" or numpy.asarray(n).dtype != numpy.float64:
        return NotImplemented
    n = numpy.asarray(n)
    return numpy.where(n < 0, 0, special.gamma(n + 1))[()]
