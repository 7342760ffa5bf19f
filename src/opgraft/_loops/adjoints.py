"""The gradient of one statement. Each active memory has a *shadow*, which holds its gradient."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from opgraft._core import op as core
from opgraft._core.op import ZERO
from opgraft._core.tape import Record, Variable, propagate
from opgraft._core.types import map_leaves
from opgraft._graph.ir import Value
from opgraft._loops.builder import Builder, unknown_length
from opgraft._loops.expressions import Apply, Constant, Expr, Load, Memory, constant, within
from opgraft._loops.lowering import Lowering
from opgraft._loops.statements import Block, Call, Routine, Store, Sweep, walk
from opgraft._loops.views import View
from opgraft._ops import elementwise as ops

Shadows = Mapping[Memory, Memory]


def _is_inexact(x: Expr | Memory) -> bool:
    return x.dtype.kind in "fc"


def like(memory: Memory) -> Memory:
    """An input for a gradient or a tangent."""
    shape = [n if type(n) is Constant else unknown_length().at() for n in memory.shape]
    return Memory(shape, memory.dtype)


def _feeding(value: Expr) -> list[Memory]:
    """What a value has a slope in."""
    found, stack, met = [], [value], set()
    while stack:
        if (expr := stack.pop()) in met or not _is_inexact(expr):
            continue
        met.add(expr)
        if isinstance(expr, Load):
            found.append(expr.memory)
        elif isinstance(expr, Apply):
            stack += (x for i, x in enumerate(expr.parts) if expr.op.gradient.passes(i))
    return found


def active_in(routine: Routine, inputs: Iterable[Memory], outputs: Iterable[Memory]) -> set[Memory]:
    """The memories on some way from the `inputs` to the `outputs`."""
    edges: list[tuple[Memory, Memory]] = []
    for statement in walk(routine.body):
        if isinstance(statement, Sweep):
            edges += ((x, to.memory) for to, value, _ in statement.stores for x in _feeding(value))
        elif isinstance(statement, Call):
            passes = statement.op.gradient.passes
            sources = [x for i, x in enumerate(statement.inputs) if _is_inexact(x) and passes(i)]
            edges += ((x, y) for x in sources for y in filter(_is_inexact, statement.outputs))
    return _reached(inputs, edges) & _reached(outputs, [(y, x) for x, y in edges])


def _reached(starts: Iterable[Memory], edges: Sequence[tuple[Memory, Memory]]) -> set[Memory]:
    following: dict[Memory, list[Memory]] = {}
    for source, target in edges:
        following.setdefault(source, []).append(target)
    found, stack = set(), list(starts)
    while stack:
        if (memory := stack.pop()) not in found:
            found.add(memory)
            stack += following.get(memory, ())
    return found


def of_sweep(sweep: Sweep, shadows: Shadows) -> Block:
    """It expects all that the sweep read to be as it was."""
    b = Builder()
    stores = [store for store in sweep.stores if store.target.memory in shadows]
    assert all(store.combine in (None, ops.add) for store in stores)
    heads: list[Expr] = [shadows[x.target.memory].at(*x.target.parts) for x in stores]
    cleared = [
        Store(shadows[to.memory].at(*to.parts), constant(0, to.dtype))
        for to, _, combine in stores
        if combine is None
    ]
    fed = {memory for store in stores for memory in _feeding(store.value)}
    if any(store.target.memory in fed for store in stores):  # A shadow is both read and added to.
        heads = [_set_aside(b, sweep, head) for head in heads]
        b.block.append(Sweep(sweep.axes, cleared))
        cleared = []
    grads = pulled(zip((store.value for store in stores), heads, strict=True), shadows)
    # Adding to one array at several shifts is done in turns, so that each can be shared by threads.
    turns: dict[int, list[Store]] = {}
    counts = Counter[Memory]()
    for load, grad in grads.items():
        addition = Store(shadows[load.memory].at(*load.parts), grad, ops.add)
        turns.setdefault(counts[load.memory], []).append(addition)
        counts[load.memory] += bool(sweep.axes)
    b.block += (Sweep(sweep.axes, each) for each in (*turns.values(), cleared) if each)
    return b.block


def _set_aside(b: Builder, sweep: Sweep, head: Expr) -> Expr:
    axes = [axis for axis in sweep.axes if axis in head.indices]
    kept = b.array([axis.extent for axis in axes], head.dtype).at(*axes)
    b.block.append(Sweep(axes, [Store(kept, head)]))
    return kept


def pulled(seeds: Iterable[tuple[Expr, Expr]], active: Collection[Memory]) -> dict[Load, Expr]:
    """The gradient of each element that some values were computed from, by their ops' own rules."""
    grads: dict[Expr, Expr] = {}

    def add(expr: Expr, grad: Expr) -> None:
        grad = ops.astype(grad, expr.dtype)
        grads[expr] = grads[expr] + grad if expr in grads else grad

    for value, head in seeds:
        add(value, head)
    order, wanted = within(grads, Load), set[Expr]()
    for expr in filter(_is_inexact, order):
        is_active = (
            expr.memory in active if isinstance(expr, Load) else not wanted.isdisjoint(expr.parts)
        )
        wanted.update([expr] * is_active)
    for expr in reversed(order):
        if isinstance(expr, Apply) and expr in grads and expr in wanted:
            # The rule of a power is simpler for a plain exponent.
            operands = [
                x.value if expr.op is ops.power and type(x) is Constant else x for x in expr.parts
            ]
            call = core.Call(operands, [expr], expr.attrs, [x in wanted for x in expr.parts])
            for part, grad in zip(
                expr.parts, expr.op.gradient.pull([grads[expr]], call), strict=False
            ):
                if part in wanted and grad is not None and grad is not ZERO:
                    add(part, grad)
    return {x: grads[x] for x in order if isinstance(x, Load) and x in wanted and x in grads}


def of_call(call: Call, shadows: Shadows) -> Block:
    """It expects the inputs and the outputs to be as they were."""
    lowering = Lowering(b := Builder())
    inputs, outputs = (
        [lowering.value(View(x)) for x in side] for side in (call.inputs, call.outputs)
    )
    attrs = map_leaves(lambda x: lowering.dim(x) if isinstance(x, Expr) else x, call.attrs)
    parents = [Variable() if memory in shadows else None for memory in call.inputs]
    record = Record(call.op, attrs, parents, inputs, outputs)
    heads = [
        ((record, number), lowering.value(View(shadows[memory])))
        for number, memory in enumerate(call.outputs)
        if memory in shadows
    ]
    found = propagate(heads) if any(parents) else {}
    for memory, parent in zip(call.inputs, parents, strict=True):
        if isinstance(grad := found.get(parent), Value):  # type: ignore[arg-type]
            b.transfer(View(shadows[memory]), lowering.view(grad), ops.add)
    return b.block
