"""Pooling over regions of interest, and sampling images on a grid."""

from __future__ import annotations

import math
from typing import Any

import numpy

from opgraft._core.array import Array, from_host
from opgraft._core.errors import ArgumentError
from opgraft._core.types import INT64, Shape
from opgraft._frontend.classic.boxes import detached, sides
from opgraft._frontend.classic.convolution import per_axis
from opgraft._frontend.classic.images import require_images
from opgraft._frontend.promotion import as_float, promoted
from opgraft._frontend.table import Arguments, classic
from opgraft._ops.elementwise import astype, maximum, sign, trunc, where
from opgraft._ops.gather import take
from opgraft._ops.index import slice_axis, unstack
from opgraft._ops.linalg import matmul
from opgraft._ops.regions import interpolate, region_means, region_peaks
from opgraft._ops.shape import reshape, stack


def _regions(data: Array, rois: Array, scale: float) -> tuple[Array, Array]:
    """The image of each region, and its corners in the pixels of `data`."""
    require_images(data)
    if rois.actual_shape[1:] != (5,):
        raise ArgumentError("rois must be (regions, 5): an image's number, then four corners")
    (rois,) = detached(rois)
    return astype(slice_axis(rois, 1, 0), INT64), slice_axis(rois, 1, slice(1, None)) * scale


@classic("ROIPooling", also="npx.roi_pooling")
def roi_pooling(data: Array, rois: Array, pooled_size: Any, spatial_scale: float) -> Array:
    """The maximum of each cell of a grid over each region, which is rounded to whole pixels."""
    images, corners = _regions(data, rois, spatial_scale)
    size = per_axis("pooled_size", pooled_size, 2, 1, required=True)
    peaks = region_peaks(data, images, trunc(corners + sign(corners) / 2), size=size)
    pixels = reshape(data, shape=(math.prod(data.shape),))
    return where(peaks >= 0, take(pixels, peaks, axis=0), 0)


@classic("_contrib_ROIAlign")
def roi_align(
    data: Array,
    rois: Array,
    pooled_size: Any,
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Array:
    """The mean of interpolated points in each cell of a grid over each region.

    With `position_sensitive`, each cell reads channels of its own.
    """
    images, corners = _regions(data, rois, spatial_scale)
    size = per_axis("pooled_size", pooled_size, 2, 1, required=True)
    if aligned:
        corners = corners - 0.5
    else:
        left, top, right, bottom = sides(corners)
        corners = stack([left, top, maximum(right, left + 1), maximum(bottom, top + 1)], 1)
    means = region_means(as_float(data), images, corners, size=size, samples=max(sample_ratio, 0))
    if not position_sensitive:
        return means
    cells = math.prod(size)
    if data.actual_shape[1] % cells:
        raise ArgumentError(f"the number of channels must be a multiple of the {cells} cells")
    pairs = reshape(means, shape=(means.shape[0], data.shape[1] // cells, cells * cells))
    own = slice_axis(pairs, 2, slice(None, None, cells + 1))
    return reshape(own, shape=(*own.shape[:2], *size))


def _transform_shape(arguments: Arguments) -> dict[str, Shape]:
    data = arguments["data"]
    return {"loc": (data.shape[0], 6)} if hasattr(data, "shape") else {}


@classic("GridGenerator")
def grid_generator(data: Array, transform_type: str, target_shape: Any = (0, 0)) -> Array:
    """The (batch, 2, height, width) grid of x and y, from -1 to 1, that `BilinearSampler` takes.

    For "affine" the data is (batch, 6) matrices; for "warp" it is a flow, in pixels.
    """
    x, device = as_float(data), data.buffer.device
    if transform_type == "affine" and x.actual_shape[1:] == (6,):
        size = per_axis("target_shape", target_shape, 2, 1, required=True)
        across, down = numpy.meshgrid(*(numpy.linspace(-1, 1, n) for n in reversed(size)))
        points = numpy.stack([across, down, numpy.ones(size)]).reshape(3, -1)
        moved = matmul(reshape(x, shape=(x.shape[0] * 2, 3)), from_host(points, x.dtype, device))
        return reshape(moved, shape=(x.shape[0], 2, *size))
    if transform_type == "warp" and x.ndim == 4 and x.actual_shape[1] == 2:
        height, width = map(int, x.shape[2:])
        pixels = from_host(numpy.indices((height, width))[::-1].copy(), x.dtype, device)
        halves = numpy.reshape([width - 1, height - 1], (2, 1, 1)) / 2
        return (x + pixels) / from_host(halves, x.dtype, device) - 1
    raise ArgumentError(
        "transform_type must be 'affine', with data of (batch, 6), or 'warp', with data of "
        "(batch, 2, height, width)"
    )


@classic("BilinearSampler")
def bilinear_sampler(data: Array, grid: Array, cudnn_off: bool | None = None) -> Array:
    """Images interpolated at the x and y of `grid`, from -1 to 1. Beyond them lie zeros."""
    require_images(data)
    if grid.ndim != 4 or grid.actual_shape[:2] != (data.actual_shape[0], 2):
        raise ArgumentError("the grid must be (batch, 2, height, width)")
    x, grid = promoted(as_float(data), grid)
    points = reshape(grid, shape=(*grid.shape[:2], math.prod(grid.shape[2:])))
    across, down = unstack((points + 1) / 2, axis=1, count=2)
    values = interpolate(x, down * (x.shape[2] - 1), across * (x.shape[3] - 1))
    return reshape(values, shape=(*x.shape[:2], *grid.shape[2:]))


@classic("SpatialTransformer", refine=_transform_shape)
def spatial_transformer(
    data: Array,
    loc: Array,
    target_shape: Any = (0, 0),
    transform_type: str = "affine",
    sampler_type: str = "bilinear",
    cudnn_off: bool | None = None,
) -> Array:
    """Images of `target_shape`, sampled through the (batch, 6) affine matrices `loc`."""
    if (transform_type, sampler_type) != ("affine", "bilinear"):
        raise ArgumentError("transform_type must be 'affine' and sampler_type 'bilinear'")
    return bilinear_sampler(data, grid_generator(loc, "affine", target_shape))
