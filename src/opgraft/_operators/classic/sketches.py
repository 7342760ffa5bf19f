"""The parts of compact bilinear pooling, which MXNet has only on a GPU."""

from __future__ import annotations

from opgraft._arrays.promotion import as_positions, as_size, as_wide_float, inexact
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._operators.numpy import fourier
from opgraft._operators.numpy.shapes import ravel
from opgraft._operators.table import classic
from opgraft._ops.elementwise import astype, imaginary_part, real_part, stop_gradient
from opgraft._ops.gather import scatter_add
from opgraft._ops.index import unstack
from opgraft._ops.shape import reshape, stack


@classic("_contrib_count_sketch")
def count_sketch(
    data: Array, h: Array, s: Array, out_dim: int, processing_batch_size: int = 32
) -> Array:
    """`out[..., h[i]] += data[..., i] * s[i]`, for a last axis of length `out_dim`."""
    slots, signs = ravel(as_positions(h)), ravel(astype(stop_gradient(s), data.dtype))
    if not slots.actual_shape == signs.actual_shape == data.actual_shape[-1:]:
        raise ArgumentError("h and s need one element for each place on the data's last axis")
    return scatter_add(data * signs, slots, axis=data.ndim - 1, length=as_size(out_dim))


@classic("_contrib_fft")
def fft(data: Array, compute_size: int = 128) -> Array:
    """The Fourier transform along the last axis, with real and imaginary parts in turn."""
    spectrum = fourier.fft(as_wide_float(data))
    pairs = stack([real_part(spectrum), imaginary_part(spectrum)], data.ndim)
    return astype(reshape(pairs, shape=(*data.shape[:-1], data.shape[-1] * 2)), inexact(data.dtype))


@classic("_contrib_ifft")
def ifft(data: Array, compute_size: int = 128) -> Array:
    """The real part of the inverse of `fft`. It is not divided by its length."""
    if data.ndim == 0 or data.actual_shape[-1] % 2:
        raise ArgumentError("the last axis must hold pairs of a real and an imaginary part")
    pairs = reshape(as_wide_float(data), shape=(*data.shape[:-1], data.shape[-1] // 2, 2))
    real, imaginary = (
        fourier.ifft(part, norm="forward") for part in unstack(pairs, axis=data.ndim, count=2)
    )
    return astype(real_part(real) - imaginary_part(imaginary), inexact(data.dtype))
