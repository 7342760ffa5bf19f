"""Reading (batch, channels, height, width) images at places that other arrays give.

A region is a row of left, top, right and bottom, in the image that `images` names for it. It is
cut into a grid of `size` cells. The region of a negative image is empty.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy

from opgraft._core.errors import OutOfRangeError
from opgraft._core.op import ZERO, primitive
from opgraft._core.process.forks import uses_blas
from opgraft._core.types import INT64, Shape, Tensor, TensorType
from opgraft._ops.create import iota
from opgraft._ops.elementwise import astype, floor, where
from opgraft._ops.gather import take
from opgraft._ops.samples import integers, real
from opgraft._ops.shape import along, expand_dims, move_axis, reshape
from opgraft._ops.widening import widening

_REGIONS = integers(9, low=-1, high=2), integers(9, 4)


def interpolate(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """The images between their pixels, with zeros around them.

    The coordinates are (batch, points), and the result is (batch, channels, points).
    """
    images = along(iota.beside(x, length=x.shape[0]), 0, 2)
    return move_axis(interpolate_at(x, images, rows, columns), 2, 1)


def interpolate_at(x: Tensor, images: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """`interpolate` at points of any shape, each in its own image. The channels come last."""
    batch, channels, height, width = x.shape
    pixels = reshape(move_axis(x, 1, 3), shape=(batch * height * width, channels))
    total = 0
    for (row, has_row, down), (column, has_column, across) in itertools.product(
        _neighbours(rows, height), _neighbours(columns, width)
    ):
        values = take(pixels, (images * height + row) * width + column, axis=0)
        values = where(expand_dims(has_row & has_column, rows.ndim), values, 0)
        total = total + values * expand_dims(down * across, rows.ndim)
    return total


def _neighbours(spots: Tensor, length: Any) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """The pixel on each side: a position that is safe to read, whether it exists, its weight."""
    below = floor(spots)
    for pixel, weight in (below, 1 - (spots - below)), (below + 1, spots - below):
        exists = (pixel >= 0) & (pixel < length)
        yield astype(where(exists, pixel, 0), INT64), exists, weight


def _occupied(images: Tensor, batch: int) -> Tensor:
    if (images >= batch).any():
        raise OutOfRangeError(f"a region is in image {images.max()}, of a batch of only {batch}")
    return numpy.flatnonzero(images >= 0)


def _cells(first: Any, last: Any, count: int, length: int) -> tuple[Tensor, Tensor]:
    """Along one axis, the pixels of each cell as (reach, count), and which cells have any.

    A cell that is shorter than the longest repeats its last pixel.
    """
    # In float32, as in MXNet, where rounding can move an edge by a pixel.
    step = numpy.float32(max(last - first + 1, 1)) / numpy.float32(count)
    edges = numpy.arange(count + 1, dtype="float32") * step
    starts, stops = (
        (ends + first).clip(0, length).astype(INT64)
        for ends in (numpy.floor(edges[:-1]), numpy.ceil(edges[1:]))
    )
    reach = numpy.arange(max((stops - starts).max(), 1))
    return numpy.minimum(starts + reach[:, None], stops - 1), starts < stops


def _first_peak(values: Tensor, places: Tensor) -> Tensor:
    """The least of the `places` that hold the maximum along the first axis, or a NaN."""
    is_peak = (values == values.max(0)) | (values != values)
    last = places.max()  # `argmax` would visit each short line on its own.
    leads = (last - places).astype(numpy.min_scalar_type(last))
    return last - (leads * is_peak).max(0)


@primitive(
    infer=lambda x, i, _r, *, size: TensorType((*i.shape, x.shape[1], *size), INT64),
    gpu_kernel=None,
)
def region_peaks(x: Tensor, images: Tensor, regions: Tensor, *, size: Shape) -> Tensor:
    """The flat position of each cell's maximum, or -1. A region includes its last pixels."""
    batch, channels, height, width = x.shape
    peaks = numpy.full((len(images), channels, *size), -1, INT64)
    pixels = numpy.moveaxis(x, 1, 3).reshape(batch, height * width, channels).copy()
    planes = numpy.arange(batch * channels).reshape(batch, channels, 1, 1) * (height * width)
    for number in _occupied(images, batch):
        image, (left, top, right, bottom) = images[number], regions[number]
        rows, has_rows = _cells(top, bottom, size[0], height)
        columns, has_columns = _cells(left, right, size[1], width)
        if (is_filled := has_rows[:, None] & has_columns).any():
            places = (rows[:, None, :, None] * width + columns[:, None]).reshape(-1, *size).clip(0)
            best = _first_peak(pixels[image, places], places[..., None])
            peaks[number] = numpy.where(is_filled, planes[image] + best.transpose(2, 0, 1), -1)
    return peaks


region_peaks.derive(ZERO, ZERO, ZERO)
region_peaks.sample(real(2, 2, 4, 5), *_REGIONS, size=(2, 3))


def _shares(start: Any, stop: Any, count: int, length: int, samples: int) -> tuple[slice, Tensor]:
    """The pixels that a region reads along one axis, and the weight of each in each cell."""
    step = (stop - start) / count
    samples = samples if samples > 0 else max(int(numpy.ceil(step)), 0)
    offsets = (numpy.arange(samples) + 0.5) / max(samples, 1)
    spots = start + (numpy.arange(count)[:, None, None] + offsets[:, None]) * step
    is_near = (spots >= -1) & (spots <= length)
    spots = spots.clip(0, length - 1)
    first, last = int(spots.min(initial=length - 1)), int(numpy.ceil(spots.max(initial=0)))
    weights = numpy.maximum(1 - abs(spots - numpy.arange(first, last + 1)), 0) * is_near
    return slice(first, last + 1), weights.sum(1) / max(samples, 1)


def _patches(
    images: Tensor, regions: Tensor, shape: Shape, size: Shape, samples: int, dtype: Any
) -> Iterator[tuple[int, Any, Tensor, Tensor]]:
    """Each region's number, the key of its pixels, and the weights of its rows and columns."""
    for number in _occupied(images, shape[0]):
        left, top, right, bottom = regions[number]
        rows, down = _shares(top, bottom, size[0], shape[2], samples)
        columns, across = _shares(left, right, size[1], shape[3], samples)
        key = images[number], slice(None), rows, columns
        yield number, key, down.astype(dtype), across.astype(dtype)


def _weighted(down: Tensor, x: Tensor, across: Tensor) -> Tensor:
    """`down @ x @ across.T`, in which a weight of 0 hides even an infinity or a NaN."""
    if numpy.isfinite(x).all():
        return down @ x @ across.T
    for weights in down, across:
        terms = numpy.where(weights[..., None] != 0, weights[..., None] * x[:, None], 0)
        x = terms.sum(2).swapaxes(1, 2)
    return x


@primitive(
    infer=lambda x, i, _r, *, size, samples: TensorType((*i.shape, x.shape[1], *size), x.dtype),
    gpu_kernel=None,
)
@widening
@uses_blas
def region_means(
    x: Tensor, images: Tensor, regions: Tensor, *, size: Shape, samples: int
) -> Tensor:
    """The mean of `samples` squared interpolated points in each cell; with 0, one to a pixel."""
    means = numpy.zeros((len(images), x.shape[1], *size), x.dtype)
    for number, key, down, across in _patches(images, regions, x.shape, size, samples, x.dtype):
        means[number] = _weighted(down, x[key], across)
    return means


region_means.derive(
    lambda g, _out, _x, images, regions, *, size, samples: spread_over_regions(
        g, images, regions, shape=_x.shape, samples=samples
    ),
    ZERO,
    ZERO,
)
region_means.sample(real(2, 2, 4, 5), *_REGIONS, size=(2, 3), samples=0)


@primitive(
    infer=lambda cells, _i, _r, *, shape, samples: TensorType(shape, cells.dtype), gpu_kernel=None
)
@widening
@uses_blas
def spread_over_regions(
    cells: Tensor, images: Tensor, regions: Tensor, *, shape: Shape, samples: int
) -> Tensor:
    """The adjoint of `region_means`."""
    total, size = numpy.zeros(shape, cells.dtype), cells.shape[2:]
    for number, key, down, across in _patches(images, regions, shape, size, samples, cells.dtype):
        total[key] += _weighted(down.T, cells[number], across.T)
    return total


spread_over_regions.derive(
    lambda g, _out, _cells, images, regions, *, shape, samples: region_means(
        g, images, regions, size=_cells.shape[2:], samples=samples
    ),
    ZERO,
    ZERO,
)
spread_over_regions.sample(real(9, 2, 2, 3), *_REGIONS, shape=(2, 2, 4, 5), samples=2)
