"""Reductions and running sums."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError
from opgraft._core.layout import inverse_permutation
from opgraft._core.namespace import is_on_gpu
from opgraft._core.op import ZERO, Op, built_in, composite, primitive
from opgraft._core.types import (
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    DType,
    Shape,
    Tensor,
    TensorType,
    with_axis,
)
from opgraft._ops.chain import times
from opgraft._ops.create import full, iota
from opgraft._ops.elementwise import astype, cast, equal, isnan, where
from opgraft._ops.index import flip
from opgraft._ops.samples import integers, mask, positive, real
from opgraft._ops.shape import (
    along,
    broadcast_to,
    concatenate,
    narrow,
    reshape,
    transpose,
)
from opgraft._ops.widening import widened, widening

Axes = tuple[int, ...]
# Adding n floats in a row can be n / 8 units off in the last place, and adding them as doubles is
# over twice as slow. This keeps eager code within 16 units, which is generated code's bound too.
_LONG_SUM = 128
_add_up: Callable[..., Tensor] = numpy.add.reduce


def reduced_shape(shape: Shape, axes: Axes, keepdims: bool) -> Shape:
    if keepdims:
        return tuple(1 if axis in axes else n for axis, n in enumerate(shape))
    return tuple(n for axis, n in enumerate(shape) if axis not in axes)


def count(shape: Shape, axes: Axes) -> Any:
    """How many elements go into each result."""
    return math.prod(shape[axis] for axis in axes)


def _reduction(name: str, kernel: Callable[..., Tensor], *, has_identity: bool = True) -> Op:
    def infer(x: TensorType, *, axes: Axes, keepdims: bool) -> TensorType:
        if not has_identity and count(x.shape, axes) == 0:
            raise ArgumentError("an axis of length 0 has no extreme; test for an empty array first")
        return TensorType(reduced_shape(x.shape, axes, keepdims), x.dtype)

    op = built_in(name, kernel, infer=infer)
    op.sample(real(3, 4, 19), axes=(2,), keepdims=True)
    op.sample(real(5, 19), axes=(0,), keepdims=False)
    op.sample(real(3, 4, 5), axes=(0, 2), keepdims=False)
    op.sample(integers(3, 4, low=-3), axes=(0, 1), keepdims=False)
    return op


def with_kept_axes(result: Tensor, x: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    """A reduction's result, or its gradient, shaped to broadcast against the input."""
    return result if keepdims else reshape(result, shape=reduced_shape(x.shape, axes, True))


def _spread(g: Tensor, _out: Tensor, _x: Tensor, *, axes: Axes, keepdims: bool) -> Tensor:
    return broadcast_to(with_kept_axes(g, _x, axes, keepdims), shape=_x.shape)


def _sum(x: Tensor, *, axes: Axes, keepdims: bool) -> Tensor:
    accumulator = x.dtype
    if x.size <= _LONG_SUM and accumulator.char in "fd" and type(x) is numpy.ndarray:
        return _add_up(x, axes, None, None, keepdims)  # The rest would take twice as long.
    if accumulator == FLOAT16:
        return _sum(widened(x), axes=axes, keepdims=keepdims).astype(FLOAT16)
    if x.size > _LONG_SUM and x.dtype == FLOAT32 and count(x.shape, axes) > _LONG_SUM:
        # NumPy sums pairwise only along contiguous memory; elsewhere float32 would lose digits.
        is_pairwise = x.flags.c_contiguous and min(axes) + len(axes) == x.ndim
        accumulator = FLOAT32 if is_pairwise else FLOAT64
    return x.sum(axes, accumulator, keepdims=keepdims).astype(x.dtype, copy=False)


sum_ = _reduction("sum", _sum)
sum_.derive(_spread)
sum_.sample(real(0, 3), axes=(0,), keepdims=False)


@primitive()
def wide_sum(x: Tensor, *, axes: Axes, keepdims: bool, dtype: DType) -> Tensor:
    """The sum of booleans or integers in a wider dtype, without a copy of them in that."""
    return x.sum(axes, dtype, keepdims=keepdims)


wide_sum.decompose = lambda x, *, dtype, **over: sum_(cast(x, dtype=dtype), **over)
wide_sum.derive(
    lambda g, _out, _x, *, dtype, **over: ZERO if _x.dtype == BOOL else _spread(g, _out, _x, **over)
)
wide_sum.sample(mask(3, 19), axes=(1,), keepdims=False, dtype=INT64)


@composite()
def mean(x: Tensor, *, axes: Axes, keepdims: bool) -> Tensor:
    return astype(sum_(widened(x), axes=axes, keepdims=keepdims) / count(x.shape, axes), x.dtype)


def _mean_rule(g: Tensor, _out: Tensor, _x: Tensor, *, axes: Axes, keepdims: bool) -> Tensor:
    return _spread(widened(g) / count(_x.shape, axes), _out, _x, axes=axes, keepdims=keepdims)


mean.derive(_mean_rule)
mean.sample(real(3, 4, 5), axes=(0, 2), keepdims=False)


def _is_extreme(x: Tensor, extreme: Tensor) -> Tensor:
    return equal(x, extreme) | isnan(x) if x.dtype.kind == "f" else equal(x, extreme)


def _share_among_ties(g: Tensor, out: Tensor, x: Tensor, *, axes: Axes, keepdims: bool) -> Tensor:
    is_extreme = _is_extreme(x, with_kept_axes(out, x, axes, keepdims))
    g = astype(g, FLOAT32) if g.dtype.kind not in "fc" else widened(g)
    ties = sum_(cast(is_extreme, dtype=g.dtype), axes=axes, keepdims=True)
    return where(is_extreme, with_kept_axes(g, x, axes, keepdims) / ties, 0)


def _give_to_all_ties(g: Tensor, out: Tensor, x: Tensor, *, axes: Axes, keepdims: bool) -> Tensor:
    return where(
        equal(x, with_kept_axes(out, x, axes, keepdims)), with_kept_axes(g, x, axes, keepdims), 0
    )


def _extreme(name: str, ufunc: numpy.ufunc, of_signs: numpy.ufunc) -> tuple[Op, Op]:
    def kernel(x: Tensor, *, axes: Axes, keepdims: bool) -> Tensor:
        extreme = ufunc.reduce(x, axes, keepdims=keepdims)
        if x.dtype.kind != "f" or is_on_gpu(x) or extreme.all():
            return extreme
        # Between -0 and 0 NumPy's choice depends on the layout and the processor. Here -0 is less.
        is_negative = of_signs.reduce(numpy.signbit(x), axes, keepdims=keepdims)
        return numpy.where(is_negative, -abs(extreme), abs(extreme))

    op = _reduction(name, kernel, has_identity=False)
    op.derive(_share_among_ties)
    op.sample(mask(3, 19), axes=(1,), keepdims=False)
    # `mx.nd` gives each of several equal extremes the whole gradient.
    classic = _reduction(f"classic_{name}", kernel, has_identity=False)
    classic.derive(_give_to_all_ties)
    classic.decompose = op
    return op, classic


max_, classic_max = _extreme("max", numpy.maximum, numpy.logical_and)
min_, classic_min = _extreme("min", numpy.minimum, numpy.logical_or)


def _peak(x: Tensor, *, axes: Axes, keepdims: bool) -> Tensor:
    lowest = -numpy.inf if x.dtype.kind in "fc" else numpy.iinfo(x.dtype).min
    return x.max(axes, keepdims=keepdims, initial=lowest)


peak = _reduction("peak", _peak)  # `max`, but for no elements the lowest number.
peak.derive(_share_among_ties)


@widening
def _prod(x: Tensor, *, axes: Axes, keepdims: bool) -> Tensor:
    return x.prod(axes, x.dtype, keepdims=keepdims)


@widening
def _prod_rule(g: Tensor, out: Tensor, x: Tensor, *, axes: Axes, keepdims: bool) -> Tensor:
    """Each element gets the product of those before and after it; dividing would fail at zero."""
    order = (*(axis for axis in range(x.ndim) if axis not in axes), *axes)
    moved, last = transpose(x, axes=order), x.ndim - len(axes)
    rows = reshape(moved, shape=(*moved.shape[:last], count(x.shape, axes)))
    after = flip(_products_before(flip(rows, last), last), last)
    others = times(_products_before(rows, last), after)
    others = transpose(reshape(others, shape=moved.shape), axes=inverse_permutation(order))
    # Factors may overflow before they meet a zero.
    others = where(isnan(others) & equal(with_kept_axes(out, x, axes, keepdims), 0), 0, others)
    return times(with_kept_axes(g, x, axes, keepdims), others)


def _products_before(x: Tensor, axis: int) -> Tensor:
    return cumprod(_delayed(x, axis, first=1), axis=axis)


prod = _reduction("prod", _prod)
prod.derive(_prod_rule)


@primitive(infer=lambda x, *, shape: TensorType(shape, x.dtype))
def sum_to(x: Tensor, *, shape: Shape) -> Tensor:
    """Undo a broadcast from `shape`."""
    extra = x.ndim - len(shape)
    grown = (axis for axis, n in enumerate(shape, extra) if n == 1 != x.shape[axis])
    axes = (*range(extra), *grown)
    total = sum_(x, axes=axes, keepdims=True) if axes else x
    return total if total.shape == shape else reshape(total, shape=shape)


@sum_to.decomposes
def _(x: Tensor, *, shape: Shape) -> Tensor:
    pairs = zip(reversed(shape), reversed(x.shape), strict=False)
    if any(n != grown and n != 1 and not is_static(n) for n, grown in pairs):
        return NotImplemented  # Whether that axis was broadcast shows only at run time.
    return sum_to.kernel(x, shape=shape)


sum_to.derive(lambda g, _out, _x, *, shape: broadcast_to(g, shape=_x.shape))
sum_to.sample(real(2, 3, 19), shape=(3, 1))


def _position_of(name: str, kernel: Callable[..., Tensor], extreme: Op) -> Op:
    def decompose(x: Tensor, *, axis: int) -> Tensor:
        if x.dtype.kind == "c":
            return NotImplemented
        length = x.shape[axis]
        positions = along(iota.beside(x, length=length), axis, x.ndim)
        is_extreme = _is_extreme(x, extreme(x, axes=(axis,), keepdims=True))
        return min_(where(is_extreme, positions, length), axes=(axis,), keepdims=False)

    op = built_in(name, lambda x, *, axis: kernel(x, axis), decompose=decompose)
    op.infer = lambda x, *, axis: TensorType(with_axis(x.shape, axis), INT64)
    op.derive(ZERO)
    op.sample(real(3, 19), axis=1)
    op.sample(integers(7, 5, high=3), axis=0)
    return op


argmax = _position_of("argmax", numpy.argmax, max_)
argmin = _position_of("argmin", numpy.argmin, min_)


@primitive(infer=lambda x, *, axis: x)
@widening
def cumsum(x: Tensor, *, axis: int) -> Tensor:
    return numpy.cumsum(x, axis, x.dtype)


cumsum.derive(lambda g, _out, _x, *, axis: flip(cumsum(flip(g, axis), axis=axis), axis))
cumsum.sample(real(3, 5), axis=1)


@primitive(infer=lambda x, *, axis: x)
@widening
def cumprod(x: Tensor, *, axis: int) -> Tensor:
    return numpy.cumprod(x, axis, x.dtype)


@widening
def _cumprod_rule(g: Tensor, _out: Tensor, x: Tensor, *, axis: int) -> Tensor:
    return times(_products_before(x, axis), _recur_backward(x, g, axis))


cumprod.derive(_cumprod_rule)
cumprod.sample(real(3, 5), axis=1)


@primitive(infer=lambda _factors, terms, *, axis: terms)
@widening
def recurrence(factors: Tensor, terms: Tensor, *, axis: int) -> Tensor:
    """`out[i] = factors[i] * out[i - 1] + terms[i]`, by doubling: nothing is ever divided."""
    factors, out = (numpy.moveaxis(each, axis, 0).copy() for each in (factors, terms))
    reach = 1
    while reach < len(out):
        out[reach:] += times(factors[reach:], out[:-reach])
        factors[reach:] = times(factors[reach:], factors[:-reach])
        reach *= 2
    return numpy.moveaxis(out, 0, axis)


def _delayed(x: Tensor, axis: int, first: int = 0) -> Tensor:
    """`x` moved one place along `axis`, with `first` in front."""
    front = full.beside(x, shape=with_axis(x.shape, axis, 1), value=first, dtype=x.dtype)
    return narrow(concatenate(front, x, axis=axis), axis=axis, start=0, length=x.shape[axis])


def _recur_backward(factors: Tensor, terms: Tensor, axis: int) -> Tensor:
    """`out[i] = factors[i + 1] * out[i + 1] + terms[i]`, the adjoint of `recurrence`."""
    return flip(recurrence(_delayed(flip(factors, axis), axis), flip(terms, axis), axis=axis), axis)


recurrence.derive(
    lambda g, out, factors, _terms, *, axis: times(
        _recur_backward(factors, g, axis), _delayed(out, axis)
    ),
    lambda g, _out, factors, _terms, *, axis: _recur_backward(factors, g, axis),
)
recurrence.sample(positive(2, 5), real(2, 5), axis=1)


def all_true(x: Tensor) -> Tensor:
    """Whether every one of some booleans is."""
    return equal(sum_(astype(~x, INT64), axes=tuple(range(x.ndim)), keepdims=False), 0)
