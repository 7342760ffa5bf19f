"""What a region does to memory, before it is fused, and the list in which that is collected."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from opgraft._codegen.kernels import Machine
from opgraft._codegen.tasks import Task
from opgraft._codegen.transposing import is_crosswise, transposing_task
from opgraft._core.dim import Size, is_at_least, is_static
from opgraft._core.types import DType, Shape, TensorType, broadcast_shapes
from opgraft._graph.ir import Node, Value, placeholder
from opgraft._ops import reduce
from opgraft._ops.create import full, iota
from opgraft._passes.views import View

_WORTH_SPLITTING = 16  # Elements in a row, for a reduction to take each row on its own first.
_LARGE_ROW = 1 << 16


class Indirection(NamedTuple):
    """The axis along which a statement's last operand gives positions."""

    stride: Size
    length: Size
    are_distinct: bool = False  # No position occurs twice.


class Padding(NamedTuple):
    """The array that a window slides over, and what is read beyond its edges."""

    image: View
    fill: Any


@dataclass(eq=False)
class Statement:
    """`target = op(*operands)` at every index of a shape, which all the views have.

    With `combine`, results that meet in one element of the target are folded by that op. A
    "gather" reads its first operand, and a "scatter" adds it to the target, at a further offset.
    A "window" reads its first operand only where its second is true.
    """

    node: Node
    op: str
    dtype: DType
    target: View
    operands: Sequence[View]
    combine: str | None = None
    reduced: tuple[int, ...] = ()
    indirection: Indirection | None = None
    padding: Padding | None = None

    def __post_init__(self) -> None:
        """Drop the axes of length 1, so that more statements have the same shape."""
        if 1 not in self.target.shape:
            self.reduced = tuple(sorted(self.reduced))
            return
        axes = [axis for axis, n in enumerate(self.target.shape) if n != 1]
        self.reduced = tuple(new for new, axis in enumerate(axes) if axis in self.reduced)
        self.target = self.target.transpose(tuple(axes))
        self.operands = [view.transpose(tuple(axes)) for view in self.operands]

    @property
    def is_sum_of_one_float(self) -> bool:
        is_folded = bool(self.reduced) or self.indirection is not None
        return self.combine == "add" and self.dtype.kind == "f" and not is_folded


@dataclass(eq=False)
class Multiplication:
    """`target = a @ b + addend`, with the operands in that order and one batch shape."""

    nodes: list[Node]
    target: View
    operands: Sequence[View]
    is_streamed: bool = False  # `b` is read once, as it lies.


class Assumptions(NamedTuple):
    """What a plan may count on."""

    steady: Collection[Value] = ()  # The values that seldom change between runs.
    takes_shortcuts: bool = False
    has_few_rows: bool = False  # Where a product with a large matrix has a variable number.


Work = Statement | Multiplication | Task


def lets_zero_win(node: Node) -> bool:
    """Whether a product or a convolution is one of the chain rule's."""
    return bool(node.attrs.get("zero_wins"))


def multiplier(node: Node) -> str:
    """The elementwise op that gives the terms of a product or a convolution."""
    return "times" if lets_zero_win(node) else "multiply"


def is_computed(storage: Value) -> bool:
    """Whether the elements follow from their positions, so that they need no memory."""
    return storage.node.op is full or storage.node.op is iota


def temporary(shape: Shape, dtype: DType) -> View:
    return View.of(placeholder(TensorType(shape, dtype)))


def filled(value: Any, dtype: DType) -> View:
    return View.of(Node(full, (), {"shape": (), "value": value, "dtype": dtype}).output)


def counting(shape: Shape, steps: Sequence[Size], start: Size = 0) -> View:
    """`start + dot(index, steps)` at each index."""
    return View(Node(iota, (), {"length": 0}).output, shape, tuple(steps), start)


class Agenda:
    """A region's work in order. Each piece is put down to the present `node`."""

    node: Node

    def __init__(self, machine: Machine, assumed: Assumptions) -> None:
        self.machine, self.steady = machine, set(assumed.steady)
        self.takes_shortcuts, self.has_few_rows = assumed.takes_shortcuts, assumed.has_few_rows
        self.work: list[Work] = []
        self.nonempty: list[Size] = []  # The work is right only if these are at least 1.
        self.overwritten: set[Value] = set()  # Some of their elements are written twice.
        self._copies: dict[View, View] = {}

    def emit(self, op: str, target: View, operands: Sequence[View], **fields: Any) -> None:
        spread = [view.broadcast_to(target.shape) for view in operands]
        statement = Statement(self.node, op, target.storage.dtype, target, spread, **fields)
        if statement.is_sum_of_one_float:  # Like any sum it starts from 0, which undoes a -0.
            term = self.compute(op, statement.dtype, *spread)
            self.emit("add", target, [term, filled(0, statement.dtype)])
        else:
            self.work.append(statement)

    def compute(self, op: str, dtype: DType, *operands: View, **fields: Any) -> View:
        target = temporary(broadcast_shapes(*(view.shape for view in operands)), dtype)
        self.emit(op, target, operands, **fields)
        return target

    def assign(self, target: View, source: View) -> None:
        if self._needs_turning(target, source):
            self.work.append(transposing_task(target, source, self.node, self.machine))
        else:
            self.emit("identity", target, [source])

    def copy(self, view: View) -> View:
        """`view` in contiguous memory of its own."""
        if view not in self._copies:
            self._copies[view] = temporary(view.shape, view.storage.dtype)
            self.assign(self._copies[view], view)
        return self._copies[view]

    def stored(self, view: View, *, contiguous: bool = False) -> View:
        """`view`, or a copy if its elements are not in memory as they must be."""
        is_usable = not is_computed(view.storage) and (not contiguous or view.is_contiguous())
        return view if is_usable else self.copy(view)

    def lengthwise(self, view: View) -> View:
        """`view`, or a copy if a loop along its last axis would have to gather its elements."""
        is_awkward = self._needs_turning(View.of(view.storage, view.shape), view)
        return self.copy(view) if is_awkward else view

    def _needs_turning(self, target: View, source: View) -> bool:
        is_stored = not is_computed(source.storage)
        return self.machine.has_vectors and is_stored and is_crosswise(target, source)

    def fold(self, combine: str, target: View, source: View, axes: Sequence[int]) -> None:
        """Reduce `source` into `target`, which has a length of 1 on those axes."""
        spread = target.broadcast_to(source.shape)
        self.emit("identity", spread, [source], combine=combine, reduced=tuple(axes))

    def folded(self, combine: str, source: View, axes: Sequence[int]) -> View:
        shape = reduce.reduced_shape(source.shape, tuple(axes), True)
        self.fold(combine, target := temporary(shape, source.storage.dtype), source, axes)
        return target

    def reduce(self, combine: str, target: View, source: View, axes: Sequence[int]) -> None:
        """`fold`, but each row first: that part runs on all threads, fused with what it reads."""
        long = [axis for axis, n in enumerate(source.shape) if n != 1]
        inner = tuple(axis for axis in axes if axis in long[1:])
        count = reduce.count(source.shape, inner)
        if inner and long[0] in axes and not (is_static(count) and count < _WORTH_SPLITTING):
            row = math.prod(source.shape[long[0] + 1 :])
            if len(inner) > 1 and inner[-1] != long[-1] and is_at_least(row, _LARGE_ROW):
                # Each vector of the last axis makes its own pass, so keep a pass within the cache.
                source = self.folded(combine, source, inner[-1:])
            source = self.folded(combine, source, inner)
        self.fold(combine, target, source, axes)
