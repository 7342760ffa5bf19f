"""Arrays in a routine: a memory, and where in it each position of the array lies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum

from opgraft._core.layout import inverse_permutation
from opgraft._core.types import DType
from opgraft._loops.expressions import (
    Expr,
    Load,
    Memory,
    flattened,
    next_serial,
    product,
    static,
    unflattened,
    whole,
)

Position = Sequence[Expr]


class Order(IntEnum):
    """How NumPy would have laid an array out, which decides whether `reshape` copies."""

    PACKED = 0  # In C order, without gaps.
    ROWS = 1  # In C order.
    UNKNOWN = 2


class View:
    __slots__ = ("_place", "is_writable", "memory", "order", "ranks", "serial", "shape")

    def __init__(
        self,
        memory: Memory,
        shape: Sequence[Expr] | None = None,
        place: Callable[[Position], Position] | None = None,
        order: Order = Order.PACKED,
        is_writable: bool = True,
    ) -> None:
        """By default it is the whole memory."""
        self.memory, self.shape = memory, memory.shape if shape is None else tuple(shape)
        self._place, self.order, self.is_writable = place, order, is_writable
        self.serial = next_serial()
        # Those of its axes in NumPy's memory, unless it depends on the way that the call took.
        self.ranks: Sequence[int] | None = range(self.ndim)

    @property
    def dtype(self) -> DType:
        return self.memory.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Expr:
        return product(self.shape)

    @property
    def is_whole(self) -> bool:
        return self._place is None

    @property
    def axes(self) -> tuple[int, ...] | None:
        """Those of NumPy's array as they lie in memory, from the outermost."""
        if self.ranks is None:
            return None
        return tuple(sorted(range(self.ndim), key=self.ranks.__getitem__))

    def laid_out(self, axes: Sequence[int] | None) -> View:
        """Note that NumPy's array has its axes in that order in memory."""
        if self.ndim > 1:
            self.ranks = axes and inverse_permutation(axes)
            self.order = self.order if axes and list(axes) == sorted(axes) else Order.UNKNOWN
        return self

    def at(self, *position: Expr | int) -> Load:
        given = list(map(whole, position))
        return self.memory.at(*(given if self._place is None else self._place(given)))

    def moved(
        self, shape: Sequence[Expr], place: Callable[[Position], Position], order: Order
    ) -> View:
        """A view whose element at a position is that of this one at `place(position)`."""
        view = View(
            self.memory,
            shape,
            lambda position: self.at(*place(position)).parts,
            max(self.order, order),
            self.is_writable,
        )
        if view.order is Order.UNKNOWN and view.ndim > 1:
            view.ranks = self.ranks and list(_ranks_after(place, self.ranks, view.ndim))
        return view

    def protected(self) -> View:
        view = View(self.memory, self.shape, self._place, self.order, is_writable=False)
        return view.laid_out(self.axes)

    def spread(self, position: Position) -> Load:
        """The element that is broadcast to a position of a larger array."""
        pairs = zip(position[len(position) - self.ndim :], self.shape, strict=True)
        return self.at(*(0 if static(length) == 1 else index for index, length in pairs))

    def broadcast_to(self, shape: Sequence[Expr]) -> View:
        order = max(self.order, Order.ROWS)
        return View(self.memory, shape, lambda x: self.spread(x).parts, order, is_writable=False)

    def transposed(self, axes: Sequence[int]) -> View:
        order = Order.PACKED if list(axes) == sorted(axes) else Order.UNKNOWN
        return self.moved(
            [self.shape[axis] for axis in axes],
            lambda position: [position[axes.index(axis)] for axis in range(self.ndim)],
            order,
        )

    def reshaped(self, shape: Sequence[Expr]) -> View:
        """The same elements in C order. The sizes must agree."""
        old, new = ([n for n in each if static(n) != 1] for each in (self.shape, shape))
        kept = 0  # Leading axes that stay as they are need no arithmetic.
        while kept < min(len(old), len(new)) and old[kept] is new[kept]:
            kept += 1

        def place(position: Position) -> Position:
            moving = [x for x, n in zip(position, shape, strict=True) if static(n) != 1]
            rest = unflattened(flattened(moving[kept:], new[kept:]), old[kept:])
            supply = iter([*moving[:kept], *rest])
            return [whole(0) if static(n) == 1 else next(supply) for n in self.shape]

        return self.moved(shape, place, Order.PACKED)

    def narrowed(self, axis: int, start: Expr, length: Expr) -> View:
        def place(position: Position) -> Position:
            return [x + start if each == axis else x for each, x in enumerate(position)]

        shape = [length if each == axis else n for each, n in enumerate(self.shape)]
        return self.moved(shape, place, Order.ROWS if axis else Order.PACKED)


def _ranks_after(
    place: Callable[[Position], Position], ranks: Sequence[int], ndim: int
) -> Iterator[int]:
    """For each axis of a view, the rank of the axis on which a step along it moves."""
    origin = place([whole(0)] * ndim)
    for axis in range(ndim):
        step = place([whole(int(each == axis)) for each in range(ndim)])
        moves = zip(ranks, origin, step, strict=True)
        yield min((rank for rank, one, other in moves if one is not other), default=-1)
