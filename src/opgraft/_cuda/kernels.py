"""GPU kernels for the built-in ops whose own would be wrong, or would not run, on CuPy's arrays.

Above all, CuPy wraps an index that is out of range, lets any of several writes to one place win,
and does not report a singular matrix unless it is asked to.
"""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import cupyx
import numpy

from opgraft._core.op import Op
from opgraft._core.types import FLOAT32, FLOAT64, INT64, DType, Shape, Tensor, with_axis
from opgraft._graft.fallback_special import SPECIAL
from opgraft._ops import (
    factorizations,
    fourier,
    gather,
    index,
    order,
    random,
    reduce,
    solvers,
    spectra,
)
from opgraft._ops.create import full, iota
from opgraft._ops.elementwise import polygamma, where
from opgraft._ops.gather import wrap_positions
from opgraft._ops.index import ALL, ARRAY, Key
from opgraft._ops.linalg import matmul
from opgraft._ops.shape import broadcast_to

Kernel = Callable[..., Any]


def _for(op: Op) -> Callable[[Kernel], None]:
    return lambda kernel: setattr(op, "gpu_kernel", kernel)


full.gpu_kernel = lambda *, shape, value, dtype: cupy.full(shape, numpy.full((), value, dtype)[()])
iota.gpu_kernel = lambda *, length: cupy.arange(length, dtype=INT64)
broadcast_to.gpu_kernel = cupy.broadcast_to
matmul.gpu_kernel = cupy.matmul  # cuBLAS multiplies halves as they are.

# Elementwise ops and reductions.


@_for(where)
def _(condition: Tensor, *choices: Tensor) -> Tensor:
    like = next((x for x in choices if hasattr(x, "dtype")), None)
    typed = [x if like is None or hasattr(x, "dtype") else like.dtype.type(x) for x in choices]
    return cupy.where(cupy.asarray(condition), *typed)


def _special(name: str) -> Kernel:
    def kernel(*operands: Tensor) -> Tensor:
        function = getattr(importlib.import_module("cupyx.scipy.special"), name, None)
        if function is None:
            return NotImplemented
        return function(*operands).astype(operands[0].dtype, copy=False)

    return kernel


for _name, _op in SPECIAL.items():
    _op.gpu_kernel = _special(_name)


@_for(polygamma)
def _(x: Tensor, *, order: int) -> Tensor:
    if order == 0:
        return _special("digamma")(x)
    orders = cupy.full((), order, FLOAT64)
    return _special("polygamma")(orders, x.astype(FLOAT64)).astype(x.dtype)


for _op in reduce.max_, reduce.classic_max:
    _op.gpu_kernel = lambda x, *, axes, keepdims: x.max(axes, keepdims=keepdims)
for _op in reduce.min_, reduce.classic_min:
    _op.gpu_kernel = lambda x, *, axes, keepdims: x.min(axes, keepdims=keepdims)


@_for(reduce.peak)
def _(x: Tensor, *, axes: reduce.Axes, keepdims: bool) -> Tensor:
    if x.size:
        return x.max(axes, keepdims=keepdims)
    return reduce.peak.kernel(numpy.empty(x.shape, x.dtype), axes=axes, keepdims=keepdims)


@_for(order.distinct)
def _(x: Tensor, *, equal_nan: bool) -> Any:
    """CuPy would compare rows a pair at a time."""
    return order.distinct.kernel(x, equal_nan=equal_nan) if x.ndim == 1 else NotImplemented


# Indexing.


def _checking(op: Op) -> Kernel:
    """The op's own kernel, after a check of the positions that it takes along an axis."""

    def kernel(x: Tensor, positions: Tensor, **attrs: Any) -> Tensor:
        length = attrs.get("length", x.shape[attrs["axis"]])
        return op.kernel(x, wrap_positions(positions, length=length), **attrs)

    return kernel


for _op in gather.take, gather.take_along_axis, gather.scatter_along_axis:
    _op.gpu_kernel = _checking(_op)


def _indexed_lengths(shape: Shape, key: Key) -> list[int]:
    items = zip((item for item in key if item is not None), shape, strict=True)
    return [length for item, length in items if item is ARRAY]


def _checked(arrays: Sequence[Tensor], shape: Shape, key: Key) -> list[Tensor]:
    index.selected_shape(shape, tuple(ALL if item is ARRAY else item for item in key))
    pairs = zip(arrays, _indexed_lengths(shape, key), strict=True)
    return [wrap_positions(positions, length=length) for positions, length in pairs]


@_for(index.getitem)
def _(x: Tensor, *arrays: Tensor, key: Key) -> Tensor:
    return index.getitem.kernel(x, *_checked(arrays, x.shape, key), key=key)


@_for(index.embed)
def _(part: Tensor, *arrays: Tensor, key: Key, shape: Shape) -> Tensor:
    return index.embed.kernel(part, *_checked(arrays, shape, key), key=key, shape=shape)


@_for(index.setitem)
def _(x: Tensor, part: Tensor, *arrays: Tensor, key: Key) -> Tensor:
    arrays = tuple(_checked(arrays, x.shape, key))
    if not arrays or _are_distinct(arrays, _indexed_lengths(x.shape, key)):
        return index.setitem.kernel(x, part, *arrays, key=key)
    cells = index.getitem.kernel(cupy.arange(x.size).reshape(x.shape), *arrays, key=key)
    values = cupy.broadcast_to(part, cells.shape).reshape(-1)[::-1]
    written, latest = cupy.unique(cells.reshape(-1)[::-1], return_index=True)
    result = x.copy()
    result.reshape(-1)[written] = values[latest]
    return result


def _are_distinct(arrays: Sequence[Tensor], lengths: Sequence[int]) -> bool:
    flat = sum(positions * math.prod(lengths[i + 1 :]) for i, positions in enumerate(arrays))
    return cupy.unique(flat).size == flat.size  # type: ignore[union-attr]


# Linear algebra and Fourier transforms.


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
    return cupy.linalg.solve(*(cupy.broadcast_to(x, (*stack, *x.shape[-2:])) for x in (a, b)))


solvers.solve.gpu_kernel = _as_numpy_does(_solve)
for _op in (
    *(factorizations.cholesky, factorizations.qr),
    *(solvers.inv, solvers.triangular_inverse, solvers.det, solvers.slogdet),
    *(spectra.eigh, spectra.eigvalsh, spectra.svd, spectra.svdvals),
):
    _op.gpu_kernel = _as_numpy_does(_op.kernel)


@_for(fourier.irfft)
def _(x: Tensor, *, axis: int, norm: fourier.Norm, length: int) -> Tensor:
    """NumPy ignores the imaginary parts that must be 0. With them, cuFFT's result is undefined."""
    frequency = cupy.arange(x.shape[axis]).reshape(with_axis((1,) * x.ndim, axis, -1))
    is_real = (frequency == 0) | (2 * frequency == length)
    x = cupy.where(is_real, x.real.astype(x.dtype), x)
    return fourier.irfft.kernel(x, axis=axis, norm=norm, length=length)


# Random numbers. They follow from the key, but are not the CPU's.

_PHILOX = 161  # cuRAND's number for the generator that is quickest to seed.
# For the families that are drawn here: whether the parameters are valid, which CuPy does not check.
_DOMAINS: dict[str, Callable[..., Tensor]] = {
    "poisson": lambda rate: (rate >= 0) & (rate < 1e18),
    "standard_gamma": lambda shape: shape >= 0,
    "binomial": lambda trials, chance: (trials >= 0) & (chance >= 0) & (chance <= 1),
}


def _generator(key: Tensor) -> Any:
    high, low = key.get()[:2].tolist()
    return cupy.random.RandomState(high << 32 | low, _PHILOX)


@_for(random.standard)
def _(key: Tensor, *, family: str, shape: Shape, dtype: DType) -> Tensor:
    draw = getattr(_generator(key), "random_sample" if family == "random" else family)
    draws = draw(shape, FLOAT64 if dtype == FLOAT64 else FLOAT32)
    return random.narrowed(draws, family, dtype)


@_for(random.sample)
def _(key: Tensor, *parameters: Tensor, family: str, shape: Shape, dtype: DType) -> Tensor:
    if family == "integers" and not any(getattr(bound, "ndim", 0) for bound in parameters):
        low, high = map(int, parameters)
        return _generator(key).randint(low, high, shape, INT64).astype(dtype, copy=False)
    parameters = tuple(map(cupy.asarray, parameters))
    if family not in _DOMAINS or not _DOMAINS[family](*parameters).all():
        return NotImplemented
    return getattr(_generator(key), family)(*parameters, size=shape).astype(dtype, copy=False)
