"""Functions that pick elements by value. The positions are found again on every run."""

from __future__ import annotations

import math
from typing import Any

import numpy

from opgraft._arrays.host import Values
from opgraft._arrays.likes import AxisLike
from opgraft._core.types import FLOAT32, as_axes, leaves
from opgraft._graft.numpy.families.registry import (
    Data,
    Known,
    data,
    is_tracked,
    models,
    plain,
    varying,
)

_FAMILY = "selection"
_FEW_RANKS = 16  # Beyond this many, sorting is quicker than partitioning.
# For the quantile methods that interpolate: the rank grows by the count plus this, per unit of q.
_RANK_SLOPES = {
    "linear": -1,
    "interpolated_inverted_cdf": 0,
    "hazen": 0,
    "weibull": 1,
    "median_unbiased": 1 / 3,
    "normal_unbiased": 1 / 4,
}


def _first_occurrences(values: Values, *sources: Values) -> Values:
    pool = numpy.concatenate(sources, axis=None)
    order = numpy.argsort(plain(pool))  # A stable sort is several times slower.
    ordered = plain(pool)[order]
    starts = numpy.flatnonzero(numpy.append(True, ordered[1:] != ordered[:-1])[: pool.size])
    return pool[numpy.minimum.reduceat(order, starts)[numpy.searchsorted(ordered[starts], values)]]


@models(_FAMILY, "unique_all unique_counts unique_inverse unique_values")
def _distinct(known: Known, x: Data) -> Values:
    return _first_occurrences(leaves(known.result)[0], x)


@models(_FAMILY)
def unique(
    known: Known, ar: Data, *args: Any, axis: int | None = None, **_kwargs: object
) -> Values:
    if axis is None and all(arg is None for arg in args[3:]):
        return _distinct(known, ar)
    return numpy.unique(ar, axis=args[3] if axis is None else axis)


@models(_FAMILY, "intersect1d setdiff1d setxor1d union1d")
def _of_sets(known: Known, ar1: Data, ar2: Data, *_args: object, **_kwargs: object) -> Values:
    return _first_occurrences(leaves(known.result)[0], ar1, ar2)


@models(_FAMILY)
def sort_complex(_: Known, a: Data) -> Values:
    return numpy.sort(a)


@models(_FAMILY)
def partition(
    known: Known, a: Data, kth: object, axis: int | None = -1, *_args: object, **_kwargs: object
) -> Values:
    """`argpartition` may order the parts otherwise, so elements are matched by their ranks."""
    a, axis = (a.ravel(), 0) if axis is None else (a, axis)
    sources = numpy.empty(a.shape, numpy.int64)
    places = numpy.argsort(known.result, axis)
    numpy.put_along_axis(sources, places, numpy.argsort(plain(a), axis), axis)
    return numpy.take_along_axis(a, sources, axis)


@models(_FAMILY)
def top_k(known: Known, a: Data, k: int, *, axis: int | None = -1, **_kwargs: object) -> Data:
    a, axis = (a.ravel(), 0) if axis is None else (a, axis)
    return numpy.take_along_axis(a, known.result[1], axis)


@models(_FAMILY)
def minmax(
    _: Known, a: Data, axis: AxisLike = None, *, initial: object = None, **kwargs: Any
) -> tuple[Data, Data]:
    starts = initial if isinstance(initial, tuple) else (initial, initial)
    low, high = ({} if start is None else {"initial": start} for start in starts)
    return numpy.min(a, axis, **low, **kwargs), numpy.max(a, axis, **high, **kwargs)


@models(_FAMILY)
def trim_zeros(known: Known, filt: Data, trim: str = "fb", axis: AxisLike = None) -> Values:
    key = []
    for kept, whole, found in zip(
        numpy.shape(known.result), filt.shape, numpy.nonzero(plain(filt)), strict=True
    ):
        start = found.min() if 0 < kept < whole and "f" in trim.lower() else 0
        key.append(slice(start, start + kept))
    return filt[tuple(key)]


def _rows(a: Values, axis: AxisLike) -> Values:
    """A matrix with one row for each result of a reduction."""
    axes = as_axes(axis, a.ndim)
    length = math.prod(a.shape[each] for each in axes)
    return numpy.moveaxis(a, axes, range(-len(axes), 0)).reshape(-1, length)


@models(_FAMILY, "median nanmedian", FLOAT32)
def _median(
    known: Known, a: Data, axis: AxisLike = None, *_args: object, **_kwargs: object
) -> Values:
    return _order_statistics(known, _rows(a, axis), data(0.5), "linear")


@models(_FAMILY, "quantile nanquantile percentile nanpercentile", FLOAT32)
def _quantile(
    known: Known,
    a: Data,
    q: Data,
    axis: AxisLike = None,
    *,
    method: str = "linear",
    weights: object = None,
    **_kwargs: object,
) -> Values:
    rows = _rows(a, axis)
    if weights is not None:  # Only with a method that picks one element.
        picked = numpy.reshape(known.result, (-1, len(rows), 1))
        return rows[numpy.arange(len(rows)), numpy.argmax(plain(rows) == picked, axis=-1)]
    if "percentile" in known.function.__name__:
        q = (q if q.dtype.kind == "f" else q.astype("float64")) / 100
    return _order_statistics(known, rows, q, method)


def _order_statistics(known: Known, rows: Values, q: Values, method: str) -> Values:
    """Each method mixes two neighbours in order. Which two shows in its quantiles of the ranks."""
    q, values, length = q.ravel(), plain(rows), rows.shape[1]
    present = length - numpy.isnan(values).sum(axis=1)
    distinct, which = numpy.unique(numpy.maximum(present, 1), return_inverse=True)
    ranks = numpy.array(
        [numpy.quantile(numpy.arange(n * 1.0), plain(q), method=method) for n in distinct]  # type: ignore[call-overload]
    )[which]
    counts = distinct[which, None]
    if "nan" not in known.function.__name__:  # A NaN sorts last, and then is the result.
        ranks[present < length] = length - 1
    low, high = numpy.floor(ranks).astype(int), numpy.ceil(ranks).astype(int)
    share = ranks - low
    if is_tracked(q) and method in _RANK_SLOPES:
        is_inside = (ranks > 0) & (ranks < counts - 1) | (method == "linear")
        low = numpy.maximum(numpy.minimum(low, counts - 2), 0)
        high = numpy.minimum(low + 1, counts - 1)
        share = ranks - low + varying(q) * is_inside * (counts + _RANK_SLOPES[method])
    needed = numpy.union1d(low, high)
    order = numpy.argsort(values) if needed.size > _FEW_RANKS else values.argpartition(needed)
    places = numpy.stack([numpy.take_along_axis(order, each, 1) for each in (low, high)])
    below, above = numpy.unstack(rows.ravel()[places + length * numpy.arange(len(rows))[:, None]])
    return (below + (above - below) * share).T
