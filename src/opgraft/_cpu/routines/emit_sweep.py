"""The loops of one sweep."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from opgraft._core.types import INT64
from opgraft._cpu.arithmetic import compute
from opgraft._cpu.builder import Register, Variable
from opgraft._cpu.routines.frame import Frame, Values
from opgraft._cpu.routines.nests import Nest
from opgraft._loops.expressions import Constant, Index, Load, static, within
from opgraft._loops.statements import Store, neutral_for

Span = tuple[Register, Register]


def emit_sweep(frame: Frame, nest: Nest, share: Span | None = None) -> None:
    """`share` is the part of the shared axis that this thread takes."""
    emitter, size = _Emitter(frame, nest, share), nest.size
    if size.low > 0:
        emitter.level(0, Values(frame))
    else:  # What is computed outside the loops may be there only if they are not empty.
        with frame.code.when(frame.value(size) > 0):
            emitter.level(0, Values(frame))
    for axis in nest.sweep.axes:
        del frame.indices[axis]


class _Emitter:
    def __init__(self, frame: Frame, nest: Nest, share: Span | None) -> None:
        self.frame, self.code, self.nest, self.share = frame, frame.code, nest, share
        self.sweep, self.axes = nest.sweep, nest.sweep.axes
        self._running: dict[int, Variable] = {}  # By the store's number.

    def level(self, depth: int, values: Values) -> None:
        """The loops from `depth` on. A sum whose place they do not move stays in a register."""
        if depth == len(self.axes):
            self._position(values)
            return
        inner = self.axes[depth:]
        steady = {
            number: store
            for number, store in enumerate(self.sweep.stores)
            if store.combine and number not in self._running and _is_steady(store.target, inner)
        }
        for number, (target, _, combine) in steady.items():
            start = neutral_for(combine, target.dtype)  # type: ignore[arg-type]
            self._running[number] = self.code.variable(start, target.dtype, self.nest.lanes)
        self._hoist(values, inner)
        self._loop(depth, values)
        for number, store in steady.items():
            name = store.combine.name  # type: ignore[union-attr]
            total = self._running.pop(number).value
            if self.nest.lane not in store.target.indices:
                total = total.folded(functools.partial(compute, name))
            _store(values, store, total)

    def _hoist(self, values: Values, inner: Sequence[Index]) -> None:
        """LLVM cannot tell that no store changes these."""
        for expr in () if self.sweep.checks else within(self.sweep.operands, Load):
            if type(expr) is not Constant and _is_steady(expr, inner):
                values.of(expr)

    def _loop(self, depth: int, outer: Values) -> None:
        frame, code, axis = self.frame, self.code, self.axes[depth]
        is_part = self.share is not None and axis is self.nest.shared
        start, stop = self.share if is_part and self.share else (0, outer.first(axis.extent))
        if axis is not self.nest.lane:
            with code.loop(start, stop) as frame.indices[axis]:
                self.level(depth + 1, outer.inner())
            return
        lanes, length = self.nest.lanes, None if is_part else static(axis.extent)
        end = stop - ((stop - start) & (lanes - 1))
        if axis.extent.high >= lanes:
            with code.loop(start, end, lanes) as frame.indices[axis]:
                self.level(depth + 1, outer.along(axis, lanes))
        if length is None or length % lanes:
            with code.when(end < stop):
                frame.indices[axis] = end
                mask = code.vector(range(lanes), INT64) < stop - end
                self.level(depth + 1, outer.along(axis, lanes, mask))

    def _position(self, values: Values) -> None:
        mask = values.mask
        for check in self.sweep.checks:
            is_wrong = ~values.of(check)
            self.frame.fail_if((is_wrong & mask if mask and is_wrong.lanes else is_wrong).any())
        results = [values.of(store.value) for store in self.sweep.stores]
        for store in self.sweep.stores:
            for load in store.target.address.loads:
                values.of(load)
        for number, (store, value) in enumerate(zip(self.sweep.stores, results, strict=True)):
            if (running := self._running.get(number)) is None:
                _store(values, store, value)
            else:
                new = compute(store.combine.name, running.value, value)  # type: ignore[union-attr]
                is_masked = self.nest.lane not in store.target.indices  # Else its store is.
                running.value = mask.select(new, running.value) if mask and is_masked else new


def _is_steady(expr: Any, inner: Sequence[Index]) -> bool:
    return not any(axis in expr.indices for axis in inner)


def _store(values: Values, store: Store, value: Register) -> None:
    if store.combine is not None:
        value = compute(store.combine.name, values.reload(store.target), value)
    values.store(store.target, value)
