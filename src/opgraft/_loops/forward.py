"""How a routine's outputs move with its inputs, as another routine. It keeps nothing.

An op has only a rule for its gradient. That is linear, and its own gradient is what is needed here.
"""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._core.types import map_leaves
from opgraft._graph.ir import Graph, Node, Value
from opgraft._loops.adjoints import Shadows, active_in, like, pulled
from opgraft._loops.builder import Builder
from opgraft._loops.expressions import Expr, Memory, constant, substituted
from opgraft._loops.lowering import Lowering, zeros
from opgraft._loops.statements import Allocate, Block, Call, Reserve, Routine, Store, Sweep
from opgraft._loops.views import View
from opgraft._passes.vjp import vjp


def tangent_of(routine: Routine, moved: Sequence[int], asked: Sequence[int]) -> Routine:
    """From the inputs and the tangents of the `moved` ones to those of the `asked` outputs."""
    sources, ends = [routine.inputs[i] for i in moved], [routine.outputs[i] for i in asked]
    active = sorted(active_in(routine, sources, ends), key=lambda memory: memory.serial)
    shadows, given = {x: Memory(x.shape, x.dtype) for x in active}, list(map(like, sources))
    b = Builder()
    for source, tangent in zip(sources, given, strict=True):
        if source in shadows:
            b.block.append(Allocate(shadows[source]))
            b.transfer(View(shadows[source]), View(tangent))
    b.block += _with_tangents(routine.body, shadows)
    outputs = [shadows.get(end) or zeros(b, end.shape, end.dtype).memory for end in ends]
    return Routine([*routine.inputs, *given], outputs, b.block)


def _with_tangents(block: Block, shadows: Shadows) -> Block:
    b = Builder()
    for statement in block:
        if isinstance(statement, Sweep):
            own = (_of_store(x, shadows) for x in statement.stores if x.target.memory in shadows)
            b.block.append(Sweep(statement.axes, [*statement.stores, *own], statement.checks))
            continue
        b.block.append(statement.with_blocks(lambda inner: _with_tangents(inner, shadows)))
        if isinstance(statement, Allocate | Reserve) and statement.memory in shadows:
            b.block.append(type(statement)(shadows[statement.memory]))
        elif isinstance(statement, Call) and not shadows.keys().isdisjoint(statement.outputs):
            _add_for_call(b, statement, shadows)
    return b.block


def _of_store(store: Store, shadows: Shadows) -> Store:
    (target, value, combine), head = store, Memory((), store.value.dtype)
    grads = pulled([(value, head.at())], shadows).items()
    seeds = [(grad, shadows[load.memory].at(*load.parts)) for load, grad in grads]
    tangent = pulled(seeds, [head]).get(head.at(), constant(0, target.dtype))
    if head.at() in tangent.loads:  # A rule may be linear without showing it.
        tangent = substituted(tangent, {head.at(): constant(0, head.dtype)})
    return Store(shadows[target.memory].at(*target.parts), tangent, combine)


def _add_for_call(b: Builder, call: Call, shadows: Shadows) -> None:
    lowering = Lowering(b)
    inputs = [lowering.value(View(memory)) for memory in call.inputs]
    attrs = map_leaves(lambda x: lowering.dim(x) if isinstance(x, Expr) else x, call.attrs)
    outputs = Node(call.op, inputs, attrs).outputs
    heads = []
    for value, memory in zip(outputs, call.outputs, strict=True):
        lowering.lend(value, View(memory))
        heads.append(
            lowering.value(zeros(b, memory.shape, memory.dtype)) if memory in shadows else None
        )
    grads = vjp(
        Graph((*inputs, *lowering.measures), outputs),
        [*(x in shadows for x in call.inputs), *[False] * len(lowering.measures)],
        heads,
    )
    pairs = [(g, x) for g, x in zip(grads, call.inputs, strict=False) if isinstance(g, Value)]
    seeds = [lowering.value(View(shadows[memory])) for _, memory in pairs]
    known = list(dict.fromkeys([*filter(None, heads), *inputs, *outputs, *lowering.measures]))
    graph = Graph(tuple(known), tuple(grad for grad, _ in pairs))
    tangents = vjp(graph, [value in heads for value in known], seeds)
    for memory, tangent in zip((x for x in call.outputs if x in shadows), tangents, strict=False):
        source = (
            lowering.view(tangent) if isinstance(tangent, Value) else zeros(b, (), memory.dtype)
        )
        b.block.append(Allocate(shadows[memory]))
        b.transfer(View(shadows[memory]), source)
