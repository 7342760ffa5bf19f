"""Writing a routine's statements. Each array op gets memory of its own, for fusion to remove."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy

from opgraft._core.errors import ArgumentError
from opgraft._core.op import Op
from opgraft._core.types import INT64, DType
from opgraft._loops.expressions import (
    Bounds,
    Constant,
    Expr,
    Index,
    Load,
    Memory,
    constant,
    static,
    whole,
)
from opgraft._loops.statements import Allocate, Block, If, Loop, Reserve, Statement, Store, Sweep
from opgraft._loops.views import Position, View
from opgraft._ops.elementwise import astype, equal, maximum

LARGEST_SIZE = 2**48  # Sums of a few sizes and positions then cannot wrap.
Element = Callable[[Position], Expr]


class Gap(Statement):
    """A place in a block, to be filled once it is known what must go there."""

    def __init__(self) -> None:
        self.body: Block = []


def finished(block: Block) -> Block:
    """Without its gaps."""
    result: Block = []
    for statement in block:
        is_gap = isinstance(statement, Gap)
        result += finished(statement.body) if is_gap else [statement.with_blocks(finished)]  # type: ignore[attr-defined]
    return result


def positions_in(shape: Sequence[Expr]) -> tuple[list[Index], list[Expr]]:
    """The axes of a sweep over a shape, and the position that they stand for."""
    position = [whole(0) if static(length) == 1 else Index(length) for length in shape]
    return [x for x in position if isinstance(x, Index)], position


class Builder:
    def __init__(self, block: Block | None = None) -> None:
        self.block: Block = [] if block is None else block  # The one being written.

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        before, self.block = self.block, block
        try:
            yield
        finally:
            self.block = before

    def gap(self) -> Block:
        self.block.append(gap := Gap())
        return gap.body

    # Single values.

    def variable(self, initial: Expr, bounds: Bounds | None = None) -> Load:
        variable = self.array((), initial.dtype, bounds).at()
        self.assign(variable, initial)
        return variable

    def let(self, value: Expr) -> Expr:
        """The value as it is now, whatever is written later."""
        return value if type(value) is Constant else self.variable(value, value.bounds)

    def assign(self, target: Load, value: Expr | int, combine: Op | None = None) -> None:
        given = value if isinstance(value, Expr) else constant(value, target.dtype)
        self.block.append(Sweep((), [Store(target, astype(given, target.dtype), combine)]))

    def check(self, condition: Expr) -> None:
        if static(condition) is not True:
            self.block.append(Sweep((), (), [condition]))

    def bounded(self, number: Expr, low: int = -LARGEST_SIZE, high: int = LARGEST_SIZE) -> Expr:
        """An integer, checked to lie in a range."""
        if low <= number.low and number.high <= high:
            return whole(number)
        self.check(number <= min(high, number.high))
        self.check(number >= max(low, number.low))
        bounds = max(low, number.low), min(high, number.high)
        return self.variable(whole(number), bounds if bounds[0] <= bounds[1] else (low, low))

    # Control flow.

    @contextmanager
    def loop(self, count: Expr | int) -> Iterator[Index]:
        self.block.append(loop := Loop(index := Index(count), whole(0), index.extent, []))
        with self.inside(loop.body):
            yield index

    @contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        self.block.append(branch := If(condition, [], []))
        with self.inside(branch.then):
            yield

    def in_order(self, shape: Sequence[Expr], step: Callable[[Position], None]) -> None:
        """`step` for each position, one after the other."""
        if not shape:
            step([])
            return
        with self.loop(shape[0]) as first:
            self.in_order(shape[1:], lambda rest: step([first, *rest]))

    # Arrays.

    def array(
        self, shape: Sequence[Expr | int], dtype: DType, bounds: Bounds | None = None
    ) -> View:
        self.block.append(Allocate(memory := Memory(shape, dtype, bounds)))
        return View(memory)

    def growing(self, dtype: DType) -> Memory:
        """An empty vector, for `reserve`."""
        length = self.variable(whole(0), (0, LARGEST_SIZE))
        return self.array([length], dtype).memory

    def reserve(self, memory: Memory, count: Expr) -> None:
        (length,) = memory.shape
        assert isinstance(length, Load)
        with self.when(count > length):
            self.assign(length, maximum(count, length + length // 2))
            self.block.append(Reserve(memory))

    def sweep(self, shape: Sequence[Expr], store: Callable[[Position], Store]) -> None:
        axes, position = positions_in(shape)
        self.block.append(Sweep(axes, [store(position)]))

    def check_each(self, shape: Sequence[Expr], condition: Element) -> None:
        axes, position = positions_in(shape)
        if static(check := condition(position)) is not True:
            self.block.append(Sweep(axes, (), [check]))

    def computed(self, shape: Sequence[Expr], element: Element) -> View:
        axes, position = positions_in(shape)
        value = element(position)
        result = self.array(shape, value.dtype)
        self.block.append(Sweep(axes, [Store(result.at(*position), value)]))
        return result

    def filled(self, shape: Sequence[Expr], value: Expr) -> View:
        return self.computed(shape, lambda _: value)

    def copy(self, source: View, dtype: DType | None = None) -> View:
        return self.computed(source.shape, lambda x: astype(source.at(*x), dtype or source.dtype))

    def transfer(self, target: View, source: View, combine: Op | None = None) -> None:
        """Store an array that broadcasts to `target`, and is on other memory."""
        self.fit(source.shape, target.shape)
        self.sweep(
            target.shape,
            lambda x: Store(target.at(*x), astype(source.spread(x), target.dtype), combine),
        )

    def constants(self, data: numpy.ndarray) -> View:
        if data.size == 1:
            return self.filled(list(map(whole, data.shape)), constant(data.item(), data.dtype))
        return View(Memory(data.shape, data.dtype, data=numpy.ascontiguousarray(data)))

    # Shapes. A length that is 1 only at run time does not broadcast here; the check fails.

    def same(self, *lengths: Expr) -> Expr:
        """One of several lengths that must be equal."""
        first, *others = sorted(dict.fromkeys(lengths), key=lambda n: n.high - n.low)
        for other in others:
            if static(is_equal := equal(first, other)) is False:
                raise ArgumentError(f"the lengths {first} and {other} differ")
            self.check(is_equal)
        return first

    def broadcast(self, *shapes: Sequence[Expr]) -> list[Expr]:
        ndim = max(map(len, shapes), default=0)
        columns: Any = zip(*((whole(1),) * (ndim - len(x)) + tuple(x) for x in shapes), strict=True)
        return [self.same(*[n for n in column if static(n) != 1] or column) for column in columns]

    def fit(self, shape: Sequence[Expr], goal: Sequence[Expr]) -> None:
        """Check that a shape broadcasts to another."""
        if len(shape) > len(goal):
            raise ArgumentError(f"{len(shape)} axes cannot be broadcast to {len(goal)}")
        for length, wanted in zip(reversed(shape), reversed(goal), strict=False):
            if static(length) != 1:
                self.same(length, wanted)

    def size(self, length: Expr | int) -> Expr:
        return self.bounded(whole(length), 0)


def unknown_length() -> Memory:
    return Memory((), INT64, (0, LARGEST_SIZE))
