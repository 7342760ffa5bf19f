"""One traced call of a function, and repeating it on other arrays."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array, box
from opgraft._core.backward import entry_of
from opgraft._core.buffer import Buffer
from opgraft._core.state import call_traced, call_unobserved, changed, state
from opgraft._core.types import DYNAMIC
from opgraft._core.views import in_order
from opgraft._core.write import write
from opgraft._graph.capture import Capture
from opgraft._graph.ir import Graph
from opgraft._runtime.graph_op import GraphOp
from opgraft._runtime.results import Results
from opgraft._runtime.stand_ins import StandIns
from opgraft._runtime.taping import OtherStandingError, TapeUse, Taping

# From arrays to arrays, and whatever else is needed to make the caller's result of them.
Traceable = Callable[[Sequence[Array]], tuple[list[Array], Any]]
# For each axis of each argument, its length or a name. Axes with one name vary together.
Shapes = tuple[tuple[int | str, ...], ...]


class Trace:
    """The graph of a call. Arrays that the call used or wrote to are its inputs and outputs too."""

    def __init__(
        self,
        taping: Taping,
        count: int,
        outputs: Sequence[Array],
        results: Results,
        layout: Any,
        name: str,
        weights: Sequence[int],
    ) -> None:
        capture = taping.capture
        self._results, self._are_results_plain = results, results.are_the_outputs
        given = (*outputs, *capture.updates)
        values = call_traced(capture, lambda: list(map(capture.value, given)))
        capture.guard_constants()
        positions = {array: position for position, array in enumerate(capture.inputs)}
        self._tape_use = TapeUse(taping, outputs) if taping.is_used else None
        graph = Graph(tuple(capture.inputs.values()), tuple(values), tuple(capture.effects))
        arrays = list(capture.inputs)
        self.captured = arrays[count:]
        learnt = (*self.captured, *(arrays[position] for position in weights))
        steady = {capture.inputs[array] for array in learnt if array not in capture.updates}
        self.graph_op, self.layout = GraphOp(graph, name, capture.device, steady), layout
        self._has_inspected, self._count = capture.has_inspected, len(arrays)
        self._guards = list(capture.guards.values())
        self._updates = [
            (result, positions[array], is_recorded)
            for result, (array, is_recorded) in enumerate(capture.updates.items(), len(outputs))
        ]
        self._devices = [
            capture.device if capture.device._is_gpu else array.buffer.device for array in outputs
        ]
        self._references = [
            (positions[r], positions[a]) for r, a in capture.references.items() if a in positions
        ]

    def holds(self) -> bool:
        for guard in self._guards:  # noqa: SIM110  (This is on every call's path.)
            if not guard():
                return False
        return True

    def accepts(self, arguments: Sequence[Array]) -> bool:
        """A graph takes its inputs to be separate, which matters once it writes to one."""
        if (
            self._has_inspected
            and len({x.buffer for x in (*arguments, *self.captured)}) < self._count
        ):
            return False
        return not self._updates or self._are_separate([*arguments, *self.captured])

    def _are_separate(self, inputs: Sequence[Array]) -> bool:
        buffers = [array.buffer for array in inputs]
        if sum([buffer.shared for buffer in buffers]) > 1:  # Two may be on the same memory.
            return False
        return len(set(buffers)) == len(buffers) or all(
            buffers.count(buffers[position]) == 1 for _, position, _ in self._updates
        )

    def replay(self, arguments: Sequence[Array]) -> list[Array]:
        inputs = [*arguments, *self.captured]
        if self._tape_use is None:
            outputs = self._run(inputs)
        else:
            reached = self._tape_use.prepare(inputs)
            if self._updates and not self._are_separate(inputs):
                raise OtherStandingError
            with self._tape_use.scope():
                self._tape_use.finish(outputs := self._run(inputs), reached)
        return outputs if self._are_results_plain else self._results.of(inputs, outputs)

    def first_results(self, arguments: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        """The results of the traced call as a replay gives them, free of the trace's own arrays."""
        copies = [call_unobserved(in_order, output, None) for output in outputs]
        for copy, output in zip(copies, outputs, strict=True):
            copy.entry = entry_of(output)
        return self._results.of([*arguments, *self.captured], copies)

    def _run(self, inputs: list[Array]) -> list[Array]:
        for position, target in self._references:
            inputs[position] = Array(Buffer(box(inputs[target])))
        outputs = self._run_and_write(inputs) if self._updates else self.graph_op(inputs)
        for array, device in zip(outputs, self._devices):  # noqa: B905
            array.buffer.device = device
        return outputs

    def _run_and_write(self, inputs: list[Array]) -> list[Array]:
        count, updates = len(self._devices), self._updates
        if state.recording:
            results = self.graph_op(inputs)
        else:
            spent = [(result, i) for result, i, _ in updates if _is_spent(inputs[i])]
            results = self.graph_op(inputs, spent=tuple(spent))
        for result, position, is_recorded in updates:
            buffer = inputs[position].buffer
            if results[result].buffer.data is buffer.data and not is_recorded:
                buffer.version += 1  # It was computed in place.
                buffer.finish_write()
            else:
                with changed(recording=is_recorded):
                    write(inputs[position], results[result])
        return results[:count]


def _is_spent(array: Array) -> bool:
    """Whether the graph may write an array's new contents over its old ones."""
    return array.layout is None and not array.buffer.shared and array.buffer.is_sole_owner()


def _foreign_streams() -> bytes:
    """The states of the global random generators."""
    import random

    return pickle.dumps((random.getstate(), numpy.random.get_state(legacy=False)))


def run_captured(
    function: Traceable, arguments: Sequence[Array], shapes: Shapes
) -> tuple[Taping, list[Array], Any]:
    """Call `function` for real, under a capture."""
    stand_ins = StandIns(arguments)
    capture = Capture(on_abandon=stand_ins.end_trace)
    taping = Taping(capture, stand_ins)
    lengths: dict[Any, Any] = {}
    for stand_in, shape in zip(stand_ins.arrays, shapes, strict=True):
        declared = tuple(lengths.get(n, DYNAMIC) if isinstance(n, str) else n for n in shape)
        lengths = (
            dict(zip(shape, capture.argument(stand_in, declared).shape, strict=True)) | lengths
        )
    streams, threads = _foreign_streams(), threading.active_count()
    modes = state.recording, state.training
    outputs, layout = call_traced(taping, function, stand_ins.arrays)
    if modes != (state.recording, state.training):
        capture.abandon("it leaves recording or training mode changed")
    # The draws may be another thread's, or an opaque operator's, which a graph does repeat.
    is_suspect = capture.names_generators or threads == threading.active_count() == 1
    has_drawn = is_suspect and streams != _foreign_streams()
    if has_drawn and not any(node.op.opaque for node in capture.effects):
        capture.once("it draws from Python's or NumPy's random numbers")
    for output in outputs:  # Views follow their bases, before those are handed back.
        call_traced(taping, capture.value, output)
    for array, stand_in in stand_ins.written():
        capture.value(stand_in)
        write(array, stand_in)
        capture.equate(stand_in, stand_in)  # That write changed nothing that it holds.
    return taping, outputs, layout
