"""Activations, softmax and normalization: composites with cheaper or steadier gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opgraft._core.op import Call, Gradient, composite
from opgraft._core.types import Tensor
from opgraft._ops.chain import times
from opgraft._ops.elementwise import absolute, astype, exp, log, log1p, maximum, minimum, where
from opgraft._ops.reduce import Axes, count, peak, sum_
from opgraft._ops.samples import mask, real
from opgraft._ops.widening import widened, widening


@composite()
def relu(x: Tensor) -> Tensor:
    return x if x.dtype.kind == "b" else maximum(x, 0)


@composite()
def sigmoid(x: Tensor) -> Tensor:
    return 1 / (1 + exp(-x))


@composite()
def softplus(x: Tensor) -> Tensor:
    return maximum(x, 0) + log1p(exp(-absolute(x)))


relu.derive(lambda g, out, _x: where(out > 0, g, 0))
sigmoid.derive(lambda g, out, _x: times(g, out * (1 - out)))
softplus.derive(lambda g, _out, x: times(g, sigmoid(x)))
for _activation in relu, sigmoid, softplus:
    _activation.sample(real(3, 21))
relu.sample(mask(5))


def clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Either bound may be None. At a bound the gradient goes to `x`."""
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def _total(x: Tensor, axis: int) -> Tensor:
    return sum_(x, axes=(axis,), keepdims=True)


def _shifted(x: Tensor, axis: int) -> Tensor:
    x = widened(x)
    return x - peak(x, axes=(axis,), keepdims=True)


@composite()
def softmax(x: Tensor, *, axis: int) -> Tensor:
    weights = exp(_shifted(x, axis))
    return astype(weights / _total(weights, axis), x.dtype)


@composite()
def log_softmax(x: Tensor, *, axis: int) -> Tensor:
    shifted = _shifted(x, axis)
    return astype(shifted - log(_total(exp(shifted), axis)), x.dtype)


softmax.derive(widening(lambda g, out, _x, *, axis: times(out, g - _total(times(g, out), axis))))
log_softmax.derive(widening(lambda g, out, _x, *, axis: g - times(exp(out), _total(g, axis))))
for _normaliser in softmax, log_softmax:
    _normaliser.sample(real(3, 21), axis=1)
    _normaliser.sample(real(5, 2, 3), axis=0)


def rescale(x: Tensor, gain: Tensor, shift: Tensor, mean: Tensor, precision: Tensor) -> Tensor:
    return (x - mean) * (gain * precision) + shift


@composite()
def standardize(x: Tensor, *numbers: Tensor, axes: Axes) -> Tensor:
    """`rescale` by the moments of `x` itself over `axes`, along which nothing else varies."""
    return rescale(x, *numbers)


class _ThroughMoments(Gradient):
    """Gives `x` what would flow through its moments too, in two passes rather than four."""

    def __init__(self) -> None:
        pass

    def pull(self, grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        (g,), (x, gain, _, mean, precision), axes = grads, call.inputs, call.attrs["axes"]
        deviation, to_x = x - mean, None
        to_shift = sum_(g, axes=axes, keepdims=True)
        to_gain = times(sum_(times(g, deviation), axes=axes, keepdims=True), precision)
        if call.wanted[0]:
            size = count(x.shape, axes)
            tilt = times(deviation, times(to_gain, precision) / size)
            to_x = times(g - to_shift / size - tilt, gain * precision)
        return to_x, to_gain, to_shift, None, None

    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        return position >= 0


standardize.gradient = _ThroughMoments()
standardize.sample(real(3, 21), *[real(1, 21)] * 4, axes=(0,))


@composite(infer=lambda _x, value, _slope, *, chained: value)
def with_slope(_x: Tensor, value: Tensor, _slope: Tensor, *, chained: bool) -> Tensor:
    """`value`, as if its derivative in `x` were `slope`. All three have one shape.

    Unless `chained`, the slope is the whole gradient, whatever the result is used for.
    """
    return value


with_slope.derive(
    lambda g, _out, _x, _value, slope, *, chained: times(g, slope) if chained else slope, None, None
)
with_slope.sample(real(3, 21), real(3, 21), real(3, 21), chained=True)
