"""A routine for many examples: a loop around the routine for one, which threads can share."""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._loops.builder import Builder
from opgraft._loops.expressions import Expr, Memory, whole
from opgraft._loops.indexing import selected
from opgraft._loops.statements import Allocate, Routine
from opgraft._loops.views import View


def for_examples(routine: Routine, counts: Sequence[int]) -> Routine:
    """Each input gets a first axis: of the length 1, if all examples share it."""
    b, count, inner = Builder(), max(counts), routine.inputs
    inputs = [Memory([n, *x.shape], x.dtype) for n, x in zip(counts, inner, strict=True)]
    outputs = [b.array([count, *memory.shape], memory.dtype) for memory in routine.outputs]

    def take(example: Expr, length: int) -> None:
        for memory, stacked, own in zip(inner, inputs, counts, strict=True):
            if own == length:
                b.block.append(Allocate(memory))
                b.transfer(View(memory), selected(b, View(stacked), [example]))

    if count > 1:
        take(whole(0), 1)
    with b.loop(count) as example:
        take(example, count)
        b.block += routine.body
        for stacked, memory in zip(outputs, routine.outputs, strict=True):
            b.transfer(selected(b, stacked, [example]), View(memory))
    return Routine(inputs, [view.memory for view in outputs], b.block)
