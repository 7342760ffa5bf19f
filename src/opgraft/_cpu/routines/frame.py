"""A native function while it is being written: where things are, and their values."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy

from opgraft._core.types import INT32, INT64, DType
from opgraft._cpu.arithmetic import cast, compute
from opgraft._cpu.builder import Function, Pointer, Register, Variable
from opgraft._cpu.routines.protocol import FAILED, POLL, Word, words_at
from opgraft._loops.dependence import slope
from opgraft._loops.expressions import Apply, Constant, Expr, Index, Load, Memory, Sum
from opgraft._loops.halves import in_reals
from opgraft._ops import elementwise as ops

_FUEL = 1 << 24  # Steps between two looks for Ctrl-C: some milliseconds.


def element_of(memory: Memory) -> DType:
    """What it is addressed in."""
    return numpy.finfo(memory.dtype).dtype if memory.dtype.kind == "c" else memory.dtype


class Frame:
    def __init__(self, code: Function, words: Pointer, is_shared: bool = False) -> None:
        """If it `is_shared`, several threads run it at once."""
        self.code, self.words, self.is_shared = code, words, is_shared
        self.indices: dict[Index, Register] = {}
        self.addresses: dict[Memory, Pointer | Variable] = {}
        self.rooms: dict[Memory, int] = {}  # What has another number cannot be at the same address.
        self.stack_bytes = 0
        self._fuel = code.variable(_FUEL)

    def pointer(self, memory: Memory) -> Pointer:
        place = self.addresses[memory]
        address = place.address if isinstance(place, Pointer) else words_at(place.value).address
        return Pointer(address, element_of(memory), self.rooms.get(memory))

    def on_stack(self, memory: Memory) -> Pointer:
        count = max(memory.size.high, 1) * memory.dtype.itemsize // element_of(memory).itemsize
        stored = Pointer(self.words.address, element_of(memory)).stored
        self.addresses[memory] = self.code.stack(stored, count)
        self.stack_bytes += count * stored.itemsize if memory.shape else 0
        return self.pointer(memory)

    def value(self, expr: Expr) -> Register:
        return Values(self).of(in_reals(expr, {}))

    def fail_if(self, condition: Register) -> None:
        with self.code.rarely(condition):
            if self.is_shared:
                (self.words + Word.STOPPED).atomic("xchg", 1)
            self.code.finish(FAILED)

    def call(self, callee: str | Register, *arguments: Register) -> None:
        self.fail_if(self.code.call(callee, INT32, 0, *arguments).differs(0))

    def spend(self, work: Any) -> None:
        self._fuel.value -= work
        with self.code.rarely(self._fuel.value < 0):
            self._fuel.value = _FUEL
            self.call(POLL, self.words.address)


class Values:
    """Those of expressions at one point of the code. Along `lane` they are vectors."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.lanes = frame, 0
        self.lane: Index | None = None
        self.mask: Register | None = None
        self._firsts: dict[Expr, Register] = {}
        self._vectors: dict[Expr, Register] = {}

    def inner(self) -> Values:
        """Those inside a loop. What is computed there is not known after it."""
        values = copy.copy(self)
        values._firsts, values._vectors = dict(self._firsts), dict(self._vectors)
        return values

    def along(self, lane: Index, lanes: int, mask: Register | None = None) -> Values:
        values = self.inner()
        values.lane, values.lanes, values.mask = lane, lanes, mask
        return values

    def of(self, expr: Expr) -> Register:
        if self.lane not in expr.indices:
            return self.first(expr)
        if expr not in self._vectors:
            self._vectors[expr] = self._vector(expr)
        return self._vectors[expr]

    def first(self, expr: Expr) -> Register:
        """Its value in the first lane."""
        if expr not in self._firsts:
            self._firsts[expr] = self._scalar(expr)
        return self._firsts[expr]

    def load(self, load: Load) -> Register:
        if self.lane not in load.indices:
            return self.first(load)
        return self._elements(load).load(self.lanes, self.mask)

    def store(self, target: Load, value: Register) -> None:
        if self.lane not in target.indices:
            self._element(target).store(value)
        else:
            self._elements(target).store(value.spread(self.lanes), self.mask)

    def reload(self, load: Load) -> Register:
        """The element as it is now, after the stores so far."""
        return self.load(load) if self.lane in load.indices else self._element(load).load()

    def _element(self, load: Load) -> Pointer:
        return self.frame.pointer(load.memory) + self.first(load.address)

    def _elements(self, load: Load) -> Pointer:
        assert self.lane is not None
        if slope(address := load.address, self.lane) == 1:
            return self._element(load)
        return self.frame.pointer(load.memory) + self.of(address).spread(self.lanes)

    def _scalar(self, expr: Expr) -> Register:
        if isinstance(expr, Constant):
            return self.frame.code.operand(expr.value, expr.dtype)
        if isinstance(expr, Index):
            return self.frame.indices[expr]
        return self._element(expr).load() if isinstance(expr, Load) else _computed(expr, self.first)

    def _vector(self, expr: Expr) -> Register:
        assert self.lane is not None
        if isinstance(expr, Index | Sum) and (step := slope(expr, self.lane)) is not None:
            steps = self.frame.code.vector((step * lane for lane in range(self.lanes)), INT64)
            return self.first(expr) + steps
        return self.load(expr) if isinstance(expr, Load) else _computed(expr, self.of)


def _computed(expr: Expr, value: Callable[[Expr], Register]) -> Register:
    if isinstance(expr, Sum):
        return _added(
            (value(x) if k == 1 else value(x) * k for x, k in expr.terms.items()), expr.offset
        )
    assert isinstance(expr, Apply)
    operands = list(map(value, expr.parts))
    if expr.op is ops.cast:
        return cast(operands[0], expr.dtype)
    is_division = expr.op in (ops.floor_divide, ops.remainder) and expr.dtype.kind in "iu"
    if is_division and expr.parts[0].low >= 0 < expr.parts[1].low:  # Then C's rule is Python's.
        return (
            operands[0] / operands[1] if expr.op is ops.floor_divide else operands[0] % operands[1]
        )
    if expr.op is ops.where:  # A single condition may choose between vectors, and the reverse.
        operands[0] = operands[0].spread(max(x.lanes for x in operands))
    return compute(expr.op.name, *operands)


def _added(terms: Iterable[Register], offset: int) -> Register:
    first, *others = terms
    total = sum(others, first)
    return total + offset if offset else total
