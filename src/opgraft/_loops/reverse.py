"""The gradient of a routine, as another routine.

That runs the statements again, and then their adjoints from the last to the first. On the way
there it pushes each value that an adjoint will read and that is about to be overwritten or to go
out of scope, and on the way back it pops them. So each adjoint sees memory as its statement did.

    x[i] = x[i] * y[i]       there:  push x[i];  x[i] = x[i] * y[i]
                             back:   pop x[i];  dy[i] += dx[i] * x[i];  dx[i] *= y[i]

What no adjoint reads is never kept, so a linear stencil needs no memory at all.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from opgraft._loops import adjoints
from opgraft._loops.builder import LARGEST_SIZE, Builder, finished
from opgraft._loops.expressions import Expr, Memory, constant, union, whole
from opgraft._loops.stacks import Elements, Stacks
from opgraft._loops.statements import (
    Allocate,
    Block,
    Call,
    If,
    Loop,
    Routine,
    Statement,
    Sweep,
    read_by,
    walk,
)
from opgraft._loops.views import View
from opgraft._ops.elementwise import add, equal

BUDGET = 1 << 27  # Bytes that an outermost loop may push. Beyond it, its turns are computed again.


class _Ways(NamedTuple):
    there: Block
    back: Block
    pushed: int  # At most so many bytes.


def gradient_of(routine: Routine, wanted: Sequence[int], used: Sequence[int]) -> Routine:
    """From the inputs and the gradients of the `used` outputs to those of the `wanted` inputs."""
    sources, ends = [routine.inputs[i] for i in wanted], [routine.outputs[i] for i in used]
    b = Builder()
    reversal = _Reversal(adjoints.active_in(routine, sources, ends) | {*sources}, b.gap())
    ways = reversal.of_statements(routine.body, set(), is_repeated=False)
    b.block += ways.there
    reversal.begin_shadows(b, [*sources, *_declared(routine.body)])
    heads = list(map(adjoints.like, ends))
    for end, head in zip(ends, heads, strict=True):
        if end in reversal.shadows:
            b.transfer(View(reversal.shadows[end]), View(head), add)
    b.block += ways.back
    outputs = [reversal.shadows[source] for source in sources]
    return Routine([*routine.inputs, *heads], outputs, finished(b.block))


def _declared(block: Block) -> list[Memory]:
    return [memory for statement in block for memory in statement.declared]


def _mentioned(block: Block) -> dict[Memory, None]:
    return union(group for statement in block for group in (statement.reads, statement.writes))


class _Reversal:
    """`pending` is always the set of memories whose present contents some adjoint will read."""

    def __init__(self, active: set[Memory], declarations: Block) -> None:
        ordered = sorted(active, key=lambda memory: memory.serial)
        self.shadows = {memory: Memory(memory.shape, memory.dtype) for memory in ordered}
        self._stacks, self._snapshots = Stacks(declarations), Stacks(declarations)
        self._at_heads: dict[Loop, set[Memory]] = {}
        self._adjoints: dict[Statement, Block] = {}

    def begin_shadows(self, b: Builder, memories: Iterable[Memory]) -> None:
        for shadow in filter(None, map(self.shadows.get, memories)):
            b.block.append(Allocate(shadow))
            b.transfer(View(shadow), b.filled((), constant(0, shadow.dtype)))

    def of_statements(self, block: Block, pending: set[Memory], is_repeated: bool) -> _Ways:
        parts = [self._of_statement(statement, pending, is_repeated) for statement in block]
        there = [statement for part in parts for statement in part.there]
        back = [statement for part in reversed(parts) for statement in part.back]
        return _Ways(there, back, sum(part.pushed for part in parts))

    def _of_block(self, block: Block, pending: set[Memory], is_repeated: bool) -> _Ways:
        """What the block declares ends with it, so the way back begins by making it anew."""
        ways = self.of_statements(block, pending, is_repeated)
        own, mentioned = _declared(ways.there), _mentioned(ways.back)
        shaded = [x for x in own if self.shadows.get(x) in mentioned]
        arrays = [x for x in own if x.shape and x in mentioned]
        pending.update(lengths := read_by(n for x in (*shaded, *arrays) for n in x.shape))
        kept = [memory for memory in own if memory in pending]
        pending.difference_update(own)
        there, back = Builder(list(ways.there)), Builder()
        self._stacks.push_whole(there, kept)
        back.block += (Allocate(x) for x in own if not x.shape and (x in mentioned or x in lengths))
        self._stacks.pop_variables(back, kept)
        back.block += map(Allocate, arrays)
        self._stacks.pop_arrays(back, kept)
        self.begin_shadows(back, shaded)
        pushed = ways.pushed + sum(Elements.of(memory).bytes.high for memory in kept)
        return _Ways(there.block, back.block + ways.back, pushed)

    def _of_statement(self, statement: Statement, pending: set[Memory], is_repeated: bool) -> _Ways:
        if isinstance(statement, Sweep):
            return self._of_sweep(statement, pending)
        if isinstance(statement, Call):
            return _Ways([statement], self._adjoint(statement, pending), 0)
        if isinstance(statement, If):
            return self._of_branch(statement, pending, is_repeated)
        if isinstance(statement, Loop):
            return self._of_loop(statement, pending, is_repeated)
        return _Ways([statement], [], 0)

    def _adjoint(self, statement: Sweep | Call, pending: set[Memory]) -> Block:
        if statement not in self._adjoints:
            make = adjoints.of_sweep if isinstance(statement, Sweep) else adjoints.of_call
            is_active = not self.shadows.keys().isdisjoint(statement.writes)
            self._adjoints[statement] = make(statement, self.shadows) if is_active else []  # type: ignore[arg-type]
        adjoint = self._adjoints[statement]
        own = {*statement.reads, *statement.declared}
        pending.update(memory for each in adjoint for memory in each.reads if memory in own)
        return adjoint

    def _of_sweep(self, sweep: Sweep, pending: set[Memory]) -> _Ways:
        adjoint = self._adjoint(sweep, pending)
        lost = [
            Elements([axis for axis in sweep.axes if axis in target.indices], target)
            for target, _, _ in sweep.stores
            if target.memory in pending
        ]
        there, back = Builder(), Builder()
        self._stacks.push(there, lost)
        self._stacks.pop(back, lost)
        pending -= {x.target.memory for x in sweep.stores if sweep.covers(x)}
        for axes, target in lost:
            places = *(axis.extent for axis in axes), *target.parts, *target.memory.shape[1:]
            pending.update(read_by(places))
        pushed = sum(each.bytes.high for each in lost)
        return _Ways([*there.block, sweep], back.block + adjoint, pushed)

    def _of_branch(self, branch: If, pending: set[Memory], is_repeated: bool) -> _Ways:
        states = [set(pending), set(pending)]
        then, otherwise = map(self._of_block, branch.blocks, states, [is_repeated] * 2)
        pending.update(*states)
        if not (then.back or otherwise.back):
            return _Ways([branch], [], 0)
        b = Builder()
        taken = _remembered(b, branch.condition, pending)
        b.block.append(If(taken, then.there, otherwise.there))
        back = If(taken, then.back, otherwise.back)
        return _Ways(b.block, [back], max(then.pushed, otherwise.pushed))

    def _of_loop(self, loop: Loop, pending: set[Memory], is_repeated: bool) -> _Ways:
        pending |= self._at_heads.get(loop, set())  # An inner loop need not start over.
        while True:
            body = self._of_block(loop.body, after := set(pending), is_repeated=True)
            if after <= pending:
                break
            pending |= after
        self._at_heads[loop] = pending & {*loop.reads, *loop.writes}
        if not body.back:
            return _Ways([loop], [], 0)
        b, there = Builder(), list(body.there)
        start, stop = (_remembered(b, x, pending) for x in (loop.start, loop.stop))
        end = stop
        if loop.going is not None:
            end = b.variable(start, (start.low, max(stop.high, start.high)))
            Builder(there).assign(end, loop.index + 1)
            pending.add(end.memory)
        pushed = body.pushed * max(stop.high - start.low, 0)
        forward = replace(loop, start=start, stop=stop, body=there)
        backward = Loop(loop.index, start, end, body.back, None, not loop.is_reversed)
        if is_repeated or pushed <= BUDGET or loop.is_reversed:
            return _Ways([*b.block, forward], [backward], pushed)
        return _Ways(b.block, self._in_stretches(b, loop, forward, backward, pending), BUDGET)

    def _in_stretches(
        self, b: Builder, plain: Loop, forward: Loop, backward: Loop, pending: set[Memory]
    ) -> Block:
        """Add a way there that keeps only its latest stretch of turns, and give the way back.

        Of each earlier stretch it keeps the state at the start, from which that is run again.
        """
        own = {memory for statement in walk(plain.body) for memory in statement.declared}
        changing = (x for x in plain.writes if x in plain.reads or x in pending)
        state = [memory for memory in changing if memory not in own]
        stacks, snapshots = self._stacks, self._snapshots
        bases, level = [b.variable(top, top.bounds) for top in stacks.tops], b.let(stacks.bytes)
        first = b.variable(forward.start, (0, max(forward.stop.high, forward.start.high)))
        count = b.variable(whole(1), (1, LARGEST_SIZE))
        snapshots.push_whole(b, state)

        turn = Builder()
        # Stretches grow with the snapshots, so that both take the square root of the whole.
        with turn.when(stacks.bytes - level > snapshots.bytes + BUDGET):
            for top, base in zip(stacks.tops, bases, strict=True):
                turn.assign(top, base)
            snapshots.push_whole(turn, [first.memory])
            snapshots.push_whole(turn, state)
            turn.assign(first, forward.index)
            turn.assign(count, count + 1)
        b.block.append(replace(forward, body=turn.block + forward.body))
        lengths = read_by(length for memory in state for length in memory.shape)
        pending.update(
            [first.memory, count.memory], lengths, (x for x in plain.reads if x not in own)
        )

        def restore() -> None:
            snapshots.pop_variables(back, state)
            snapshots.pop_arrays(back, state)

        back = Builder()
        stop = back.variable(backward.stop, first.bounds)
        with back.loop(back.let(count)) as number:
            with back.when(number > 0):
                back.assign(stop, first)
                snapshots.pop_variables(back, [first.memory])
                restore()
                back.block.append(Loop(forward.index, first, stop, forward.body))
            back.block.append(replace(backward, start=first, stop=stop))
            with back.when(equal(number, 0)):
                restore()
        return back.block


def _remembered(b: Builder, value: Expr, pending: set[Memory]) -> Expr:
    """The value as it is now, for the way back."""
    if not value.loads:
        return value
    variable = b.variable(value, value.bounds)
    pending.add(variable.memory)
    return variable
