"""NumPy's Fourier transforms, one axis at a time. Single precision stays single."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy

from opgraft._arrays.likes import AxisLike, DTypeLike
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import Numeric, as_array, as_size, inexact, result_type
from opgraft._core.array import Array, apply
from opgraft._core.device import Device, usable_device
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import FLOAT64, as_axis, with_axis
from opgraft._operators.numpy.creation import dtype_or
from opgraft._operators.numpy.linalg import rounded, working_dtype
from opgraft._operators.table import numeric
from opgraft._ops import fourier
from opgraft._ops.create import iota, zeros
from opgraft._ops.elementwise import astype, conjugate, identity, where
from opgraft._ops.fourier import OPPOSITE, Norm
from opgraft._ops.linalg.matrices import conj
from opgraft._ops.shape import concatenate, narrow

PerAxis = Sequence[int] | None
Transform = Callable[[Array, int | None, int, Norm | None], Array]


def as_norm(norm: Norm | None) -> Norm:
    if norm is not None and norm not in OPPOSITE:
        raise ArgumentError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
    return norm or "backward"


def as_points(n: int) -> int:
    n = as_size(n)
    if type(n) is int and n < 1:
        raise ArgumentError(f"a transform needs at least one point, not {n}")
    return n


def resized(a: Array, n: int | None, axis: int) -> Array:
    """`a` cut or padded with zeros to `n` along an axis."""
    missing = 0 if n is None else as_points(n) - a.shape[axis]
    if missing > 0:
        return concatenate(a, zeros(with_axis(a.shape, axis, missing), a), axis=axis)
    return narrow(a, axis=axis, start=0, length=as_size(n)) if missing < 0 else a


def _as_complex(a: Array) -> Array:
    return astype(a, numpy.promote_types(working_dtype(a), "complex64"))


def _complex_transform(
    a: Array, n: int | None, axis: int, norm: Norm | None, inverse: bool
) -> Array:
    axis = as_axis(axis, a.ndim)
    points = _as_complex(resized(a, n, axis))
    return fourier.fft(points, axis=axis, norm=as_norm(norm), inverse=inverse)


@numeric("fft.fft")
def fft(a: Array, n: int | None = None, axis: int = -1, norm: Norm | None = None) -> Array:
    """The discrete Fourier transform along an axis, cut or padded to `n` points."""
    return _complex_transform(a, n, axis, norm, inverse=False)


@numeric("fft.ifft")
def ifft(a: Array, n: int | None = None, axis: int = -1, norm: Norm | None = None) -> Array:
    """The inverse of `fft`."""
    return _complex_transform(a, n, axis, norm, inverse=True)


@numeric("fft.rfft")
def rfft(a: Array, n: int | None = None, axis: int = -1, norm: Norm | None = None) -> Array:
    """The transform of a real array, without the negative frequencies."""
    if a.dtype.kind == "c":
        raise KindError("the array must be real; take its real part, or use the full transform")
    axis = as_axis(axis, a.ndim)
    points = astype(resized(a, n, axis), working_dtype(a))
    return fourier.rfft(points, axis=axis, norm=as_norm(norm))


@numeric("fft.irfft")
def irfft(a: Array, n: int | None = None, axis: int = -1, norm: Norm | None = None) -> Array:
    """The inverse of `rfft`: `n` real points, by default an even number."""
    axis = as_axis(axis, a.ndim)
    length = as_points(2 * (a.shape[axis] - 1) if n is None else n)
    half = _as_complex(resized(a, length // 2 + 1, axis))
    return rounded(fourier.irfft(half, axis=axis, norm=as_norm(norm), length=length), a)


@numeric("fft.hfft")
def hfft(a: Array, n: int | None = None, axis: int = -1, norm: Norm | None = None) -> Array:
    """The real transform of a Hermitian signal, given its first half."""
    return irfft(conj(a), n, axis, OPPOSITE[as_norm(norm)])


@numeric("fft.ihfft")
def ihfft(a: Array, n: int | None = None, axis: int = -1, norm: Norm | None = None) -> Array:
    """The inverse of `hfft`."""
    return conjugate(rfft(a, n, axis, OPPOSITE[as_norm(norm)]))


# Several axes.


def points_and_axes(a: Array, s: PerAxis, axes: PerAxis) -> list[tuple[int | None, int]]:
    """Each axis to transform, after its number of points; None leaves that to the transform."""
    if axes is None:
        axes = range(-(a.ndim if s is None else len(s)), 0)
    if s is not None and len(s) != len(axes):
        raise ArgumentError(f"s has {len(s)} lengths for {len(axes)} axes; give one for each")
    axes = [as_axis(axis, a.ndim) for axis in axes]
    if s is None:
        return [(None, axis) for axis in axes]
    return [
        (a.shape[axis] if n is not None and n == -1 else n, axis)
        for n, axis in zip(s, axes, strict=True)
    ]


def _along_each(
    transform: Transform, a: Array, plan: Sequence[tuple[int | None, int]], norm: Norm | None
) -> Array:
    for n, axis in plan:
        a = transform(a, n, axis, norm)
    return a if plan else identity(a)


@numeric("fft.fftn")
def fftn(a: Array, s: PerAxis = None, axes: PerAxis = None, norm: Norm | None = None) -> Array:
    """`fft` along several axes, by default all, cut or padded to the lengths `s`."""
    return _along_each(fft, a, points_and_axes(a, s, axes)[::-1], norm)


@numeric("fft.ifftn")
def ifftn(a: Array, s: PerAxis = None, axes: PerAxis = None, norm: Norm | None = None) -> Array:
    """The inverse of `fftn`."""
    return _along_each(ifft, a, points_and_axes(a, s, axes)[::-1], norm)


@numeric("fft.rfftn")
def rfftn(a: Array, s: PerAxis = None, axes: PerAxis = None, norm: Norm | None = None) -> Array:
    """`rfft` along the last of `axes`, then `fft` along the others."""
    *others, last = points_and_axes(a, s, axes)
    return _along_each(fft, rfft(a, *last, norm), others[::-1], norm)


@numeric("fft.irfftn")
def irfftn(a: Array, s: PerAxis = None, axes: PerAxis = None, norm: Norm | None = None) -> Array:
    """The inverse of `rfftn`."""
    *others, last = points_and_axes(a, s, axes)
    return rounded(irfft(_along_each(ifft, a, others, norm), *last, norm), a)


def _on_planes(name: str, transform: Callable[..., Array]) -> None:
    def function(
        a: Array, s: PerAxis = None, axes: AxisLike = (-2, -1), norm: Norm | None = None
    ) -> Array:
        return transform(a, s, axes, norm)

    function.__doc__ = f"`{transform.__name__}`, by default along the last two axes."
    numeric(name)(function)


_on_planes("fft.fft2", fftn)
_on_planes("fft.ifft2", ifftn)
_on_planes("fft.rfft2", rfftn)
_on_planes("fft.irfft2", irfftn)


# Frequencies.


def _per_unit(cycles: Array, n: int, spacing: Numeric, dtype: DTypeLike) -> Array:
    if numpy.dtype(result_type(spacing)).kind == "c":
        raise ArgumentError("the spacing of the points must be real")
    usual = inexact(result_type(spacing)) if type(spacing) is Array else mode.floats
    return astype(
        astype(cycles, FLOAT64) / (as_array(spacing, FLOAT64) * n), dtype_or(dtype, usual)
    )


@numeric("fft.fftfreq")
def fftfreq(
    n: int, d: Numeric = 1.0, device: Device | None = None, *, dtype: DTypeLike = None
) -> Array:
    """The frequency of each result of `fft`, for `n` points that are `d` apart."""
    n = as_points(n)
    cycles = apply(iota, (), {"length": n}, usable_device(device))
    return _per_unit(where(2 * cycles < n, cycles, cycles - n), n, d, dtype)


@numeric("fft.rfftfreq")
def rfftfreq(
    n: int, d: Numeric = 1.0, device: Device | None = None, *, dtype: DTypeLike = None
) -> Array:
    """The frequency of each result of `rfft`, for `n` points that are `d` apart."""
    n = as_points(n)
    return _per_unit(apply(iota, (), {"length": n // 2 + 1}, usable_device(device)), n, d, dtype)
