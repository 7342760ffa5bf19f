"""Spelling out the ops that were kept whole for their gradients' sake. The rest run in Python."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from opgraft._core.op import Op
from opgraft._core.types import INT64, map_leaves
from opgraft._graph.ir import Node
from opgraft._loops import masks, matrices
from opgraft._loops.builder import Builder
from opgraft._loops.expressions import (
    Expr,
    Memory,
    constant,
    product,
    range_of,
    static,
    whole,
)
from opgraft._loops.lowering import SMALL_PRODUCT, Lowering, Rule, product_of, reduced
from opgraft._loops.statements import Allocate, Block, Call, If, Routine, Store
from opgraft._loops.views import Position, View
from opgraft._ops import elementwise as ops
from opgraft._ops import order, reduce
from opgraft._ops.chain import times
from opgraft._ops.gather import mask_positions
from opgraft._ops.linalg import factorizations, solvers
from opgraft._ops.linalg.products import matmul

_SHORT_SORT = 48  # Elements.


def expanded(routine: Routine) -> Routine:
    return Routine(routine.inputs, routine.outputs, _expanded(routine.body))


def _expanded(block: Block) -> Block:
    b = Builder()
    for statement in block:
        if isinstance(statement, Call):
            _expand(b, statement)
        else:
            b.block.append(statement.with_blocks(_expanded))
    return b.block


def _expand(b: Builder, call: Call) -> None:
    lowering = Lowering(trial := Builder(), LATE_RULES)
    if call.op is matmul and not call.lengths and _expand_if_small(b, call):
        return
    if not call.op.opaque and (call.op in LATE_RULES or call.op.decompose or call.op.elementwise):
        inputs = [lowering.value(View(memory)) for memory in call.inputs]
        attrs = map_leaves(lambda x: lowering.dim(x) if isinstance(x, Expr) else x, call.attrs)
        views = list(map(lowering.view, Node(call.op, inputs, attrs).outputs))
        if not any(isinstance(x, Call) and x.op is call.op for x in trial.block):
            b.block += trial.block
            _hand_over(b, call, views)
            return
    b.block.append(call)


def _hand_over(b: Builder, call: Call, views: Sequence[View]) -> None:
    for memory, view in zip(call.outputs, views, strict=True):
        for length, known in zip(memory.shape, view.shape, strict=True):
            for variable in (x for x in call.lengths if x.at() is length):
                b.block.append(Allocate(variable))
                b.assign(variable.at(), known)
        b.block.append(Allocate(memory))
        b.transfer(View(memory), view)


def _expand_if_small(b: Builder, call: Call) -> bool:
    """A product whose lengths are variables may be small in some turns and large in others."""
    (x, y), (result,) = map(View, call.inputs), map(View, call.outputs)
    is_small = product([x.shape[-2], x.shape[-1], y.shape[-1]]) <= SMALL_PRODUCT
    if static(is_small) is not None:
        return False
    b.block += Allocate(result.memory), (branch := If(is_small, [], []))
    with b.inside(branch.then):
        b.transfer(result, product_of(b, x, y, **call.attrs))
    with b.inside(branch.otherwise):
        own = Memory(result.shape, result.dtype)
        b.block.append(Call(matmul, call.inputs, [own], call.attrs))
        b.transfer(result, View(own))
    return True


def _extreme(
    combine: Op, needs_one: bool, b: Builder, x: View, *, axes: Sequence[int], keepdims: bool
) -> Any:
    if x.dtype.kind == "c":
        return NotImplemented
    for axis in axes if needs_one else ():
        b.check(x.shape[axis] > 0)
    low, high = (-math.inf, math.inf) if x.dtype.kind == "f" else range_of(x.dtype)
    initial = constant(low if combine is ops.maximum else high, x.dtype)
    return reduced(b, x, axes, keepdims, combine, initial)


def _prod(b: Builder, x: View, *, axes: Sequence[int], keepdims: bool) -> Any:
    is_real = x.dtype.kind != "c"
    return (
        reduced(b, x, axes, keepdims, ops.multiply, constant(1, x.dtype))
        if is_real
        else NotImplemented
    )


def _running(step: Any, b: Builder, *arrays: View, axis: int) -> View:
    """Each element is `step` of the one before it and the `arrays`; the first is the last's."""
    common = b.broadcast(*(x.shape for x in arrays))
    result = b.copy(arrays[-1].broadcast_to(common))
    with b.loop(ops.maximum(common[axis] - 1, 0)) as turn:

        def store(others: Position) -> Store:
            before, here = ([*others[:axis], i, *others[axis:]] for i in (turn, turn + 1))
            return Store(
                result.at(*here), step(result.at(*before), *(x.spread(here) for x in arrays))
            )

        b.sweep([*common[:axis], *common[axis + 1 :]], store)
    return result


def _argsort(b: Builder, x: View, *, axis: int) -> Any:
    """An element's place is the number of those that come before it. NaN comes last."""
    if x.ndim != 1 or x.size.high > _SHORT_SORT or x.dtype.kind == "c":
        return NotImplemented

    def is_less(one: Expr, other: Expr) -> Expr:
        return (one < other) | (ops.not_equal(other, other) & ops.equal(one, one))

    def counted(i: Position) -> Store:
        own, other = x.at(i[0]), x.at(i[1])
        is_before = ops.where(i[1] < i[0], ~is_less(own, other), is_less(other, own))
        return Store(places.at(i[0]), whole(is_before), ops.add)

    places, result = b.filled(x.shape, whole(0)), b.array(x.shape, INT64, (0, _SHORT_SORT))
    b.sweep([*x.shape, *x.shape], counted)
    b.sweep(x.shape, lambda i: Store(result.at(places.at(*i)), i[0]))
    return result


def _in_order(b: Builder, x: View, *, axis: int) -> Any:
    positions = _argsort(b, x, axis=axis)
    return (
        positions
        if positions is NotImplemented
        else b.computed(x.shape, lambda i: x.at(positions.at(*i)))
    )


LATE_RULES: dict[Op, Rule] = {
    reduce.max_: functools.partial(_extreme, ops.maximum, True),
    reduce.min_: functools.partial(_extreme, ops.minimum, True),
    reduce.peak: functools.partial(_extreme, ops.maximum, False),
    reduce.prod: _prod,
    reduce.cumsum: functools.partial(_running, ops.add),
    reduce.cumprod: functools.partial(_running, ops.multiply),
    reduce.recurrence: functools.partial(_running, lambda x, factor, term: times(factor, x) + term),
    mask_positions: masks.listed,
    order.argsort: _argsort,
    order.in_order: _in_order,
    solvers.solve: matrices.solve,
    solvers.inv: matrices.inv,
    solvers.det: matrices.det,
    solvers.cofactors: matrices.cofactors,
    factorizations.cholesky: matrices.cholesky,
}
