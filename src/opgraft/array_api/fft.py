"""The standard's Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from opgraft import numpy as np
from opgraft._arrays.likes import AxisLike
from opgraft._core.device import Device
from opgraft._core.types import DType
from opgraft._interface.arrays import ndarray
from opgraft.array_api._beyond import extend
from opgraft.array_api._operands import REAL, floating, named

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]


def _along_one_axis(transform: Callable[..., ndarray]) -> Callable[..., ndarray]:
    @named(transform)
    def function(
        x: ndarray, /, *, n: int | None = None, axis: int = -1, norm: str = "backward"
    ) -> ndarray:
        return transform(*floating(x), n, axis, norm)

    return function


def _along_several_axes(transform: Callable[..., ndarray]) -> Callable[..., ndarray]:
    @named(transform)
    def function(
        x: ndarray,
        /,
        *,
        s: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        norm: str = "backward",
    ) -> ndarray:
        return transform(*floating(x), s, axes, norm)

    return function


def _frequencies(compute: Callable[..., ndarray]) -> Callable[..., ndarray]:
    @named(compute)
    def function(
        n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: Device | None = None
    ) -> ndarray:
        return compute(n, d, device, dtype=REAL if dtype is None else dtype)

    return function


fft, ifft = map(_along_one_axis, (np.fft.fft, np.fft.ifft))
rfft, irfft = map(_along_one_axis, (np.fft.rfft, np.fft.irfft))
hfft, ihfft = map(_along_one_axis, (np.fft.hfft, np.fft.ihfft))
fftn, ifftn = map(_along_several_axes, (np.fft.fftn, np.fft.ifftn))
rfftn, irfftn = map(_along_several_axes, (np.fft.rfftn, np.fft.irfftn))
fftfreq, rfftfreq = map(_frequencies, (np.fft.fftfreq, np.fft.rfftfreq))


def fftshift(x: ndarray, /, *, axes: AxisLike = None) -> ndarray:
    """A spectrum with the frequency 0 in the middle."""
    return np.fft.fftshift(x, axes)


def ifftshift(x: ndarray, /, *, axes: AxisLike = None) -> ndarray:
    """The inverse of `fftshift`."""
    return np.fft.ifftshift(x, axes)


__getattr__ = extend(__name__, np.fft)
