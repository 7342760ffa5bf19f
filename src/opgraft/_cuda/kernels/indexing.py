"""Indexing. CuPy wraps a position that is out of range, and lets any write to one place win."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import cupy

from opgraft._core.op import Op
from opgraft._core.types import Shape, Tensor
from opgraft._cuda.kernels.attaching import Kernel, gpu_kernel_of
from opgraft._ops import gather, index
from opgraft._ops.gather import wrap_positions
from opgraft._ops.index import ALL, ARRAY, Key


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


@gpu_kernel_of(index.getitem)
def _(x: Tensor, *arrays: Tensor, key: Key) -> Tensor:
    return index.getitem.kernel(x, *_checked(arrays, x.shape, key), key=key)


@gpu_kernel_of(index.embed)
def _(part: Tensor, *arrays: Tensor, key: Key, shape: Shape) -> Tensor:
    return index.embed.kernel(part, *_checked(arrays, shape, key), key=key, shape=shape)


@gpu_kernel_of(index.setitem)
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
