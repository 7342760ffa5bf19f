"""The linear filters of `scipy.ndimage`. A result of integers is left to SciPy's own rounding."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy

from opgraft._arrays.likes import DTypeLike
from opgraft._arrays.promotion import Numeric, as_array
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, MXNetError
from opgraft._core.types import FLOAT64, Tensor, as_axes, as_axis, with_axis
from opgraft._operators.scipy import splines  # noqa: F401  (It has the rest of the package.)
from opgraft._operators.scipy.boundaries import SYNONYMS, extended
from opgraft._operators.scipy.table import (
    as_image,
    functions_of,
    is_empty,
    settled,
    settled_option,
    settled_shape,
)
from opgraft._operators.table import Nested
from opgraft._ops.elementwise import (
    absolute,
    astype,
    exp,
    floor,
    identity,
    isnan,
    stop_gradient,
    where,
)
from opgraft._ops.fourier import sliding_dot
from opgraft._ops.index import flip, unstack
from opgraft._ops.norms import root
from opgraft._ops.reduce import sum_
from opgraft._ops.scipy.ndimage import running_mean
from opgraft._ops.shape import along, reshape

function = functions_of("scipy.ndimage")
Axes = Sequence[int] | int | None
Modes = Sequence[str] | str
_WIDE = 32  # A running sum is quicker than adding up more taps.
_NO_WEIGHT = float(numpy.finfo(FLOAT64).eps)
_NO_WIDTH = 1e-15  # SciPy leaves an axis alone for a Gaussian as narrow.


def _filter(*names: str) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """Define a function that gets its image in the dtype to compute in."""

    def define(body: Callable[..., Array]) -> Callable[..., Array]:
        def filtered(input: Array, output: DTypeLike = None, **how: Nested) -> Array:
            x = as_image(input, output)
            return NotImplemented if x is None else body(x, **how)

        function(*names or [body.__name__])(filtered)
        return body

    return define


def _per_axis(value: Any, axes: Sequence[int]) -> list[Any]:
    if type(value) is Array and value.ndim:
        value = unstack(value, axis=0, count=int(value.shape[0]))
    values = list(value) if isinstance(value, list | tuple | range) else [value] * len(axes)
    if len(values) != len(axes):
        raise MXNetError("sequence argument must have length equal to input rank")
    return values


def _whole(value: Any) -> int:
    return operator.index(settled_option(value))


def _with_margins(x: Array, axis: int, size: int, mode: str, cval: Numeric, origin: Any) -> Array:
    before = size // 2 + _whole(origin)
    if not 0 <= before < size:
        raise ArgumentError("the origin must lie within the weights")
    return extended(x, axis, before, size - 1 - before, mode, cval)


@_filter()
def correlate1d(
    x: Array,
    weights: Nested,
    axis: int = -1,
    mode: str = "reflect",
    cval: Numeric = 0.0,
    origin: int = 0,
) -> Array:
    weights, axis = as_array(weights, floats=FLOAT64), as_axis(axis, x.ndim)
    if weights.ndim != 1 or is_empty(weights) or weights.dtype.kind == "c":
        return NotImplemented
    x = _with_margins(x, axis, int(weights.shape[0]), mode, cval, origin)
    return sliding_dot(x, along(astype(weights, x.dtype), axis, x.ndim))


def _turned(size: int, origin: Any) -> int:
    """The origin of the weights in reverse."""
    return size % 2 - 1 - _whole(origin)


@_filter()
def convolve1d(x: Array, weights: Nested, origin: int = 0, **how: Any) -> Array:
    weights = as_array(weights, floats=FLOAT64)
    return correlate1d(x, flip(weights, 0), origin=_turned(int(weights.shape[0]), origin), **how)


def _weighted(
    x: Array,
    weights: Nested,
    mode: str = "reflect",
    cval: Numeric = 0.0,
    origin: Nested = 0,
    axes: Axes = None,
    *,
    is_reversed: bool,
) -> Array:
    weights, axes = as_array(weights, floats=FLOAT64), as_axes(axes, x.ndim)
    is_plain = weights.ndim == len(axes) and list(axes) == sorted(axes)
    if not is_plain or is_empty(weights) or weights.dtype.kind == "c":
        return NotImplemented
    sizes = dict(zip(axes, settled_shape(weights), strict=True))
    for (axis, size), start in zip(sizes.items(), _per_axis(origin, axes), strict=True):
        x = _with_margins(x, axis, size, mode, cval, _turned(size, start) if is_reversed else start)
    # SciPy skips the weights that are all but zero, and so any NaN under them.
    weights = astype(weights, FLOAT64)
    weights = weights - stop_gradient(where(absolute(weights) > _NO_WEIGHT, 0, weights))
    weights = astype(where(isnan(weights), 0, weights), x.dtype)
    window = reshape(weights, shape=tuple(sizes.get(axis, 1) for axis in range(x.ndim)))
    return sliding_dot(x, flip(window, *axes) if is_reversed else window, zero_wins=True)


_filter("correlate")(functools.partial(_weighted, is_reversed=False))
_filter("convolve")(functools.partial(_weighted, is_reversed=True))


@_filter()
def uniform_filter1d(
    x: Array, size: int, axis: int = -1, mode: str = "reflect", cval: Numeric = 0.0, origin: int = 0
) -> Array:
    size, axis = _whole(size), as_axis(axis, x.ndim)
    mode = SYNONYMS.get(mode, mode)
    if size <= _WIDE or (mode == "constant" and (type(cval) is Array or cval != 0)):
        return correlate1d(x, numpy.ones(size) / size, axis, mode, cval, origin)
    return running_mean(x, axis=axis, size=size, origin=_whole(origin), mode=mode, transposed=False)


@_filter()
def uniform_filter(
    x: Array,
    size: Nested = 3,
    mode: Modes = "reflect",
    cval: Numeric = 0.0,
    origin: Nested = 0,
    axes: Axes = None,
) -> Array:
    axes = as_axes(axes, x.ndim)
    each = zip(axes, *(_per_axis(value, axes) for value in (size, mode, origin)), strict=True)
    for axis, width, beyond, start in each:
        if (width := settled_option(width)) > 1:
            x = uniform_filter1d(x, int(width), axis, beyond, cval, start)
    return identity(x)


# Gaussians. Their widths may have gradients too.


def _gaussian(offsets: Tensor, sigma: Tensor, order: int) -> Tensor:
    """Its derivatives are its products with Hermite's polynomials."""
    scaled = offsets / sigma
    bell = exp(scaled * scaled * -0.5)
    before, weights = 0, bell / sum_(bell, axes=(0,), keepdims=True)
    for number in range(order):
        before, weights = weights, (scaled * weights - number * before / sigma) / sigma
    return weights


@_filter()
def gaussian_filter1d(
    x: Array,
    sigma: Numeric,
    axis: int = -1,
    order: int = 0,
    mode: str = "reflect",
    cval: Numeric = 0.0,
    truncate: float = 4.0,
    radius: int | None = None,
) -> Array:
    if not _exceeds(sigma, 0):
        return NotImplemented
    sigma = astype(sigma, FLOAT64) if type(sigma) is Array else numpy.float64(sigma)
    if radius is None:
        radius = int(settled_option(floor(sigma * truncate + 0.5)))
    offsets: Tensor = numpy.arange(-_whole(radius), _whole(radius) + 1.0)
    offsets = as_array(offsets) if type(sigma) is Array else offsets
    return correlate1d(x, _gaussian(offsets, sigma, _whole(order)), axis, mode, cval)


def _exceeds(sigma: Numeric, least: float) -> bool:
    return bool(settled(astype(sigma, FLOAT64) > least) if type(sigma) is Array else sigma > least)


@_filter()
def gaussian_filter(
    x: Array,
    sigma: Nested,
    order: Nested = 0,
    mode: Modes = "reflect",
    cval: Numeric = 0.0,
    truncate: float = 4.0,
    radius: Nested = None,
    axes: Axes = None,
) -> Array:
    axes = as_axes(axes, x.ndim)
    each = zip(
        axes, *(_per_axis(value, axes) for value in (sigma, order, mode, radius)), strict=True
    )
    for axis, width, derivative, beyond, reach in each:
        if _exceeds(width, _NO_WIDTH):
            x = gaussian_filter1d(x, width, axis, derivative, beyond, cval, truncate, reach)
    return identity(x)


def _partials(x: Array, order: int, mode: Modes = "reflect", **how: Any) -> Iterable[Array]:
    axes = range(x.ndim)
    for axis, beyond in zip(axes, _per_axis(mode, axes), strict=True):
        yield gaussian_filter(x, order=with_axis((0,) * x.ndim, axis, order), mode=beyond, **how)


@_filter()
def gaussian_laplace(x: Array, **how: Any) -> Array:
    return (
        NotImplemented if "axes" in how else functools.reduce(operator.add, _partials(x, 2, **how))
    )


@_filter()
def gaussian_gradient_magnitude(x: Array, **how: Any) -> Array:
    if "axes" in how or x.dtype.kind == "c":
        return NotImplemented
    return root(functools.reduce(operator.add, (each * each for each in _partials(x, 1, **how))))


# Differences.


def _edges(
    across: Sequence[int], x: Array, axis: int = -1, mode: Modes = "reflect", cval: Numeric = 0.0
) -> Array:
    axis, modes = as_axis(axis, x.ndim), _per_axis(mode, range(x.ndim))
    for each in sorted(range(x.ndim), key=lambda other: other != axis):
        x = correlate1d(x, (-1, 0, 1) if each == axis else across, each, modes[each], cval)
    return x


_filter("sobel")(functools.partial(_edges, (1, 2, 1)))
_filter("prewitt")(functools.partial(_edges, (1, 1, 1)))


@_filter()
def laplace(x: Array, mode: Modes = "reflect", cval: Numeric = 0.0, axes: Axes = None) -> Array:
    axes = as_axes(axes, x.ndim)
    pairs = zip(axes, _per_axis(mode, axes), strict=True)
    terms = [correlate1d(x, (1, -2, 1), axis, beyond, cval) for axis, beyond in pairs]
    return functools.reduce(operator.add, terms) if terms else NotImplemented
