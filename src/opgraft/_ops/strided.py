"""Ops that follow a view which only its strides describe, or which has another dtype.

A window of `x` has the elements at `offset + dot(index, strides)` from the first of `x`, were `x`
in memory with the strides `within`. By default those are C order's, counted in elements.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy

from opgraft._core.array import contiguous
from opgraft._core.backward import conjugated
from opgraft._core.dim import may_equal
from opgraft._core.errors import ArgumentError, MissingGradientError
from opgraft._core.layout import extent, may_overlap, whole
from opgraft._core.namespace import namespace_of
from opgraft._core.op import primitive
from opgraft._core.types import INT32, INT64, Attrs, DType, Shape, Tensor, TensorType
from opgraft._ops.create import full, iota, zeros
from opgraft._ops.elementwise import complex_of, imaginary_part, real_part
from opgraft._ops.gather import take
from opgraft._ops.index import ARRAY, embed, setitem
from opgraft._ops.samples import integers, real
from opgraft._ops.shape import along, reshape

Strides = Sequence[int]


def _restrided(
    x: Tensor, *, offset: int, shape: Shape, strides: Strides, within: Strides | None = None
) -> Tensor:
    """The window of raw data that does lie in memory as `within` says."""
    as_strided, width = namespace_of(x).lib.stride_tricks.as_strided, x.dtype.itemsize
    start = as_strided(x, (2,), (offset * width,))[1:]
    return as_strided(start, shape, tuple(stride * width for stride in strides))


def place_of(part: numpy.ndarray, data: numpy.ndarray) -> Attrs:
    """The attributes of the window of `data` that one of NumPy's views of it is."""
    offset = part.ctypes.data - data.ctypes.data
    return whole(part)._replace(offset=offset).relative_to(whole(data))


def _distances(x: Tensor, offset: int, shape: Shape, strides: Strides) -> Tensor:
    total = full.beside(x, shape=(), value=offset, dtype=INT64)
    for axis, (length, stride) in enumerate(zip(shape, strides, strict=True)):
        total = total + along(iota.beside(x, length=length) * stride, axis, len(shape))
    return total


def _positions(
    x: Tensor, outer: Shape, *, offset: int, shape: Shape, strides: Strides, within: Strides | None
) -> Tensor:
    """Where each element of the window is in the flattened array, which has the shape `outer`."""
    if within is None or 0 in shape:
        return _distances(x, offset, shape, strides)
    low, high = extent(outer, within)
    serials = reshape(iota.beside(x, length=math.prod(outer)), shape=outer)
    places = _distances(x, -low, outer, within)
    memory = setitem(zeros((high - low + 1,), serials), serials, places, key=(ARRAY,))
    return take(memory, _distances(x, offset - low, shape, strides), axis=0)


def _flat(x: Tensor) -> Tensor:
    return reshape(x, shape=(math.prod(x.shape),))


def _gathered(x: Tensor, **place: Any) -> Tensor:
    return take(_flat(x), _positions(x, x.shape, **place), axis=0)


def _scattered(x: Tensor, part: Tensor, **place: Any) -> Tensor:
    positions = _positions(x, x.shape, **place)
    return reshape(setitem(_flat(x), part, positions, key=(ARRAY,)), shape=x.shape)


@primitive(
    infer=lambda x, *, shape, **_place: TensorType(shape, x.dtype),
    decompose=_gathered,
    view=_restrided,
    takes_device_data=True,
)
def window(x: Tensor, **place: Any) -> Tensor:
    if type(x) is not numpy.ndarray or place["within"] is not None:
        return _gathered(x, **place)
    return _restrided(contiguous(x), **place).copy()


def _spread(g: Tensor, _out: Tensor, _x: Tensor, **place: Any) -> Tensor:
    if not may_overlap(place["shape"], place["strides"]):
        return splice(zeros(_x.shape, g), g, **place)
    positions, size = _positions(g, _x.shape, **place), math.prod(_x.shape)
    return reshape(embed(g, positions, key=(ARRAY,), shape=(size,)), shape=_x.shape)


window.derive(_spread)
window.sample(real(4, 6), offset=19, shape=(2, 3), strides=(2, -6), within=None)
window.sample(real(4, 6), offset=1, shape=(5, 3), strides=(1, 1), within=(1, 4))


@primitive(infer=lambda x, _part, **_place: x, decompose=_scattered, takes_device_data=True)
def splice(x: Tensor, part: Tensor, **place: Any) -> Tensor:
    """`x` with `part` in the place of a window, whose elements do not overlap."""
    if type(x) is not numpy.ndarray or place["within"] is not None:
        return _scattered(x, part, **place)
    _restrided(x := x.copy(), **place)[...] = part
    return x


window.put_back = splice
splice.derive(
    lambda g, _out, _x, _part, **place: splice(g, zeros(_part.shape, g), **place),
    lambda g, _out, _x, _part, **place: window(g, **place),
)
splice.sample(real(4, 6), real(2, 3), offset=19, shape=(2, 3), strides=(2, -6), within=None)
splice.sample(real(4, 6), real(3), offset=1, shape=(3,), strides=(5,), within=(1, 4))


@primitive(view=lambda x, *, dtype: x.view(dtype))
def reinterpret(x: Tensor, *, dtype: DType) -> Tensor:
    """The same bytes as numbers of another type, more or fewer along the last axis."""
    return contiguous(x).view(dtype)


@reinterpret.infers
def _(x: TensorType, *, dtype: DType) -> TensorType:
    if dtype.itemsize == x.dtype.itemsize:
        return TensorType(x.shape, dtype)
    size = x.shape[-1] * x.dtype.itemsize if x.ndim else 1
    if not x.ndim or not may_equal(size % dtype.itemsize, 0):
        raise ArgumentError(f"the last axis must hold a whole number of {dtype}")
    return TensorType((*x.shape[:-1], size // dtype.itemsize), dtype)


def _regrouped(g: Tensor, _out: Tensor, _x: Tensor, *, dtype: DType) -> Tensor:
    """Only between complex numbers and pairs of real ones do the bytes keep their meaning."""
    kinds = {dtype.kind, _x.dtype.kind}
    if not kinds <= {"f", "c"} or numpy.finfo(dtype).bits != numpy.finfo(_x.dtype).bits:
        raise MissingGradientError(
            f"a view of {_x.dtype} as {dtype} has no gradient; use astype(), or detach() it"
        )
    return conjugated(reinterpret(conjugated(g), dtype=_x.dtype))


reinterpret.derive(_regrouped)
reinterpret.put_back = lambda x, part, *, dtype: reinterpret(part, dtype=x.dtype)
reinterpret.sample(integers(3, 4), dtype=INT32)


real_part.put_back = lambda x, part: complex_of(part, imaginary_part(x))
imaginary_part.put_back = lambda x, part: complex_of(real_part(x), part)
