"""Convolution whose taps are each moved by an offset, and perhaps scaled by a mask."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.promotion import as_float, promoted
from opgraft._core.array import Array, from_host
from opgraft._core.errors import ArgumentError
from opgraft._operators.classic.nn.convolution import (
    convolution,
    parameter_shapes,
    per_axis,
    sliding_attributes,
)
from opgraft._operators.classic.nn.layers import weight_and_bias
from opgraft._operators.classic.vision.images import require_images
from opgraft._operators.table import Arguments, classic
from opgraft._ops.elementwise import where
from opgraft._ops.index import unstack
from opgraft._ops.regions import interpolate
from opgraft._ops.shape import expand_dims, reshape
from opgraft._ops.sliding import Steps, window_counts


def _inputs(*names: str) -> Callable[[Arguments], list[str]]:
    return lambda arguments: ["data", *names, *weight_and_bias(arguments)[1:]]


def _taps(
    x: Array, offset: Array, mask: Array | None, kernel: Steps, groups: int, sliding: dict[str, Any]
) -> Array:
    """What each tap reads in each window: (batch, channels * taps, *windows)."""
    batch, channels, height, width = x.shape
    counts, taps = window_counts((int(height), int(width)), kernel, **sliding), math.prod(kernel)
    if groups < 1 or x.actual_shape[1] % groups:
        raise ArgumentError(f"the channels cannot be put in {groups} equal deformable groups")
    for name, given, each in ("offset", offset, 2), ("mask", mask, 1):
        expected = (x.actual_shape[0], groups * taps * each, *counts)
        if given is not None and given.actual_shape != expected:
            raise ArgumentError(f"for this data and kernel the {name} must be {expected}")
    cells, points = numpy.indices((*kernel, *counts)), (batch * groups, taps * math.prod(counts))
    moves = reshape(offset, shape=(batch * groups, taps, 2, math.prod(counts)))
    spots = []
    for i, move in enumerate(unstack(moves, axis=2, count=2)):
        usual = cells[i] * sliding["dilate"][i] + cells[i + 2] * sliding["stride"][i]
        start = from_host(usual.ravel() - sliding["pad"][i][0], x.dtype, x.buffer.device)
        spots.append(reshape(move, shape=points) + start)
    rows, columns = spots
    parts = reshape(x, shape=(batch * groups, channels // groups, height, width))
    if mask is None:  # MXNet then holds the last pixel's value, and does not fade out at an edge.
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        held = (where(s < n - 1, s, n - 1) for s, n in ((rows, height), (columns, width)))
        values = where(expand_dims(inside, 1), interpolate(parts, *held), 0)
    else:
        values = interpolate(parts, rows, columns) * expand_dims(reshape(mask, shape=points), 1)
    return reshape(values, shape=(batch, channels * taps, *counts))


@classic(
    "_contrib_ModulatedDeformableConvolution",
    also="npx.modulated_deformable_convolution",
    inputs=_inputs("offset", "mask"),
    refine=parameter_shapes(is_transposed=False),
)
def modulated_deformable_convolution(
    data: Array,
    offset: Array,
    mask: Array | None,
    weight: Array,
    bias: Array | None = None,
    kernel: ShapeLike | None = None,
    stride: ShapeLike | None = None,
    dilate: ShapeLike | None = None,
    pad: ShapeLike | None = None,
    num_filter: int = 1,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    im2col_step: int = 64,
    layout: str | None = None,
) -> Array:
    """`DeformableConvolution`, with what each tap reads multiplied by its channel of `mask`."""
    require_images(data)
    if layout not in (None, "NCHW"):
        raise ArgumentError(f"the layout must be NCHW, not {layout!r}")
    size = per_axis("kernel", kernel, 2, 1, required=True)
    expected = (num_filter, data.actual_shape[1] // max(num_group, 1), *size)
    if weight.actual_shape != expected:
        raise ArgumentError(f"for this data, kernel and num_filter the weight must be {expected}")
    x, offset, *scale = promoted(as_float(data), offset, *([] if mask is None else [mask]))
    sliding = sliding_attributes(2, stride, dilate, pad)
    taps = _taps(x, offset, scale[0] if scale else None, size, num_deformable_group, sliding)
    filters = reshape(weight, shape=(num_filter, math.prod(weight.shape[1:]), 1, 1))
    return convolution(
        taps, filters, bias, (1, 1), num_filter=num_filter, num_group=num_group, no_bias=no_bias
    )


@classic(
    "_contrib_DeformableConvolution",
    also="npx.deformable_convolution",
    inputs=_inputs("offset"),
    refine=parameter_shapes(is_transposed=False),
)
def deformable_convolution(
    data: Array,
    offset: Array,
    weight: Array,
    bias: Array | None = None,
    kernel: ShapeLike | None = None,
    stride: ShapeLike | None = None,
    dilate: ShapeLike | None = None,
    pad: ShapeLike | None = None,
    num_filter: int = 1,
    num_group: int = 1,
    num_deformable_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    layout: str | None = None,
) -> Array:
    """A convolution of images. `offset` has channels for y and x, for each tap of each group."""
    window = kernel, stride, dilate, pad
    counts = num_filter, num_group, num_deformable_group
    return modulated_deformable_convolution(
        data, offset, None, weight, bias, *window, *counts, no_bias=no_bias, layout=layout
    )
