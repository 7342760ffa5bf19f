"""Making arrays. The default dtype is float32."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._arrays import dlpack
from opgraft._arrays.dialect import dialect
from opgraft._arrays.likes import DTypeLike, ShapeLike
from opgraft._arrays.mode import is_np_default_dtype, mode
from opgraft._arrays.promotion import (
    Numeric,
    as_array,
    as_shape,
    filled,
    has_doubles,
    is_buffer,
    one_of_each_type,
)
from opgraft._core.array import Array, apply, from_host
from opgraft._core.device import Device, usable_device
from opgraft._core.errors import ArgumentError, NotNumericError
from opgraft._core.size import TracedSize, larger_size
from opgraft._core.state import state
from opgraft._core.storage import is_sparse
from opgraft._core.transfer import copy_to
from opgraft._core.types import FLOAT32, FLOAT64, INT64, DType, as_dtype
from opgraft._core.views import depend_on_contiguity, order_of, view
from opgraft._operators.numpy.memory import axes_in, lies_in
from opgraft._operators.table import Nested, numeric
from opgraft._ops.create import iota
from opgraft._ops.elementwise import astype, equal, identity, overwrite, stop_gradient
from opgraft._ops.shape import broadcast_to, expand_dims, reshape


def dtype_or(dtype: DTypeLike, default: DType = FLOAT32) -> DType:
    """The dtype asked for, if any."""
    return default if dtype is None else as_dtype(dtype)


def copied(x: Array, device: Device | None = None) -> Array:
    """A new array with the values of `x`. They share memory until either is written."""
    return identity(x) if device is None else copy_to(x, usable_device(device))


def ordered(x: Array, order: str | None, like: Array | None = None) -> Array:
    """`x`, which is new, with its memory in NumPy's `order`."""
    axes = axes_in(order, x.ndim, like)
    if axes != order_of(x):
        x.lay_out(None if list(axes) == sorted(axes) else axes)
    return x


@numeric(gives_views=True, gives_arrays=True)
def array(
    object: Nested,
    dtype: DTypeLike = None,
    device: Device | None = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Array:
    """A new array with the values of `object`. Python's real numbers become float32.

    In dialect 2.0 so do those of official NumPy's arrays.
    """
    result = None if copy else _without_copying(object, dtype, device, order, copy is False)
    if result is None:
        asked = None if dtype is None else as_dtype(dtype)
        given = _as_numbers(object, asked)
        if dtype is None and given.dtype.kind in "iuf" and not _has_dtype(object):
            given = astype(given, mode.floats)
        result = copied(given, device if type(object) is Array else usable_device(device))
        result = ordered(result, order or "K", given)
    if result.ndim < ndmin:
        result = view(result, reshape, shape=(*[1] * (ndmin - result.ndim), *result.shape))
    return result


def _as_numbers(source: object, dtype: DType | None) -> Array:
    """With a dtype, NumPy also converts text and objects such as decimals. Only here do we."""
    try:
        return as_array(source, dtype, floats=mode.floats, order="K")
    except NotNumericError:
        if dtype is None or source is None:
            raise
    try:
        return from_host(source, dtype, order="K")
    except (TypeError, ValueError) as error:
        raise NotNumericError(f"expected an array or numbers, but {error}") from None


def _without_copying(
    source: object, dtype: DTypeLike, device: Device | None, order: str | None, must: bool
) -> Array | None:
    """`source` itself, if it will do. Only if it `must` is another library's memory shared."""
    x = dlpack.imported(source) if must and hasattr(source, "__dlpack__") else source
    if (
        type(x) is Array
        and not x.buffer.is_scalar
        and dtype_or(dtype, x.dtype) == x.dtype
        and device in (None, x.buffer.device)
        and lies_in(x, order)
    ):
        return x
    if must:
        raise ArgumentError("that takes a copy; leave out copy=False")
    return None


def _has_dtype(given: object) -> bool:
    """False if it holds only Python's numbers, which have no width."""
    if isinstance(given, list | tuple):
        return any(map(_has_dtype, one_of_each_type(given)))
    is_typed = hasattr(given, "dtype") or hasattr(given, "__array__") or is_buffer(given)
    return type(given) is Array or (is_typed and type(given) is not TracedSize and not dialect.is_2)


@numeric("asarray", "asanyarray", gives_views=True, gives_arrays=True)
def asarray(
    a: Nested,
    dtype: DTypeLike = None,
    order: str | None = None,
    *,
    device: Device | None = None,
    copy: bool | None = None,
) -> Array:
    """`a` itself if it is an array of the right dtype and order, otherwise `array(a)`."""
    if dtype is None and isinstance(a, numpy.ndarray | numpy.generic):
        dtype = a.dtype
    result = array(a, dtype, device, copy=copy, order=order)
    if type(a) is Array and order in ("C", "F"):
        depend_on_contiguity(result, a)
    return result


def _define_contiguous(name: str, order: str) -> None:
    def function(a: Nested, dtype: DTypeLike = None, *, device: Device | None = None) -> Array:
        result = asarray(a, dtype, order, device=device)
        return result if result.ndim else view(result, reshape, shape=(1,))

    function.__doc__ = f"`asarray` in order {order!r}, with at least one axis."
    numeric(name, gives_views=True)(function)


_define_contiguous("ascontiguousarray", "C")
_define_contiguous("asfortranarray", "F")


@numeric(gives_arrays=True)
def copy(a: Array, order: str | None = "K", subok: bool = False) -> Array:
    """A copy of `a`."""
    return ordered(copied(a), order or "K", a)


@numeric(gives_arrays=True)
def full(
    shape: ShapeLike,
    fill_value: Numeric,
    dtype: DTypeLike = None,
    order: str = "C",
    device: Device | None = None,
) -> Array:
    """An array of `shape` filled with `fill_value`."""
    lengths, device = as_shape(shape), usable_device(device)
    if type(fill_value) is Array:
        fill = astype(fill_value, dtype_or(dtype, fill_value.dtype))
        return ordered(copied(broadcast_to(fill, shape=lengths), device), order)
    is_typed = isinstance(fill_value, bool | complex) or (dialect.is_2 and type(fill_value) is int)
    default = as_array(fill_value).dtype if is_typed else mode.floats
    return ordered(filled(lengths, fill_value, dtype_or(dtype, default), device), order)


@numeric("zeros", "empty", gives_arrays=True)
def zeros(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", device: Device | None = None
) -> Array:
    """An array of zeros. `empty` gives zeros too, so that no array ever holds garbage."""
    return full(shape, 0, dtype_or(dtype, mode.floats), order, device)


@numeric(gives_arrays=True)
def ones(
    shape: ShapeLike, dtype: DTypeLike = None, order: str = "C", device: Device | None = None
) -> Array:
    """An array of ones."""
    return full(shape, 1, dtype_or(dtype, mode.floats), order, device)


@numeric(gives_arrays=True)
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
    result = full(shape, fill_value, dtype_or(dtype, a.dtype), "C", device or a.buffer.device)
    return ordered(result, order or "K", a)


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
    numeric(*names, gives_arrays=True)(function)


_filled_like(0, "zeros_like")
_filled_like(1, "ones_like")


@numeric(gives_arrays=True)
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
    start, stop = (0, start) if stop is None else (0 if start is None else start, stop)
    step, device = 1 if step is None else step, usable_device(device)
    floats = FLOAT64 if has_doubles((start, stop, step)) else mode.floats
    is_whole = is_np_default_dtype() and all(isinstance(n, int) for n in (start, stop, step))
    dtype = dtype_or(dtype, INT64 if is_whole else floats)
    if step == 0:
        raise ArgumentError("the step cannot be 0")
    if type(step) is int and {TracedSize} <= {type(start), type(stop)} <= {TracedSize, int}:
        span = stop - start if step > 0 else start - stop
        length = larger_size((span + abs(step) - 1) // abs(step), 0)
        steps = apply(iota, (), {"length": length}, device)
        steps = steps if step == 1 else steps * step
        return astype(steps if type(start) is int and not start else steps + start, dtype)
    bounds = [numpy.asarray(bound).item() for bound in (start, stop, step)]
    # NumPy cuts the first two values to integers, and goes on in steps of their difference.
    is_cut = dtype.kind in "iu" and float in map(type, bounds)
    return from_host(numpy.arange(*bounds, dtype=dtype if is_cut else None), dtype, device)


@numeric()
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = None, device: Device | None = None
) -> Array:
    """A matrix with ones on its `k`th diagonal."""
    dtype, device = dtype_or(dtype, mode.floats), usable_device(device)
    if TracedSize not in map(type, (N, M, k)):
        return from_host(numpy.eye(N, M, k, dtype), None, device)
    rows, columns = (apply(iota, (), {"length": n}, device) for n in (N, N if M is None else M))
    return astype(equal(expand_dims(rows, 1) + k, columns), dtype)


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
