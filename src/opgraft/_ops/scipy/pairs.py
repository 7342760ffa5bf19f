"""Sums over the differences between each row of one matrix and each row of another.

They take the differences themselves: expanding the squares into a product would lose the digits of
points that lie close together. The compiler knows these ops, so this module does not load SciPy.
"""

from __future__ import annotations

import importlib

import numpy

from opgraft._core.op import ZERO, Op
from opgraft._core.types import Tensor, TensorType
from opgraft._ops.chain import times
from opgraft._ops.elementwise import sign
from opgraft._ops.linalg.products import chained
from opgraft._ops.reduce import sum_
from opgraft._ops.shape import expand_dims, swap_axes

_CACHED_ELEMENTS = 2**16


def _sums(x: Tensor, y: Tensor, *, squared: bool) -> Tensor:
    """For each pair, the sum of the differences' squares or magnitudes. All are doubles."""
    cdist = importlib.import_module("scipy.spatial.distance").cdist
    return cdist(x, y, "sqeuclidean" if squared else "cityblock")


def _each_slope(x: Tensor, y: Tensor, squared: bool) -> Tensor:
    gaps = expand_dims(x, 1) - y
    return gaps if squared else sign(gaps)


def _slopes(g: Tensor, x: Tensor, y: Tensor, *, squared: bool) -> Tensor:
    """For each row of `x`, its differences or their signs, added up with the weights `g`."""
    out, step = numpy.empty(x.shape, x.dtype), _CACHED_ELEMENTS // (y.size + 1) + 1
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        out[rows] = chained(g[rows, None], _each_slope(x[rows], y, squared))[:, 0]
    return out


pair_sums = Op("pair_sums", _sums, lambda x, y, **_: TensorType((x.shape[0], y.shape[0]), x.dtype))
pair_slopes = Op("pair_slopes", _slopes, lambda _g, x, _y, **_: x)


def pulled(g: Tensor, x: Tensor, y: Tensor, squared: bool) -> Tensor:
    """The gradient of `pair_sums` in `x`."""
    return pair_slopes(g, x, y, squared=squared) * (2 if squared else 1)


pair_sums.derive(
    lambda g, _out, x, y, *, squared: pulled(g, x, y, squared),
    lambda g, _out, x, y, *, squared: pulled(swap_axes(g), y, x, squared),
)
pair_slopes.derive(
    lambda h, _out, _g, x, y, *, squared: sum_(
        times(expand_dims(h, 1), _each_slope(x, y, squared)), axes=(2,), keepdims=False
    ),
    lambda h, _out, g, _x, _y, *, squared: (
        times(h, sum_(g, axes=(1,), keepdims=True)) if squared else ZERO
    ),
    lambda h, _out, g, _x, _y, *, squared: -chained(swap_axes(g), h) if squared else ZERO,
)
