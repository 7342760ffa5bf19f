"""Knowing, on the way through a block, what whole memories hold."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from opgraft._loops.expressions import Apply, Expr, Index, Load, Memory, substituted, within
from opgraft._loops.statements import Memories, Statement, Sweep, read_by

_CHEAP = """add subtract multiply negative square cast where absolute maximum minimum equal
    not_equal less less_equal greater greater_equal bitwise_and bitwise_or bitwise_xor invert
    left_shift right_shift real imag conjugate stop_gradient isnan isinf isfinite floor ceil rint"""
_COSTS = dict.fromkeys(_CHEAP.split(), 1) | {"times": 2, "sign": 2, "over": 5}
_COSTS |= dict.fromkeys(["divide", "reciprocal", "sqrt"], 4)
_OF_COMPLEX = dict.fromkeys(["add", "subtract", "negative", "cast", "where", "conjugate"], 2)
_OF_COMPLEX |= {"real": 1, "imag": 1, "multiply": 6, "square": 5}
_COST_OF_THE_REST = 20


def cost_of(exprs: list[Expr]) -> int:
    """About how many instructions they take, apart from loading."""
    return sum(_cost(x) for x in within(exprs, Load) if type(x) is Apply)


def _cost(x: Apply) -> int:
    is_complex = x.parts[-1].dtype.kind == "c"
    return (_OF_COMPLEX if is_complex else _COSTS).get(x.op.name, _COST_OF_THE_REST)


class Definition(NamedTuple):
    """What all of a memory holds, for as long as `sources` stay as they are."""

    position: tuple[Expr, ...]
    value: Expr
    sources: Memories
    cost: int

    def at(self, position: tuple[Expr, ...]) -> Expr:
        pairs = zip(self.position, position, strict=True)
        return substituted(self.value, {x: y for x, y in pairs if type(x) is Index})


class Definitions(dict[Memory, Definition]):
    def step_over(self, statement: Statement) -> None:
        self.forget({*statement.writes, *statement.declared})
        if isinstance(statement, Sweep) and not statement.checks:
            self._learn(statement)

    def spelled_out(self, expr: Expr) -> Expr:
        return substituted(
            expr, {}, lambda x: self[x.memory].at(x.parts) if x.memory in self else x
        )

    def forget(self, written: Collection[Memory]) -> None:
        for memory, definition in list(self.items()):
            if memory in written or not definition.sources.keys().isdisjoint(written):
                del self[memory]

    def _learn(self, sweep: Sweep) -> None:
        for store in sweep.stores:
            (target, value, combine), sources = store, read_by([store.value])
            if combine is None and sweep.covers(store) and sweep.writes.keys().isdisjoint(sources):
                self[target.memory] = Definition(target.parts, value, sources, cost_of([value]))
