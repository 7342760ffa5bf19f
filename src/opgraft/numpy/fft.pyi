# Written by tests/stubs from the table of operators. Do not edit.
# fmt: off
# ruff: noqa
from collections.abc import Sequence
from typing import Any, Literal
from opgraft._core.device import Device
from opgraft._interface.arrays import ndarray
from opgraft._stubs.likes import ArrayLike, DTypeLike, Int, Ints

def fftshift(*args: Any, **kwargs: Any) -> ndarray: ...
def ifftshift(*args: Any, **kwargs: Any) -> ndarray: ...
def fft(a: ArrayLike, n: Int | None = None, axis: Int = -1, norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The discrete Fourier transform along an axis, cut or padded to `n` points."""
def fft2(a: ArrayLike, s: Sequence[Int] | None = None, axes: Ints | None = (-2, -1), norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`fftn`, by default along the last two axes."""
def fftfreq(n: Int, d: ArrayLike = 1.0, device: Device | None = None, *args: Any, dtype: DTypeLike = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """The frequency of each result of `fft`, for `n` points that are `d` apart."""
def fftn(a: ArrayLike, s: Sequence[Int] | None = None, axes: Sequence[Int] | None = None, norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`fft` along several axes, by default all, cut or padded to the lengths `s`."""
def hfft(a: ArrayLike, n: Int | None = None, axis: Int = -1, norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The real transform of a Hermitian signal, given its first half."""
def ifft(a: ArrayLike, n: Int | None = None, axis: Int = -1, norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The inverse of `fft`."""
def ifft2(a: ArrayLike, s: Sequence[Int] | None = None, axes: Ints | None = (-2, -1), norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`ifftn`, by default along the last two axes."""
def ifftn(a: ArrayLike, s: Sequence[Int] | None = None, axes: Sequence[Int] | None = None, norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The inverse of `fftn`."""
def ihfft(a: ArrayLike, n: Int | None = None, axis: Int = -1, norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The inverse of `hfft`."""
def irfft(a: ArrayLike, n: Int | None = None, axis: Int = -1, norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The inverse of `rfft`: `n` real points, by default an even number."""
def irfft2(a: ArrayLike, s: Sequence[Int] | None = None, axes: Ints | None = (-2, -1), norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`irfftn`, by default along the last two axes."""
def irfftn(a: ArrayLike, s: Sequence[Int] | None = None, axes: Sequence[Int] | None = None, norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The inverse of `rfftn`."""
def rfft(a: ArrayLike, n: Int | None = None, axis: Int = -1, norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """The transform of a real array, without the negative frequencies."""
def rfft2(a: ArrayLike, s: Sequence[Int] | None = None, axes: Ints | None = (-2, -1), norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`rfftn`, by default along the last two axes."""
def rfftfreq(n: Int, d: ArrayLike = 1.0, device: Device | None = None, *args: Any, dtype: DTypeLike = None, ctx: Device | None = None, **kwargs: Any) -> ndarray:
    """The frequency of each result of `rfft`, for `n` points that are `d` apart."""
def rfftn(a: ArrayLike, s: Sequence[Int] | None = None, axes: Sequence[Int] | None = None, norm: Literal['backward', 'ortho', 'forward'] | None = None, *args: Any, **kwargs: Any) -> ndarray:
    """`rfft` along the last of `axes`, then `fft` along the others."""
