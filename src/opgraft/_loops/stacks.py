"""Keeping values for the way back. A stack is a routine's own memory, and so is differentiable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from opgraft._core.types import DType
from opgraft._loops.builder import LARGEST_SIZE, Builder, positions_in
from opgraft._loops.expressions import Expr, Index, Load, Memory, flattened, product, whole
from opgraft._loops.statements import Block, Store, Sweep


class Elements(NamedTuple):
    """Those that an access reaches as the axes run."""

    axes: Sequence[Index]
    element: Load

    @staticmethod
    def of(memory: Memory) -> Elements:
        axes, position = positions_in(memory.shape)
        return Elements(axes, memory.at(*position))

    @property
    def size(self) -> Expr:
        return product(axis.extent for axis in self.axes)

    @property
    def bytes(self) -> Expr:
        return self.size * self.element.dtype.itemsize


class Stacks:
    """One for each dtype."""

    def __init__(self, declarations: Block) -> None:
        self._declarations = Builder(declarations)
        self._stacks: dict[DType, tuple[Memory, Load]] = {}

    @property
    def tops(self) -> list[Load]:
        return [top for _, top in self._stacks.values()]

    @property
    def bytes(self) -> Expr:
        return sum((top * dtype.itemsize for dtype, (_, top) in self._stacks.items()), whole(0))

    def push(self, b: Builder, parts: Sequence[Elements]) -> None:
        for dtype in dict.fromkeys(part.element.dtype for part in parts):
            (memory, top), own = self._stack(dtype), [x for x in parts if x.element.dtype == dtype]
            b.reserve(memory, end := sum((part.size for part in own), top))
            start: Expr = top
            for part in own:
                b.block.append(Sweep(part.axes, [Store(_slot(memory, start, part), part.element)]))
                start += part.size
            b.assign(top, end)

    def pop(self, b: Builder, parts: Sequence[Elements]) -> None:
        """Undo a `push`. How many there are of each must not depend on any of them."""
        for dtype in dict.fromkeys(part.element.dtype for part in parts):
            (memory, top), own = self._stack(dtype), [x for x in parts if x.element.dtype == dtype]
            b.assign(top, top - sum((part.size for part in own), whole(0)))
            start: Expr = top
            for part in own:
                b.block.append(Sweep(part.axes, [Store(part.element, _slot(memory, start, part))]))
                start += part.size

    def push_whole(self, b: Builder, memories: Sequence[Memory]) -> None:
        """Variables go last, since they may say how long the arrays are."""
        self.push(b, [Elements.of(memory) for memory in memories if memory.shape])
        self.push(b, [Elements.of(memory) for memory in memories if not memory.shape])

    def pop_variables(self, b: Builder, memories: Sequence[Memory]) -> None:
        self.pop(b, [Elements.of(memory) for memory in memories if not memory.shape])

    def pop_arrays(self, b: Builder, memories: Sequence[Memory]) -> None:
        self.pop(b, [Elements.of(memory) for memory in memories if memory.shape])

    def _stack(self, dtype: DType) -> tuple[Memory, Load]:
        if dtype not in self._stacks:
            b = self._declarations
            self._stacks[dtype] = b.growing(dtype), b.variable(whole(0), (0, LARGEST_SIZE))
        return self._stacks[dtype]


def _slot(memory: Memory, start: Expr, part: Elements) -> Load:
    return memory.at(start + flattened(part.axes, [axis.extent for axis in part.axes]))
