"""Fourier transforms along one axis, and convolutions of vectors."""

from __future__ import annotations

from typing import Any, Final, Literal

import numpy

from opgraft._core.op import primitive
from opgraft._core.process.forks import uses_blas
from opgraft._core.types import Tensor, TensorType, with_axis
from opgraft._ops.chain import letting_zero_win
from opgraft._ops.create import iota
from opgraft._ops.elementwise import astype, conjugate, equal
from opgraft._ops.linalg.matrices import conj, real_dtype
from opgraft._ops.samples import complexes, integers, real
from opgraft._ops.shape import along
from opgraft._ops.widening import widening

Norm = Literal["backward", "ortho", "forward"]
OPPOSITE: Final[dict[Norm, Norm]] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}
"""For each `norm`, the one that scales the opposite transform by the same factor."""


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


def _multiplicity(half: Tensor, axis: int, length: Any) -> Tensor:
    """How many frequencies of the whole spectrum each of `half` stands for."""
    frequency = iota.beside(half, length=half.shape[axis])
    is_own_mirror = equal(frequency, 0) | equal(2 * frequency, length)
    return along(2 - astype(is_own_mirror, half.dtype), axis, half.ndim)


def _rfft_rule(g: Tensor, _out: Tensor, _x: Tensor, *, axis: int, norm: Norm) -> Tensor:
    length = _x.shape[axis]
    once = conjugate(g) * (1 / _multiplicity(g, axis, length))
    return irfft(once, axis=axis, norm=OPPOSITE[norm], length=length)


def _irfft_rule(
    g: Tensor, _out: Tensor, _x: Tensor, *, axis: int, norm: Norm, length: Any
) -> Tensor:
    half = conjugate(rfft(g, axis=axis, norm=OPPOSITE[norm]))
    return half * _multiplicity(half, axis, length)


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


@primitive(infer=lambda x, window, **_: TensorType((x.shape[0] - window.shape[0] + 1,), x.dtype))
@letting_zero_win
@widening
@uses_blas
def sliding_dot(x: Tensor, window: Tensor) -> Tensor:
    """The product of `window` with each stretch of `x`, which is at least as long."""
    return numpy.correlate(x, conj(window))


convolve.derive(
    lambda g, _out, _x, y, **_: sliding_dot(g, y, zero_wins=True),
    lambda g, _out, x, _y, **_: sliding_dot(g, x, zero_wins=True),
)
convolve.sample(real(3), real(7))
convolve.sample(complexes(4), complexes(2))
convolve.sample(integers(4), integers(3))
sliding_dot.derive(
    lambda g, _out, _x, window, **_: convolve(g, window, zero_wins=True),
    lambda g, _out, x, _window, **_: sliding_dot(x, g, zero_wins=True),
)
sliding_dot.sample(real(7), real(3))
sliding_dot.sample(complexes(4), complexes(4))
