"""Operators that pad, resize and rearrange batches of images, shaped (batch, channels, ...)."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy

from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.promotion import as_float, as_shape, as_size, promoted
from opgraft._core.array import Array, from_host
from opgraft._core.errors import ArgumentError
from opgraft._core.types import Shape, with_axis
from opgraft._operators.classic.declarations import named_operands
from opgraft._operators.classic.nn.convolution import deconvolution
from opgraft._operators.numpy import shapes
from opgraft._operators.table import Arguments, classic
from opgraft._ops.create import full
from opgraft._ops.elementwise import add, where
from opgraft._ops.gather import take
from opgraft._ops.index import slice_axis
from opgraft._ops.reduce import sum_
from opgraft._ops.shape import along, broadcast_to, concatenate, reshape, transpose
from opgraft._ops.widening import widening


def require_images(*arrays: Array) -> None:
    if not arrays or any(x.ndim != 4 for x in arrays):
        raise ArgumentError("the data must be (batch, channels, height, width)")


def _margin(x: Array, axis: int, width: int, mode: str, value: float, is_after: bool) -> Array:
    shape = with_axis(x.shape, axis, width)
    if mode == "constant":
        return full.beside(x, shape=shape, value=value, dtype=x.dtype)
    if mode == "edge":
        edge = slice_axis(x, axis, slice(-1, None) if is_after else slice(1))
        return broadcast_to(edge, shape=shape)
    if width >= x.actual_shape[axis]:
        raise ArgumentError(f"axis {axis} is too short to reflect {width} elements")
    return slice_axis(x, axis, slice(-2, -2 - width, -1) if is_after else slice(width, 0, -1))


@classic("Pad", "pad", also="npx.pad")
def pad(data: Array, mode: str, pad_width: Sequence[int], constant_value: float = 0.0) -> Array:
    """`data` with "constant", "edge" or "reflect" margins, before and after each axis in turn."""
    widths = as_shape(pad_width)
    if mode not in ("constant", "edge", "reflect"):
        raise ArgumentError(f"mode must be 'constant', 'edge' or 'reflect', not {mode!r}")
    if len(widths) != 2 * data.ndim:
        raise ArgumentError(f"pad_width needs {2 * data.ndim} numbers, two for each axis")
    result = reshape(data, shape=data.shape)
    for axis, pair in enumerate(zip(widths[::2], widths[1::2], strict=True)):
        if any(pair):
            before, after = (
                _margin(result, axis, width, mode, constant_value, bool(side))
                for side, width in enumerate(pair)
            )
            result = concatenate(before, result, after, axis=axis)
    return result


def _require_blocks(data: Array, block_size: int) -> None:
    require_images(data)
    if block_size < 1 or 0 in data.actual_shape[1:]:
        raise ArgumentError("block_size must be positive, and the images cannot be empty")


@classic()
def depth_to_space(data: Array, block_size: int) -> Array:
    """Channels moved into square blocks of pixels."""
    _require_blocks(data, block_size)
    (batch, channels, height, width), side = data.shape, block_size
    blocks = reshape(data, shape=(batch, side, side, channels // side**2, height, width))
    moved = transpose(blocks, axes=(0, 3, 4, 1, 5, 2))
    return reshape(moved, shape=(batch, channels // side**2, height * side, width * side))


@classic()
def space_to_depth(data: Array, block_size: int) -> Array:
    """Square blocks of pixels moved into channels; the inverse of `depth_to_space`."""
    _require_blocks(data, block_size)
    (batch, channels, height, width), side = data.shape, block_size
    blocks = reshape(data, shape=(batch, channels, height // side, side, width // side, side))
    moved = transpose(blocks, axes=(0, 3, 5, 1, 2, 4))
    return reshape(moved, shape=(batch, channels * side**2, height // side, width // side))


def _bilinear_kernel(scale: int) -> Shape:
    return (2 * scale - scale % 2,) * 2


def _upsampling_inputs(arguments: Arguments) -> dict[str, Any]:
    given = list(arguments["inputs"])
    if arguments["sample_type"] == "bilinear":
        return dict(zip(("data", "weight"), [*given, None, None], strict=False))
    return {f"arg{number}": each for number, each in enumerate(given)}


def _upsampling_shapes(arguments: Arguments) -> dict[str, Shape]:
    data = arguments["inputs"][0]
    if arguments["sample_type"] != "bilinear" or not hasattr(data, "shape"):
        return {}
    return {"weight": (data.shape[1], 1, *_bilinear_kernel(arguments["scale"]))}


@classic(
    "UpSampling",
    inputs=_upsampling_inputs,
    refine=_upsampling_shapes,
    restate=named_operands,
    initial={"weight": '["bilinear", {}]'},
)
def upsampling(
    *inputs: Array,
    scale: int,
    sample_type: str,
    num_filter: int = 0,
    multi_input_mode: str = "concat",
    num_args: int | None = None,
    workspace: int = 512,
) -> Array:
    """Images made `scale` times as large.

    "nearest" brings any further inputs to the same size, then joins ("concat") or adds ("sum")
    them. "bilinear" takes a second input, a kernel for each channel; see `init.Bilinear`.
    """
    require_images(*inputs)
    if scale < 1:
        raise ArgumentError(f"scale must be at least 1, not {scale}")
    if sample_type == "bilinear" and len(inputs) == 2:
        channels = int(inputs[0].shape[1])
        return deconvolution(
            inputs[0],
            inputs[1],
            kernel=_bilinear_kernel(scale),
            stride=(scale, scale),
            pad=(scale // 2, scale // 2),
            num_filter=channels,
            num_group=channels,
        )
    if sample_type != "nearest" or multi_input_mode not in ("concat", "sum"):
        raise ArgumentError(
            "sample_type must be 'bilinear', with data and a weight, or 'nearest', with a "
            "multi_input_mode of 'concat' or 'sum'"
        )
    parts = []
    for x in promoted(*inputs):
        for axis in 2, 3:
            x = shapes.repeat(x, as_size(inputs[0].shape[axis] * scale // x.shape[axis]), axis)
        if x.actual_shape[2:] != tuple(n * scale for n in inputs[0].actual_shape[2:]):
            raise ArgumentError("the size of each input must divide that of the result")
        parts.append(x)
    return (
        functools.reduce(add, parts) if multi_input_mode == "sum" else shapes.concatenate(parts, 1)
    )


def _interpolated(x: Array, axis: int, length: int, align_corners: bool) -> Array:
    old, new = int(x.shape[axis]), numpy.arange(length)
    if align_corners or length == 1:  # MXNet takes a single pixel from the start.
        spots = new * ((old - 1) / max(length - 1, 1))
    else:
        spots = numpy.clip((new + 0.5) * (old / length) - 0.5, 0, old - 1)
    below, device = spots.astype("int64"), x.buffer.device
    low, high = (
        take(x, from_host(positions, device=device), axis=axis)
        for positions in (below, numpy.minimum(below + 1, old - 1))
    )
    share = along(from_host(spots - below, x.dtype, device), axis, x.ndim)
    return low * (1 - share) + high * share


def _resized_length(mode: str, old: int, given: int, scale: float | None) -> int:
    if mode == "size":
        return given if scale is None else int(numpy.float32(old) * numpy.float32(scale))
    if mode == "odd_scale" and scale is not None:
        return int(old * scale) if old % 2 == 0 else int((old - 1) * scale) + 1
    steps = {
        "to_even_down": (1, -1),
        "to_even_up": (1, 1),
        "to_odd_down": (0, -1),
        "to_odd_up": (0, 1),
    }
    if mode not in steps:
        raise ArgumentError(
            f"mode must be 'size', 'like' with a second input, 'odd_scale' with both scales, or "
            f"one of {', '.join(steps)}"
        )
    unwanted, step = steps[mode]
    return old + step * (old % 2 == unwanted)


@classic(
    "_contrib_BilinearResize2D",
    inputs=lambda arguments: ["data", "like"] if arguments["mode"] == "like" else ["data"],
)
def bilinear_resize(
    data: Array,
    like: Array | None = None,
    height: int = 1,
    width: int = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: str = "size",
    align_corners: bool = True,
) -> Array:
    """Images interpolated to a size, by a scale, or in the mode "like" to the size of `like`."""
    require_images(data, *[like] if like is not None else [])
    scales = scale_height, scale_height if scale_width is None else scale_width
    x = as_float(data)
    for axis, given, scale in zip((2, 3), (height, width), scales, strict=True):
        if mode == "like" and like is not None:
            length = int(like.shape[axis])
        else:
            length = int(_resized_length(mode, int(x.shape[axis]), given, scale))
        if length < 1:
            raise ArgumentError(f"an image cannot be resized to a length of {length}")
        x = _interpolated(x, axis, length, align_corners)
    return x


def _averaged(x: Array, axis: int, cells: int) -> Array:
    """The means of nearly equal stretches that together cover an axis."""
    length = int(x.shape[axis])
    starts = numpy.arange(cells)[:, None] * length // cells
    stops = -(numpy.arange(1, cells + 1)[:, None] * -length // cells)
    positions, device = starts + numpy.arange((stops - starts).max()), x.buffer.device
    spread = (cells, -1, *[1] * (x.ndim - axis - 1))
    stretches = take(x, from_host(numpy.minimum(positions, stops - 1), device=device), axis=axis)
    inside = where(from_host((positions < stops).reshape(spread), device=device), stretches, 0)
    counts = from_host((stops - starts).reshape(spread[:1] + spread[2:]), x.dtype, device)
    return sum_(inside, axes=(axis + 1,), keepdims=False) / counts


@classic("_contrib_AdaptiveAvgPooling2D")
@widening
def adaptive_average_pooling(data: Array, output_size: ShapeLike = 1) -> Array:
    """Each image averaged over a grid of `output_size` cells."""
    require_images(data)
    size: Sequence[int] = as_shape(output_size or 1, lowest=1)
    x = as_float(data)
    for axis, cells in (2, size[0]), (3, size[-1]):
        x = _averaged(x, axis, int(cells))
    return x


_BORDERS = {0: "edge", 1: "edge", 2: "symmetric", 3: "wrap", 4: "reflect"}  # By OpenCV's codes.


@classic("_cvcopyMakeBorder")
def bordered(
    src: Array,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: int = 0,
    value: float = 0,
    values: Sequence[float] = (),
) -> Array:
    """One (height, width, channels) image with margins, as `mx.image.copyMakeBorder` has them."""
    if src.ndim != 3 or type not in _BORDERS or min(top, bot, left, right) < 0:
        raise ArgumentError("it takes one image, a type from 0 to 4, and no negative margin")
    (height, width, channels), device = map(int, src.shape), src.buffer.device
    result, margins = src, ((top, bot), (left, right))
    for axis, length in enumerate((height, width)):
        positions = numpy.pad(numpy.arange(length), margins[axis], _BORDERS[type])  # type: ignore[call-overload]
        result = take(result, from_host(positions, device=device), axis=axis)
    if type:
        return result
    is_inside = numpy.pad(numpy.ones((height, width, 1), bool), (*margins, (0, 0)))
    colour = numpy.array([*values, *[0] * channels][:channels] if len(values) else [value])
    return where(from_host(is_inside, device=device), result, from_host(colour, src.dtype, device))
