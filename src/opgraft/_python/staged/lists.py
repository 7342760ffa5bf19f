"""Lists whose length, or the position at which they are used, only running the routine gives."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy

from opgraft._core.types import BOOL, FLOAT64, DType
from opgraft._loops import indexing
from opgraft._loops.builder import LARGEST_SIZE
from opgraft._loops.expressions import (
    Expr,
    Load,
    Memory,
    constant,
    next_serial,
    product,
    static,
    whole,
)
from opgraft._loops.statements import Store
from opgraft._loops.views import Position, View
from opgraft._ops.elementwise import add, equal
from opgraft._python import trees
from opgraft._python.staged import forms
from opgraft._python.staged.aliases import Copied
from opgraft._python.staged.forms import Form, NumberForm, TupleForm
from opgraft._python.staged.stage import Stage
from opgraft._python.staged.values import Items, Number, Unsupported, Unusable, is_dynamic

_ALL_NEW = -1  # As a mark: nothing that is staged stays in scope.
_WORTH_A_LOOP = 8  # Items.


class Restage(BaseException):
    """A list must be made otherwise, so the function is staged again."""


def item_form(values: Sequence[Any], form: Form | None = None) -> Form:
    first = form or _loose(values[0])
    found = functools.reduce(lambda x, y: forms.widened(x, y, _ALL_NEW), values, first)
    if _is_unusable(found):
        raise Unsupported("it uses a list of unlike things at a position that varies")
    return found


def _loose(value: Any) -> Form:
    if isinstance(value, tuple | list):
        return TupleForm(type(value), tuple(map(_loose, value)))
    return forms.loosened(value, _ALL_NEW)


def _is_unusable(form: Form) -> bool:
    return type(form) is Unusable or any(map(_is_unusable, getattr(form, "parts", ())))


def _kinship(value: object) -> type | int:
    """What is equal for plain numbers of one class, and otherwise only for one object."""
    return type(value) if type(value) in (bool, int, float) else id(value)


def make_growing(stage: Stage, node: ast.AST, values: Sequence[Any]) -> NoReturn:
    """The list that `node` makes must have room for `values`."""
    stage.hints[node] = item_form(list(map(stage.adopted, values)), stage.hints.get(node))
    raise Restage


class Growing:
    """Its items have one form. Each number or array of that has a vector, for all the items."""

    description = "a list that grows in a loop"

    def __init__(
        self, stage: Stage, form: Form, values: Sequence[Any], node: ast.AST | None = None
    ) -> None:
        """Without a `node` that made it, it must not change."""
        self._stage, self._form, self._node, self.serial = stage, form, node, next_serial()
        b, leaves = stage.builder, [leaf for leaf, _ in forms.leaves_of(form)]
        self._count = b.variable(whole(0), (0, LARGEST_SIZE))
        self._shapes = [
            [n or b.variable(whole(0), (0, LARGEST_SIZE)) for n in getattr(leaf, "shape", ())]
            for leaf in leaves
        ]
        dtypes = [leaf.dtype for leaf in leaves]
        self._has_borrowed = b.variable(constant(False, BOOL))
        is_constant = type(form) is NumberForm and len(leaves) == 1
        is_constant &= bool(values) and not any(map(is_dynamic, values))
        if is_constant and node is None:
            self._columns = [Memory([len(values)], dtypes[0], data=numpy.array(values, dtypes[0]))]
        else:
            self._columns = list(map(b.growing, dtypes))
        for column, leaf in zip(self._columns, leaves, strict=True):
            if type(leaf) is not NumberForm:
                stage.borrows_if(column, self._has_borrowed)
        if not is_constant:
            self._extend(values)
            return
        b.assign(self._count, len(values))
        if node is not None:
            b.reserve(self._columns[0], whole(len(values)))
            b.transfer(
                self._all(0, whole(len(values))), b.constants(numpy.array(values, dtypes[0]))
            )

    def __len__(self) -> NoReturn:
        raise Unsupported("it needs the length of a list that grows in a loop")

    @property
    def length(self) -> Expr:
        return self._stage.builder.let(self._count)

    def append(self, value: Any) -> None:
        self._require_room(value)
        self._append(value)

    def pop(self) -> Any:
        b, last = self._stage.builder, self.get(whole(-1))
        if self._node is None or any(self._shapes):
            raise Unsupported("it takes an array out of a list that grows in a loop")
        b.assign(self._count, self._count - 1)
        return last

    def get(self, index: Expr) -> Any:
        return self._item(self._position(index))

    def sliced(self, key: slice) -> Growing:
        b, part = self._stage.builder, Growing(self._stage, self._form, [])
        start, count, step = indexing.range_of_slice(key, self.length)
        with b.loop(b.let(count)) as turn:
            part._append(self._item(start + step * turn))
        return part

    def set(self, index: Expr, value: Any) -> None:
        self._require_room(value)
        if any(self._shapes):  # The old item may still be in use.
            raise Unsupported("it replaces an array in a list, at a position that varies")
        self._store(self._position(index), value)

    def items(self) -> Items:
        count, b = self.length, self._stage.builder
        return Items(count, self._item, lambda: b.check(equal(self._count, count)))

    def as_array(self) -> View:
        """What `numpy.array` makes of it. For no items that may have another shape or dtype."""
        b, count = self._stage.builder, self.length
        columns = (self._all(number, count) for number in range(len(self._columns)))
        is_flat = type(self._form) is not TupleForm
        parts: Any = [self._form] if is_flat else self._form.parts  # type: ignore[union-attr]
        if not all(type(part) is NumberForm for part in parts):
            if not is_flat:
                raise Unsupported("it makes an array of a list of nested sequences")
            b.check(count > 0)
            return b.copy(next(columns))
        dtype = numpy.result_type(*(cls for part in parts for cls in part.classes))
        if dtype != FLOAT64 or not is_flat:
            b.check(count > 0)
        result, found = b.array([count, *[len(parts)] * (not is_flat)], dtype), b.variable(whole(0))
        for number, part in enumerate(parts):
            values, tags = next(columns), next(columns) if len(part.classes) > 1 else None
            key = [slice(None), *[whole(number)] * (not is_flat)]
            b.transfer(indexing.selected(b, result, key), values)
            self._count_those_of(dtype, part, tags, found)
        b.check((found > 0) | equal(count, 0))  # Or else the array would have a narrower dtype.
        return result

    def _count_those_of(
        self, dtype: DType, form: NumberForm, tags: View | None, total: Load
    ) -> None:
        b, widest = self._stage.builder, [x for x in form.classes if numpy.dtype(x) == dtype]
        if tags is None or len(widest) == len(form.classes):
            b.assign(total, len(widest), add)
            return

        def counting(position: Position) -> Store:
            item = Number.of_several(whole(0), form.classes, tags.at(*position))
            return Store(total, whole(item.is_of(widest)), add)

        b.sweep(tags.shape, counting)

    def _require_room(self, value: Any) -> None:
        if self._node is None:
            raise Unsupported("it changes a list that it did not make")
        if item_form([value], self._form) is not self._form:
            make_growing(self._stage, self._node, [value])

    def _position(self, index: Expr) -> Expr:
        self._stage.builder.check(indexing.is_inside(index, count := self.length))
        return indexing.from_the_front(index, count)

    def _all(self, number: int, count: Expr) -> View:
        shape = [count, *map(self._stage.builder.let, self._shapes[number])]
        return View(self._columns[number]).narrowed(0, whole(0), product(shape)).reshaped(shape)

    def _part(self, number: int, position: Expr) -> View:
        shape = list(map(self._stage.builder.let, self._shapes[number]))
        size = product(shape)
        return View(self._columns[number]).narrowed(0, position * size, size).reshaped(shape)

    def _item(self, position: Expr) -> Any:
        b, leaves = self._stage.builder, forms.leaves_of(self._form)
        parts = (self._part(number, position) for number in range(len(leaves)))
        values = (
            forms.number_of(form, b.let(part.at()))
            if type(form) is NumberForm
            else part.protected()
            for (form, _), part in zip(leaves, parts, strict=True)
        )
        return forms.assembled(self._form, values)

    def _extend(self, values: Sequence[Any]) -> None:
        """In loops where the items allow, so that a long list does not make long code."""
        b = self._stage.builder
        for kind, group in itertools.groupby(values, _kinship):
            run = list(group)
            if len(run) < _WORTH_A_LOOP:
                for value in run:
                    self._append(self._stage.adopted(value))
            elif isinstance(kind, type):
                form: Any = _loose(run[0])
                table = b.constants(numpy.array(run, form.dtype))
                with b.loop(whole(len(run))) as turn:
                    self._append(forms.number_of(form, b.let(table.at(turn))))
            else:
                value = self._stage.adopted(run[0])
                with b.loop(whole(len(run))):
                    self._append(value)

    def _append(self, value: Any) -> None:
        b, position = self._stage.builder, self.length
        leaves = forms.leaves_of(self._form, value)
        for (_, part), shape, column in zip(leaves, self._shapes, self._columns, strict=True):
            for length, own in zip(shape, getattr(part, "shape", ()), strict=False):
                if static(length) is None:  # The first item decides.
                    b.check(equal(position, 0) | equal(length, own))
                    b.assign(length, own)
            b.reserve(column, (position + 1) * product(shape))
        self._store(position, value)
        b.assign(self._count, position + 1)

    def _store(self, position: Expr, value: Any) -> None:
        b = self._stage.builder
        for number, (form, part) in enumerate(forms.leaves_of(self._form, value)):
            target = self._part(number, position)
            if type(form) is NumberForm:
                b.assign(target.at(), forms.exactly(b, part, target.dtype))
            else:
                b.transfer(target, b.copy(part) if part.memory is target.memory else part)
                b.block.append(Copied(target.memory, part.memory, replaces=False))
                b.assign(self._has_borrowed, self._has_borrowed | self._stage.is_borrowed(part))
        for inner in trees.flatten(value).containers:  # A change would not reach the copy.
            self._stage.containers.pop(id(inner), None)
