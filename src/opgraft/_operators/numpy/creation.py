"""Making arrays. The default dtype is float32."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._arrays.dialect import dialect
from opgraft._arrays.likes import DTypeLike, ShapeLike
from opgraft._arrays.mode import is_np_default_dtype, mode
from opgraft._arrays.promotion import Numeric, as_array, as_shape, filled
from opgraft._core.array import Array, apply, from_host
from opgraft._core.device import Device, usable_device
from opgraft._core.errors import ArgumentError
from opgraft._core.size import TracedSize
from opgraft._core.state import state
from opgraft._core.storage import is_sparse
from opgraft._core.transfer import copy_to
from opgraft._core.types import FLOAT32, INT64, DType, as_dtype
from opgraft._operators.table import Nested, numeric
from opgraft._ops.create import iota
from opgraft._ops.elementwise import astype, identity, overwrite, stop_gradient
from opgraft._ops.shape import broadcast_to, reshape


def dtype_or(dtype: DTypeLike, default: DType = FLOAT32) -> DType:
    """The dtype asked for, if any."""
    return default if dtype is None else as_dtype(dtype)


def copied(x: Array, device: Device | None = None) -> Array:
    """A new array with the values of `x`. They share memory until either is written."""
    return identity(x) if device is None else copy_to(x, usable_device(device))


def _check_order(order: str | None) -> None:
    """Arrays are always stored in C order, which no other order could be told from."""
    if order not in (None, "C", "F", "K", "A"):
        raise ArgumentError(f"order must be 'C', 'F', 'K' or 'A', not {order!r}")


@numeric()
def array(
    object: Nested,
    dtype: DTypeLike = None,
    device: Device | None = None,
    *,
    copy: bool | None = True,
    order: str = "K",
    ndmin: int = 0,
) -> Array:
    """A new array with the values of `object`. Python's real numbers become float32.

    In dialect 2.0 so do those of official NumPy's arrays.
    """
    _check_order(order)
    if not copy and not ndmin and type(object) is Array:
        return asarray(object, dtype, device=device)
    result = as_array(object, None if dtype is None else as_dtype(dtype), floats=mode.floats)
    if dtype is None and result.dtype.kind != "c" and not _has_dtype(object):
        result = astype(result, mode.floats)
    if result.ndim < ndmin:
        result = reshape(result, shape=(*[1] * (ndmin - result.ndim), *result.shape))
    return copied(result, device if type(object) is Array else usable_device(device))


def _has_dtype(nested: object) -> bool:
    while isinstance(nested, list | tuple) and nested:
        nested = nested[0]
        if isinstance(nested, numpy.generic):
            return False
    return type(nested) is Array if dialect.is_2 else hasattr(nested, "dtype")


@numeric("asarray", "asanyarray", "ascontiguousarray")
def asarray(
    a: Nested, dtype: DTypeLike = None, order: str | None = None, *, device: Device | None = None
) -> Array:
    """`a` itself if it is an array of the right dtype, otherwise `array(a)`."""
    _check_order(order)
    if (
        type(a) is Array
        and dtype_or(dtype, a.dtype) == a.dtype
        and device in (None, a.buffer.device)
    ):
        return a
    return array(a, getattr(a, "dtype", None) if dtype is None else dtype, device)


@numeric()
def copy(a: Array, order: str = "K") -> Array:
    """A copy of `a`."""
    _check_order(order)
    return copied(a)


@numeric()
def full(
    shape: ShapeLike,
    fill_value: Numeric,
    dtype: DTypeLike = None,
    order: str = "C",
    device: Device | None = None,
) -> Array:
    """An array of `shape` filled with `fill_value`."""
    _check_order(order)
    if type(fill_value) is Array:
        fill = astype(fill_value, dtype_or(dtype, fill_value.dtype))
        return copied(broadcast_to(fill, shape=as_shape(shape)), usable_device(device))
    is_typed = isinstance(fill_value, bool | complex) or (dialect.is_2 and type(fill_value) is int)
    default = as_array(fill_value).dtype if is_typed else mode.floats
    return filled(as_shape(shape), fill_value, dtype_or(dtype, default), usable_device(device))


@numeric("zeros", "empty")
def zeros(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", device: Device | None = None
) -> Array:
    """An array of zeros. `empty` gives zeros too, so that no array ever holds garbage."""
    return full(shape, 0, dtype_or(dtype, mode.floats), order, device)


@numeric()
def ones(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", device: Device | None = None
) -> Array:
    """An array of ones."""
    return full(shape, 1, dtype_or(dtype, mode.floats), order, device)


@numeric()
def full_like(
    a: Array,
    fill_value: Numeric,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Device | None = None,
) -> Array:
    """An array filled with `fill_value`, by default with the shape and dtype of `a`."""
    shape = a.shape if shape is None else shape
    return full(shape, fill_value, dtype_or(dtype, a.dtype), order, device or a.buffer.device)


def recorded_from(source: Array, constant: Array) -> Array:
    """`constant`, from which a backward reaches the dense `source` with zeros, as in MXNet."""
    is_reached = state.recording and source.origin() is not None and not is_sparse(source)
    return overwrite(stop_gradient(source), constant) if is_reached else constant


def _filled_like(value: int, *names: str) -> None:
    def function(
        a: Array,
        dtype: DTypeLike = None,
        order: str = "K",
        subok: bool = True,
        shape: ShapeLike | None = None,
        *,
        device: Device | None = None,
    ) -> Array:
        result = full_like(a, value, dtype, order, subok, shape, device=device)
        return recorded_from(a, result) if shape is None else result

    function.__doc__ = f"An array of {value}s, by default with the shape and dtype of `a`."
    numeric(*names)(function)


_filled_like(0, "zeros_like")
_filled_like(1, "ones_like")


@numeric()
def empty_like(
    prototype: Array,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: ShapeLike | None = None,
    *,
    device: Device | None = None,
) -> Array:
    """`zeros_like`, so that no array ever holds garbage."""
    return full_like(prototype, 0, dtype, order, subok, shape, device=device)


@numeric()
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = 1,
    dtype: DTypeLike = None,
    device: Device | None = None,
) -> Array:
    """Evenly spaced values from `start` up to, and without, `stop`."""
    start, stop = (0, start) if stop is None else (start or 0, stop)
    step, device = 1 if step is None else step, usable_device(device)
    is_whole = is_np_default_dtype() and all(isinstance(n, int) for n in (start, stop, step))
    dtype = dtype_or(dtype, INT64 if is_whole else mode.floats)
    if step == 0:
        raise ArgumentError("the step cannot be 0")
    if type(stop) is TracedSize and type(start) is int and start == 0 and step == 1:
        return astype(apply(iota, (), {"length": stop}, device), dtype)
    bounds = [numpy.asarray(bound).item() for bound in (start, stop, step)]
    # NumPy cuts the first two values to integers, and goes on in steps of their difference.
    is_cut = dtype.kind in "iu" and float in map(type, bounds)
    return from_host(numpy.arange(*bounds, dtype=dtype if is_cut else None), dtype, device)


@numeric()
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = None, device: Device | None = None
) -> Array:
    """A matrix with ones on its `k`th diagonal."""
    return from_host(numpy.eye(N, M, k, dtype_or(dtype, mode.floats)), None, usable_device(device))


@numeric("identity")
def identity_matrix(n: int, dtype: DTypeLike = None, device: Device | None = None) -> Array:
    """The identity matrix."""
    return eye(n, dtype=dtype, device=device)


def _window(name: str) -> None:
    def function(M: int, dtype: DTypeLike = None, device: Device | None = None) -> Array:
        values = getattr(numpy, name)(M)
        return from_host(values, dtype_or(dtype, mode.floats), usable_device(device))

    function.__doc__ = f"`numpy.{name}`, a window of `M` points."
    numeric(name)(function)


for _name in "blackman", "hamming", "hanning":
    _window(_name)
