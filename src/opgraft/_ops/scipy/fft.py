"""Transforms along several axes at once. SciPy's are quicker than NumPy's for real arrays."""

from __future__ import annotations

from typing import Any

import numpy
from scipy import fft

from opgraft._core.types import Tensor, TensorType, with_axis
from opgraft._ops.batching import along_axes
from opgraft._ops.create import iota
from opgraft._ops.elementwise import astype, conjugate, equal
from opgraft._ops.fourier import OPPOSITE, Norm, multiplicity
from opgraft._ops.linalg.matrices import real_dtype
from opgraft._ops.reduce import Axes
from opgraft._ops.scipy.kernels import by_scipy
from opgraft._ops.shape import along

TRANSPOSED = {1: 1, 2: 3, 3: 2, 4: 4}  # The types of cosine and sine transforms.


def _complex_type(x: TensorType, **_how: object) -> TensorType:
    return TensorType(x.shape, numpy.promote_types(x.dtype, "complex64"))


@by_scipy(_complex_type, batch=along_axes)
def fftn(x: Tensor, *, axes: Axes, norm: Norm, workers: int | None, inverse: bool) -> Tensor:
    if len(axes) == 1:  # It takes less time to call.
        return (fft.ifft if inverse else fft.fft)(x, None, axes[0], norm, False, workers)
    return (fft.ifftn if inverse else fft.fftn)(x, None, axes, norm, False, workers)


fftn.derive(lambda g, _out, _x, **how: fftn(g, **how))


def _half_type(x: TensorType, *, axes: Axes, **_how: object) -> TensorType:
    return _complex_type(x._replace(shape=with_axis(x.shape, axes[-1], x.shape[axes[-1]] // 2 + 1)))


@by_scipy(_half_type, batch=along_axes)
def rfftn(x: Tensor, *, axes: Axes, norm: Norm, workers: int | None) -> Tensor:
    if len(axes) == 1:
        return fft.rfft(x, None, axes[0], norm, False, workers)
    return fft.rfftn(x, None, axes, norm, False, workers)


def _whole_type(x: TensorType, *, axes: Axes, length: int, **_how: object) -> TensorType:
    return TensorType(with_axis(x.shape, axes[-1], length), real_dtype(x.dtype))


@by_scipy(_whole_type, batch=along_axes)
def irfftn(x: Tensor, *, axes: Axes, norm: Norm, workers: int | None, length: int) -> Tensor:
    """From exactly `length // 2 + 1` frequencies along the last of the axes."""
    if len(axes) == 1:
        return fft.irfft(x, length, axes[0], norm, False, workers)
    return fft.irfftn(
        x, [*(x.shape[axis] for axis in axes[:-1]), length], axes, norm, False, workers
    )


def _rfftn_rule(
    g: Tensor, _out: Tensor, _x: Tensor, *, axes: Axes, norm: Norm, **how: Any
) -> Tensor:
    length = _x.shape[axes[-1]]
    once = conjugate(g) * (1 / multiplicity(g, axes[-1], length))
    return irfftn(once, axes=axes, norm=OPPOSITE[norm], length=length, **how)


def _irfftn_rule(
    g: Tensor, _out: Tensor, _x: Tensor, *, axes: Axes, norm: Norm, length: int, **how: Any
) -> Tensor:
    half = conjugate(rfftn(g, axes=axes, norm=OPPOSITE[norm], **how))
    return half * multiplicity(half, axes[-1], length)


rfftn.derive(_rfftn_rule)
irfftn.derive(_irfftn_rule)


@by_scipy(lambda x, **_how: x, batch=along_axes)
def real_transform(x: Tensor, *, sine: bool, axes: Axes, **how: Any) -> Tensor:
    if len(axes) == 1:
        return (fft.dst if sine else fft.dct)(x, axis=axes[0], **how)
    return (fft.dstn if sine else fft.dctn)(x, axes=axes, **how)


def _counts(x: Tensor, sine: bool, type: int, axes: Axes) -> Tensor:
    """How often each point counts in a transform: twice, unless it is its own mirror image."""
    counts = 1
    for axis in axes:
        position = iota.beside(x, length=x.shape[axis])
        is_first, is_last = equal(position, 0), equal(position, x.shape[axis] - 1)
        single = {(False, 1): is_first | is_last, (False, 3): is_first, (True, 3): is_last}
        if (sine, type) in single:
            counts = counts * along(1 - astype(single[sine, type], x.dtype) * 0.5, axis, x.ndim)
    return counts


def _real_rule(g: Tensor, _out: Tensor, _x: Tensor, *, type: int, **how: Any) -> Tensor:
    if how["orthogonalize"]:
        return real_transform(g, type=TRANSPOSED[type], **how)
    before, after = (
        _counts(g, how["sine"], each, how["axes"]) for each in (TRANSPOSED[type], type)
    )
    return real_transform(g / before, type=TRANSPOSED[type], **how) * after


real_transform.derive(_real_rule)
