"""Random crops of `nd.image`. Where they lie is a value, so one graph serves for every draw."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.op import ZERO_GRADIENT, Op
from opgraft._core.types import FLOAT64, INT64, Tensor, TensorType
from opgraft._operators.classic.vision import resampling
from opgraft._operators.classic.vision.pixels import image_operator, require_image
from opgraft._operators.classic.vision.resampling import LINEAR, Size, scale_down
from opgraft._operators.numpy import random as draws
from opgraft._ops import random
from opgraft._ops.create import iota
from opgraft._ops.elementwise import astype
from opgraft._ops.gather import take
from opgraft._ops.index import slice_axis
from opgraft._ops.shape import reshape


def _size_of(data: Array, width: int, height: int, interp: int) -> tuple[int, int]:
    require_image(data)
    rows, columns = map(int, data.shape[-3:-1])
    resampling.require_resizable((rows, columns), (height, width), interp)
    return columns, rows


def _require_range(name: str, ends: Sequence[float], most: float = math.inf) -> None:
    if len(ends) != 2 or not 0 <= ends[0] <= ends[1] <= most:
        raise ArgumentError(f"{name} must be a least and a greatest from 0 to {most}, not {ends}")


@image_operator
def random_crop(
    data: Array,
    xrange: Sequence[float] = (0.0, 1.0),
    yrange: Sequence[float] = (0.0, 1.0),
    width: int = 0,
    height: int = 0,
    interp: int = LINEAR,
) -> Array:
    """A part of `width` by `height`, enlarged if the image is smaller.

    The shares of the spare columns and rows that lie before it are drawn from the two ranges.
    """
    _require_range("xrange", xrange, 1)
    _require_range("yrange", yrange, 1)
    whole = _size_of(data, width, height, interp)
    part = scale_down(whole, (width, height))
    axes = data.ndim - 2, data.ndim - 3
    for axis, (low, high), old, new in zip(axes, (xrange, yrange), whole, part, strict=True):
        share = draws.uniform(float(low), float(high), (), FLOAT64, data.buffer.device)
        start = astype(share * (old - new), INT64)
        data = take(data, start + iota.beside(data, length=new), axis=axis)
    return data if part == (width, height) else resampling.resized(data, height, width, interp)


class _Draw(NamedTuple):
    """How to choose a part of an image of the size `whole`, and bring it to `size`."""

    whole: Size
    size: Size
    area: tuple[float, ...]
    ratio: tuple[float, ...]
    trials: int
    method: int

    def most_taps(self, side: int) -> int:
        """No part needs more than the whole image does. Side 0 is the width."""
        return len(resampling.taps(self.whole[side], self.size[side], self.method, True)[0])


def _random_box(key: Tensor, draw: _Draw) -> tuple[numpy.ndarray, numpy.ndarray]:
    """A corner and a size. If no trial fits in the image, they are those of its middle."""
    generator, (whole, size, area, ratio, trials, _) = random.generator(key), draw
    for _ in range(trials):
        pixels = generator.uniform(*area) * math.prod(whole)
        aspect = math.exp(generator.uniform(*map(math.log, ratio)))
        part = numpy.sqrt([pixels * aspect, pixels / aspect]).round().astype(int)
        if ((part > 0) & (part <= whole)).all():
            return generator.integers(whole - part, endpoint=True), part
    part = numpy.maximum(scale_down(whole, size), 1)
    return (whole - part) // 2, part


def _taps_of_random_box(key: Tensor, *, draw: _Draw, side: int) -> Tensor:
    """Rows of positions, then as many of weights, with a column for each new pixel of a side."""
    corner, part = _random_box(key, draw)
    shrinks = bool((part >= draw.size).all())
    positions, weights = resampling.taps(int(part[side]), draw.size[side], draw.method, shrinks)
    spare = (0, draw.most_taps(side) - len(positions)), (0, 0)
    return numpy.vstack(
        [numpy.pad(positions + corner[side], spare, "edge"), numpy.pad(weights, spare)]
    )


_box_taps = Op(
    "random_crop_taps",
    _taps_of_random_box,
    lambda _key, *, draw, side: TensorType((2 * draw.most_taps(side), draw.size[side]), FLOAT64),
    ZERO_GRADIENT,
)


def _random_taps(key: Array, draw: _Draw, side: int) -> list[resampling.Tap]:
    table, count = _box_taps(key, draw=draw, side=side), draw.most_taps(side)
    rows = [
        reshape(slice_axis(table, 0, slice(row, row + 1)), shape=(draw.size[side],))
        for row in range(2 * count)
    ]
    return [(astype(rows[tap], INT64), rows[count + tap]) for tap in range(count)]


@image_operator
def random_resized_crop(
    data: Array,
    width: int,
    height: int,
    area: Sequence[float] = (0.08, 1.0),
    ratio: Sequence[float] = (3 / 4, 4 / 3),
    interp: int = LINEAR,
    max_trial: int = 10,
) -> Array:
    """A part with a random share of the `area` and a random aspect `ratio`, at the given size."""
    _require_range("area", area)
    _require_range("ratio", ratio)
    if not ratio[0]:
        raise ArgumentError("an aspect ratio cannot be 0")
    whole = _size_of(data, width, height, interp)
    draw = _Draw(whole, (width, height), tuple(area), tuple(ratio), max_trial, interp)
    key = random.new_key(data.buffer.device)  # The same key gives both sides the same box.
    return resampling.resampled(data, _random_taps(key, draw, 1), _random_taps(key, draw, 0))
