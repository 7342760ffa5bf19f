"""One traced call of a function, and repeating it on other arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.array import Array, box
from opgraft._core.backward import entry_of
from opgraft._core.buffer import Buffer
from opgraft._core.device_data import on_host
from opgraft._core.errors import MXNetError
from opgraft._core.process import settings
from opgraft._core.process.collector import collector_paused
from opgraft._core.process.locks import cached_property
from opgraft._core.process.tiers import Earnings
from opgraft._core.state import call_traced, call_unobserved, changed, state
from opgraft._core.tracer import Tracer
from opgraft._core.transfer import brought_to
from opgraft._core.types import DYNAMIC
from opgraft._core.views import in_order
from opgraft._core.write import write
from opgraft._graph.capture import Capture
from opgraft._graph.ir import Graph, Value, schedule
from opgraft._graph.script import Admit
from opgraft._ops.elementwise import bitwise_and, detach
from opgraft._runtime.graph_op import GraphOp
from opgraft._runtime.pieces import Pieces, pieces_of
from opgraft._runtime.program import Spent
from opgraft._runtime.results import Results
from opgraft._runtime.stand_ins import StandIns
from opgraft._runtime.taping import OtherStandingError, TapeUse, Taping

# From arrays to arrays, and whatever else is needed to make the caller's result of them.
Traceable = Callable[[Sequence[Array]], tuple[list[Array], Any]]
# For each axis of each argument, its length or a name. Axes with one name vary together.
Shapes = tuple[tuple[int | str, ...], ...]
_CALLS_IN_PIECES = 100  # By then those have cost as much more as compiling the whole does.


class UnfitError(MXNetError):
    """Only Python can make this call. Nothing has been changed."""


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
        self.results, self._are_results_plain = results, results.are_the_outputs
        given = (*outputs, *capture.updates)
        values = call_traced(capture, lambda: list(map(capture.value, given)))
        capture.guard_constants()
        positions = {array: position for position, array in enumerate(capture.inputs)}
        self._tape_use = TapeUse(taping, outputs) if taping.is_used else None
        self.is_checked = bool(capture.expected)  # The last output says whether the run was right.
        self._reruns = capture.may_be_caught and not capture.effects
        if capture.expected and capture.effects:
            capture.abandon("it has effects, and does arithmetic in which Python may raise")
        graph = Graph(
            tuple(capture.inputs.values()),
            (*values, *_checks(capture, values)),
            tuple(capture.effects),
        )
        arrays = list(capture.inputs)
        self.captured = arrays[count:]
        learnt = (*self.captured, *(arrays[position] for position in weights))
        changing = {*capture.updates, *capture.script.supplied}
        steady = {capture.inputs[array] for array in learnt if array not in changing}
        self.graph_op, self.layout = GraphOp(graph, name, capture.device, steady), layout
        self._has_inspected = capture.has_inspected
        self._is_young, self._earnings = self._tape_use is None, Earnings()
        self._script, supplied = capture.script, [x for x in arrays if x in capture.script.supplied]
        self._supplied = {array: positions[array] for array in supplied}
        for guard in capture.guards.values():
            self._script.require(f"{self._script.name(guard)}()")
        self._updates = [
            (result, positions[array], is_recorded)
            for result, (array, is_recorded) in enumerate(capture.updates.items(), len(outputs))
        ]
        self.devices = [
            capture.device if capture.device._is_gpu else array.buffer.device for array in outputs
        ]
        self._references = [
            (positions[r], positions[a]) for r, a in capture.references.items() if a in positions
        ]

    @cached_property
    def admit(self) -> Admit:
        """Checks the guards. If they hold, it gives what `replay` needs besides the arguments."""
        return self._script.compiled(list(self._supplied))

    @property
    def is_a_function(self) -> bool:
        """Whether, off the tape, it only computes from the arguments and what the script gives."""
        is_involved = self._updates or self._references or self._has_inspected
        is_closed = len(self._supplied) == len(self.captured) and not self.graph_op.source.effects
        return is_closed and not is_involved and not self.graph_op.device._is_gpu

    @property
    def is_just_its_graph(self) -> bool:
        """Whether a replay, from now on, only runs that on the host."""
        is_involved = self._updates or self._references or self._has_inspected or self._tape_use
        needs_script = self._supplied or self._script.given or self.is_checked
        return not (is_involved or needs_script or self._is_young or self.graph_op.device._is_gpu)

    def _are_separate(self, inputs: Sequence[Array]) -> bool:
        """A graph takes its inputs to be, which matters once it writes to one or asks."""
        buffers = [array.buffer for array in inputs]
        if sum([buffer.shared for buffer in buffers]) > 1:  # Two may be on the same memory.
            return False
        return len(set(buffers)) == len(buffers) or (
            not self._has_inspected
            and all(buffers.count(buffers[position]) == 1 for _, position, _ in self._updates)
        )

    def replay(self, arguments: Sequence[Array], admitted: Sequence[Any] = ()) -> list[Any]:
        """The results: arrays, and then the numbers that the script gave."""
        inputs = [*arguments, *self.captured]
        if admitted:
            for (array, position), data in zip(self._supplied.items(), admitted, strict=False):
                inputs[position] = self._script.supplied[array].as_array(data)
        if (self._updates or self._has_inspected) and not self._are_separate(inputs):
            raise UnfitError
        if self._tape_use is None:
            outputs = self._run(inputs)
        else:
            reached = self._tape_use.prepare(inputs)
            if self._updates and not self._are_separate(inputs):
                raise OtherStandingError
            with self._tape_use.scope():
                self._tape_use.finish(outputs := self._run(inputs), reached)
        results = outputs if self._are_results_plain else self.results.of(inputs, outputs)
        return [*results, *admitted[len(self._supplied) :]] if admitted else results

    def first_results(self, arguments: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        """The results of the traced call as a replay gives them, free of the trace's own arrays."""
        placed = (call_unobserved(brought_to, *x) for x in zip(outputs, self.devices, strict=True))
        copies = [call_unobserved(in_order, output, None) for output in placed]
        for copy, output in zip(copies, outputs, strict=True):
            copy.entry = entry_of(output)
        return self.results.of([*arguments, *self.captured], copies)

    def _run(self, inputs: list[Array]) -> list[Array]:
        for position, target in self._references:
            inputs[position] = Array(Buffer(box(inputs[target])))
        try:
            if self._is_young and (pieces := self._pieces_for_now()):
                results = pieces(inputs)
            elif self._updates:
                results = self.graph_op(inputs, **self._spent(inputs))
            else:
                results = self.graph_op(inputs)
        except Exception:
            if self._reruns:
                raise UnfitError from None
            raise
        if self.is_checked and not on_host(results[-1].data):
            raise UnfitError
        if self._updates:
            self._write(inputs, results)
        del results[len(self.devices) :]
        for array, device in zip(results, self.devices):  # noqa: B905
            array.buffer.device = device
        return results

    def _pieces_for_now(self) -> Pieces | None:
        """In prediction the whole is compiled at once, so that no later call has to wait."""
        is_early = state.recording and not self._earnings.is_due(None, 1 / _CALLS_IN_PIECES)
        self._is_young = is_early and settings.jit_mode() == "auto" and self._pieces is not None
        return self._pieces if self._is_young else None

    @cached_property
    def _pieces(self) -> Pieces | None:
        whole = self.graph_op
        with collector_paused():
            return pieces_of(whole.source, whole.name, whole.device)

    def _spent(self, inputs: Sequence[Array]) -> dict[str, Spent]:
        """The inputs whose new contents the graph may write over their old ones."""
        if state.recording or self.is_checked:
            return {}
        return {
            "spent": tuple([(result, i) for result, i, _ in self._updates if _is_spent(inputs[i])])
        }

    def _write(self, inputs: Sequence[Array], results: Sequence[Array]) -> None:
        for result, position, is_recorded in self._updates:
            buffer = inputs[position].buffer
            if results[result].buffer.data is buffer.data and not is_recorded:
                buffer.version += 1  # It was computed in place.
                buffer.finish_write()
            else:
                with changed(recording=is_recorded):
                    write(inputs[position], results[result])


def _checks(capture: Capture, outputs: Sequence[Value]) -> list[Value]:
    """Further outputs: what could raise though no result needs it, and last what is expected."""
    needed = set(schedule(outputs, (), capture.effects)) if capture.may_be_caught else None
    idle = [] if needed is None else [detach(x) for x in capture.fallible if x.node not in needed]
    return [*idle, functools.reduce(bitwise_and, capture.expected)] if capture.expected else idle


def _is_spent(array: Array) -> bool:
    return array.layout is None and not array.buffer.shared and array.buffer.is_sole_owner()


def run_captured(
    function: Traceable,
    arguments: Sequence[Array],
    shapes: Shapes,
    below: Tracer[Array] | None = None,
) -> tuple[Taping, list[Array], Any]:
    """Call `function` under a capture. Unless a level `below` stops them, its ops run."""
    stand_ins = StandIns(arguments)
    capture = Capture(below, on_abandon=stand_ins.end_trace)
    taping = Taping(capture, stand_ins)
    lengths: dict[Any, Any] = {}
    for stand_in, shape in zip(stand_ins.arrays, shapes, strict=True):
        declared = tuple(lengths.get(n, DYNAMIC) if isinstance(n, str) else n for n in shape)
        lengths = (
            dict(zip(shape, capture.argument(stand_in, declared).shape, strict=True)) | lengths
        )
    modes = state.recording, state.training
    outputs, layout = call_traced(taping, function, stand_ins.arrays)
    if modes != (state.recording, state.training):
        capture.abandon("it leaves recording or training mode changed")
    for output in outputs:  # Views follow their bases, before those are handed back.
        call_traced(taping, capture.value, output)
    for array, stand_in in stand_ins.written():
        capture.value(stand_in)
        write(array, stand_in)
        capture.equate(stand_in, stand_in)  # That write changed nothing that it holds.
    return taping, outputs, layout
