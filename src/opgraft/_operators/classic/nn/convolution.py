"""Convolution and pooling, over one to three axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.promotion import as_shape, as_shape_or_0d, as_wide_float, inexact, promoted
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT64, Shape
from opgraft._operators.classic.nn.layers import weight_and_bias
from opgraft._operators.table import Arguments, classic
from opgraft._ops import reduce
from opgraft._ops.convolution import conv, conv_transposed
from opgraft._ops.create import full
from opgraft._ops.elementwise import absolute, astype, equal, maximum, where
from opgraft._ops.gather import take_along_axis
from opgraft._ops.pooling import max_pool, sum_pool
from opgraft._ops.shape import along, move_axis, reshape
from opgraft._ops.sliding import Margins, Steps, fold, unfold, window_counts
from opgraft._runtime.hot import compiled_when_hot

_LAYOUTS = {3: ("NCW", "NWC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}


def _channel_axis(layout: str | None, ndim: int) -> int:
    if ndim not in _LAYOUTS:
        raise ArgumentError("the data needs a batch axis, a channel axis and one to three more")
    if layout is not None and layout not in _LAYOUTS[ndim]:
        raise ArgumentError(f"the layout must be {' or '.join(_LAYOUTS[ndim])}, not {layout!r}")
    return ndim - 1 if layout == _LAYOUTS[ndim][1] else 1


def per_axis(
    name: str, given: ShapeLike | None, rank: int, lowest: int, required: bool = False
) -> Steps:
    """An attribute with a number for each axis, which by default is the lowest that it may be."""
    values = as_shape_or_0d(given)
    if not values and not required:
        return (lowest,) * rank
    if len(values) != rank or min(values) < lowest:
        raise ArgumentError(f"{name} must be {rank} numbers of at least {lowest}, not {given}")
    return tuple(map(int, values))


def sliding_attributes(
    rank: int, stride: ShapeLike | None, dilate: ShapeLike | None, pad: ShapeLike | None
) -> dict[str, Any]:
    return {
        "stride": per_axis("stride", stride, rank, 1),
        "dilate": per_axis("dilate", dilate, rank, 1),
        "pad": tuple((margin, margin) for margin in per_axis("pad", pad, rank, 0)),
    }


def _weight_shape(
    data: Array,
    kernel: ShapeLike | None,
    filters: int,
    groups: int,
    layout: str | None,
    is_transposed: bool,
) -> Shape:
    axis = _channel_axis(layout, data.ndim)
    channels = int(data.shape[axis])
    if groups < 1 or channels % groups or filters % groups:
        raise ArgumentError(
            f"{channels} channels and {filters} filters cannot be put in {groups} equal groups"
        )
    outer, inner = (channels, filters) if is_transposed else (filters, channels)
    shape = [outer, *per_axis("kernel", kernel, data.ndim - 2, 1, required=True)]
    shape.insert(axis, inner // groups)
    return tuple(shape)


def parameter_shapes(is_transposed: bool) -> Callable[[Arguments], dict[str, Shape]]:
    def refine(arguments: Arguments) -> dict[str, Shape]:
        given = [
            arguments[name] for name in ("data", "kernel", "num_filter", "num_group", "layout")
        ]
        shapes: dict[str, Shape] = {"bias": (arguments["num_filter"],)}
        if hasattr(arguments["data"], "shape"):
            shapes["weight"] = _weight_shape(*given, is_transposed)  # type: ignore[call-arg]
        return shapes

    return refine


def _filtered(
    compute: Callable[[Array, Array], Array],
    data: Array,
    weight: Array,
    bias: Array | None,
    expected: Shape,
    layout: str | None,
) -> Array:
    """`compute` with the channels on axis 1, plus the bias."""
    if weight.actual_shape != expected:
        raise ArgumentError(f"for this data, kernel and num_filter the weight must be {expected}")
    axis = _channel_axis(layout, data.ndim)
    x, weight, *offset = promoted(data, weight, *([] if bias is None else [bias]))
    result = compute(move_axis(x, axis, 1), move_axis(weight, axis, 1))
    if offset:
        if offset[0].actual_shape != result.actual_shape[1:2]:
            raise ArgumentError(f"the bias must have shape {result.actual_shape[1:2]}")
        result = result + along(offset[0], 1, result.ndim)
    return move_axis(result, 1, axis)


@classic(
    "Convolution",
    "Convolution_v1",
    also="npx.convolution",
    inputs=weight_and_bias,
    refine=parameter_shapes(is_transposed=False),
)
@functools.partial(compiled_when_hot, weights=[1])
def convolution(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    kernel: ShapeLike | None = None,
    stride: ShapeLike | None = None,
    dilate: ShapeLike | None = None,
    pad: ShapeLike | None = None,
    num_filter: int = 1,
    num_group: int = 1,
    workspace: int = 1024,
    no_bias: bool = False,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
) -> Array:
    """Each filter applied to each window. A weight is (filters, channels / groups, *kernel)."""
    expected = _weight_shape(data, kernel, num_filter, num_group, layout, is_transposed=False)
    sliding = sliding_attributes(data.ndim - 2, stride, dilate, pad)

    def compute(x: Array, filters: Array) -> Array:
        return conv(x, filters, groups=num_group, **sliding)

    return _filtered(compute, data, weight, None if no_bias else bias, expected, layout)


def _deconvolution_inputs(arguments: Arguments) -> list[str]:
    no_bias = arguments["bias"] is None if arguments["no_bias"] is None else arguments["no_bias"]
    return weight_and_bias({"no_bias": no_bias})


@classic(
    "Deconvolution",
    also="npx.deconvolution",
    inputs=_deconvolution_inputs,
    refine=parameter_shapes(is_transposed=True),
)
@compiled_when_hot
def deconvolution(
    data: Array,
    weight: Array,
    bias: Array | None = None,
    kernel: ShapeLike | None = None,
    stride: ShapeLike | None = None,
    dilate: ShapeLike | None = None,
    pad: ShapeLike | None = None,
    adj: ShapeLike | None = None,
    target_shape: ShapeLike | None = None,
    num_filter: int = 1,
    num_group: int = 1,
    workspace: int = 512,
    no_bias: bool | None = None,
    cudnn_tune: str | None = None,
    cudnn_off: bool = False,
    layout: str | None = None,
) -> Array:
    """The transpose of a convolution. A weight is (channels, filters / groups, *kernel).

    `adj` lengthens the result at its far ends; `target_shape` settles both it and `pad`.
    """
    expected = _weight_shape(data, kernel, num_filter, num_group, layout, is_transposed=True)
    rank = data.ndim - 2
    sliding = sliding_attributes(rank, stride, dilate, pad)
    extras, goal = per_axis("adj", adj, rank, 0), per_axis("target_shape", target_shape, rank, 0)

    def compute(x: Array, filters: Array) -> Array:
        space, margins = [], []
        for i, (step, gap) in enumerate(zip(sliding["stride"], sliding["dilate"], strict=True)):
            reach = (x.shape[2 + i] - 1) * step + gap * (filters.shape[2 + i] - 1) + 1
            margin, extra = sliding["pad"][i][0], extras[i]
            if any(goal):
                margin, extra = (int(reach) - goal[i] + 1) // 2, (int(reach) - goal[i]) % 2
            if margin < 0 or extra >= step:
                raise ArgumentError(
                    f"no convolution with stride {step} leads from the length asked for to the "
                    "data's; adj must be less than the stride"
                )
            space.append(reach - 2 * margin + extra)
            margins.append((margin, margin))
        how = {**sliding, "pad": tuple(margins), "groups": num_group}
        return conv_transposed(x, filters, space=as_shape(space, lowest=1), **how)

    return _filtered(compute, data, weight, None if no_bias else bias, expected, layout)


def _root(total: Array, p_value: int) -> Array:
    """The `p_value`th root. As that of `abs`, its slope at 0 is taken to be 0."""
    is_zero = equal(total, 0)
    return where(is_zero, 0, where(is_zero, 1, total) ** (1 / p_value))


def _pool_all(x: Array, pool_type: str) -> Array:
    lines = reshape(x, shape=(*x.shape[:2], math.prod(x.shape[2:])))
    if pool_type == "max":  # Of equal elements, only the first gets the gradient.
        first = reshape(reduce.argmax(lines, axis=2), shape=(*x.shape[:2], 1))
        pooled = take_along_axis(lines, first, axis=2)
    else:
        pooled = (reduce.mean if pool_type == "avg" else reduce.sum_)(
            lines, axes=(2,), keepdims=True
        )
    return reshape(pooled, shape=(*x.shape[:2], *[1] * (x.ndim - 2)))


def _overhang(convention: str, kernel: Steps, stride: Steps) -> Steps:
    """How far beyond the padding the last window may reach."""
    choices = {"valid": (1,) * len(kernel), "full": stride, "same": kernel}
    if convention not in choices:
        raise ArgumentError(f"pooling_convention must be one of {', '.join(choices)}")
    return tuple(reach - 1 for reach in choices[convention])


def _pool_windows(
    x: Array, pool_type: str, kernel: Steps, stride: Steps, pad: Steps, over: Steps, counted: bool
) -> Array:
    def margins(padding: Sequence[int]) -> Margins:
        return tuple((n, n + extra) for n, extra in zip(padding, over, strict=True))

    pooled = (max_pool if pool_type == "max" else sum_pool)(
        x, kernel=kernel, stride=stride, pad=margins(pad)
    )

    def sizes(counts_padding: bool) -> Array:
        """How many elements each window holds."""
        space = [n + 2 * p * counts_padding for n, p in zip(x.shape[2:], pad, strict=True)]
        padding = [0] * len(pad) if counts_padding else pad
        ones = full.beside(x, shape=(1, 1, *space), value=1, dtype=inexact(x.dtype))
        return sum_pool(ones, kernel=kernel, stride=stride, pad=margins(padding))

    may_miss = any(n + extra >= size for n, extra, size in zip(pad, over, kernel, strict=True))
    if pool_type == "max" and may_miss and x.dtype.kind == "f":
        # As in MXNet, a window wholly past the edge gives the lowest finite number.
        return where(sizes(False) > 0, pooled, float(numpy.finfo(x.dtype).min))
    if pool_type != "avg":
        return pooled
    if not any(over) and (counted or not any(pad)):
        return pooled / math.prod(kernel)
    return pooled / maximum(sizes(counted), 1)


@classic("Pooling", "Pooling_v1", also="npx.pooling")
@compiled_when_hot
def pooling(
    data: Array,
    kernel: ShapeLike | None = None,
    pool_type: str = "max",
    global_pool: bool = False,
    cudnn_off: bool = False,
    pooling_convention: str = "valid",
    stride: ShapeLike | None = None,
    pad: ShapeLike | None = None,
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
) -> Array:
    """The "max", "avg", "sum" or "lp" norm of each window, or with `global_pool` of each channel.

    The convention "valid" drops a last window that sticks out, and "full" keeps it.
    """
    if pool_type not in ("max", "avg", "sum", "lp"):
        raise ArgumentError(f"pool_type must be 'max', 'avg', 'sum' or 'lp', not {pool_type!r}")
    if pool_type == "lp" and (p_value is None or p_value < 1):
        raise ArgumentError("'lp' pooling needs a p_value of at least 1")
    axis, rank = _channel_axis(layout, data.ndim), data.ndim - 2
    x = move_axis(data if pool_type == "max" else as_wide_float(data), axis, 1)
    if pool_type == "lp":  # A power may leave the range of float32 where the norm does not.
        x = absolute(astype(x, FLOAT64)) ** p_value
    if global_pool:
        pooled = _pool_all(x, pool_type)
    else:
        size = per_axis("kernel", kernel, rank, 1, required=True)
        steps, padding = per_axis("stride", stride, rank, 1), per_axis("pad", pad, rank, 0)
        if pooling_convention == "same" and any(padding):
            raise ArgumentError("the convention 'same' pads by itself, so pad must be 0")
        over, counted = _overhang(pooling_convention, size, steps), count_include_pad != 0
        pooled = _pool_windows(x, pool_type, size, steps, padding, over, counted)
    pooled = _root(pooled, p_value) if pool_type == "lp" and p_value else pooled
    dtype = data.dtype if pool_type == "max" else inexact(data.dtype)
    return move_axis(astype(pooled, dtype), 1, axis)


@classic()
def im2col(
    data: Array,
    kernel: ShapeLike,
    stride: ShapeLike | None = None,
    dilate: ShapeLike | None = None,
    pad: ShapeLike | None = None,
) -> Array:
    """Each window as a column: (batch, channels * kernel elements, windows)."""
    rank = data.ndim - 2
    size = per_axis("kernel", kernel, rank, 1, required=True)
    parts = unfold(data, kernel=size, **sliding_attributes(rank, stride, dilate, pad))
    rows, columns = parts.shape[1 : data.ndim], parts.shape[data.ndim :]
    return reshape(parts, shape=(data.shape[0], math.prod(rows), math.prod(columns)))


@classic()
def col2im(
    data: Array,
    output_size: ShapeLike,
    kernel: ShapeLike,
    stride: ShapeLike | None = None,
    dilate: ShapeLike | None = None,
    pad: ShapeLike | None = None,
) -> Array:
    """The transpose of `im2col`: the columns put back as windows, and added where they overlap."""
    space = tuple(map(int, as_shape(output_size)))
    size = per_axis("kernel", kernel, len(space), 1, required=True)
    sliding = sliding_attributes(len(space), stride, dilate, pad)
    counts = window_counts(space, size, **sliding)
    if data.ndim != 3 or data.actual_shape[2] != math.prod(counts):
        raise ArgumentError(f"the data must be (batch, rows, {math.prod(counts)} windows)")
    channels = data.shape[1] // math.prod(size)
    parts = reshape(data, shape=(data.shape[0], channels, *size, *counts))
    return fold(parts, space=space, **sliding)
