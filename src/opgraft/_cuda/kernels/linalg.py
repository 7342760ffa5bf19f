"""Products, factorizations, transforms and convolutions of vectors."""

from __future__ import annotations

import math
from typing import Any

import cupy
import cupyx
import numpy

from opgraft._core.types import FLOAT64, Tensor, with_axis
from opgraft._cuda.kernels.attaching import Kernel, gpu_kernel_of
from opgraft._ops import fourier
from opgraft._ops.chain import letting_zero_win
from opgraft._ops.linalg import factorizations, solvers, spectra
from opgraft._ops.linalg.products import matmul

_PRODUCTS_AT_A_TIME = 1 << 24


@gpu_kernel_of(matmul)
@letting_zero_win
def _(a: Tensor, b: Tensor) -> Tensor:
    return cupy.matmul(a, b)  # cuBLAS multiplies halves as they are.


def _as_numpy_does(kernel: Kernel) -> Kernel:
    """NumPy factorizes in double precision, which the gradients count on, and raises."""

    def factorize(*operands: Tensor, **attrs: Any) -> Any:
        dtype = operands[0].dtype
        if dtype.kind not in "fc":
            return NotImplemented
        wide = [x.astype(numpy.promote_types(x.dtype, FLOAT64), copy=False) for x in operands]
        with cupyx.errstate(linalg="raise"):
            result = kernel(*wide, **attrs)

        def narrowed(x: Tensor) -> Tensor:
            return x.astype(dtype if x.dtype.kind == "c" else numpy.finfo(dtype).dtype, copy=False)

        return list(map(narrowed, result)) if isinstance(result, tuple) else narrowed(result)

    return factorize


def _solve(a: Tensor, b: Tensor) -> Tensor:
    stack = numpy.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if b.size == 0:
        return cupy.empty((*stack, *b.shape[-2:]), b.dtype)
    return cupy.linalg.solve(*(cupy.broadcast_to(x, (*stack, *x.shape[-2:])) for x in (a, b)))


solvers.solve.gpu_kernel = _as_numpy_does(_solve)
for _op in (
    *(factorizations.cholesky, factorizations.qr),
    *(solvers.inv, solvers.triangular_inverse, solvers.det, solvers.slogdet),
    *(spectra.eigh, spectra.eigvalsh, spectra.svd, spectra.svdvals),
):
    _op.gpu_kernel = _as_numpy_does(_op.kernel)


@gpu_kernel_of(fourier.irfft)
def _(x: Tensor, *, axis: int, norm: fourier.Norm, length: int) -> Tensor:
    """NumPy ignores the imaginary parts that must be 0. With them, cuFFT's result is undefined."""
    frequency = cupy.arange(x.shape[axis]).reshape(with_axis((1,) * x.ndim, axis, -1))
    is_real = (frequency == 0) | (2 * frequency == length)
    x = cupy.where(is_real, x.real.astype(x.dtype), x)
    return fourier.irfft.kernel(x, axis=axis, norm=norm, length=length)


@gpu_kernel_of(fourier.sliding_dot)
@letting_zero_win
def _sliding_dot(x: Tensor, window: Tensor) -> Tensor:
    """CuPy's goes through a transform, which loses small terms and spreads a NaN everywhere."""
    counts = [length - taps + 1 for length, taps in zip(x.shape, window.shape, strict=True)]
    parts = cupy.lib.stride_tricks.as_strided(x, (*counts, *window.shape), x.strides * 2)
    rows = max(_PRODUCTS_AT_A_TIME // (window.size * math.prod(counts[1:])), 1)
    chunks = (parts[start : start + rows] for start in range(0, counts[0], rows))
    taps = tuple(range(x.ndim, 2 * x.ndim))
    return cupy.concatenate([(chunk * window).sum(taps, x.dtype) for chunk in chunks])


@gpu_kernel_of(fourier.convolve)
@letting_zero_win
def _(x: Tensor, y: Tensor) -> Tensor:
    short, long = sorted((x, y), key=len)
    if not len(short) or not cupy.isfinite(short).all():  # It is about to meet zeros.
        return NotImplemented
    margin = cupy.zeros(len(short) - 1, x.dtype)
    return _sliding_dot(cupy.concatenate([margin, long, margin]), short[::-1])
