"""What a routine does, in order. Control flow is structured: a way out of a loop is a flag."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

from opgraft._core.op import Op
from opgraft._core.process.locks import cached_property
from opgraft._core.types import Attrs, DType, leaves
from opgraft._loops.expressions import Expr, Index, Load, Memory, product, range_of, union

Memories = dict[Memory, None]


def read_by(exprs: Iterable[Expr]) -> Memories:
    return union((load.memory for load in expr.loads) for expr in exprs)


class Statement:
    """It must not be changed once anything has been asked of it."""

    @property
    def blocks(self) -> Sequence[Block]:
        return ()

    @property
    def declared(self) -> Sequence[Memory]:
        """What lives from here to the end of the block."""
        return ()

    def with_blocks(self, change: Callable[[Block], Block]) -> Statement:
        return self

    def own_reads(self) -> Memories:
        return read_by(length for memory in self.declared for length in memory.shape)

    def own_writes(self) -> Iterable[Memory]:
        return ()

    @cached_property
    def reads(self) -> Memories:
        return union([self.own_reads(), *(x.reads for block in self.blocks for x in block)])

    @cached_property
    def writes(self) -> Memories:
        return union([self.own_writes(), *(x.writes for block in self.blocks for x in block)])


Block = list[Statement]


@dataclass(eq=False)
class Allocate(Statement):
    """Its elements are undefined."""

    memory: Memory

    @property
    def declared(self) -> Sequence[Memory]:
        return [self.memory]


@dataclass(eq=False)
class Reserve(Statement):
    """A vector whose length is a variable has grown. It keeps its elements."""

    memory: Memory

    def own_reads(self) -> Memories:
        return read_by(self.memory.shape)

    def own_writes(self) -> Iterable[Memory]:
        return [self.memory]


def neutral_for(combine: Op, dtype: DType) -> Any:
    low, high = (-math.inf, math.inf) if dtype.kind == "f" else range_of(dtype)
    zero = complex(-0.0, -0.0) if dtype.kind == "c" else -0.0
    return {"add": zero, "multiply": 1, "maximum": low, "minimum": high}[combine.name]


class Store(NamedTuple):
    target: Load
    value: Expr
    combine: Op | None = None  # What joins the value to the old one, in any order.

    def mapped(self, change: Callable[[Expr], Expr]) -> Store:
        target = self.target.with_parts(list(map(change, self.target.parts)))
        return Store(target, change(self.value), self.combine)


@dataclass(eq=False)
class Sweep(Statement):
    """For each position along the `axes`: make the checks, compute all values, and store them.

    No position depends on another, so they may be taken in any order or all at once. A check that
    fails ends the routine. Without axes this is a plain assignment.
    """

    axes: Sequence[Index]
    stores: Sequence[Store]
    checks: Sequence[Expr] = ()

    @property
    def size(self) -> Expr:
        return product(axis.extent for axis in self.axes)

    @cached_property
    def operands(self) -> list[Expr]:
        """All that is computed for a position."""
        places = (part for store in self.stores for part in store.target.parts)
        return [*self.checks, *(store.value for store in self.stores), *places]

    @cached_property
    def loads(self) -> dict[Load, None]:
        return union(expr.loads for expr in self.operands)

    @property
    def accesses(self) -> list[Load]:
        return [*self.loads, *(store.target for store in self.stores)]

    @cached_property
    def frame(self) -> Memories:
        """What says how far the axes go, and how the memory is laid out."""
        lengths = (length for x in self.accesses for length in x.memory.shape[1:])
        return read_by([*(axis.extent for axis in self.axes), *lengths])

    def own_reads(self) -> Memories:
        return union([read_by(self.operands), self.frame])

    def own_writes(self) -> Iterable[Memory]:
        return (store.target.memory for store in self.stores)

    def mapped(self, change: Callable[[Expr], Expr]) -> Sweep:
        stores = [store.mapped(change) for store in self.stores]
        return Sweep(self.axes, stores, list(map(change, self.checks)))

    def covers(self, store: Store) -> bool:
        """Whether the store goes to each element of its memory once, at its own position."""
        shape, position = store.target.memory.shape, store.target.parts
        pairs = zip(position, shape, strict=True)
        moving = [(x, n) for x, n in pairs if not (x.bounds == (0, 0) and n.bounds == (1, 1))]
        return store.target.half is None and moving == [(axis, axis.extent) for axis in self.axes]


class Move(Sweep):
    """A copy of all of a memory whose contents are then dead. The two may swap places instead."""


@dataclass(eq=False)
class Loop(Statement):
    """The body for each `index` from `start` up to `stop`, for as long as `going` is true."""

    index: Index
    start: Expr
    stop: Expr
    body: Block
    going: Expr | None = None
    is_reversed: bool = False

    @property
    def blocks(self) -> Sequence[Block]:
        return [self.body]

    def with_blocks(self, change: Callable[[Block], Block]) -> Statement:
        return replace(self, body=change(self.body))

    def own_reads(self) -> Memories:
        return read_by([self.start, self.stop, *filter(None, [self.going])])


@dataclass(eq=False)
class If(Statement):
    condition: Expr
    then: Block
    otherwise: Block

    @property
    def blocks(self) -> Sequence[Block]:
        return self.then, self.otherwise

    def with_blocks(self, change: Callable[[Block], Block]) -> Statement:
        return If(self.condition, change(self.then), change(self.otherwise))

    def own_reads(self) -> Memories:
        return read_by([self.condition])


@dataclass(eq=False)
class Call(Statement):
    """An op on whole arrays, with its own gradient. Unless it is expanded it runs in Python."""

    op: Op
    inputs: Sequence[Memory]
    outputs: Sequence[Memory]
    attrs: Attrs  # A size among them may be an expression.
    lengths: Sequence[Memory] = ()  # It sets these variables to the outputs' unknown lengths.

    @property
    def declared(self) -> Sequence[Memory]:
        return *self.lengths, *self.outputs

    @property
    def sizes(self) -> list[Expr]:
        return [leaf for leaf in leaves(self.attrs) if isinstance(leaf, Expr)]

    def own_reads(self) -> Memories:
        lengths = (length for memory in (*self.inputs, *self.outputs) for length in memory.shape)
        known = (x for x in read_by([*self.sizes, *lengths]) if x not in self.lengths)
        return union([self.inputs, known])

    def own_writes(self) -> Iterable[Memory]:
        return self.declared


@dataclass(frozen=True, eq=False)
class Routine:
    """A function of arrays. It only reads its inputs, and its body declares its outputs.

    A length of an input is a constant, or a variable that the caller sets.
    """

    inputs: Sequence[Memory]
    outputs: Sequence[Memory]
    body: Block

    def lengths(self) -> dict[Memory, tuple[int, int]]:
        """Those variables, each with the position of an input and an axis of that."""
        return {
            cast(Load, length).memory: (position, axis)
            for position, memory in enumerate(self.inputs)
            for axis, length in enumerate(memory.shape)
            if length.loads
        }

    @property
    def results(self) -> Memories:
        """What is read at the end."""
        return union([self.outputs, *(read_by(memory.shape) for memory in self.outputs)])


def walk(block: Iterable[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in statement.blocks:
            yield from walk(inner)


def format_block(block: Block, indent: str = "  ") -> str:
    lines = []
    for statement in block:
        inner = [format_block(each, indent + "  ") for each in statement.blocks]
        lines += [indent + _heading(statement), *filter(None, inner[:1])]
        lines += [f"{indent}else:\n{text}" for text in inner[1:] if text]
    return "\n".join(lines)


def _heading(statement: Statement) -> str:
    match statement:
        case Allocate(memory) | Reserve(memory):
            return (
                f"{type(statement).__name__.lower()} {memory}: {memory.dtype}{list(memory.shape)}"
            )
        case Sweep(axes, stores, checks):
            steps = [f"check {check}" for check in checks]
            steps += (f"{to} {combine or ''}= {value}" for to, value, combine in stores)
            steps += ["(a move)"] * isinstance(statement, Move)
            return "".join(f"each {axis} < {axis.extent}: " for axis in axes) + "; ".join(steps)
        case Loop(index, start, stop, _, going, is_reversed):
            order = " reversed" * is_reversed + (f" while {going}" if going else "")
            return f"for {index} in {start}..{stop}{order}:"
        case If(condition):
            return f"if {condition}:"
        case Call(op, inputs, outputs):
            return f"{list(outputs)} = {op}{tuple(inputs)}"
    return repr(statement)
