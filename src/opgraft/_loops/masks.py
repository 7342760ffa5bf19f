"""What a mask selects. Where only elementwise work is done on that, no positions are needed:

x[m] = f(x[m])   ->   x = where(m, f(x), x)          x[m].sum()   ->   where(m, x, 0).sum()
"""

from __future__ import annotations

from collections.abc import Mapping

from opgraft._core.types import INT64
from opgraft._loops.builder import Builder, positions_in
from opgraft._loops.definitions import Definitions
from opgraft._loops.dependence import is_always_inside, is_sound
from opgraft._loops.expressions import (
    Expr,
    Index,
    Memory,
    constant,
    flattened,
    product,
    substituted,
    whole,
)
from opgraft._loops.statements import (
    Block,
    Call,
    Statement,
    Store,
    Sweep,
    neutral_for,
    read_by,
    walk,
)
from opgraft._loops.views import View
from opgraft._ops.elementwise import add, where
from opgraft._ops.gather import mask_positions

_LOOKED_BACK = 64  # Statements.
_MOST_BESIDE = 4  # Elements for each one of a mask. With more, skipping the others pays.


class Positions(View):
    """No two of them are the same, and nothing writes to them."""

    __slots__ = ()


def true_positions(b: Builder, mask: View) -> Positions:
    """The flat positions at which a mask is true: the very same ones, for an equal mask."""
    kept, most = b.copy(mask).memory, b.size(mask.size).high
    if (call := _earlier(b.block, kept)) is None:
        count = Memory((), INT64, (0, most))
        found = Memory([count.at()], INT64, (0, max(most - 1, 0)))
        b.block.append(
            call := Call(mask_positions, [kept], [found], {"shape": kept.shape}, [count])
        )
    return Positions(call.outputs[0])


def _earlier(block: Block, mask: Memory) -> Call | None:
    known, calls, position = Definitions(), dict[Expr, Call](), positions_in(mask.shape)[1]
    for statement in block[-_LOOKED_BACK:]:
        # A statement with blocks is not finished yet, and so must not be asked for its `writes`.
        known.forget(written := {x for each in walk([statement]) for x in each.own_writes()})
        calls = {x: call for x, call in calls.items() if written.isdisjoint(read_by([x]))}
        if isinstance(statement, Sweep):
            known.step_over(statement.mapped(known.spelled_out))
        elif (call := _selection(statement)) and call.inputs[0].shape == mask.shape:
            calls[known.spelled_out(call.inputs[0].at(*position))] = call
    return calls.get(known.spelled_out(mask.at(*position)))


def _selection(statement: Statement) -> Call | None:
    return statement if isinstance(statement, Call) and statement.op is mask_positions else None


def listed(b: Builder, mask: View, *, shape: object) -> View:
    """`mask_positions` as statements. The count is apart, since it is often all that is wanted."""
    size, total = b.size(mask.size), b.variable(whole(0), (0, mask.size.high))
    b.sweep(mask.shape, lambda i: Store(total, whole(mask.at(*i)), add))
    found = b.array([total + 1], INT64, (0, max(size.high - 1, 0)))
    flat, count = mask.reshaped([size]), b.variable(whole(0), total.bounds)
    with b.loop(size) as position:  # It has no branch to mispredict.
        b.assign(found.at(count), position)
        b.assign(count, count + whole(flat.at(position)))
    return found.narrowed(0, whole(0), total)


def without_positions(block: Block, outer: Mapping[Expr, Call] | None = None) -> Block:
    calls, new = dict(outer or {}), list[Statement]()  # By the number of their positions.
    for statement in block:
        if call := _selection(statement):
            calls[call.lengths[0].at()] = call
        if isinstance(sweep := statement, Sweep):
            chosen = (_over_all(sweep, x, calls[x.extent]) for x in sweep.axes if x.extent in calls)
            statement = next(filter(None, chosen), sweep)
        new.append(statement.with_blocks(lambda inner: without_positions(inner, calls)))
    return new


def _over_all(sweep: Sweep, axis: Index, call: Call) -> Sweep | None:
    """With the mask's axes in place of one that goes through its positions."""
    (mask,), (found,), others = call.inputs, call.outputs, [x for x in sweep.axes if x is not axis]
    if product(x.extent for x in others).high > _MOST_BESIDE:
        return None
    axes, position = positions_in(mask.shape)
    known: dict[Expr, Expr] = {found.at(axis): flattened(position, mask.shape)}
    dense, is_chosen = sweep.mapped(lambda expr: substituted(expr, known)), mask.at(*position)
    stores = [
        Store(
            to,
            where(is_chosen, x, constant(neutral_for(how, x.dtype), x.dtype) if how else to),
            how,
        )
        for to, x, how in dense.stores
    ]
    at = list(sweep.axes).index(axis)
    new = Sweep([*others[:at], *axes, *others[at:]], stores, [~is_chosen | x for x in dense.checks])
    is_safe = all(axis not in x.indices and is_always_inside(x, axes) for x in new.accesses)
    return (
        new
        if is_safe and all(axis not in x.indices for x in new.operands) and is_sound(new)
        else None
    )
