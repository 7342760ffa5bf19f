"""Computing an array where it is read, in place of storing it first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container

from opgraft._loops.definitions import Definition, Definitions
from opgraft._loops.dependence import is_sound
from opgraft._loops.expressions import (
    Constant,
    Expr,
    Load,
    Memory,
    static,
    substituted,
    within,
)
from opgraft._loops.statements import Block, Statement, Store, Sweep, read_by
from opgraft._ops import elementwise as ops

_MOST_NODES = 150  # In one expression.
_WORTH_REPEATING = 4  # Steps for each element, rather than storing it and loading it again.


def fused(block: Block, results: Container[Memory], outer: Definitions | None = None) -> Block:
    """It leaves the stores that nothing reads any more for `pruned` to remove."""
    known = Definitions(outer or {})
    own = {memory for statement in block for memory in statement.declared}
    readers = Counter(memory for statement in block for memory in statement.reads)
    new: Block = []
    for statement in block:
        if isinstance(statement, Sweep):
            for memory in [x for x in read_by(statement.operands) if x in known]:
                is_only = memory in own and readers[memory] == 1 and memory not in results
                statement = _inlined(statement, memory, known[memory], is_only)
            statement = _tidied(statement, known)
        known.step_over(statement)
        new.append(_entered(statement, known) if statement.blocks else statement)
    return new


def _entered(statement: Statement, known: Definitions) -> Statement:
    """An inner block may run often, so only what costs nothing is computed there."""
    free = {
        memory: each
        for memory, each in known.items()
        if not each.cost and (memory.shape or not any(x.shape for x in each.sources))
    }
    return statement.with_blocks(lambda block: fused(block, (), Definitions(free)))


def _inlined(sweep: Sweep, memory: Memory, definition: Definition, is_only: bool) -> Sweep:
    """`is_only` says that no other statement reads the memory."""
    uses = [load for load in sweep.loads if load.memory is memory]
    is_once = len(uses) == 1 and all(axis in uses[0].indices for axis in sweep.axes)
    if not memory.shape and sweep.axes:
        is_worth = not definition.cost and not any(x.shape for x in definition.sources)
    elif is_once and is_only:
        is_worth = True
    else:
        arrays = sum(bool(load.parts) for load in definition.value.loads)
        is_worth = not definition.cost or (
            is_once and definition.cost + arrays < _WORTH_REPEATING and _shrinks(memory, definition)
        )
    if not is_worth or (memory in sweep.frame and type(definition.value) is not Constant):
        return sweep
    done: dict[Expr, Expr] = {}

    def replaced(load: Load) -> Expr:
        return definition.at(load.parts) if load.memory is memory else load

    new = sweep.mapped(lambda expr: substituted(expr, done, replaced))
    pairs = zip(sweep.stores, new.stores, strict=True)
    unique = [after.target for before, after in pairs if before.combine is None]
    is_fine = sweep.writes.keys().isdisjoint(definition.sources) or is_sound(new, unique)
    return new if is_fine and len(within(new.operands)) <= _MOST_NODES else sweep


def _shrinks(memory: Memory, definition: Definition) -> bool:
    """Whether the sources are smaller, so that reading those saves traffic."""
    return sum(x.most_bytes for x in definition.sources) <= memory.most_bytes


def _tidied(sweep: Sweep, known: Definitions) -> Sweep:
    """Adding to zeros is storing, and storing the old value is nothing."""
    stores = []
    for store in sweep.stores:
        target, value, combine = store
        old = known.get(target.memory)
        is_alone = sum(x.target.memory is target.memory for x in sweep.stores) == 1
        is_zeros = old is not None and static(old.value) == 0 and target.memory not in sweep.reads
        if combine is ops.add and is_zeros and is_alone and sweep.covers(store):
            store = Store(target, value + 0 if sweep.axes else value)  # Adding 0 undoes a -0.
        if combine is not None or value is not target:
            stores.append(store)
    checks = [check for check in sweep.checks if static(check) is not True]
    is_same = stores == list(sweep.stores) and len(checks) == len(sweep.checks)
    return sweep if is_same else Sweep(sweep.axes, stores, checks)
