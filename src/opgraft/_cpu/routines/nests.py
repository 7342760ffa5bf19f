"""Choosing a sweep's loops: which axes are unrolled or merged, their order, and the vector's."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from opgraft._cpu.machine import Processor
from opgraft._loops.definitions import cost_of
from opgraft._loops.dependence import can_be_shared, slope, stay_together
from opgraft._loops.expressions import Expr, Index, Load, static, substituted, whole, within
from opgraft._loops.halves import real_sweep
from opgraft._loops.statements import Store, Sweep

_TINY = 4  # An axis no longer than this is unrolled,
_MOST_UNROLLED = 256  # for as long as that gives no more steps than so many.
_FAR = 64  # Elements. A longer step than this leaves the cache line far behind.
_UNKNOWN_LENGTH = 32


class Nest(NamedTuple):
    sweep: Sweep  # In real numbers, with its axes from the outermost on.
    lanes: int  # Of the last axis; 0 for scalars.
    shared: Index | None  # What threads may divide.
    cost: float  # Of a position, in instructions.

    @property
    def work(self) -> float:
        return self.cost * math.prod(typical(axis.extent) for axis in self.sweep.axes)


def typical(length: Expr) -> int:
    """A guess at a length."""
    return _UNKNOWN_LENGTH if length.high > 1 << 32 else max((length.low + length.high + 1) // 2, 0)


def nest_of(sweep: Sweep, processor: Processor) -> Nest:
    sharable = {axis for axis in sweep.axes if can_be_shared(sweep, axis)}
    sweep = _unrolled(_merged(real_sweep(sweep), sharable))
    accesses = _accesses(sweep)
    axes = sorted(sweep.axes, key=lambda axis: -sum(min(_step(x, axis), 1 << 30) for x in accesses))
    arithmetic = cost_of(sweep.operands)
    widest = max((x.dtype.itemsize for x in within(sweep.operands, Load) if x.indices), default=8)
    most = processor.vector_bytes // max(widest, 4)
    options = [(_cost(accesses, axis, 1, arithmetic), 0, axis) for axis in axes[-1:]]
    for axis in filter(lambda axis: _can_be_lanes(sweep, axis), reversed(axes)):
        lanes = min(most, 1 << (max(axis.extent.high, 2) - 1).bit_length())
        options.append((_cost(accesses, axis, lanes, arithmetic), lanes, axis))
    if not options:
        return Nest(sweep, 0, None, arithmetic + len(accesses))
    cost, lanes, last = min(options, key=lambda option: option[0])
    is_reduced = any(last not in store.target.indices for store in sweep.stores)
    if is_reduced and typical(last.extent) >= 16 * lanes and arithmetic < 20:
        lanes *= 2  # Two sums at once hide the latency of adding.
    axes = [*(axis for axis in axes if axis is not last), last]
    shared = [axis for axis in axes if axis in sharable and axis.extent.high > 1]
    best = next(
        (axis for axis in shared if typical(axis.extent) >= 8), shared[0] if shared else None
    )
    return Nest(Sweep(axes, sweep.stores, sweep.checks), lanes, best, cost)


def _accesses(sweep: Sweep) -> list[Load]:
    return [x for x in sweep.accesses if x.indices]


def _step(access: Load, axis: Index) -> int:
    """How far apart its elements lie along an axis. One that is not known counts as far."""
    known = slope(access.address, axis)
    if known is None and access.parts and slope(access.parts[-1], axis) is None:
        return 2  # It is gathered, and so no other order would be better.
    if known is not None:
        return abs(known) + (known < 0)
    return _FAR * sum(
        1 for _ in itertools.takewhile(lambda x: axis not in x.indices, access.parts[::-1])
    )


def _cost(accesses: Sequence[Load], axis: Index, lanes: int, arithmetic: int) -> float:
    """That of one position, if `axis` is the innermost."""
    steps = [_step(access, axis) for access in accesses]
    apart = sum(1 + (lanes > 1) + 2 * (step >= _FAR) for step in steps if step > 1)
    length = max(typical(axis.extent), 1)
    waste = (-(-length // lanes) * lanes + 2 * lanes) / length
    return ((arithmetic + steps.count(1) + 1) / lanes + apart) * waste


def _can_be_lanes(sweep: Sweep, axis: Index) -> bool:
    """Not if two lanes might add to one element, unless all do."""
    return all(
        combine is None
        or axis not in target.indices
        or slope(target.address, axis)
        or stay_together(target, target, axis, [axis])
        for target, _, combine in sweep.stores
    )


def _with(sweep: Sweep, values: dict[Expr, Expr]) -> Sweep:
    return sweep.mapped(lambda expr: substituted(expr, values))


def _merged(sweep: Sweep, sharable: set[Index]) -> Sweep:
    """With one axis for two, wherever every access runs through both without a gap."""
    accesses = _accesses(sweep)
    in_values = set(within([*sweep.checks, *(x.value for x in sweep.stores)], Load))
    for outer, inner in itertools.permutations(sweep.axes, 2):
        length = static(inner.extent)
        pairs = ([slope(x.address, axis) for axis in (outer, inner)] for x in accesses)
        if not length or outer in in_values or inner in in_values:
            continue
        if all(a is not None and b is not None and a == b * length for a, b in pairs):
            both = Index(outer.extent * length)
            if outer in sharable and inner in sharable:
                sharable.add(both)
            new = _with(sweep, {outer: (row := both // length), inner: both - row * length})
            axes = [both if axis is inner else axis for axis in sweep.axes if axis is not outer]
            return _merged(Sweep(axes, new.stores, new.checks), sharable)
    return sweep


def _unrolled(sweep: Sweep) -> Sweep:
    steps = cost_of(sweep.operands) + len(sweep.loads) + len(sweep.stores)
    fixed = [axis for axis in sweep.axes if static(axis.extent) is not None]
    is_small = len(fixed) == len(sweep.axes) and sweep.size.high <= _TINY**2
    chosen: list[Index] = []
    for axis in sorted(fixed, key=lambda axis: axis.extent.high):
        if (is_small or axis.extent.high <= _TINY) and steps * axis.extent.high <= _MOST_UNROLLED:
            chosen.append(axis)
            steps *= axis.extent.high
    if not chosen:
        return sweep
    stores: dict[object, Store] = {}
    checks: list[Expr] = []
    for position in itertools.product(*(range(axis.extent.high) for axis in chosen)):
        part = _with(sweep, dict(zip(chosen, map(whole, position), strict=True)))
        checks += part.checks
        for target, value, combine in part.stores:
            if combine is not None and (target, combine) in stores:
                value = combine(stores[target, combine].value, value)
            stores[target, combine] = Store(target, value, combine)
    return Sweep([x for x in sweep.axes if x not in chosen], list(stores.values()), checks)
