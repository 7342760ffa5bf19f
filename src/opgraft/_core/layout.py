"""Where an array's elements lie in a block of memory."""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from numpy import ndarray, ones

from opgraft._core.types import Attrs, DType, Shape

_REMEMBERED = 256
_word_at, _HEADER_BYTES = ctypes.c_size_t.from_address, object.__basicsize__


class Layout(NamedTuple):
    """The element at an index lies `offset + dot(index, strides)` bytes into contiguous memory."""

    shape: Shape
    dtype: DType
    offset: int
    strides: tuple[int, ...]
    is_contiguous: bool  # In C order.
    is_writable: bool

    def within(self, memory: Any) -> Any:
        """The elements, as a view of raw data."""
        if type(memory) is ndarray:
            return ndarray(self.shape, self.dtype, memory, self.offset, self.strides)
        return memory.view(self)

    @property
    def may_overlap(self) -> bool:
        return may_overlap(self.shape, self.strides, self.dtype.itemsize)

    def relative_to(self, base: Layout) -> Attrs:
        """The attributes of the `window` op that takes these elements from those of `base`."""
        offset = self.offset - base.offset if 0 not in self.shape else 0
        own, outer = (
            [0 if n < 2 else stride for n, stride in zip(x.shape, x.strides, strict=True)]
            for x in (self, base)
        )
        unit = math.gcd(self.dtype.itemsize, offset, *own, *outer)
        return {
            "offset": offset // unit,
            "shape": self.shape,
            "strides": tuple(stride // unit for stride in own),
            "within": None if base.is_contiguous else tuple(stride // unit for stride in outer),
        }


def whole(data: Any) -> Layout:
    """The layout of NumPy's or CuPy's array in memory that begins with its first element."""
    return Layout(data.shape, data.dtype, 0, data.strides, data.flags.c_contiguous, True)


def layout_in(memory: Any, view: Any, is_writable: bool = True) -> Layout | None:
    """Where NumPy's or CuPy's array lies in another, or None if it lies elsewhere."""
    offset = 0 if not view.size else address(view) - address(memory)
    if offset and not 0 < offset < memory.nbytes:
        return None
    fields = view.shape, view.dtype, offset, view.strides, view.flags.c_contiguous, is_writable
    return tuple.__new__(Layout, fields)  # Skips a Python call.


def address(data: Any) -> int:
    """NumPy's C struct has it first, and its Python attributes take ten times as long."""
    if isinstance(data, ndarray):
        return _word_at(id(data) + _HEADER_BYTES).value
    return data.data.ptr


def memory_order(shape: Shape, strides: Sequence[int]) -> tuple[int, ...]:
    """The axes from the longest step in memory to the shortest. One of length 1 stays in place."""
    moving = [axis for axis, length in enumerate(shape) if length != 1]
    ranked = iter(sorted(moving, key=lambda axis: -abs(strides[axis])))
    return tuple(axis if length == 1 else next(ranked) for axis, length in enumerate(shape))


def miniature(order: Sequence[int], is_single: Sequence[bool] = ()) -> ndarray:
    """A tiny array whose axes lie in that order, to ask NumPy how it would lay out a result."""
    lengths = [1 if is_single and is_single[axis] else 2 for axis in order]
    return ndarray(lengths, bool).transpose(inverse_permutation(order))


@functools.lru_cache(_REMEMBERED)
def order_of_selection(order: tuple[int, ...], key: tuple[Any, ...]) -> tuple[int, ...]:
    """That of what NumPy selects with arrays from an array in `order`.

    In `key`, ":" is any slice, 0 any integer, and an array its number of axes and its dtype.
    """
    parts = (
        ones((2,) * x[0], x[1]) if type(x) is tuple else slice(None) if x == ":" else x for x in key
    )
    chosen = miniature(order)[tuple(parts)]
    return memory_order(chosen.shape, chosen.strides)


def inverse_permutation(axes: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


def extent(shape: Shape, strides: Sequence[int]) -> tuple[int, int]:
    """How far the lowest and the highest element lie from the first."""
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    return sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)


def may_overlap(shape: Shape, strides: Sequence[int], itemsize: int = 1) -> bool:
    """False only if each element has memory of its own."""
    covered = itemsize
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)):
        if length > 1 and stride < covered:
            return 0 not in shape
        covered += (length - 1) * stride
    return False
