"""Statistics, as compositions of functions that have gradients."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy

from opgraft._arrays.handle import wrap
from opgraft._arrays.host import Values
from opgraft._arrays.likes import ArrayLike, DTypeLike
from opgraft._arrays.promotion import as_array
from opgraft._core.types import FLOAT64, INT64
from opgraft._graft.numpy.families.registry import (
    Data,
    Known,
    data,
    detached,
    is_tracked,
    models,
    plain,
)
from opgraft._ops.gather import scatter_add

_FAMILY = "composition"
_NEUTRAL = {"cumsum": 0, "cumprod": 1, "prod": 1, "max": -math.inf, "min": math.inf}


@models(_FAMILY, "nancumsum nancumprod nanprod nanmax nanmin")
def _ignoring_nan(known: Known, a: Data, *args: Any, **kwargs: Any) -> Values:
    name = known.function.__name__.removeprefix("nan")
    return getattr(numpy, name)(numpy.where(numpy.isnan(a), _NEUTRAL[name], a), *args, **kwargs)


@models(_FAMILY, "nanvar")
@models(_FAMILY, "nanstd", FLOAT64)  # A square may leave the range that its root is in.
def _spread(known: Known, a: Data, *args: Any, where: Any = True, **kwargs: Any) -> Values:
    function = getattr(numpy, known.function.__name__.removeprefix("nan"))
    return function(a, *args, where=~numpy.isnan(a) & where, **kwargs)


@models(_FAMILY, least_float=FLOAT64)  # As NumPy computes it.
def cov(
    _: Known,
    m: Data,
    y: Data | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Data | None = None,
    aweights: Data | None = None,
    *,
    dtype: DTypeLike = None,
) -> Values:
    def variables(x: Values) -> Values:
        return x.reshape(1, -1) if x.ndim < 2 else x if rowvar else x.T

    rows = variables(m)
    if y is not None:
        rows = numpy.concatenate([rows, variables(y.ravel() if y.shape[:1] == (1,) else y)])
    ddof = int(not bias) if ddof is None else ddof
    if fweights is None and aweights is None:
        weighted = centred = rows - rows.mean(axis=1, keepdims=True)
        freedom = rows.shape[1] - ddof
    else:
        reliability = 1 if aweights is None else aweights
        weights: Any = reliability * (1 if fweights is None else detached(fweights))
        centred = rows - numpy.average(rows, 1, weights, keepdims=True)
        weighted = centred * weights
        freedom = weights.sum() - ddof * (weights * reliability).sum() / weights.sum()
    return centred @ weighted.conj().T / freedom


@models(_FAMILY, least_float=FLOAT64)
def corrcoef(
    known: Known, x: Data, y: Data | None = None, rowvar: bool = True, **_kwargs: object
) -> Values:
    covariance = cov(known, x, y, rowvar)
    deviations = numpy.sqrt(covariance.ravel()[:: len(covariance) + 1].real)
    return covariance / deviations[:, None] / deviations


def summed_at(positions: ArrayLike, terms: object, length: int) -> Values:
    """A vector with each term added in at its position."""
    arrays = as_array(data(terms)), as_array(data(positions), INT64)
    return wrap(scatter_add(*arrays, axis=0, length=length), True)


@models("linear")
def bincount(known: Known, x: ArrayLike, weights: Data | None = None, minlength: int = 0) -> Values:
    return summed_at(numpy.asarray(x), weights, len(known.result))


def _edges(x: Values, bins: Any, limits: Sequence[float] | None, known: Values) -> Values:
    if not isinstance(bins, str) and data(bins).ndim:
        return data(bins)
    if limits is None and x.size == 0:
        return known
    low, high = (x.min(), x.max()) if limits is None else map(data, limits)
    widening = 0.5 * bool(low == high)
    return numpy.linspace(low - widening, high + widening, len(known))


def _heights(
    columns: Sequence[Values],
    edges: Sequence[Values],
    known: tuple[Values, Sequence[Values]],
    density: bool | None,
    weights: Values | None,
) -> Values:
    heights, bounds = known
    if not density and not is_tracked(weights):
        return heights
    cells, is_inside = 0, True
    for column, bound in zip(plain(list(columns)), bounds, strict=True):
        cells = cells * (len(bound) - 1) + numpy.searchsorted(bound[1:-1], column, "right")
        is_inside &= (column >= bound[0]) & (column <= bound[-1])
    terms = is_inside * (1.0 if weights is None else weights.ravel())
    totals = summed_at(cells, terms, heights.size).reshape(heights.shape)
    if not density:
        return totals
    volumes = functools.reduce(lambda a, b: a[..., None] * b, map(numpy.diff, edges))
    return totals / totals.sum() / volumes


@models(_FAMILY)
def histogram_bin_edges(
    known: Known,
    a: Data,
    bins: Any = 10,
    range: Sequence[float] | None = None,
    weights: ArrayLike | None = None,
) -> Values:
    return _edges(a, bins, range, known.result)


@models(_FAMILY)
def histogram(
    known: Known,
    a: Data,
    bins: Any = 10,
    range: Sequence[float] | None = None,
    density: bool | None = None,
    weights: Data | None = None,
) -> tuple[Values, Values]:
    heights, bounds = known.result
    edges = _edges(a, bins, range, bounds)
    return _heights([a.ravel()], [edges], (heights, [bounds]), density, weights), edges


@models(_FAMILY)
def histogramdd(
    known: Known,
    sample: object,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Data | None = None,
) -> tuple[Values, list[Values]]:
    is_matrix = getattr(sample, "ndim", 0) == 2
    columns = numpy.unstack(data(sample).T if is_matrix else numpy.atleast_2d(data(sample)))
    is_shared = not isinstance(bins, Sequence) and numpy.ndim(bins) == 0
    edges = [
        _edges(
            columns[i], bins if is_shared else bins[i], None if range is None else range[i], each
        )
        for i, each in enumerate(known.result[1])
    ]
    return _heights(columns, edges, known.result, density, weights), edges


@models(_FAMILY)
def histogram2d(
    known: Known,
    x: Data,
    y: Data,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: Data | None = None,
) -> tuple[Values, list[Values]]:
    if (isinstance(bins, Sequence) or numpy.ndim(bins)) and len(bins) != 2:
        bins = [bins, bins]
    heights, *bounds = known.result
    return histogramdd(
        known._replace(result=(heights, bounds)), [x, y], bins, range, density, weights
    )
