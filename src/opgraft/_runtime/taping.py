"""Code that records and differentiates by itself, inside a trace.

The reverse walk runs on arrays that the trace knows, so its ops join the graph like any others. The
course of the walk depends on where the inputs stand on the tape, so a replay checks that first.
"""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager

from opgraft._core.array import Array, apply
from opgraft._core.backward import entry_of
from opgraft._core.buffer import Buffer
from opgraft._core.device import Device
from opgraft._core.errors import MXNetError
from opgraft._core.op import Call, Op
from opgraft._core.state import call_traced, changed, recording, state
from opgraft._core.tape import Entry, Record, Variable, leading_to
from opgraft._core.tracer import Tracer
from opgraft._core.types import Attrs, Tensor, TensorType
from opgraft._graph.capture import Capture
from opgraft._ops.create import full
from opgraft._runtime.stand_ins import StandIns

Attach = Callable[[Array], None]


class Taping(Tracer[Array]):
    """The level that gives each record arrays of its own, for the walk to come back to."""

    def __init__(self, capture: Capture, stand_ins: StandIns, is_replayed: bool = True) -> None:
        """A graph that is used once, and at once, may differentiate whatever is on the tape."""
        super().__init__(capture)
        self._is_replayed = is_replayed
        self.capture, self.stand_ins = capture, stand_ins
        self.is_used = False  # The code did more with the tape than add to the caller's.
        self.attachments: dict[Array, Attach] = {}  # To inputs.
        self.consulted: Counter[Array] = Counter()
        self.gradients: dict[Array, Array] = {}  # What the code got for each attached gradient.
        self._was_recording = state.recording
        self._calls: dict[int, Call] = {}  # By a record's serial.
        self._met: weakref.WeakSet[Array] = weakref.WeakSet()  # By the tape.

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Tensor:
        if state.recording:
            for operand in operands:
                if type(operand) is Array:
                    self._meet(operand)
        result = call_traced(self.below, apply, op, operands, attrs, device)
        outputs = result if op.multiple else [result]
        if outputs and outputs[0].entry is not None and self.capture.refusal is None:
            record = outputs[0].entry[0]
            self._calls[record.serial] = Call(
                list(map(self._snapshot, operands, record.inputs, record.parents)),
                list(map(self._snapshot, outputs, record.outputs, (x.entry for x in outputs))),
                attrs,
                record.parents,
            )
        return result

    def writing(self, array: Array, source: Array) -> None:
        if state.recording:
            self._meet(source)
        super().writing(array, source)

    def consult(self, arrays: Sequence[Array], why: str) -> None:
        self.is_used = True
        self.consulted.update(arrays)
        for array in arrays:
            self.capture.value(array)
        if not self._is_replayed and self.capture.below is not None:
            self.capture.below.consult(arrays, why)

    def attached(self, array: Array, again: Attach | None) -> None:
        self.stand_ins.pass_on(array)
        grad = None if array.variable is None else array.variable.grad
        if again is None:
            self.abandon("it marks or drops a variable")
        elif array in self.capture.inputs:
            if array in self._met or self.consulted[array] > 1:
                self.abandon("it attaches a gradient to an input that it has already used")
            self.attachments[array] = again
        elif grad is not None and grad.stype != "default":
            self.abandon("it attaches a sparse gradient to an array that it computes")
        elif grad is not None:
            self.equate(grad, full.beside(array, shape=array.shape, value=0, dtype=array.dtype))

    def recall(self, call: Call, serial: int) -> Call:
        if serial not in self._calls and not self._is_replayed:
            return call if self.capture.below is None else self.capture.below.recall(call, serial)
        if serial not in self._calls:
            self.abandon("it differentiates what was recorded before the call")
        return self._calls.get(serial, call)

    def gradient(self, grad: Array) -> Array:
        """An argument's gets a stand-in, which tells it from the same array met in another way."""
        if grad not in self.gradients and (owner := self.stand_ins.owner_of(grad)) is not None:
            self.gradients[grad] = grad.alias()
            self.capture.argument(self.gradients[grad], self.capture.inputs[owner].shape)
        return self.gradients.setdefault(grad, grad)

    def _meet(self, array: Array) -> None:
        self.is_used |= not self._was_recording
        self._met.add(array)
        self.capture.value(array)
        array.refresh()
        if self.is_used and array.origin() is array.variable:  # A constant, or a leaf.
            self.capture.cut(array)

    def _snapshot(self, operand: Tensor, saved: Tensor, entry: Entry | None) -> Tensor:
        if type(operand) is not Array:
            return operand
        if type(saved) is TensorType:
            return saved._replace(shape=operand.shape)
        self.equate(snapshot := Array(Buffer(saved, operand.buffer.device), entry), operand)
        return snapshot


class OtherStandingError(MXNetError):
    """The inputs stand elsewhere on the tape than those that were traced. Nothing has run."""


class TapeUse:
    """What a traced call did with the tape besides computing, and doing that again."""

    def __init__(self, taping: Taping, outputs: Sequence[Array]) -> None:
        capture = taping.capture
        inputs = list(capture.inputs)
        places = _places(inputs)
        positions = {array: position for position, array in enumerate(inputs)}
        variables = {x: index for index, x in enumerate(places) if isinstance(x, Variable)}
        self._attachments = [(positions[x], again) for x, again in taping.attachments.items()]
        self._consulted = [positions[x] for x in taping.consulted if x in positions]
        self._standing = self._standing_of(places)
        # Each gradient among the inputs: its position, its variable's place, whether it is written.
        self._gradients = [
            (positions[used], index, used in capture.updates and variable.is_fresh)
            for variable, index in variables.items()
            if (used := taping.gradients.get(variable.grad)) in positions
        ]
        self._dead = {  # The outputs that are left with no record, or a released one.
            position: x.entry if type(x.entry) is tuple else None
            for position, x in enumerate(outputs)
            if type(x.entry) is not tuple or x.entry[1] in x.entry[0].released
        }
        self._is_recorded = len(self._dead) < len(outputs)

        if self._standing is None:
            capture.abandon("it differentiates an input that another one was computed from")
        if any(capture.updates.values()):
            capture.abandon("it uses the tape, and writes to an input while recording")
        if self._attaches_to_an_alias(inputs):
            capture.abandon("it attaches a gradient to an array that it also has by another name")
        if self._is_recorded and not taping.gradients.keys().isdisjoint(outputs):
            capture.abandon("it returns a gradient that a later backward would write to")

    def prepare(self, inputs: list[Array]) -> list[Variable]:
        """Attach what the code did, fill in the gradients, and return the variables it reaches."""
        if self._attaches_to_an_alias(inputs):
            raise OtherStandingError
        for position, attach in self._attachments:
            attach(inputs[position])
        places = _places(inputs)
        if self._standing_of(places) != self._standing:
            raise OtherStandingError
        reached = []
        for position, index, is_written in self._gradients:
            variable = places[index]
            assert isinstance(variable, Variable)
            inputs[position] = variable.grad
            reached += [variable] * is_written
        return reached

    def scope(self) -> AbstractContextManager[None]:
        """The graph is recorded if the call left something to differentiate."""
        return recording() if self._is_recorded else changed(recording=False)

    def finish(self, outputs: Sequence[Array], reached: Sequence[Variable]) -> None:
        for position, entry in self._dead.items():
            outputs[position].entry = None if entry is None else entry[0].as_released(entry[1])
        for variable in reached:
            variable.is_fresh = True

    def _attaches_to_an_alias(self, inputs: Sequence[Array]) -> bool:
        users = Counter(array.buffer for array in inputs) if self._attachments else {}
        return any(users[inputs[position].buffer] > 1 for position, _ in self._attachments)

    def _standing_of(self, places: Sequence[Entry | None]) -> object:
        """All that a walk could find out about the inputs, or None if it would leave the call."""
        targets = set(filter(None, (places[2 * position] for position in self._consulted)))
        if targets and leading_to(targets, list(filter(None, places))):
            return None
        firsts: dict[Entry | None, int] = {}
        kinds = [(firsts.setdefault(place, i), _kind_of(place)) for i, place in enumerate(places)]
        return kinds, state.recording and state.tape.escapes is not None


def _places(inputs: Sequence[Array]) -> list[Entry | None]:
    return [place for array in inputs for place in (entry_of(array), array.variable)]


def _kind_of(place: Entry | None) -> Hashable:
    if not isinstance(place, Variable):
        return place and Record
    grad = place.grad
    return place.request, grad and (grad.dtype, grad.stype, grad.buffer.device)
