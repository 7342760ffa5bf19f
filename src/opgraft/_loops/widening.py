"""Making a sweep of a loop whose turns do not depend on one another."""

from __future__ import annotations

from opgraft._core.types import INT64
from opgraft._loops.dependence import are_apart, is_always_inside, is_sound
from opgraft._loops.expressions import (
    Apply,
    Expr,
    Load,
    Memory,
    Sum,
    constant,
    static,
    substituted,
    whole,
    within,
)
from opgraft._loops.statements import Allocate, Block, If, Loop, Statement, Store, Sweep, walk
from opgraft._ops import elementwise as ops

_MOST_NODES = 600


class _Sequential(Exception):
    """The statements cannot be taken as one."""


def widened(block: Block) -> Block:
    inner = (statement.with_blocks(widened) for statement in block)
    return [_as_sweep(x) or x if isinstance(x, Loop) else x for x in inner]


def _as_sweep(loop: Loop) -> Statement | None:
    if loop.going is not None or static(loop.start) != 0 or loop.stop is not loop.index.extent:
        return None
    first = loop.body[0] if len(loop.body) == 1 else None
    if isinstance(first, Sweep) and first.axes:
        if any(loop.index in axis.extent.indices for axis in first.axes):
            return None
        axes, stores, checks = [loop.index, *first.axes], first.stores, first.checks
    else:
        try:
            (turn := _Turn()).run(loop.body)
        except _Sequential:
            return None
        axes, stores, checks = [loop.index], turn.stores(), turn.checks
    sweep = Sweep(axes, [_as_addition(x) or _as_lowering(x) or x for x in stores], checks)
    is_fine = sweep.writes.keys().isdisjoint(sweep.frame) and is_sound(sweep)
    is_local = not {x for each in loop.body for x in each.declared}.isdisjoint(sweep.reads)
    return (
        sweep if is_fine and not is_local and len(within(sweep.operands)) <= _MOST_NODES else None
    )


class _Turn:
    """What one turn stores, in terms of what memory held before it."""

    def __init__(self) -> None:
        self.checks: list[Expr] = []
        self._values: dict[Load, Expr] = {}
        self._private: set[Memory] = set()

    def stores(self) -> list[Store]:
        pairs = self._values.items()
        return [Store(*x) for x in pairs if x[0].memory not in self._private and x[0] is not x[1]]

    def run(self, block: Block) -> None:
        for statement in block:
            if isinstance(statement, Allocate) and not statement.memory.shape:
                self._private.add(statement.memory)
            elif isinstance(statement, Sweep) and not statement.axes:
                self._assign(statement)
            elif isinstance(statement, If):
                self._choose(statement)
            else:
                raise _Sequential

    def _present(self, load: Load) -> Expr:
        if load in self._values:
            return self._values[load]
        if not all(are_apart(load, target) for target in self._values):
            raise _Sequential
        return load

    def _assign(self, sweep: Sweep) -> None:
        done: dict[Expr, Expr] = {}
        now = sweep.mapped(lambda expr: substituted(expr, done, self._present))
        self.checks += now.checks
        for target, value, combine in now.stores:
            old = self._present(target)
            self._values[target] = value if combine is None else combine(old, value)

    def _choose(self, branch: If) -> None:
        """Both branches are computed, which is safe if they stay inside their arrays."""
        condition, before = substituted(branch.condition, {}, self._present), self._values
        count, outcomes = len(self.checks), []
        for block in branch.blocks:
            self._values = dict(before)
            self.run(block)
            outcomes.append(self._values)
        if len(self.checks) > count or not all(map(is_always_inside, _accesses(branch))):
            raise _Sequential
        self._values = dict(before)
        for target in {**outcomes[0], **outcomes[1]}:
            old = self._present(target)
            options = [each.get(target) for each in outcomes]
            if target.memory in self._private and old is target:  # Only one branch has it.
                old = options[0] or options[1] or old
            self._values[target] = ops.where(condition, *(x or old for x in options))


def _accesses(branch: If) -> list[Load]:
    return [x for each in walk([branch]) if isinstance(each, Sweep) for x in each.accesses]


def _as_addition(store: Store) -> Store | None:
    if store.combine is not None or store.target.dtype.kind == "b":
        return None
    rest = _beyond(store.value, store.target)
    return (
        None if rest is None or store.target in rest.loads else Store(store.target, rest, ops.add)
    )


def _as_lowering(store: Store) -> Store | None:
    """Storing the least integer that a variable can hold is taking a minimum."""
    target, value, combine = store

    def lowest(value: Expr) -> Expr | None:
        if isinstance(value, Apply) and value.op is ops.where:
            first, second = map(lowest, value.parts[1:])
            return first and second and ops.where(value.parts[0], first, second)
        return whole(target.high) if value is target else value if value is least else None

    if combine is not None or target.parts or target.dtype != INT64:
        return None
    least = whole(target.low)
    found = lowest(value)
    return None if found is None or target in found.loads else Store(target, found, ops.minimum)


def _beyond(value: Expr, old: Load) -> Expr | None:
    """What must be added to `old` to give `value`."""
    if value is old:
        return constant(-0.0 if old.dtype.kind == "f" else 0, old.dtype)  # It changes no sum.
    if old not in value.loads or old.dtype != value.dtype:
        return None
    if isinstance(value, Sum):
        return value - old
    if not isinstance(value, Apply):
        return None
    if value.op is ops.where:
        first, second = (_beyond(part, old) for part in value.parts[1:])
        return first and second and ops.where(value.parts[0], first, second)
    if value.op not in (ops.add, ops.subtract):
        return None
    x, y = value.parts
    if value.op is ops.add and old in y.loads:
        x, y = y, x
    if x is old:
        return y if value.op is ops.add else -y
    return (rest := _beyond(x, old)) and value.op(rest, y)
