"""The sum or the maximum of each window, and the ops that carry their gradients."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy

from opgraft._core.namespace import namespace_of
from opgraft._core.op import ZERO, primitive
from opgraft._core.types import DType, Shape, Tensor, TensorType
from opgraft._ops.samples import integers, real
from opgraft._ops.sliding import (
    Margins,
    Steps,
    interior,
    padded,
    padded_shape,
    taps,
    window_counts,
    windows,
)
from opgraft._ops.widening import widening


def _pooled_type(
    x: TensorType, *_others: TensorType, kernel: Shape, stride: Steps, pad: Margins
) -> TensorType:
    counts = window_counts(x.shape[2:], kernel, stride, (1,) * len(kernel), pad)
    return TensorType((*x.shape[:2], *counts), x.dtype)


def _reduced(ufunc: Any, x: Tensor, kernel: Shape, stride: Steps) -> Tensor:
    """Each window of padded data reduced, an axis at a time, which takes fewer passes."""
    counts = window_counts(x.shape[2:], kernel, stride, (1,) * len(kernel), ((0, 0),) * len(kernel))
    for axis, (size, step, count) in enumerate(zip(kernel, stride, counts, strict=True), 2):
        leading = (slice(None),) * axis
        x = functools.reduce(ufunc, (x[*leading, i : i + count * step : step] for i in range(size)))
    return x


def _taps(x: Tensor, kernel: Shape, stride: Steps) -> Iterator[Tensor]:
    return taps(windows(x, kernel, stride, (1,) * len(kernel)), kernel)


@primitive(infer=_pooled_type)
@widening
def sum_pool(x: Tensor, *, kernel: Shape, stride: Steps, pad: Margins) -> Tensor:
    return _reduced(numpy.add, padded(x, pad), kernel, stride) + 0  # A sum is never -0.


@primitive(infer=lambda y, *, space, **_: TensorType((*y.shape[:2], *space), y.dtype))
@widening
def sum_unpool(y: Tensor, *, space: Shape, kernel: Shape, stride: Steps, pad: Margins) -> Tensor:
    """The adjoint of `sum_pool`."""
    total = namespace_of(y).zeros(padded_shape((*y.shape[:2], *space), pad), y.dtype)
    for place in _taps(total, kernel, stride):
        place += y
    return interior(total, pad)


sum_pool.derive(lambda g, _out, _x, **how: sum_unpool(g, space=_x.shape[2:], **how))
sum_unpool.derive(lambda g, _out, _y, *, space, **how: sum_pool(g, **how))


def _lowest(dtype: DType) -> Any:
    return -numpy.inf if dtype.kind == "f" else numpy.iinfo(dtype).min


def _winners(x: Tensor, kernel: Shape, stride: Steps, pad: Margins) -> Iterator[Tensor]:
    """For each of the `taps`, in which windows it is the first largest element."""
    x = padded(x, pad, _lowest(x.dtype))
    largest = _reduced(numpy.maximum, x, kernel, stride)
    is_open = namespace_of(x).ones(largest.shape, bool)
    for tap in _taps(x, kernel, stride):
        wins = (tap == largest) & is_open
        is_open ^= wins
        yield wins


@primitive(infer=_pooled_type)
def max_pool(x: Tensor, *, kernel: Shape, stride: Steps, pad: Margins) -> Tensor:
    return _reduced(numpy.maximum, padded(x, pad, _lowest(x.dtype)), kernel, stride)


@primitive(infer=lambda _y, x, **_: x)
@widening
def max_unpool(y: Tensor, x: Tensor, *, kernel: Shape, stride: Steps, pad: Margins) -> Tensor:
    """Zeros shaped as `x`, with each element of `y` added where its window of `x` is largest."""
    total = namespace_of(y).zeros(padded_shape(x.shape, pad), y.dtype)
    places = _taps(total, kernel, stride)
    is_finite = bool(numpy.isfinite(y).all())  # Then multiplying, which is quicker, also selects.
    for place, wins in zip(places, _winners(x, kernel, stride, pad), strict=True):
        place += y * wins if is_finite else numpy.where(wins, y, 0)
    return interior(total, pad)


@primitive(infer=_pooled_type)
def max_select(values: Tensor, x: Tensor, *, kernel: Shape, stride: Steps, pad: Margins) -> Tensor:
    """The adjoint of `max_unpool`: from each window, the value where that of `x` is largest."""
    candidates = _taps(padded(values, pad), kernel, stride)
    pairs = zip(_winners(x, kernel, stride, pad), candidates, strict=True)
    return sum(numpy.where(wins, candidate, 0) for wins, candidate in pairs)


max_pool.derive(lambda g, _out, x, **how: max_unpool(g, x, **how))
max_unpool.derive(lambda g, _out, _y, x, **how: max_select(g, x, **how), ZERO)
max_select.derive(lambda g, _out, _values, x, **how: max_unpool(g, x, **how), ZERO)

_HOW = {"kernel": (3, 2), "stride": (2, 1), "pad": ((1, 2), (0, 0))}
_WHOLE, _POOLED = real(2, 2, 4, 3), real(2, 2, 3, 2)
sum_pool.sample(_WHOLE, **_HOW)
sum_unpool.sample(_POOLED, space=(4, 3), **_HOW)
max_pool.sample(_WHOLE, **_HOW)
max_pool.sample(integers(1, 2, 4, 3, low=-9), **_HOW)
max_unpool.sample(_POOLED, _WHOLE, **_HOW)
max_select.sample(_WHOLE, _WHOLE, **_HOW)
