"""A kernel together with the memory and sizes that one use of it works on."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opgraft._codegen.kernels import Argument, Extent, Kernel, Strides
from opgraft._core.dim import Size, is_at_least
from opgraft._graph.ir import Node, Value
from opgraft._passes.views import View

_FAR = 512


class Operand(NamedTuple):
    storage: Value
    offset: Size
    is_written: bool
    # The storage is the task's rows one after another, and each row of work stays in its own.
    by_rows: bool


@dataclass(eq=False)
class Task:
    kernel: Kernel
    operands: Sequence[Operand]
    sizes: Sequence[Size]
    rows: Size
    cost: Size  # Of one row, in multiply-adds of single elements or their equivalent.
    nodes: Sequence[Node]
    granule: int = 1  # It runs best on a multiple of this many rows,
    appetite: int = 1  # and on at least so many at a time.
    result: View | None = None  # Its first operand, channels last, if it can take an epilogue.


class Arguments:
    """Collects the run-time sizes of a kernel while it is described."""

    def __init__(self) -> None:
        self.sizes: list[Size] = []

    def extent(self, size: Size) -> Extent:
        return size if isinstance(size, int) else self._passed(size)

    def far(self, size: Size) -> Extent:
        """A size that is too large to matter to the code, and so need not make another kernel."""
        return self._passed(size) if isinstance(size, int) and size > _FAR else self.extent(size)

    def _passed(self, size: Size) -> Argument:
        if size not in self.sizes:
            self.sizes.append(size)
        return Argument(self.sizes.index(size))

    def extents(self, sizes: Iterable[Size]) -> Strides:
        return tuple(map(self.extent, sizes))


def whole(view: View, *, is_written: bool = False) -> Operand:
    """`view` as an operand of which each row of a task may use any part."""
    return Operand(view.storage, view.offset, is_written, False)


def operand_of(
    view: View, row_axis: int | None, *, is_written: bool = False, reach: Size = 0
) -> Operand:
    """`view` as the operand of a task whose rows run along `row_axis`.

    `reach` is how much further a looked-up position can take an address.
    """
    by_rows = row_axis is None  # The task is all one row.
    if row_axis is not None:
        rows, stride = view.shape[row_axis], view.strides[row_axis]
        inner = [
            pair
            for axis, pair in enumerate(zip(view.shape, view.strides, strict=True))
            if axis != row_axis
        ]
        last = view.offset + reach + sum((length - 1) * step for length, step in inner)
        by_rows = (
            rows * stride == math.prod(view.storage.shape)
            and all(is_at_least(step, 0) for _, step in inner)
            and is_at_least(reach, 0)
            and is_at_least(view.offset, 0)
            and is_at_least(stride - 1, last)
        )
    return Operand(view.storage, view.offset, is_written, by_rows)
