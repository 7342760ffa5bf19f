"""Fourier transforms along one axis, and convolutions without channels."""

from __future__ import annotations

import math
from typing import Any, Final, Literal

import numpy

from opgraft._core.dim import Size
from opgraft._core.namespace import namespace_of
from opgraft._core.op import primitive
from opgraft._core.process.forks import uses_blas
from opgraft._core.types import Shape, Tensor, TensorType, with_axis
from opgraft._ops.chain import letting_zero_win
from opgraft._ops.create import iota, zeros
from opgraft._ops.elementwise import astype, conjugate, equal
from opgraft._ops.index import flip
from opgraft._ops.linalg.matrices import conj, real_dtype
from opgraft._ops.samples import complexes, integers, real
from opgraft._ops.shape import along, concatenate
from opgraft._ops.widening import widening

Norm = Literal["backward", "ortho", "forward"]
OPPOSITE: Final[dict[Norm, Norm]] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}
"""For each `norm`, the one that scales the opposite transform by the same factor."""
_MOST_TAPS = 128


@primitive(infer=lambda x, *, axis, norm, inverse: x)
def fft(x: Tensor, *, axis: int, norm: Norm, inverse: bool) -> Tensor:
    """The transform of a complex array. Its matrix is symmetric, so it is its own gradient."""
    return (numpy.fft.ifft if inverse else numpy.fft.fft)(x, None, axis, norm)


fft.derive(lambda g, _out, _x, **attrs: fft(g, **attrs))
fft.sample(complexes(2, 5), axis=1, norm="backward", inverse=False)
fft.sample(complexes(4, 2), axis=0, norm="ortho", inverse=True)


@primitive()
def rfft(x: Tensor, *, axis: int, norm: Norm) -> Tensor:
    """The first half of the transform of a real array."""
    return numpy.fft.rfft(x, None, axis, norm)


@rfft.infers
def _(x: TensorType, *, axis: int, norm: Norm) -> TensorType:
    shape = with_axis(x.shape, axis, x.shape[axis] // 2 + 1)
    return TensorType(shape, numpy.promote_types(x.dtype, "complex64"))


@primitive()
def irfft(x: Tensor, *, axis: int, norm: Norm, length: int) -> Tensor:
    """The inverse of `rfft`, from exactly `length // 2 + 1` frequencies."""
    return numpy.fft.irfft(x, length, axis, norm)


@irfft.infers
def _(x: TensorType, *, axis: int, norm: Norm, length: Any) -> TensorType:
    return TensorType(with_axis(x.shape, axis, length), real_dtype(x.dtype))


def multiplicity(half: Tensor, axis: int, length: Any) -> Tensor:
    """How many frequencies of the whole spectrum each of `half` stands for."""
    frequency = iota.beside(half, length=half.shape[axis])
    is_own_mirror = equal(frequency, 0) | equal(2 * frequency, length)
    return along(2 - astype(is_own_mirror, half.dtype), axis, half.ndim)


def _rfft_rule(g: Tensor, _out: Tensor, _x: Tensor, *, axis: int, norm: Norm) -> Tensor:
    length = _x.shape[axis]
    once = conjugate(g) * (1 / multiplicity(g, axis, length))
    return irfft(once, axis=axis, norm=OPPOSITE[norm], length=length)


def _irfft_rule(
    g: Tensor, _out: Tensor, _x: Tensor, *, axis: int, norm: Norm, length: Any
) -> Tensor:
    half = conjugate(rfft(g, axis=axis, norm=OPPOSITE[norm]))
    return half * multiplicity(half, axis, length)


rfft.derive(_rfft_rule)
rfft.sample(real(2, 6), axis=1, norm="backward")
rfft.sample(real(5, 2), axis=0, norm="forward")
irfft.derive(_irfft_rule)
irfft.sample(complexes(2, 4), axis=1, norm="backward", length=6)
irfft.sample(complexes(3, 2), axis=0, norm="ortho", length=5)


# Each of the next two is the other's adjoint, so a gradient costs what its forward pass did.


@primitive(infer=lambda x, y, **_: TensorType((x.shape[0] + y.shape[0] - 1,), x.dtype))
@letting_zero_win
@widening
@uses_blas
def convolve(x: Tensor, y: Tensor) -> Tensor:
    """The convolution at every shift at which the vectors overlap."""
    return numpy.convolve(x, y)


def _sliding_type(x: Tensor, window: Tensor, **_how: bool) -> TensorType:
    pairs = zip(x.shape, window.shape, strict=True)
    return TensorType(tuple(length - taps + 1 for length, taps in pairs), x.dtype)


@primitive(infer=_sliding_type)
@letting_zero_win
@widening
@uses_blas
def sliding_dot(x: Tensor, window: Tensor) -> Tensor:
    """The product of `window` with each such part of `x`, which is nowhere shorter."""
    if x.ndim == 1:
        return numpy.correlate(x, conj(window))
    out = namespace_of(x).zeros(_sliding_type(x, window).shape, x.dtype)

    def part(start: Shape, like: Tensor) -> Tensor:
        return x[tuple(slice(at, at + n) for at, n in zip(start, like.shape, strict=True))]

    if window.size <= out.size:
        for tap in numpy.ndindex(window.shape):
            out += part(tap, out) * window[tap]
    else:
        for place in numpy.ndindex(out.shape):
            out[place] = (part(place, window) * window).sum()
    return out


def with_zeros(x: Tensor, axis: int, before: Size, after: Size) -> Tensor:
    first, last = (
        [] if type(count) is int and not count else [zeros(with_axis(x.shape, axis, count), x)]
        for count in (before, after)
    )
    return concatenate(*first, x, *last, axis=axis) if first or last else x


def _count(x: Tensor) -> float:
    """A length that varies is taken to be large."""
    return math.prod(n if type(n) is int else math.inf for n in x.shape)


def is_short(window: Tensor) -> bool:
    """Whether generated code does better with it than BLAS, which takes a call for each result."""
    return _count(window) <= _MOST_TAPS


def _sliding_rule(g: Tensor, _out: Tensor, _x: Tensor, window: Tensor, **_how: bool) -> Tensor:
    small, large = sorted((window, g), key=_count)
    if g.ndim == 1 and not is_short(small):
        return convolve(g, window, zero_wins=True)
    for axis, length in enumerate(small.shape):
        large = with_zeros(large, axis, length - 1, length - 1)
    return sliding_dot(large, flip(small, *range(g.ndim)), zero_wins=True)


convolve.derive(
    lambda g, _out, _x, y, **_: sliding_dot(g, y, zero_wins=True),
    lambda g, _out, x, _y, **_: sliding_dot(g, x, zero_wins=True),
)
convolve.sample(real(3), real(7))
convolve.sample(complexes(4), complexes(2))
convolve.sample(integers(4), integers(3))
sliding_dot.derive(
    _sliding_rule,
    lambda g, _out, x, _window, **_: sliding_dot(x, g, zero_wins=True),
)
sliding_dot.sample(real(7), real(3))
sliding_dot.sample(complexes(4), complexes(4))
sliding_dot.sample(real(4, 21), real(2, 3))
sliding_dot.sample(real(2, 3, 21), real(2, 2, 19))
sliding_dot.sample(real(5, 3), real(3, 1))
