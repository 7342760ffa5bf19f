"""Convolution and its two adjoints. Each is bilinear, and its gradients are the other two.

A weight is (filters, channels / groups, *kernel). The kernels copy the windows of a few samples
into a matrix for each group, and multiply by that.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy

from opgraft._core.errors import ArgumentError
from opgraft._core.namespace import is_on_gpu, namespace_of
from opgraft._core.op import primitive
from opgraft._core.process.forks import uses_blas
from opgraft._core.types import Attrs, Shape, Tensor, TensorType
from opgraft._ops.chain import letting_zero_win
from opgraft._ops.samples import real
from opgraft._ops.sliding import (
    Margins,
    Steps,
    add_windows,
    interior,
    padded,
    padded_shape,
    window_counts,
    windows,
)
from opgraft._ops.widening import widening

_CACHED_ELEMENTS = 2**18  # A matrix of windows this large is still in the cache when it is used.
_GPU_ELEMENTS = 2**26  # There it only has to fit in memory.
_FEWEST_COLUMNS = 512  # A narrower product spends its time in reading the weight.


def _chunks(samples: Tensor, channels: int, kernel: Shape, counts: Shape) -> Iterator[slice]:
    rows, columns = max(channels * math.prod(kernel), 1), math.prod(counts)
    room = _GPU_ELEMENTS if is_on_gpu(samples) else _CACHED_ELEMENTS
    step = max(room // (rows * columns), -(-_FEWEST_COLUMNS // columns))
    return (slice(start, start + step) for start in range(0, len(samples), step))


def _matrices(x: Tensor, rank: int, groups: int) -> Tensor:
    """(batch, *rows, *windows) as (groups, rows / groups, batch * windows)."""
    x = numpy.moveaxis(x, 0, -rank - 1)
    rows, columns = math.prod(x.shape[: -rank - 1]), math.prod(x.shape[-rank - 1 :])
    return namespace_of(x).ascontiguousarray(x).reshape(groups, rows // groups, columns)


def _from_matrices(matrices: Tensor, rows: Shape, counts: Shape) -> Tensor:
    batch = matrices.shape[-1] // math.prod(counts)
    return numpy.moveaxis(matrices.reshape(*rows, batch, *counts), len(rows), 0)


def _filters(weight: Tensor, groups: int) -> Tensor:
    return weight.reshape(groups, len(weight) // groups, math.prod(weight.shape[1:]))


def _reversed(weight: Tensor, groups: int) -> Tensor:
    """The weight that leads from the filters back to the channels."""
    filters, channels, *kernel = weight.shape
    grouped = weight.reshape(groups, filters // groups, channels, math.prod(kernel))
    turned = namespace_of(weight).ascontiguousarray(grouped[..., ::-1].swapaxes(1, 2))
    return turned.reshape(groups * channels, filters // groups, *kernel)


@primitive()
@letting_zero_win
@widening
@uses_blas
def conv(
    x: Tensor, weight: Tensor, *, stride: Steps, dilate: Steps, pad: Margins, groups: int
) -> Tensor:
    """The product of each filter with each window. As in every network, nothing is flipped."""
    kernel, filters = weight.shape[2:], _filters(weight, groups)
    counts = window_counts(x.shape[2:], kernel, stride, dilate, pad)
    out = namespace_of(x).empty((len(x), len(weight), *counts), x.dtype)
    for chunk in _chunks(x, x.shape[1], kernel, counts):
        patches = _matrices(
            windows(padded(x[chunk], pad), kernel, stride, dilate), len(kernel), groups
        )
        out[chunk] = _from_matrices(filters @ patches, weight.shape[:1], counts)
    return out


@conv.infers
def _(
    x: TensorType, weight: TensorType, *, stride: Steps, dilate: Steps, pad: Margins, **_: object
) -> TensorType:
    counts = window_counts(x.shape[2:], weight.shape[2:], stride, dilate, pad)
    return TensorType((x.shape[0], weight.shape[0], *counts), x.dtype)


@primitive()
@letting_zero_win
@widening
@uses_blas
def conv_transposed(
    y: Tensor,
    weight: Tensor,
    *,
    space: Shape,
    stride: Steps,
    dilate: Steps,
    pad: Margins,
    groups: int,
) -> Tensor:
    """The adjoint of `conv` in its input, which has axes of the lengths `space`."""
    kernel, counts, channels = weight.shape[2:], y.shape[2:], weight.shape[1] * groups
    if min(space) < 1:
        raise ArgumentError(f"the result would have the lengths {space}; pad less")
    reaches = [gap * (size - 1) for gap, size in zip(dilate, kernel, strict=True)]
    rest = tuple((n - before, n - after) for n, (before, after) in zip(reaches, pad, strict=True))
    if max(stride) == 1 and min(map(min, rest)) >= 0 and len(weight) <= 2 * channels:
        # This is a convolution too, and copying windows is quicker than adding them up.
        return conv(
            y, _reversed(weight, groups), stride=stride, dilate=dilate, pad=rest, groups=groups
        )
    filters = _filters(weight, groups).swapaxes(1, 2)
    product = numpy.multiply if len(weight) == groups else numpy.matmul  # Nothing is summed.
    total = namespace_of(y).zeros(padded_shape((len(y), channels, *space), pad), y.dtype)
    for chunk in _chunks(y, channels, kernel, counts):
        patches = product(filters, _matrices(y[chunk], len(kernel), groups))
        add_windows(
            total[chunk], _from_matrices(patches, (channels, *kernel), counts), stride, dilate
        )
    return interior(total, pad)


@conv_transposed.infers
def _(y: TensorType, weight: TensorType, *, space: Shape, groups: int, **_: Any) -> TensorType:
    return TensorType((y.shape[0], weight.shape[1] * groups, *space), y.dtype)


@primitive()
@letting_zero_win
@widening
@uses_blas
def conv_weight(
    x: Tensor, y: Tensor, *, kernel: Shape, stride: Steps, dilate: Steps, pad: Margins, groups: int
) -> Tensor:
    """The adjoint of `conv` in its weight."""
    weight = namespace_of(x).zeros((y.shape[1], x.shape[1] // groups, *kernel), x.dtype)
    filters, rank = _filters(weight, groups), len(kernel)
    for chunk in _chunks(x, x.shape[1], kernel, y.shape[2:]):
        patches = _matrices(windows(padded(x[chunk], pad), kernel, stride, dilate), rank, groups)
        filters += _matrices(y[chunk], rank, groups) @ patches.swapaxes(1, 2)
    return weight


@conv_weight.infers
def _(x: TensorType, y: TensorType, *, kernel: Shape, groups: int, **_: Any) -> TensorType:
    return TensorType((y.shape[1], x.shape[1] // groups, *kernel), x.dtype)


def _in_input(y: Tensor, weight: Tensor, x: Tensor, how: Attrs) -> Tensor:
    return conv_transposed(y, weight, **_sliding(how), space=x.shape[2:])


def _in_weight(x: Tensor, y: Tensor, weight: Tensor, how: Attrs) -> Tensor:
    return conv_weight(x, y, **_sliding(how), kernel=weight.shape[2:])


def _sliding(how: Attrs) -> Attrs:
    """The attributes of any of the three, for another that is part of its gradient."""
    return {name: how[name] for name in ("stride", "dilate", "pad", "groups")} | {"zero_wins": True}


conv.derive(
    lambda g, _out, _x, weight, **how: _in_input(g, weight, _x, how),
    lambda g, _out, x, _weight, **how: _in_weight(x, g, _weight, how),
)
conv_transposed.derive(
    lambda g, _out, _y, weight, **how: conv(g, weight, **_sliding(how)),
    lambda g, _out, y, _weight, **how: _in_weight(g, y, _weight, how),
)
conv_weight.derive(
    lambda g, _out, _x, y, **how: _in_input(y, g, _x, how),
    lambda g, _out, x, _y, **how: conv(x, g, **_sliding(how)),
)

_PLANE = {"stride": (2, 1), "dilate": (1, 2), "pad": ((1, 1), (0, 0)), "groups": 2}
_LINE = {"stride": (1,), "dilate": (1,), "pad": ((0, 0),), "groups": 3}
conv.sample(real(2, 4, 4, 4), real(4, 2, 3, 2), **_PLANE)
conv.sample(real(2, 3, 5), real(3, 1, 2), **_LINE)
conv_transposed.sample(real(2, 4, 2, 2), real(4, 2, 3, 2), space=(4, 4), **_PLANE)
conv_transposed.sample(real(2, 3, 4), real(3, 2, 2), space=(5,), **_LINE)
conv_weight.sample(real(2, 4, 4, 4), real(2, 4, 2, 2), kernel=(3, 2), **_PLANE)
