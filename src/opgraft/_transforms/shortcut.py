"""The quick ways through a compiled call that only computes arrays from others.

They run the graph on the arrays as they are. Whatever is out of the ordinary they leave to the long
way, which they may, since nothing has changed by then.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Final

import numpy
from numpy import ndarray

from opgraft._arrays.mode import mode
from opgraft._core.array import QUIET, Array
from opgraft._core.buffer import Buffer
from opgraft._core.shortcuts import array_on, run_graph
from opgraft._core.state import state
from opgraft._graph.script import is_same
from opgraft._python.lifted import Lifted, LiftedNumber
from opgraft._python.session import IMMUTABLE
from opgraft._python.tagged import Tagged, number_in
from opgraft._python.trees import unflatten
from opgraft._runtime.trace import Trace
from opgraft._transforms.arguments import Arguments
from opgraft._transforms.outcome import Outcome, Slot

DECLINED: Final = object()


def shortcut_key(args: Sequence[Any]) -> tuple[object, ...]:
    kinds = [(x.shape, x.dtype, x.strides) if type(x) is ndarray else type(x) for x in args]
    return state.training, mode.shape, mode.array, mode.floats, *kinds


class Shortcut:
    def __init__(
        self, trace: Trace, call: Arguments, makers: Sequence[Callable[[Buffer], Any]]
    ) -> None:
        outcome: Outcome = trace.layout
        self._admit, self._program = trace.admit, trace.graph_op.forward
        self._is_checked, self._makers = trace.is_checked, makers
        self._structure, self._leaves = outcome.result_tree()
        self._shapes = [array.actual_shape for array in call.arrays]
        self._arrays, self._numbers = call.array_positions, call.number_positions
        varying = {*self._arrays, *self._numbers}
        self._constants = [(i, x) for i, x in enumerate(call.leaves) if i not in varying]

    @staticmethod
    def of(trace: Trace, call: Arguments, given: Sequence[Any]) -> Shortcut | None:
        """One for calls like this, which has no keywords and which `trace` has just served."""
        outcome: Outcome = trace.layout
        scalars = trace.results.scalars()
        if (
            not (trace.is_a_function and outcome.only_returns and outcome.is_reversible)
            or scalars is None
        ):
            return None
        if not all(x.flags.c_contiguous if type(x) is ndarray else _is_flat(x) for x in given):
            return None
        slots = [x for x in outcome.result_tree()[1] if type(x) is Slot]
        if not all(slot.cls and issubclass(slot.cls, Lifted) for slot in slots):
            return None
        makers = [
            _NUMBERS.get(slot.cls, _scalar if is_scalar else _own)
            for slot, is_scalar in zip(slots, scalars, strict=True)
        ]
        return Shortcut(trace, call, makers)

    def __call__(self, given: Sequence[Any]) -> Any:
        """`given` are the arguments, and then what the changing places hold."""
        for position, value in self._constants:
            if given[position] is not value and not is_same(given[position], value):
                return DECLINED
        numbers = [given[position] for position in self._numbers] if self._numbers else ()
        if (supplied := self._admit(self._shapes, numbers)) is None:
            return DECLINED
        inputs, program = [given[position] for position in self._arrays], self._program
        try:
            outputs = QUIET.copy().run(program.run, [*inputs, *supplied], program.is_due())
        except Exception:
            return DECLINED
        if self._is_checked and not outputs[-1]:
            return DECLINED
        if self._structure is None and self._makers:
            buffer = Buffer(outputs[0])
            del outputs
            return self._makers[0](buffer)
        buffers = list(map(Buffer, outputs))
        del outputs
        results = (make(buffer) for make, buffer in zip(self._makers, buffers, strict=False))
        leaves = [next(results) if type(x) is Slot else x for x in self._leaves]
        return unflatten(self._structure, leaves)


def block_key(args: Sequence[Any]) -> tuple[object, ...]:
    """It raises `AttributeError` unless they are all our arrays."""
    fields = state.__dict__
    key = [fields["recording"], fields["training"], fields["tape"].scope is None]
    key += mode.shape, mode.array, mode.floats
    for x in args:
        data = (buffer := x._array.buffer).data
        key += type(x), data.shape, data.dtype, buffer.device.device_id, buffer.is_scalar
    return tuple(key)


class BlockShortcut:
    """For a call from our own arrays to one new one, which may be recorded."""

    def __init__(self, trace: Trace, arrays: Sequence[Array], is_scalar: bool) -> None:
        self.outcome: Outcome = trace.layout
        self._admit, self._shapes = trace.admit, tuple(x.actual_shape for x in arrays)
        self._op, self._captured = trace.graph_op.op, trace.captured
        self._has_effects, self._is_scalar = bool(trace.graph_op.source.effects), is_scalar
        self._device, self._class = trace.devices[0], trace.layout.only_class

    @staticmethod
    def of(trace: Trace, arrays: Sequence[Array]) -> BlockShortcut | None:
        """One for calls like that on `arrays`, which `trace` has just served."""
        if not (trace.is_just_its_graph and arrays) or any(x.layout for x in arrays):
            return None
        scalars = trace.results.scalars() or ()
        return BlockShortcut(trace, arrays, *scalars) if len(scalars) == 1 else None

    def __call__(self, args: Sequence[Any]) -> Any:
        if self._admit(self._shapes, ()) is None:
            return DECLINED
        try:
            found = run_graph(self._op, [x._array for x in args] + self._captured, {})
        except Exception:
            if self._has_effects:  # They must not happen twice.
                raise
            return DECLINED
        if found is None:
            return DECLINED
        outputs, record = found
        array = array_on(outputs[0], self._device, (record, 0) if record else None)
        array.buffer.is_scalar = self._is_scalar
        return self._class._of(array)


def _is_flat(x: object) -> bool:
    return isinstance(x, IMMUTABLE) or callable(x)


_NUMBERS: dict[type | None, Callable[[Buffer], Any]] = {
    LiftedNumber: lambda buffer: buffer.data.item(),
    Tagged: lambda buffer: number_in(buffer.data),
}


def _scalar(buffer: Buffer) -> Any:
    return buffer.data[()]


def _own(buffer: Buffer) -> ndarray:
    is_free = buffer.is_sole_owner() and buffer.data.flags.c_contiguous
    return buffer.data if is_free else numpy.array(buffer.data, order="C")
