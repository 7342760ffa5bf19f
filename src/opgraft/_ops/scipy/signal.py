"""Convolution by Fourier transforms, and recursive filters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy
from scipy import signal

from opgraft._core.op import Call, Gradient, Op
from opgraft._core.process.back_ends import back_ends
from opgraft._core.types import Tensor, TensorType, broadcast_shapes
from opgraft._ops.batching import along_axes
from opgraft._ops.chain import times
from opgraft._ops.create import full_like, zeros
from opgraft._ops.fourier import sliding_dot, with_zeros
from opgraft._ops.index import flip, unstack
from opgraft._ops.reduce import Axes, sum_
from opgraft._ops.scipy.kernels import by_scipy
from opgraft._ops.shape import along, concatenate, narrow, reshape, stack

_MOST_STATE = 32  # Values, for generated code, which has instructions for each.


def _convolved_type(
    x: TensorType, y: TensorType, *, axes: Axes, mode: str, **_how: str
) -> TensorType:
    lengths = (
        broadcast_shapes((n,), (m,))[0]
        if axis not in axes
        else n + (m - 1) * (1 if mode == "full" else -1)
        for axis, (n, m) in enumerate(zip(x.shape, y.shape, strict=True))
    )
    return TensorType(tuple(lengths), x.dtype)


@by_scipy(_convolved_type, batch=along_axes)
def fftconvolve(x: Tensor, y: Tensor, *, axes: Axes, mode: str, method: str) -> Tensor:
    """The `mode` is "full", or "valid" if `y` is the smaller. Other axes broadcast."""
    return getattr(signal, method)(x, y, mode, axes)


def _in_first(g: Tensor, _out: Tensor, _x: Tensor, y: Tensor, *, mode: str, **how: Any) -> Tensor:
    return fftconvolve(g, flip(y, *how["axes"]), mode="valid" if mode == "full" else "full", **how)


def _in_second(g: Tensor, _out: Tensor, x: Tensor, _y: Tensor, *, mode: str, **how: Any) -> Tensor:
    pair = g, flip(x, *how["axes"])
    return fftconvolve(*(pair if mode == "full" else pair[::-1]), mode="valid", **how)


fftconvolve.derive(_in_first, _in_second)


# Recursive filters, along the last axis. Each takes a state, and gives the one that it ends in.


def _with_shared_coefficients(op: Op, *operands: Tensor) -> Any:
    *coefficients, x, state = operands
    if any(each.shape[0] != 1 for each in coefficients) or x.shape[0] != state.shape[0]:
        return NotImplemented
    return op(*(reshape(each, shape=each.shape[1:]) for each in coefficients), x, state)


@by_scipy(lambda _b, _a, x, state: [x, state], multiple=True, batch=_with_shared_coefficients)
def lfilter(b: Tensor, a: Tensor, x: Tensor, state: Tensor) -> Tensor:
    """There are as many of `b` as of `a`, which is one more than the state has."""
    return signal.lfilter(b, a, x, -1, state)


def _pulled(
    inputs: Sequence[Tensor], outputs: Sequence[Tensor], grads: Sequence[Tensor], of_filter: bool
) -> list[Tensor]:
    """With `*` for convolution, `a * y + a[0] (0, end) = b * x + a[0] (start, 0)`.

    The weights of those equations come from the filter `1 / a`, run backward.
    """
    (b, a, x, start), (y, end) = inputs, outputs
    of_y, of_end = (
        full_like(out, 0) if g is None else g for out, g in zip(outputs, grads, strict=True)
    )
    last, order, length = x.ndim - 1, a.shape[0] - 1, x.shape[-1]
    first = narrow(a, axis=0, start=0, length=1)

    def slid(values: Tensor, window: Tensor) -> Tensor:
        return sliding_dot(values, window, zero_wins=True)

    tail = slid(with_zeros(of_end / first, last, 0, order), along(a, last, x.ndim))
    one = with_zeros(full_like(first, 1), 0, 0, order)
    drive = flip(concatenate(of_y, tail, axis=last), last)
    weights = flip(lfilter(one, a, drive, zeros(start.shape, start))[0], last)
    at_start, at_end = (narrow(weights, axis=last, start=n, length=order) for n in (0, length))
    of_data = [slid(weights, along(b, last, x.ndim)), at_start * first]
    if not of_filter:
        return [None, None, *of_data]
    of_b, of_a = (reshape(slid(weights, each), shape=a.shape) for each in (x, y))
    by_states = times(at_start, start) - times(at_end, end)
    of_first = reshape(sum_(by_states, axes=tuple(range(x.ndim)), keepdims=False), shape=(1,))
    return [of_b, with_zeros(of_first, 0, 0, order) - of_a, *of_data]


def _natively(coefficients: TensorType, *operands: TensorType) -> tuple[int, bytes] | None:
    x, state = operands[-2:]
    sections = coefficients.shape[0] if coefficients.ndim == 2 else 0
    if x.dtype.kind != "f" or state.shape[-1] * max(sections, 1) > _MOST_STATE:
        return None
    return back_ends.cpu().recursive_filter(x, state.shape[-1], sections)


lfilter.entry = _natively
lfilter.gradient = Gradient(
    lambda grads, call: _pulled(call.inputs, call.outputs, grads, any(call.wanted[:2]))
)


@by_scipy(lambda _sections, x, state: [x, state], multiple=True, batch=_with_shared_coefficients)
def sosfilt(sections: Tensor, x: Tensor, state: Tensor) -> Tensor:
    """The last two axes of the state are the sections, and the two values of each."""
    y, end = signal.sosfilt(sections.copy(), x, -1, numpy.moveaxis(state, -2, 0))
    return y, numpy.moveaxis(end, 0, -2)


def _sections_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    (sections, x, state), (g, of_end) = call.inputs, grads
    count, axis = sections.shape[0], x.ndim - 1
    halves = unstack(reshape(sections, shape=(2 * count, 3)), axis=0, count=2 * count)
    of_ends = [None] * count if of_end is None else unstack(of_end, axis=axis, count=count)
    steps = []
    for number, start in enumerate(unstack(state, axis=axis, count=count)):
        inputs = *halves[2 * number : 2 * number + 2], x, start
        x, _ = outputs = lfilter(*inputs)
        steps.append((inputs, outputs))
    of_halves: list[Tensor] = []
    of_starts: list[Tensor] = []
    for (inputs, outputs), of_own_end in zip(steps[::-1], of_ends[::-1], strict=True):
        *pair, g, of_start = _pulled(inputs, outputs, [g, of_own_end], call.wanted[0])
        of_halves, of_starts = [*pair, *of_halves], [of_start, *of_starts]
    of_sections = reshape(stack(of_halves, 0), shape=sections.shape) if call.wanted[0] else None
    return [of_sections, g, stack(of_starts, axis)]


sosfilt.entry = _natively
sosfilt.gradient = Gradient(_sections_gradient)
