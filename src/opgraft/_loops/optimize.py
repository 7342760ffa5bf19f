"""The order of the passes over a routine, and removing what has no effect."""

from __future__ import annotations

from collections.abc import Iterable

from opgraft._loops.expressions import Load, Memory, static
from opgraft._loops.fusion import fused
from opgraft._loops.hoisting import hoisted
from opgraft._loops.masks import without_positions
from opgraft._loops.statements import (
    Allocate,
    Block,
    Call,
    If,
    Loop,
    Move,
    Reserve,
    Routine,
    Statement,
    Sweep,
    read_by,
)
from opgraft._loops.widening import widened

_ROUNDS = 3  # Removing a reader may leave another as the only one, and a loop as a single sweep.
# What is live at the head of each loop. It only grows, so an inner loop need not start over.
_Heads = dict[Loop, set[Memory]]


def optimized(routine: Routine) -> Routine:
    results = routine.results
    body = pruned(routine.body, results)
    for _ in range(_ROUNDS):
        body = without_positions(pruned(fused(body, results), results))
        body = pruned(widened(body), results)
    return Routine(routine.inputs, routine.outputs, pruned(hoisted(body), results))


def pruned(block: Block, results: Iterable[Memory]) -> Block:
    """Without the stores that nothing reads, and whatever only they needed."""
    return _pruned(block, set(results), {})[0]


def _pruned(block: Block, live: set[Memory], heads: _Heads) -> tuple[Block, set[Memory]]:
    """`live` is what may be read afterwards. Gives what may be read from the start on."""
    kept: Block = []
    own = {memory for statement in block for memory in statement.declared}
    live, used = set(live), set(live) & own
    for statement in reversed(block):
        parts = _needed(statement, live, used, heads)
        kept += reversed(parts)
        for part in parts:
            used.update(part.reads, part.writes)
    return kept[::-1], live


def _needed(
    statement: Statement, live: set[Memory], used: set[Memory], heads: _Heads
) -> list[Statement]:
    """What is left of a statement. `live` becomes what it is before it."""
    match statement:
        case Allocate(memory) | Reserve(memory):
            if memory not in (used if isinstance(statement, Allocate) else live):
                return []
        case Call(op):
            if used.isdisjoint(statement.declared) and not (op.opaque or op.fails_on):
                return []
        case Sweep(axes, stores, checks):
            wanted = [store for store in stores if store.target.memory in live]
            if not (wanted or checks) or any(axis.extent.high <= 0 for axis in axes):
                return []
            kind = Move if _is_last_copy(statement, live) else Sweep
            if len(wanted) < len(stores) or type(statement) is not kind:
                statement = kind(axes, wanted, checks)
            live -= {x.target.memory for x in wanted if x.combine is None and statement.covers(x)}
        case If():
            return _needed_of_branch(statement, live, heads)
        case Loop():
            return _needed_of_loop(statement, live, heads)
    live.difference_update(statement.declared)
    live.update(statement.reads)
    return [statement]


def _is_last_copy(sweep: Sweep, live: set[Memory]) -> bool:
    if not sweep.axes or sweep.checks or len(sweep.stores) != 1:
        return False
    target, source, combine = sweep.stores[0]
    if not isinstance(source, Load) or source.memory in live or combine is not None:
        return False
    is_alike = (source.parts, source.memory.shape) == (target.parts, target.memory.shape)
    return is_alike and sweep.covers(sweep.stores[0])


def _needed_of_branch(branch: If, live: set[Memory], heads: _Heads) -> list[Statement]:
    known = static(branch.condition)
    blocks = branch.blocks if known is None else [branch.blocks[not known]]
    results = [_pruned(block, live, heads) for block in blocks]
    live.clear()
    live.update(*(before for _, before in results))
    if known is not None or not any(block for block, _ in results):
        return results[0][0]
    live.update(branch.own_reads())
    return [If(branch.condition, results[0][0], results[1][0])]


def _needed_of_loop(loop: Loop, live: set[Memory], heads: _Heads) -> list[Statement]:
    if loop.stop.high <= loop.start.low:
        return []
    head = heads.setdefault(loop, set())
    head.update(live, read_by(filter(None, [loop.going])))
    while not (result := _pruned(loop.body, head, heads))[1] <= head:
        head |= result[1]
    if not result[0] and loop.going is None:
        return []
    live.update(head, loop.own_reads())
    return [loop.with_blocks(lambda _: result[0])]
