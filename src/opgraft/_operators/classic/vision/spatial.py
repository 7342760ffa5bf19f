"""Sampling images on a grid, and comparing them at displacements."""

from __future__ import annotations

import itertools
import math

import numpy

from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.promotion import as_float, promoted, result_type
from opgraft._core.array import Array, from_host
from opgraft._core.errors import ArgumentError
from opgraft._core.types import Shape
from opgraft._operators.classic.nn.convolution import per_axis
from opgraft._operators.classic.vision.images import pad, require_images
from opgraft._operators.table import Arguments, classic
from opgraft._ops.elementwise import astype, where
from opgraft._ops.index import slice_axis, unstack
from opgraft._ops.linalg.products import matmul
from opgraft._ops.pooling import sum_pool
from opgraft._ops.reduce import mean
from opgraft._ops.regions import interpolate
from opgraft._ops.shape import reshape, stack
from opgraft._ops.widening import widened, widening


def _transform_shape(arguments: Arguments) -> dict[str, Shape]:
    data = arguments["data"]
    return {"loc": (data.shape[0], 6)} if hasattr(data, "shape") else {}


@classic("GridGenerator")
def grid_generator(data: Array, transform_type: str, target_shape: ShapeLike = (0, 0)) -> Array:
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
    return _sampled(*promoted(as_float(data), grid))


@widening
def _sampled(x: Array, grid: Array) -> Array:
    points = reshape(grid, shape=(*grid.shape[:2], math.prod(grid.shape[2:])))
    across, down = unstack((points + 1) / 2, axis=1, count=2)
    values = interpolate(x, down * (x.shape[2] - 1), across * (x.shape[3] - 1))
    return reshape(values, shape=(*x.shape[:2], *grid.shape[2:]))


@classic("SpatialTransformer", refine=_transform_shape)
def spatial_transformer(
    data: Array,
    loc: Array,
    target_shape: ShapeLike = (0, 0),
    transform_type: str = "affine",
    sampler_type: str = "bilinear",
    cudnn_off: bool | None = None,
) -> Array:
    """Images of `target_shape`, sampled through the (batch, 6) affine matrices `loc`."""
    if (transform_type, sampler_type) != ("affine", "bilinear"):
        raise ArgumentError("transform_type must be 'affine' and sampler_type 'bilinear'")
    values = bilinear_sampler(data, grid_generator(widened(loc), "affine", target_shape))
    return astype(values, result_type(as_float(data), as_float(loc)))


@classic("Correlation")
def correlation(
    data1: Array,
    data2: Array,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
) -> Array:
    """FlowNet's comparison of patches of two images, with a channel for each displacement.

    It is the mean of products, or else of absolute differences. Patches lie `stride1` apart and
    displacements `stride2`.
    """
    require_images(data1, data2)
    if data1.actual_shape != data2.actual_shape:
        raise ArgumentError("the two batches of images must have one shape")
    if kernel_size % 2 == 0 or min(kernel_size, stride1, stride2, max_displacement + 1) < 1:
        raise ArgumentError("kernel_size must be odd, the strides positive, and no size negative")
    if min(data1.actual_shape[2:]) + 2 * pad_size < 2 * max_displacement + kernel_size:
        raise ArgumentError("a displaced patch does not fit in the images; increase pad_size")
    margins = (0,) * 4 + (pad_size,) * 4
    images = promoted(as_float(data1), data2)
    first, second = (pad(widened(x), "constant", margins) for x in images)

    def moved(x: Array, *shifts: int) -> Array:
        for axis, shift in enumerate(shifts, 2):
            x = slice_axis(
                x, axis, slice(max_displacement + shift, shift - max_displacement or None)
            )
        return x

    def compared(x: Array, y: Array) -> Array:
        terms = x * y if is_multiply else where(x >= y, x - y, y - x)
        return mean(terms, axes=(1,), keepdims=False)

    reach, middle = max_displacement // stride2 * stride2, moved(first, 0, 0)
    displacements = itertools.product(range(-reach, reach + 1, stride2), repeat=2)
    maps = stack([compared(middle, moved(second, *shifts)) for shifts in displacements], 1)
    patches = sum_pool(maps, kernel=(kernel_size,) * 2, stride=(stride1,) * 2, pad=((0, 0),) * 2)
    return astype(patches / kernel_size**2, images[0].dtype)
