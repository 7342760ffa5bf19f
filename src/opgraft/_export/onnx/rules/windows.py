"""Convolution and pooling. For dtypes that those operators lack, the windows are gathered."""

from __future__ import annotations

import math
from typing import Any

from opgraft._core.dim import is_static
from opgraft._core.types import Shape, TensorType, with_axis
from opgraft._export.onnx.nodes import counting, filled, onnx, rule
from opgraft._export.onnx.rules.arithmetic import is_single, lowest
from opgraft._graph.ir import Value
from opgraft._ops.convolution import conv, conv_transposed
from opgraft._ops.gather import scatter_add, take
from opgraft._ops.linalg.products import matmul
from opgraft._ops.pooling import max_pool, sum_pool, sum_unpool
from opgraft._ops.reduce import max_, sum_
from opgraft._ops.shape import (
    along,
    broadcast_to,
    concatenate,
    move_axis,
    narrow,
    reshape,
    swap_axes,
)
from opgraft._ops.sliding import Margins, Steps, fold, unfold, window_counts


def _sliding(kernel: Shape, stride: Steps, pad: Margins, dilate: Steps = ()) -> dict[str, Any]:
    """The attributes that say where the windows lie."""
    pads = [margins[side] for side in (0, 1) for margins in pad]
    attrs = {"kernel_shape": list(kernel), "strides": list(stride), "pads": pads}
    return attrs | {"dilations": list(dilate)} if dilate else attrs


def _padded(x: Value, pad: Margins, fill: float) -> Value:
    for axis, margins in enumerate(pad, 2):
        if any(margins):
            before, after = (filled(with_axis(x.shape, axis, n), fill, x.dtype) for n in margins)
            x = concatenate(before, x, after, axis=axis)
    return x


def _taps(size: int, count: int, step: int, gap: int) -> Value:
    """Along one axis, the position of each element of each window."""
    return along(counting(size) * gap, 0, 2) + counting(count) * step


@rule(unfold)
def _(
    out: TensorType, x: Value, *, kernel: Shape, stride: Steps, dilate: Steps, pad: Margins
) -> Value:
    counts, x = out.shape[x.ndim :], _padded(x, pad, 0)
    for i, how in enumerate(zip(kernel, counts, stride, dilate, strict=True)):
        x = move_axis(take(x, _taps(*how), axis=2 + 2 * i), 2 + 2 * i, 2 + i)
    return x


@rule(fold)
def _(
    out: TensorType, x: Value, *, space: Shape, stride: Steps, dilate: Steps, pad: Margins
) -> Value:
    kernel, counts = x.shape[2 : out.ndim], x.shape[out.ndim :]
    for i, how in reversed(list(enumerate(zip(kernel, counts, stride, dilate, strict=True)))):
        axis, length = 2 + 2 * i, space[i] + sum(pad[i])
        x = scatter_add(move_axis(x, 2 + i, axis), _taps(*how), axis=axis, length=length)
        x = narrow(x, axis=axis, start=pad[i][0], length=space[i])
    return x


@rule(conv)
def convolved(
    out: TensorType,
    x: Value,
    weight: Value,
    *bias: Value,
    groups: int,
    zero_wins: bool = False,
    **how: Any,
) -> Value:
    kernel = weight.shape[2:]
    if is_single(x) and is_static(*kernel):
        return onnx("Conv", x, weight, *bias, out=out, group=groups, **_sliding(kernel, **how))
    rows = math.prod(weight.shape[1:])
    filters = reshape(weight, shape=(groups, weight.shape[0] // groups, rows))
    shape = x.shape[0], groups, rows, math.prod(out.shape[2:])
    windows = reshape(unfold(x, kernel=kernel, **how), shape=shape)
    return sum(
        (along(b, 1, x.ndim) for b in bias), reshape(matmul(filters, windows), shape=out.shape)
    )


@rule(conv_transposed)
def deconvolved(
    out: TensorType,
    y: Value,
    weight: Value,
    *bias: Value,
    space: Shape,
    groups: int,
    zero_wins: bool = False,
    **how: Any,
) -> Value:
    kernel, counts = weight.shape[2:], y.shape[2:]
    axes = zip(space, counts, kernel, how["stride"], how["dilate"], how["pad"], strict=True)
    extras = [
        length + sum(margins) - (count - 1) * step - gap * (size - 1) - 1
        for length, count, size, step, gap, margins in axes
    ]
    if is_single(y) and is_static(*kernel, *extras):
        attrs = _sliding(kernel, **how) | {"output_padding": extras}
        return onnx("ConvTranspose", y, weight, *bias, out=out, group=groups, **attrs)
    rows = weight.shape[0] // groups
    filters = swap_axes(reshape(weight, shape=(groups, rows, math.prod(weight.shape[1:]))))
    windows = matmul(filters, reshape(y, shape=(y.shape[0], groups, rows, math.prod(counts))))
    windows = reshape(windows, shape=(*out.shape[:2], *kernel, *counts))
    return sum((along(b, 1, y.ndim) for b in bias), fold(windows, space=space, **how))


def pooled(
    kind: str, x: Value, kernel: Shape, stride: Steps, pad: Margins, **attrs: int
) -> Value | None:
    """A pooling operator, if one takes this. No window may lie wholly in the padding."""
    if not is_single(x) or any(max(margins) >= n for margins, n in zip(pad, kernel, strict=True)):
        return None
    counts = window_counts(x.shape[2:], kernel, stride, (1,) * len(kernel), pad)
    out = TensorType((*x.shape[:2], *counts), x.dtype)
    return onnx(kind, x, out=out, **_sliding(kernel, stride, pad), **attrs)


def _pooling(
    kind: str, x: Value, fill: float, kernel: Shape, stride: Steps, pad: Margins, **attrs: int
) -> Value | None:
    none = ((0, 0),) * len(pad)
    direct = pooled(kind, x, kernel, stride, pad, **attrs)
    return direct or pooled(kind, _padded(x, pad, fill), kernel, stride, none, **attrs)


def _windows(x: Value, fill: float, kernel: Shape, stride: Steps, pad: Margins) -> Value:
    ones, none = (1,) * len(pad), ((0, 0),) * len(pad)
    return unfold(_padded(x, pad, fill), kernel=kernel, stride=stride, dilate=ones, pad=none)


@rule(max_pool)
def _(_out: TensorType, x: Value, **how: Any) -> Value:
    fill, axes = lowest(x.dtype), tuple(range(2, x.ndim))
    largest = _pooling("MaxPool", x, fill, **how)
    return largest or max_(_windows(x, fill, **how), axes=axes, keepdims=False)


@rule(sum_pool)
def _(_out: TensorType, x: Value, **how: Any) -> Value:
    if means := _pooling("AveragePool", x, 0, count_include_pad=1, **how):
        return means * math.prod(how["kernel"])
    return sum_(_windows(x, 0, **how), axes=tuple(range(2, x.ndim)), keepdims=False)


@rule(sum_unpool)
def _(_out: TensorType, y: Value, *, kernel: Shape, **how: Any) -> Value:
    ones = (1,) * len(kernel)
    cells = reshape(y, shape=(*y.shape[:2], *ones, *y.shape[2:]))
    return fold(
        broadcast_to(cells, shape=(*y.shape[:2], *kernel, *y.shape[2:])), dilate=ones, **how
    )
