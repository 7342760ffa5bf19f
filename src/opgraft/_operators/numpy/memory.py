"""NumPy's functions whose results depend on how an array lies in memory."""

from __future__ import annotations

import math
from typing import Any

import numpy

from opgraft._arrays.likes import DTypeLike, ShapeLike
from opgraft._core.array import Array
from opgraft._core.device_data import is_dense, unwrapped
from opgraft._core.errors import ArgumentError
from opgraft._core.layout import Layout, memory_order
from opgraft._core.state import state
from opgraft._core.types import as_dtype
from opgraft._core.views import depend_on_contiguity, in_order, order_of, view, viewed
from opgraft._operators.numpy import shapes
from opgraft._operators.table import Nested, Operator, numeric, register
from opgraft._ops import shape as ops
from opgraft._ops.strided import reinterpret

Axes = tuple[int, ...]


def inspected(a: Array) -> Layout:
    """The layout, for Python to look at."""
    if state.tracer is not None:
        state.tracer.inspect(a)
    return a.place


def axes_in(order: str | None, ndim: int, like: Array | None = None) -> Axes:
    """NumPy's `order` as the axes from the outermost in memory to the innermost."""
    letter, axes = "C" if order is None else str(order).upper(), tuple(range(ndim))
    if letter not in ("C", "F", "K", "A"):
        raise ArgumentError(f"order must be 'C', 'F', 'K' or 'A', not {order!r}")
    if like is None or like.is_contiguous or like.ndim != ndim or letter in "CF":
        return axes[::-1] if letter == "F" else axes
    return order_of(like) if letter == "K" else axes[::-1] if isfortran(like) else axes


def lies_in(a: Array, order: str | None) -> bool:
    """Whether `a` is contiguous in NumPy's `order`. Any array is in 'K' and 'A'."""
    if axes_in(order, 2) != (0, 1):
        return not is_dense(a.buffer.data) or unwrapped(a.data).flags.f_contiguous
    return a.is_contiguous or order not in ("C", "c")


@numeric()
def isfortran(a: Array) -> bool:
    """Whether `a` is contiguous in Fortran's order, and not in C's."""
    return not inspected(a).is_contiguous and unwrapped(a.data).flags.f_contiguous


@numeric(gives_views=True)
def reshape(
    a: Array,
    shape: ShapeLike | None = None,
    order: str = "C",
    *,
    newshape: ShapeLike | None = None,
    copy: bool | None = None,
) -> Array:
    """The same elements in another shape, in which one length may be -1; if possible, a view."""
    if order in ("K", "k"):
        raise ArgumentError("order must be 'C', 'F' or 'A'; only ravel can follow the memory")
    is_reversed = axes_in(order, 2) != (0, 1) or (order in ("A", "a") and isfortran(a))
    lengths = newshape if shape is None else shape
    result = viewed(shapes.reshape, a, lengths, "F" if is_reversed else "C")
    if copy is False and result.buffer is not a.buffer and not a.buffer.is_scalar:
        raise ArgumentError("no view has that shape, so it takes a copy; leave out copy=False")
    if copy is False:
        inspected(a)
    return in_order(result, axes_in("F" if is_reversed else "C", result.ndim)) if copy else result


@numeric(gives_views=True)
def ravel(a: Array, order: str = "C") -> Array:
    """The elements as a vector: a view if they are contiguous in that order, or else a copy."""
    axes = axes_in(order, a.ndim, a)
    if order in ("K", "k") and a.layout is not None:  # An axis that repeats stays in its place.
        pairs = zip(a.layout.shape, a.layout.strides, strict=True)
        axes = memory_order(tuple(n if stride else 1 for n, stride in pairs), a.layout.strides)
    a = a if list(axes) == sorted(axes) else view(a, ops.transpose, axes=axes)
    source = a if a.is_contiguous else in_order(a, None)
    depend_on_contiguity(source, a)
    return view(source, ops.reshape, shape=(math.prod(a.shape),))


def _view(a: Array, dtype: DTypeLike) -> Array:
    """The same memory, as numbers of another type."""
    return view(a, reinterpret, dtype=as_dtype(dtype))


register(Operator("_npi_view", _view, gives_views=True), ["np._internal.view"])


def _define_sharing(name: str, certainty: str) -> None:
    def function(a: Nested, b: Nested, /, max_work: Any = None) -> bool:
        arrays = [x for x in (a, b) if type(x) is Array]
        if state.tracer is not None:
            for x in arrays:
                state.tracer.inspect(x)
        # Arrays that only hold the same data part at the first write.
        if len({x.buffer for x in arrays}) != 1 or len(arrays) < 2:
            devices = {x.buffer.device._is_gpu if type(x) is Array else False for x in (a, b)}
            if len(devices) > 1 or not all(x.buffer.shared for x in arrays):
                return False
        if state.tracer is not None:
            state.tracer.abandon(f"it calls {name} on two parts of the same memory")
        if not all(is_dense(x.buffer.data) for x in arrays):
            return True
        raw = (unwrapped(x.data) if type(x) is Array else x for x in (a, b))
        return bool(getattr(numpy, name)(*raw, max_work=max_work))

    function.__doc__ = f"Whether writing to one array {certainty} change the other."
    numeric(name)(function)


_define_sharing("shares_memory", "can")
_define_sharing("may_share_memory", "might, going by their bounds,")
