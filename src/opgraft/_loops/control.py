"""MXNet's control flow as routines. Its functions are graphs, which all take the same inputs."""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._core.types import BOOL
from opgraft._graph.ir import Graph, Value
from opgraft._loops.builder import Builder, finished
from opgraft._loops.expressions import Expr, Index, constant, whole
from opgraft._loops.graphs import inputs_for
from opgraft._loops.indexing import selected
from opgraft._loops.lowering import Lowering, zeros
from opgraft._loops.statements import If, Loop, Routine
from opgraft._loops.views import View
from opgraft._ops.elementwise import astype


class _Writer(Builder):
    def __init__(self, operands: Sequence[Value], states: int) -> None:
        """The first few operands are states, which change from turn to turn."""
        super().__init__()
        self._inputs, self._sizes = inputs_for(operands), Lowering(self)
        self.states = [self.copy(View(memory)) for memory in self._inputs[:states]]
        self.views = [*self.states, *map(View, self._inputs[states:])]
        for value, view in zip(operands, self.views, strict=True):
            self._sizes.lend(value, view)

    def shape_of(self, value: Value) -> list[Expr]:
        return [self.size(self._sizes.size(length)) for length in value.shape]

    def results(self, graph: Graph, *rows: View) -> list[View]:
        lowering = Lowering(self)
        for value, view in zip(graph.inputs, [*self.views, *rows], strict=True):
            lowering.lend(value, view)
        return list(map(lowering.view, graph.outputs))

    def truth(self, x: View) -> Expr:
        self.same(x.size, whole(1))
        return self.let(astype(x.at(*[0] * x.ndim), BOOL))

    def step(self, results: Sequence[View], stacks: Sequence[View], turn: Expr) -> None:
        for stack, output in zip(stacks, results, strict=False):
            self.transfer(selected(self, stack, [turn]), output)
        for state, new in zip(
            self.states, list(map(self.copy, results[len(stacks) :])), strict=True
        ):
            self.transfer(state, new)

    def routine(self, outputs: Sequence[View]) -> Routine:
        return Routine(self._inputs, [view.memory for view in outputs], finished(self.block))


def scan(step: Graph, states: int, sequences: int) -> Routine:
    """`step` takes the states, the sequences, whatever else it uses, and a row of each sequence."""
    b = _Writer(step.inputs[:-sequences], states)
    data, outputs = b.views[states : states + sequences], step.outputs[: len(step.outputs) - states]
    b.check((length := b.same(*(x.shape[0] for x in data))) > 0)
    stacks = [b.array([length, *b.shape_of(value)], value.dtype) for value in outputs]
    with b.loop(length) as turn:
        b.step(b.results(step, *(selected(b, x, [turn]) for x in data)), stacks, turn)
    return b.routine([*stacks, *b.states])


def while_loop(test: Graph, step: Graph, states: int) -> Routine:
    """After the states comes an array whose length is the most turns that there may be."""
    b = _Writer(step.inputs, states)
    limit, outputs = b.views[states].shape[0], step.outputs[: len(step.outputs) - states]
    stacks = [zeros(b, [limit, *b.shape_of(value)], value.dtype) for value in outputs]
    going = b.variable(constant(True, BOOL))
    b.block.append(loop := Loop(turn := Index(limit), whole(0), turn.extent, [], going))
    with b.inside(loop.body):
        b.assign(going, goes_on := b.truth(*b.results(test)))
        with b.when(goes_on):
            b.step(b.results(step), stacks, turn)
    return b.routine([*stacks, *b.states])


def cond(then: Graph, otherwise: Graph) -> Routine:
    """The first input is the condition."""
    b = _Writer(then.inputs, 0)
    outputs = [b.array(b.shape_of(value), value.dtype) for value in then.outputs]
    branch = If(b.truth(b.views[0]), [], [])
    b.block.append(branch)
    for block, graph in zip(branch.blocks, (then, otherwise), strict=True):
        with b.inside(block):
            for output, result in zip(outputs, b.results(graph), strict=True):
                b.transfer(output, result)
    return b.routine(outputs)
