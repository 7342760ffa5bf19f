"""From fused statements to a `Loop`: ordering and merging its axes, and numbering its values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy

from opgraft._codegen.fusion import Fused
from opgraft._codegen.kernels import Access, Instruction, Lookup, Loop, Machine, Store, Strides
from opgraft._codegen.tasks import Arguments, Operand, Task, operand_of
from opgraft._codegen.work import Padding, Statement, is_computed
from opgraft._core.array import quietly
from opgraft._core.dim import Size, is_static
from opgraft._core.types import INT64
from opgraft._ops.create import full, iota
from opgraft._passes.residuals import FUNCTIONS
from opgraft._passes.views import View

# What an instruction costs, in the multiply-adds that a product does in the same time.
_COSTS = {"load": 6, "divide": 24, "over": 24, "reciprocal": 24, "sqrt": 30}
_FUNCTION_COST, _PLAIN_COST = 50, 2
_PLAIN = {"times": "multiply", "over": "divide"}
_PASSING_NAN_ON = {*_PLAIN, *_PLAIN.values(), "add", "subtract", "negative"}


def loop_task(fused: Fused, machine: Machine, takes_shortcuts: bool) -> Task:
    task = _LoopWriter(fused).task(machine)
    if takes_shortcuts and isinstance(task.kernel, Loop):
        task.kernel = _in_plain_arithmetic(task.kernel)
    return task


def _in_plain_arithmetic(loop: Loop) -> Loop:
    """Without letting zero win, which matters only where a NaN comes of it, and costs much.

    A NaN goes on through arithmetic, so one check at the end of a chain serves all its links.
    """
    if not any(instruction.op in _PLAIN for instruction in loop.body):
        return loop
    doubtful: set[int] = set()
    ends = {store.value for store in loop.stores}
    for number, (op, _, arguments, _) in enumerate(loop.body):
        if op not in _PASSING_NAN_ON:
            ends.update(arguments)
        elif op in _PLAIN or doubtful.intersection(arguments):
            doubtful.add(number)
    body = tuple(each._replace(op=_PLAIN.get(each.op, each.op)) for each in loop.body)
    return replace(loop, body=body, never_nan=tuple(sorted(doubtful & ends)))


def constant_in(view: View) -> Instruction | None:
    node, dtype = view.storage.node, view.storage.dtype
    if node.op is not full or not is_static(filling := node.attrs["value"]):
        return None
    return Instruction("constant", dtype, detail=quietly(numpy.full, (), filling, dtype).tobytes())


class _LoopWriter:
    def __init__(self, fused: Fused) -> None:
        self.fused, self.arguments = fused, Arguments()
        self.body: dict[Instruction, int] = {}
        self.operands: dict[Operand, int] = {}
        self.results: dict[View, int] = {}
        self.axes, self.kept, self.vector_axis = _nest(fused)
        self.row_axis = self.axes[0][0] if self.axes[0] else None

    def task(self, machine: Machine) -> Task:
        shape, stores = self.fused.shape, []
        for statement in self.fused.statements:
            value = self.results[statement.target] = self._value(statement)
            if statement in self.fused.stored:
                is_scatter = statement.op == "scatter"
                access = self._access(statement.target, statement if is_scatter else None, True)
                is_folded = is_scatter or statement.reduced
                stores.append(Store(value, access, statement.combine if is_folded else None))
        lengths = [
            math.prod(shape[a] for a in merged if a != self.row_axis) for merged in self.axes
        ]
        extents = self.arguments.extents(lengths)
        body, sizes = tuple(self.body), self.arguments.sizes
        loop = Loop(extents, self.kept, self.vector_axis, body, tuple(stores), len(sizes))
        cost = sum(map(_cost, self.body)) + _COSTS["load"] * len(stores)
        rows = 1 if self.row_axis is None else shape[self.row_axis]
        nodes = list(dict.fromkeys(statement.node for statement in self.fused.statements))
        task = Task(loop, list(self.operands), sizes, rows, cost * math.prod(lengths), nodes)
        if self.vector_axis == 0 and lengths[0] == 1 and self.kept < len(lengths):
            task.granule = 2 * machine.lanes(self.fused.statements[-1].dtype)  # Rows are its lanes.
        return task

    def _value(self, statement: Statement) -> int:
        if statement.op == "gather":
            access = self._access(statement.operands[0], statement)
            return self._add(Instruction("load", statement.dtype, detail=access))
        if statement.padding is not None:
            return self._window(*statement.operands, padding=statement.padding)
        if statement.op in ("identity", "scatter"):
            return self._read(statement.operands[0])
        arguments = tuple(map(self._read, statement.operands))
        length = statement.node.attrs.get("length")
        detail = None if length is None else self.arguments.extent(length)
        return self._add(Instruction(statement.op, statement.dtype, arguments, detail))

    def _window(self, view: View, inside: View, *, padding: Padding) -> int:
        image, dtype = padding.image, view.storage.dtype
        # No window leaves its image.
        is_batch = (
            self.row_axis == 0
            and (view.shape[0], view.strides[0]) == (image.shape[0], image.strides[0])
            and image.shape[0] != 1
        )
        by_rows = self.row_axis is None or (is_batch and operand_of(image, 0).by_rows)
        operand = Operand(view.storage, view.offset, False, by_rows)
        access = Access(self.operands.setdefault(operand, len(self.operands)), self._strides(view))
        if is_computed(inside.storage):
            return self._add(Instruction("load", dtype, detail=access))
        guarded = access._replace(fill=padding.fill)
        return self._add(Instruction("load", dtype, (self._read(inside),), guarded))

    def _read(self, view: View) -> int:
        storage, extent = view.storage, self.arguments.extent
        if view in self.results:
            return self.results[view]
        if not is_computed(storage):
            return self._add(Instruction("load", storage.dtype, detail=self._access(view)))
        if storage.node.op is iota:
            return self._add(
                Instruction("index", INT64, detail=(extent(view.offset), *self._strides(view)))
            )
        if constant := constant_in(view):
            return self._add(constant)
        size = self._add(Instruction("size", INT64, detail=extent(storage.node.attrs["value"])))
        return self._add(Instruction("cast", storage.dtype, (size,)))

    def _access(
        self, view: View, indirect: Statement | None = None, is_written: bool = False
    ) -> Access:
        lookup = None
        reach: Size = 0
        if indirect is not None and indirect.indirection is not None:
            stride, length, _ = indirect.indirection
            lookup = Lookup(
                self._read(indirect.operands[-1]), *self.arguments.extents((stride, length))
            )
            reach = stride * (length - 1)
        operand = operand_of(view, self.row_axis, is_written=is_written, reach=reach)
        return Access(
            self.operands.setdefault(operand, len(self.operands)), self._strides(view), lookup
        )

    def _strides(self, view: View) -> Strides:
        steps = [view.strides[merged[-1]] if merged else 0 for merged in self.axes]
        return (*map(self.arguments.far, steps[:-1]), self.arguments.extent(steps[-1]))

    def _add(self, instruction: Instruction) -> int:
        return self.body.setdefault(instruction, len(self.body))


def _nest(fused: Fused) -> tuple[list[list[int]], int, int | None]:
    """The loops, each as the axes that it merges; how many are kept; and the one to vectorise."""
    shape, statements = fused.shape, fused.statements
    views = [view for each in statements for view in (each.target, *each.operands)]
    # Two steps of a scatter may meet unless its target moves between them, or no position recurs.
    scatters = [each for each in statements if each.op == "scatter"]
    repeating = [each for each in scatters if not each.indirection.are_distinct]  # type: ignore[union-attr]
    colliding = {a for each in repeating for a, step in enumerate(each.target.strides) if step == 0}
    varying = {
        a for each in scatters for a, step in enumerate(each.operands[1].strides) if step != 0
    }

    def awkwardness(axis: int) -> tuple[int, int]:
        return sum(view.strides[axis] not in (0, 1) for view in views), -axis

    vector = min(set(range(len(shape))) - colliding - varying, key=awkwardness, default=None)
    if scatters and vector != len(shape) - 1:
        vector = None
    order = sorted(range(len(shape)), key=lambda axis: (axis in fused.reduced, axis == vector))

    def merged(axes: Sequence[int]) -> list[list[int]]:
        loops: list[list[int]] = []
        for axis in axes:
            outer = loops[-1][-1] if loops else None
            if (
                outer is not None
                and not scatters
                and all(view.strides[outer] == view.strides[axis] * shape[axis] for view in views)
            ):
                loops[-1].append(axis)
            else:
                loops.append([axis])
        return loops

    kept = merged([axis for axis in order if axis not in fused.reduced])
    if not kept or kept[0][0] in colliding:
        kept.insert(0, [])  # Nothing can be shared among threads, so all is one row.
    loops = kept + merged([axis for axis in order if axis in fused.reduced])
    return loops, len(kept), next((i for i, axes in enumerate(loops) if vector in axes), None)


def _cost(instruction: Instruction) -> Size:
    return (
        _FUNCTION_COST if instruction.op in FUNCTIONS else _COSTS.get(instruction.op, _PLAIN_COST)
    )
