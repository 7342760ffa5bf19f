"""Spelling out the ops that were kept whole for their gradients' sake. The rest run in Python."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from opgraft._core.op import Op
from opgraft._core.types import map_leaves
from opgraft._graph.ir import Node
from opgraft._loops.builder import Builder
from opgraft._loops.expressions import (
    Expr,
    Load,
    Memory,
    constant,
    product,
    range_of,
    static,
    whole,
)
from opgraft._loops.lowering import RULES, SMALL_PRODUCT, Lowering, Rule, product_of, reduced
from opgraft._loops.statements import Allocate, Block, Call, If, Routine, Store
from opgraft._loops.views import Position, View
from opgraft._ops import elementwise as ops
from opgraft._ops import reduce
from opgraft._ops.chain import times
from opgraft._ops.linalg import factorizations, solvers
from opgraft._ops.linalg.products import matmul
from opgraft._ops.shape import concatenate

_SMALL_MATRIX = 16  # Rows. LAPACK does a larger one sooner, even with the cost of calling it.
_SMALL_MINORS = 5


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
    lowering = Lowering(trial := Builder(), _RULES)
    if call.op is matmul and not call.lengths and _expand_if_small(b, call):
        return
    if not call.op.opaque and (call.op in _RULES or call.op.decompose or call.op.elementwise):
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


# Small matrices.


def _is_small(*matrices: View, most: int = _SMALL_MATRIX) -> bool:
    first = matrices[0]
    is_plain = all(x.ndim == 2 and x.dtype.kind == "f" for x in matrices)
    return (
        is_plain
        and first.shape[0] is first.shape[1]
        and matrices[-1].size.high <= most**2 >= first.size.high
    )


def _row(x: View, row: Expr) -> View:
    return x.moved(x.shape[1:], lambda i: [row, *i], x.order)


def _eliminate(b: Builder, work: View) -> Load:
    """Make the leading square triangular, with LAPACK's choice of pivots. Gives the sign."""
    count, sign = work.shape[0], b.variable(constant(1, work.dtype))
    with b.loop(ops.maximum(count - 1, 0)) as k:
        best = b.variable(k, (0, count.high))
        with b.loop(count - k - 1) as below:
            sizes = (ops.absolute(work.at(row, k)) for row in (k + 1 + below, best))
            b.assign(best, ops.where(ops.greater(*sizes), k + 1 + below, best))
        pivots, displaced = b.copy(_row(work, best)), b.copy(_row(work, k))
        b.transfer(_row(work, best), displaced)
        b.transfer(_row(work, k), pivots)
        b.assign(sign, ops.where(ops.equal(best, k), sign, -sign))
        with b.when(ops.not_equal(pivot := b.let(pivots.at(k)), 0)), b.loop(count - k - 1) as below:
            row = _row(work, k + 1 + below)
            factor = b.let(row.at(k) / pivot)
            b.sweep(row.shape, lambda i: Store(row.at(*i), row.at(*i) - factor * pivots.at(*i)))
    return sign


def _solve(b: Builder, a: View, right: View) -> Any:
    if not _is_small(a, right):
        return NotImplemented
    count = a.shape[0]
    _eliminate(b, work := RULES[concatenate](b, a, right, axis=1))
    result = b.copy(work.narrowed(1, count, right.shape[1]))
    with b.loop(count) as turn:
        row = _row(result, k := count - 1 - turn)
        b.check(ops.not_equal(pivot := b.let(work.at(k, k)), 0))
        solved = b.computed(row.shape, lambda i: row.at(*i) / pivot)
        b.transfer(row, solved)
        with b.loop(k) as above:
            b.sweep(
                row.shape,
                lambda i: Store(
                    result.at(above, *i), -(work.at(above, k) * solved.at(*i)), ops.add
                ),
            )
    return result


def _inv(b: Builder, a: View) -> Any:
    if not _is_small(a):
        return NotImplemented
    return _solve(b, a, b.computed(a.shape, lambda i: ops.astype(ops.equal(*i), a.dtype)))


def _det(b: Builder, a: View) -> Any:
    if not _is_small(a):
        return NotImplemented
    total = _eliminate(b, work := b.copy(a))
    with b.loop(a.shape[0]) as k:
        b.assign(total, total * work.at(k, k))
    return b.filled((), total)


def _cofactors(b: Builder, a: View) -> Any:
    if not _is_small(a, most=_SMALL_MINORS) or not a.size.low:
        return NotImplemented
    result, lengths = b.array(a.shape, a.dtype), [a.shape[0] - 1] * 2

    def one(place: Position) -> None:
        minor = a.moved(
            lengths, lambda i: [x + whole(x >= at) for x, at in zip(i, place, strict=True)], a.order
        )
        value = _det(b, minor).at()
        is_even = ops.equal((place[0] + place[1]) & 1, 0)
        b.assign(result.at(*place), ops.where(is_even, value, -value))

    b.in_order(a.shape, one)
    return result


def _cholesky(b: Builder, a: View) -> Any:
    if not _is_small(a):
        return NotImplemented
    lower = b.filled(a.shape, constant(0, a.dtype))
    with b.loop(a.shape[0]) as row, b.loop(row + 1) as column:
        rest = b.variable(a.at(row, column))
        with b.loop(column) as k:
            b.assign(rest, rest - lower.at(row, k) * lower.at(column, k))
        b.check((is_below := column < row) | (rest > 0))
        value = ops.where(is_below, rest / lower.at(column, column), ops.sqrt(rest))
        b.assign(lower.at(row, column), value)
    return lower


_RULES: dict[Op, Rule] = {
    reduce.max_: functools.partial(_extreme, ops.maximum, True),
    reduce.min_: functools.partial(_extreme, ops.minimum, True),
    reduce.peak: functools.partial(_extreme, ops.maximum, False),
    reduce.prod: _prod,
    reduce.cumsum: functools.partial(_running, ops.add),
    reduce.cumprod: functools.partial(_running, ops.multiply),
    reduce.recurrence: functools.partial(_running, lambda x, factor, term: times(factor, x) + term),
    solvers.solve: _solve,
    solvers.inv: _inv,
    solvers.det: _det,
    solvers.cofactors: _cofactors,
    factorizations.cholesky: _cholesky,
}
