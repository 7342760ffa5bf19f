"""Factoring a small matrix without calling LAPACK. A large one gives NotImplemented."""

from __future__ import annotations

from typing import Any

from opgraft._loops.builder import Builder
from opgraft._loops.expressions import (
    Expr,
    Load,
    constant,
    whole,
)
from opgraft._loops.lowering import RULES
from opgraft._loops.statements import Store
from opgraft._loops.views import Position, View
from opgraft._ops import elementwise as ops
from opgraft._ops.shape import concatenate

_SMALL_MATRIX = 16  # Rows. LAPACK does a larger one sooner, even with the cost of calling it.
_SMALL_MINORS = 5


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


def solve(b: Builder, a: View, right: View) -> Any:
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


def inv(b: Builder, a: View) -> Any:
    if not _is_small(a):
        return NotImplemented
    return solve(b, a, b.computed(a.shape, lambda i: ops.astype(ops.equal(*i), a.dtype)))


def det(b: Builder, a: View) -> Any:
    if not _is_small(a):
        return NotImplemented
    total = _eliminate(b, work := b.copy(a))
    with b.loop(a.shape[0]) as k:
        b.assign(total, total * work.at(k, k))
    return b.filled((), total)


def cofactors(b: Builder, a: View) -> Any:
    if not _is_small(a, most=_SMALL_MINORS) or not a.size.low:
        return NotImplemented
    result, lengths = b.array(a.shape, a.dtype), [a.shape[0] - 1] * 2

    def one(place: Position) -> None:
        minor = a.moved(
            lengths, lambda i: [x + whole(x >= at) for x, at in zip(i, place, strict=True)], a.order
        )
        value = det(b, minor).at()
        is_even = ops.equal((place[0] + place[1]) & 1, 0)
        b.assign(result.at(*place), ops.where(is_even, value, -value))

    b.in_order(a.shape, one)
    return result


def cholesky(b: Builder, a: View) -> Any:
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
