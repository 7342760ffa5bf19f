"""Computing once, before a loop, the arrays that would be the same in each of its turns."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from opgraft._loops.dependence import is_always_inside
from opgraft._loops.expressions import Expr, Memory
from opgraft._loops.statements import Allocate, Block, Loop, Statement, Sweep


def hoisted(block: Block) -> Block:
    inner = (statement.with_blocks(hoisted) for statement in block)
    return [y for x in inner for y in (_taken_out(x) if isinstance(x, Loop) else [x])]


def _taken_out(loop: Loop) -> Block:
    own: dict[Memory, Statement] = {x.memory: x for x in loop.body if isinstance(x, Allocate)}
    writers = Counter(memory for statement in loop.body for memory in statement.writes)
    changing = {*writers, *(memory for statement in loop.body for memory in statement.declared)}
    before: Block = []

    def is_steady(expr: Expr) -> bool:
        return loop.index not in expr.indices and not any(x.memory in changing for x in expr.loads)

    for sweep in loop.body:
        if not isinstance(sweep, Sweep) or sweep.checks or len(sweep.stores) != 1:
            continue
        (store,), memory = sweep.stores, sweep.stores[0].target.memory
        is_only = memory in own and writers[memory] == 1 and sweep.covers(store)
        is_same = is_only and all(map(is_steady, (store.value, *memory.shape)))
        # The loop may have no turn, and the checks in it, which narrow bounds, come later.
        is_safe = memory.bounds[0] <= store.value.low and store.value.high <= memory.bounds[1]
        if is_same and is_safe and all(map(is_always_inside, sweep.loads)):
            before += own[memory], sweep
            changing.remove(memory)
    taken = set(before)
    return [*before, replace(loop, body=[x for x in loop.body if x not in taken])]
