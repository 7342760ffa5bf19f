"""Choosing a sweep's loops: which axes are unrolled or merged, their order, and the vector's."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from opgraft._cpu.machine import Processor
from opgraft._loops.definitions import cost_of
from opgraft._loops.dependence import can_be_shared, slope, stay_together
from opgraft._loops.expressions import Expr, Index, Load, static, substituted, whole, within
from opgraft._loops.halves import real_sweep
from opgraft._loops.statements import Store, Sweep
from opgraft._ops.elementwise import minimum

_TINY = 4  # An axis no longer than this is unrolled,
_MOST_UNROLLED = 256  # for as long as that gives no more steps than so many.
_FAR = 64  # Elements. A longer step than this leaves the cache line far behind.
_UNKNOWN_LENGTH = 32
_SUMS_IN_REGISTERS = 8  # Vectors.
_STREAMS = 8


class Nest(NamedTuple):
    sweep: Sweep  # In real numbers, with its axes from the outermost on.
    size: Expr
    lane: Index | None  # The axis along which vectors lie.
    lanes: int
    shared: Index | None  # What threads may divide.
    cost: float  # Of a position, in instructions.
    work: float  # A guess at that of all.


def typical(length: Expr) -> int:
    """A guess at a length."""
    return _UNKNOWN_LENGTH if length.high > 1 << 32 else max((length.low + length.high + 1) // 2, 0)


def nests_of(sweep: Sweep, processor: Processor) -> list[Nest]:
    """Long rows are summed several at a time, since memory is quicker with several streams."""
    sharable = {axis for axis in sweep.axes if can_be_shared(sweep, axis)}
    nest = _nest_of(sweep, sharable, processor)
    row, lane = nest.shared, nest.lane
    if row is None or lane is None or len(sweep.stores) != 1 or {row, lane} != {*sweep.axes}:
        return [nest]
    if lane in sweep.stores[0].target.indices or typical(lane.extent) < _FAR or nest.cost > 2:
        return [nest]
    group, member = Index(row.extent // _TINY), Index(_TINY)
    rest = Index(row.extent & (_TINY - 1))
    parts = [
        replace(_with(sweep, {row: group * _TINY + member}), axes=[group, member, lane]),
        replace(_with(sweep, {row: group.extent * _TINY + rest}), axes=[rest, lane]),
    ]
    return [_nest_of(part, {group}, processor) for part in parts if part.size.high]


def _nest_of(sweep: Sweep, sharable: set[Index], processor: Processor) -> Nest:
    sweep = _unrolled(_merged(real_sweep(sweep), sharable))
    accesses = _accesses(sweep)
    axes = sorted(sweep.axes, key=lambda axis: -sum(min(_step(x, axis), 1 << 30) for x in accesses))
    arithmetic = cost_of(sweep.operands)
    widest = max((x.dtype.itemsize for x in within(sweep.operands, Load) if x.indices), default=8)
    most = processor.vector_bytes // max(widest, 4)
    options = [(_cost(accesses, axis, 1, arithmetic), 0, axis) for axis in axes[-1:]]
    for axis in filter(lambda axis: _can_be_lanes(sweep, axis), reversed(axes)):
        lanes = min(most, _padded(axis.extent))
        options.append((_cost(accesses, axis, lanes, arithmetic), lanes, axis))
    if not options:
        return Nest(sweep, sweep.size, None, 0, None, *[arithmetic + len(accesses)] * 2)
    cost, lanes, last = min(options, key=lambda option: option[0])
    is_reduced = any(last not in store.target.indices for store in sweep.stores)
    if is_reduced and typical(last.extent) >= 16 * lanes and arithmetic < 20:
        lanes *= 2  # Two sums at once hide the latency of adding.
    axes = [*(axis for axis in axes if axis is not last), last]
    shared = [axis for axis in axes if axis in sharable and axis.extent.high > 1]
    best = next(
        (axis for axis in shared if typical(axis.extent) >= 8), shared[0] if shared else None
    )
    work, ordered = cost * math.prod(typical(x.extent) for x in axes), replace(sweep, axes=axes)
    summed = [x for x in axes if all(how and x not in to.indices for to, _, how in sweep.stores)]
    if lanes and summed and sweep.stores and not is_reduced:
        vectors = max(_SUMS_IN_REGISTERS // len(sweep.stores) // (1 + arithmetic // 8), 1)
        lanes = min(lanes << (vectors.bit_length() - 1), _padded(last.extent))
        ordered = _summing_inside(ordered, summed, lanes)
    return Nest(ordered, sweep.size, last if lanes else None, lanes, best, cost, work)


def _padded(length: Expr) -> int:
    return 1 << (max(length.high, 2) - 1).bit_length()


def _summing_inside(sweep: Sweep, summed: list[Index], lanes: int) -> Sweep:
    """With the `summed` axes inside the vectors', so that a stretch of sums stays in registers.

    Long rows are taken a few at a time, since memory streams only so many at once.
    """
    *others, last = (axis for axis in sweep.axes if axis not in summed)
    if len(summed) > 1 or typical(last.extent) <= 2 * lanes or summed[0].extent.high <= _STREAMS:
        return replace(sweep, axes=[*others, last, *summed])
    length = summed[0].extent
    group = Index((length + _STREAMS - 1) // _STREAMS)
    row = Index(minimum(length - group * _STREAMS, _STREAMS))
    return replace(
        _with(sweep, {summed[0]: group * _STREAMS + row}), axes=[*others, group, last, row]
    )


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
