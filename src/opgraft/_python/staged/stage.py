"""A routine in the making: its statements, and the arrays from outside that are its inputs."""

from __future__ import annotations

import ast
import operator
from typing import Any, NoReturn

import numpy

from opgraft._core.array import Array, apply
from opgraft._core.op import Op
from opgraft._core.size import TracedSize, size_of
from opgraft._core.state import call_traced
from opgraft._core.tracer import Tracer
from opgraft._core.types import BOOL, INT64
from opgraft._core.views import order_of
from opgraft._graph.script import TracedNumber
from opgraft._graph.staging import Staging
from opgraft._loops.builder import Builder, unknown_length
from opgraft._loops.expressions import Expr, Memory, constant, whole
from opgraft._loops.lowering import Lowering, require_storable
from opgraft._loops.statements import Block, If, Loop, Sweep
from opgraft._loops.views import Order, View
from opgraft._ops.create import full
from opgraft._python.lifted import Lifted, specimen
from opgraft._python.memory import is_lendable
from opgraft._python.session import Session
from opgraft._python.staged.aliases import Copied, Written
from opgraft._python.staged.values import Number, Unsupported
from opgraft._python.tagged import Either

_SHORT_TUPLE = 16


class Lender(Staging):
    """The level under which operators run on a routine's arrays."""

    def __init__(self, below: Tracer[Array] | None) -> None:
        super().__init__(below)
        self._recording = False  # The routine as a whole is recorded.
        self.views: dict[Array, tuple[Array, Op]] = {}  # What NumPy may have given as views.
        self.read_only: set[Array] = set()
        self.expected: list[Array] = []

    def would_view(self, view: Array, source: Array, op: Op) -> None:
        self.views[view] = source, op

    def would_protect(self, array: Array) -> None:
        self.read_only.add(array)

    def expect(self, condition: Array) -> None:
        self.expected.append(condition)

    def inspect(self, array: Array) -> None:
        self.abandon("it asks how an array lies in memory")

    def abandon(self, reason: str) -> NoReturn:
        raise Unsupported(reason)


class Stage:
    def __init__(self, session: Session, outer: Tracer[Array] | None, hints: dict[ast.AST, Any]):
        """`hints` has the form of the items of each list that an earlier attempt saw grow."""
        self.session, self.hints, self._outer = session, hints, outer
        self.builder, self.lender = Builder(), Lender(outer)
        self.top: Block = self.builder.block
        self.lowering = Lowering(self.builder)
        self.inputs: dict[Array, Any] = {}  # Each with what stands for it.
        self.originals: dict[Memory, Any] = {}  # The caller's object for each array among them.
        self.containers: dict[int, tuple[Any, Block, ast.AST]] = {}  # Made here: in what, by what.
        self.copies_a_list = False  # One of the caller's, where ways meet.
        self.most_turns = 0  # Of any nest of loops that is not unrolled.
        self._borrowed: dict[Memory, Expr] = {}
        self._lengths: dict[object, Expr] = {}

    @property
    def is_certain(self) -> bool:
        """Whether every run gets as far as this."""
        return self.builder.block is self.top and not any(
            isinstance(x, If | Loop) or (isinstance(x, Sweep) and x.checks) for x in self.top
        )

    def adopted(self, x: Any) -> Any:
        """What stands for a value from outside."""
        kind = type(x)
        if kind is numpy.ndarray and is_lendable(x):
            return self.input(self.session.array(x)._array, x)
        if kind is Either:
            value, tag = (self._number(array, None).expr for array in (x._array, x.tag))
            return Number.of_several(value, x._classes, self.builder.let(tag))
        if isinstance(x, Lifted):
            return self.input(x._array, x)
        if kind is TracedNumber:
            return self._number(x.script.array(x, numpy.dtype(x.kind())), x.kind())
        if kind is TracedSize and not self.is_own(x):
            if size_of(x) in self._lengths:
                return Number(self._lengths[size_of(x)], int)
            attrs = {"shape": (), "value": x, "dtype": INT64}
            return self._number(call_traced(self._outer, apply, full, (), attrs), int)
        return x

    def held(self, x: Any) -> Any:
        """The same for what a variable gets, where ways may meet: a short tuple's parts too."""
        if type(x) is not tuple or len(x) > _SHORT_TUPLE:
            return self.adopted(x)
        parts = tuple(map(self.held, x))
        return x if all(map(operator.is_, parts, x)) else parts

    def is_own(self, size: TracedSize) -> bool:
        return getattr(size.on_read, "__self__", None) is self.lender

    def input(self, array: Array, original: Any = None) -> Any:
        if array.buffer.is_scalar:
            return self._number(array, type(specimen(original)) if original is not None else None)
        if array not in self.inputs:
            if array.stype != "default" or type(array.buffer.data) is not numpy.ndarray:
                raise Unsupported("it uses an array that is sparse, or on a GPU")
            require_storable(array.dtype)
            shape = list(map(self._length, call_traced(self._outer, lambda: array.shape)))
            order = Order.PACKED if array.is_contiguous else Order.UNKNOWN
            self.inputs[array] = view = View(
                Memory(shape, array.dtype), None, None, order, array.is_writable
            )
            view.laid_out(order_of(array))
            self._borrowed[view.memory] = constant(True, BOOL)
        if original is not None:
            self.originals.setdefault(self.inputs[array].memory, original)
        return self.inputs[array]

    def _number(self, array: Array, cls: type | None) -> Number:
        require_storable(array.dtype)
        if array not in self.inputs:
            self.inputs[array] = View(Memory((), array.dtype))
        return Number(self.inputs[array].at(), cls)

    def _length(self, length: Any) -> Expr:
        if type(length) is not TracedSize:
            return whole(length)
        return self._lengths.setdefault(size_of(length), unknown_length().at())

    # Sharing memory.

    def writing(self, x: View) -> None:
        if not x.is_writable:
            raise Unsupported("it writes to an array that is read-only, or is in a growing list")
        self.builder.block.append(Written(x.memory))

    def is_borrowed(self, x: View) -> Expr:
        """Whether Python would by now have one of the caller's arrays here."""
        return self.builder.let(self._borrowed.get(x.memory, constant(False, BOOL)))

    def borrows_if(self, memory: Memory, flag: Expr) -> None:
        self._borrowed[memory] = flag

    def in_doubt(self, x: View, source: View | None = None) -> View:
        """A copy of `x`, where Python may have a view of `source`."""
        copy = self.builder.copy(x)
        self.builder.block.append(Copied(copy.memory, (source or x).memory))
        self.borrows_if(copy.memory, self.is_borrowed(source or x))
        copy.is_writable = x.is_writable
        copy.order = Order.UNKNOWN if x.ndim > 1 else Order.ROWS
        return copy.laid_out(x.axes)
