"""Interpolating an image with B-splines, as `scipy.ndimage` does."""

from __future__ import annotations

import functools
import math
import operator

import numpy

from opgraft._arrays.likes import DTypeLike
from opgraft._arrays.promotion import Numeric, as_array
from opgraft._core.array import Array
from opgraft._core.types import FLOAT64, INT64, as_axis
from opgraft._operators.scipy.boundaries import SYNONYMS, extended, sources
from opgraft._operators.scipy.table import as_image, functions_of, is_empty
from opgraft._ops.create import iota
from opgraft._ops.elementwise import astype, floor, identity, minimum, where
from opgraft._ops.gather import take
from opgraft._ops.index import unstack
from opgraft._ops.linalg.matrices import as_column, as_row
from opgraft._ops.reduce import sum_
from opgraft._ops.scipy.ndimage import spline_coefficients
from opgraft._ops.shape import reshape

function = functions_of("scipy.ndimage")
_PADDING = 12  # What SciPy adds to an image for the modes that its spline filter lacks.
_REACH = 4  # No tap lies further from its point.
_FILTERED_AS = {
    "reflect": "reflect",
    "grid-mirror": "reflect",
    "nearest": "reflect",
    "grid-wrap": "grid-wrap",
}


def _coefficients(x: Array, axes: range | list[int], order: int, mode: str) -> Array:
    how = {"order": order, "mode": _FILTERED_AS.get(mode, "mirror"), "transposed": False}
    for axis in axes if order > 1 else ():
        x = spline_coefficients(x, axis=axis, **how)
    return identity(x)


@function()
def spline_filter1d(
    input: Array, order: int = 3, axis: int = -1, output: DTypeLike = FLOAT64, mode: str = "mirror"
) -> Array:
    x = as_image(input, output)
    return NotImplemented if x is None else _coefficients(x, [as_axis(axis, x.ndim)], order, mode)


@function()
def spline_filter(
    input: Array, order: int = 3, output: DTypeLike = FLOAT64, mode: str = "mirror"
) -> Array:
    x = as_image(input, output)
    return NotImplemented if x is None else _coefficients(x, range(x.ndim), order, mode)


@functools.cache
def _pieces(order: int) -> numpy.ndarray:
    """For each power from the highest down, its factor in the weight of each tap."""
    factors = numpy.zeros((order + 1, order + 1, 1))
    for power, tap in numpy.ndindex(order + 1, order + 1):
        knots = range(order - tap + 1)  # The spline is a sum of powers that start at these.
        terms = ((-1) ** k * math.comb(order + 1, k) * (order - tap - k) ** power for k in knots)
        factors[power, tap] = sum(terms) * math.comb(order, power) / math.factorial(order)
    return factors


def _modulo(x: Array, period: int) -> Array:
    return x - floor(x / period) * period if period else x * 0


def _brought_in(place: Array, length: int, mode: str) -> Array:
    """A coordinate in or just beside the image, at which it has the same value."""
    is_inside = (place >= 0) & (place <= length - 1)
    if mode in ("reflect", "grid-mirror"):
        within = _modulo(place + 0.5, 2 * length)
        return where(is_inside, place, minimum(within, 2 * length - within) - 0.5)
    if mode == "mirror":
        within = _modulo(place, 2 * length - 2)
        is_kept = (place > 0) & (within < length)  # This decides ties as SciPy does.
        return where(is_kept, within, minimum(within, 2 * length - 2 - within))
    if mode == "wrap":  # The last element lies on the first.
        before = length - 1 - _modulo(-place, length - 1)
        return where(is_inside, place, where(place < 0, before, _modulo(place, length - 1)))
    return _modulo(place, length) if mode == "grid-wrap" else place


def _taps(x: Array, axis: int, place: Array, order: int, mode: str) -> tuple[Array, Array]:
    """The positions of each point's taps along an axis, and their weights, as (taps, points)."""
    length = int(x.shape[axis])
    place = _brought_in(place, length, mode) + (0.5 if order % 2 == 0 else 0)
    # Further out nothing changes. This also keeps a NaN from becoming a position.
    cell = floor(place)
    is_near = (cell >= -_REACH) & (cell < length + _REACH)
    cell = where(is_near, cell, astype(cell > 0, FLOAT64) * (length + 2 * _REACH - 1) - _REACH)
    if order == 1 and mode in ("constant", "wrap"):  # At the last element the slope is from within.
        cell = minimum(cell, length - 2)
    share = astype(where(is_near, place - cell, 0), x.dtype)
    factors = (as_array(each, x.dtype) for each in _pieces(order))
    weights = functools.reduce(lambda total, factor: total * share + factor, factors)
    beyond = "mirror" if mode in ("constant", "wrap") else SYNONYMS.get(mode, mode)
    table = sources(
        x, axis, -2 * _REACH, length + 4 * _REACH, "nearest" if beyond == "constant" else beyond
    )
    first = astype(cell, INT64) + (2 * _REACH - order // 2)
    return take(table, as_column(iota.beside(x, length=order + 1)) + first, axis=0), weights


@function()
def map_coordinates(
    input: Array,
    coordinates: Array,
    output: DTypeLike = None,
    order: int = 3,
    mode: str = "constant",
    cval: Numeric = 0.0,
    prefilter: bool = True,
) -> Array:
    x = as_image(input, output)
    if x is None or coordinates.ndim < 2 or is_empty(coordinates) or coordinates.shape[0] != x.ndim:
        return NotImplemented
    is_filtered, rank = prefilter and order > 1, x.ndim
    points = reshape(astype(coordinates, FLOAT64), shape=(rank, math.prod(coordinates.shape[1:])))
    x = astype(x, numpy.promote_types(x.dtype, FLOAT64))
    margin = _PADDING if is_filtered and mode in ("nearest", "grid-constant") else 0
    for axis in range(rank):
        x = extended(x, axis, margin, margin, mode, cval)
    x = _coefficients(x, range(rank), order, mode) if is_filtered else x
    if mode == "grid-constant":  # The nearest element to any tap outside then has that value.
        margin += 1
        for axis in range(rank):
            x = extended(x, axis, 1, 1, mode, cval)
    places = unstack(points + margin if margin else points, axis=0, count=rank)
    taps = [_taps(x, axis, place, order, mode) for axis, place in enumerate(places)]
    positions = taps[0][0]
    for axis, (own, _) in enumerate(taps[1:], 1):
        positions = as_row(positions) * int(x.shape[axis]) + own
    values = take(reshape(x, shape=(math.prod(x.shape),)), positions, axis=0)
    for axis, (_, weights) in reversed(list(enumerate(taps))):
        values = sum_(values * weights, axes=(axis,), keepdims=False)
    if mode == "constant":
        pairs = zip(places, x.shape, strict=True)
        is_inside = functools.reduce(operator.and_, ((p >= 0) & (p <= n - 1) for p, n in pairs))
        values = where(is_inside, values, as_array(cval, x.dtype))
    return reshape(values, shape=coordinates.shape[1:])
