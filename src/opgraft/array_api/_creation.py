"""Making arrays."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft import numpy as np
from opgraft._arrays.handle import Handle
from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.promotion import holds_arrays
from opgraft._core.device import Device
from opgraft._core.namespace import is_on_gpu
from opgraft._core.size import TracedSize
from opgraft._core.types import DType, leaves
from opgraft._interface.arrays import ndarray
from opgraft.array_api._dtypes import result_type
from opgraft.array_api._operands import REAL, default_dtype

__all__ = [
    "arange",
    "asarray",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]


def _or(dtype: DType | None, default: DType) -> DType:
    return default if dtype is None else dtype


def asarray(
    obj: Any,
    /,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    copy: bool | None = None,
) -> ndarray:
    """An array of `obj`. Another library's memory is shared only with `copy=False`."""
    is_fit = isinstance(obj, ndarray) and device in (None, obj.device)
    if copy is False and is_fit and _or(dtype, obj.dtype) == obj.dtype:
        return obj  # Even a scalar, of which `mx.np` would have to make an array.
    if isinstance(obj, Handle):
        return np.asarray(obj, dtype, device=device or obj._array.buffer.device, copy=copy)
    if holds_arrays([obj]):
        usual = result_type(*(0 if type(leaf) is TracedSize else leaf for leaf in leaves(obj)))
    else:
        obj = obj if is_on_gpu(obj) else numpy.asarray(obj, dtype, copy=None if copy else copy)
        usual = obj.dtype
    return np.asarray(obj, _or(dtype, usual), device=device, copy=copy)


def from_dlpack(x: object, /, *, device: Device | None = None, copy: bool | None = None) -> ndarray:
    """An array on the memory of another library's array."""
    if isinstance(x, Handle):  # DLPack would cut its gradient.
        return asarray(x, device=device, copy=copy)
    return np.from_dlpack(x, device=device, copy=copy)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> ndarray:
    """Evenly spaced values from `start` up to, and without, `stop`."""
    usual = default_dtype(start, 0 if stop is None else stop, step, 0)
    return np.arange(start, stop, step, _or(dtype, usual), device)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    endpoint: bool = True,
) -> ndarray:
    """`num` evenly spaced values from `start` to `stop`."""
    dtype = _or(dtype, default_dtype(start, stop, 0.0))
    return np.linspace(start, stop, num, endpoint, dtype=dtype, device=device)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: Device | None = None,
) -> ndarray:
    """A matrix with ones on its `k`th diagonal."""
    return np.eye(n_rows, n_cols, k, _or(dtype, REAL), device)


def full(
    shape: ShapeLike,
    fill_value: complex,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
) -> ndarray:
    """An array of `shape` filled with `fill_value`."""
    return np.full(shape, fill_value, _or(dtype, default_dtype(fill_value)), device=device)


def empty(shape: ShapeLike, *, dtype: DType | None = None, device: Device | None = None) -> ndarray:
    """An array whose values are still to be written."""
    return np.empty(shape, _or(dtype, REAL), device=device)


def zeros(shape: ShapeLike, *, dtype: DType | None = None, device: Device | None = None) -> ndarray:
    """An array of zeros."""
    return np.zeros(shape, _or(dtype, REAL), device=device)


def ones(shape: ShapeLike, *, dtype: DType | None = None, device: Device | None = None) -> ndarray:
    """An array of ones."""
    return np.ones(shape, _or(dtype, REAL), device=device)


def full_like(
    x: ndarray, /, fill_value: complex, *, dtype: DType | None = None, device: Device | None = None
) -> ndarray:
    """`full`, by default with the shape, dtype and device of `x`."""
    return np.full_like(x, fill_value, dtype, device=device)


def empty_like(
    x: ndarray, /, *, dtype: DType | None = None, device: Device | None = None
) -> ndarray:
    """`empty`, by default with the shape, dtype and device of `x`."""
    return np.empty_like(x, dtype, device=device)


def zeros_like(
    x: ndarray, /, *, dtype: DType | None = None, device: Device | None = None
) -> ndarray:
    """`zeros`, by default with the shape, dtype and device of `x`."""
    return np.zeros_like(x, dtype, device=device)


def ones_like(
    x: ndarray, /, *, dtype: DType | None = None, device: Device | None = None
) -> ndarray:
    """`ones`, by default with the shape, dtype and device of `x`."""
    return np.ones_like(x, dtype, device=device)


def meshgrid(*arrays: ndarray, indexing: str = "xy") -> tuple[ndarray, ...]:
    """The coordinates of each point of a grid, from a vector for each axis."""
    return tuple(np.meshgrid(*arrays, indexing=indexing))


def tril(x: ndarray, /, *, k: int = 0) -> ndarray:
    """Matrices with zeros above the `k`th diagonal."""
    return np.tril(x, k)


def triu(x: ndarray, /, *, k: int = 0) -> ndarray:
    """Matrices with zeros below the `k`th diagonal."""
    return np.triu(x, k)
