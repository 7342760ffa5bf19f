"""Classic operators that make arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy

from opgraft._arrays.likes import DTypeLike, ShapeLike
from opgraft._arrays.promotion import Numeric, as_array, as_shape
from opgraft._core.array import Array, from_host
from opgraft._core.device import Device, usable_device
from opgraft._core.errors import ArgumentError
from opgraft._core.state import state
from opgraft._core.storage import is_sparse
from opgraft._core.types import FLOAT64, INT64, as_axis
from opgraft._operators.classic.sparse import stored_zeros
from opgraft._operators.gate import assign
from opgraft._operators.numpy import creation, shapes
from opgraft._operators.table import classic
from opgraft._ops.create import iota
from opgraft._ops.elementwise import astype, floor_divide, overwrite, stop_gradient
from opgraft._ops.shape import reshape


@classic("_zeros", "zeros", "empty", "_zeros_without_dtype")
def zeros(
    shape: ShapeLike,
    device: Device | None = None,
    dtype: DTypeLike = None,
    stype: str | None = None,
) -> Array:
    """An array of zeros."""
    if stype is None:
        return creation.zeros(shape, creation.dtype_or(dtype), device=device)
    return stored_zeros(stype, as_shape(shape), creation.dtype_or(dtype), usable_device(device))


@classic("_ones", "ones")
def ones(shape: ShapeLike, device: Device | None = None, dtype: DTypeLike = None) -> Array:
    """An array of ones."""
    return creation.ones(shape, creation.dtype_or(dtype), device=device)


@classic("_full", "full")
def full(
    shape: ShapeLike,
    val: Numeric | None = None,
    device: Device | None = None,
    dtype: DTypeLike = None,
    *,
    value: float | None = None,
) -> Array:
    """An array filled with `val`, which model files call `value`."""
    if (val is None) == (value is None):
        raise ArgumentError("give the value to fill with, once")
    fill = value if val is None else val
    return creation.full(shape, fill, creation.dtype_or(dtype), device=device)


@classic()
def zeros_like(data: Array, *, dtype: DTypeLike = None) -> Array:
    """Zeros with the shape and storage type of `data`, and by default its dtype."""
    dtype = creation.dtype_or(dtype, data.dtype)
    if is_sparse(data):
        blank = stored_zeros(data.stype, data.shape, dtype, data.buffer.device)
        is_reached = state.recording and data.origin() is not None
        return overwrite(stop_gradient(data), blank) if is_reached else blank
    return creation.recorded_from(data, creation.full_like(data, 0, dtype))


@classic()
def ones_like(data: Array, *, dtype: DTypeLike = None) -> Array:
    """Ones with the shape of `data`, and by default its dtype."""
    return creation.recorded_from(data, creation.full_like(data, 1, dtype))


@classic("_set_value", mutates=lambda _arguments: ["out"])
def set_value(src: float, out: Array) -> Array:
    """Fill `out` with a number."""
    assign(out, creation.full_like(out, src))
    return out


@classic("_arange", "arange")
def arange(
    start: Any,
    stop: Any = None,
    step: Any = 1,
    repeat: int = 1,
    infer_range: bool | None = None,
    device: Device | None = None,
    dtype: DTypeLike = None,
) -> Array:
    """Evenly spaced values from `start` up to, and without, `stop`, each `repeat` times."""
    if infer_range and stop is None:
        raise ArgumentError("the length cannot be inferred; give stop, or use contrib.arange_like")
    if repeat < 1:
        raise ArgumentError(f"repeat must be at least 1, not {repeat}")
    values = creation.arange(start, stop, step, creation.dtype_or(dtype), device)
    return values if repeat == 1 else shapes.repeat(values, repeat)


@classic("_contrib_arange_like", also="npx.arange_like")
def arange_like(
    data: Array,
    start: float = 0.0,
    step: float = 1.0,
    repeat: int = 1,
    device: Device | None = None,
    axis: int | None = None,
) -> Array:
    """Evenly spaced values in the shape of `data`, or as many as its `axis` is long."""
    if repeat < 1:
        raise ArgumentError(f"repeat must be at least 1, not {repeat}")
    shape = data.shape if axis is None else (data.shape[as_axis(axis, data.ndim)],)
    values = iota.beside(data, length=math.prod(shape))
    if repeat != 1:
        values = floor_divide(values, repeat)
    if (start, step) != (0, 1):
        values = astype(values, FLOAT64) * step + start
    return reshape(astype(values, data.dtype), shape=shape)


@classic("_linspace", "linspace")
def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    device: Device | None = None,
    dtype: DTypeLike = None,
) -> Array:
    """`num` evenly spaced values from `start` to `stop`."""
    values = numpy.linspace(start, stop, num, endpoint)
    return from_host(values, creation.dtype_or(dtype), usable_device(device))


@classic("_eye", "eye")
def eye(
    N: int, M: int = 0, k: int = 0, device: Device | None = None, dtype: DTypeLike = None
) -> Array:
    """A matrix with ones on its `k`th diagonal. It is square if `M` is 0."""
    return creation.eye(N, M or N, k, creation.dtype_or(dtype), device)


@classic(also="npx.shape_array")
def shape_array(data: Array) -> Array:
    """The shape of `data`, as an int64 vector."""
    return as_array(data.shape, INT64, data.buffer.device)


@classic()
def size_array(data: Array) -> Array:
    """The number of elements, as an int64 vector of one."""
    return as_array([math.prod(data.shape)], INT64, data.buffer.device)
