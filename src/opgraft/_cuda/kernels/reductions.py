"""Extremes, and distinct values."""

from __future__ import annotations

import functools
from typing import Any

import cupy
import numpy

from opgraft._core.op import Op
from opgraft._core.types import Tensor
from opgraft._cuda.kernels.attaching import gpu_kernel_of
from opgraft._ops import order, reduce


def _first_extreme(op: Op, x: Tensor, *, axis: int) -> Tensor:
    if x.dtype.kind != "f":
        return op.kernel(x, axis=axis)
    is_nan = cupy.isnan(x)
    return cupy.where(is_nan.any(axis), is_nan.astype("int8").argmax(axis), op.kernel(x, axis=axis))


for _op in reduce.max_, reduce.classic_max:
    _op.gpu_kernel = lambda x, *, axes, keepdims: x.max(axes, keepdims=keepdims)
for _op in reduce.min_, reduce.classic_min:
    _op.gpu_kernel = lambda x, *, axes, keepdims: x.min(axes, keepdims=keepdims)


for _op in reduce.argmax, reduce.argmin:  # CuPy's may find any of several NaNs.
    _op.gpu_kernel = functools.partial(_first_extreme, _op)


@gpu_kernel_of(reduce.peak)
def _(x: Tensor, *, axes: reduce.Axes, keepdims: bool) -> Tensor:
    if x.size:
        return x.max(axes, keepdims=keepdims)
    return reduce.peak.kernel(numpy.empty(x.shape, x.dtype), axes=axes, keepdims=keepdims)


@gpu_kernel_of(order.distinct)
def _(x: Tensor, *, equal_nan: bool) -> Any:
    """CuPy would compare rows a pair at a time."""
    return order.distinct.kernel(x, equal_nan=equal_nan) if x.ndim == 1 else NotImplemented
