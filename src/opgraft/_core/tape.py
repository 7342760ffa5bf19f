"""The record of what was computed, and the reverse walk that differentiates it.

The walk is the same for eager arrays and for graphs, so the two cannot disagree.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from heapq import heappop, heappush
from typing import Any

from opgraft._core.errors import MissingGradientError, MXNetError
from opgraft._core.op import BUILT_IN, ZERO, Call, Gradient, Op, Reach
from opgraft._core.size import sizes_of
from opgraft._core.state import Tape, state
from opgraft._core.types import FLOAT16, FLOAT32, Attrs, Tensor, TensorType

# Descending, so that a heap yields the latest record first.
next_serial = itertools.count(0, -1).__next__
_ALL = range(sys.maxsize)


class Record(Call):
    """One application of an op, with what its gradient needs."""

    __slots__ = ("ended", "op", "released", "serial", "tape", "watchers")
    ended: Container[int]  # Once released: the outputs that a `backward` went through.

    def __init__(
        self,
        op: Op,
        attrs: Attrs,
        parents: Sequence[Entry | None],
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
    ) -> None:
        self.op, self.attrs, self.serial, self.tape = op, attrs, next_serial(), state.tape
        self.wanted, self.inputs, self.outputs = parents, inputs, outputs
        self.watchers: tuple[tuple[int, Variable], ...] = ()  # Who wants an output's gradient.
        self.released: Container[int] = ()  # The outputs at which a walk raises.

    @property
    def parents(self) -> Sequence[Entry | None]:
        """Where each input came from. Whichever came from somewhere wants a gradient."""
        return self.wanted

    def release(self, is_ended: bool) -> None:
        """Let go of the saved values. A walk that gets here afterwards raises."""
        self.wanted = self.inputs = self.outputs = ()
        self.released, self.ended = _ALL, _ALL if is_ended else ()

    def release_within(self, reach: Reach, is_ended: bool) -> None:
        """`release`, unless an output that the walk spared still needs the saved values."""
        outputs, earlier = range(len(self.outputs)), self.ended if self.released else ()
        if live := {i for i in reach.spared if i not in self.released}:
            self.released = set(outputs) - live
        else:
            self.release(is_ended)
        self.ended = {i for i in outputs if i in earlier or (is_ended and i in reach.passed)}

    def as_released(self, index: int) -> Entry:
        """An entry like that of a released output, but on the present tape."""
        twin = Record(self.op, {}, (), (), ())
        twin.release(index in self.ended)
        return twin, 0

    def is_history(self, index: int) -> bool:
        """Whether a released output counts as a constant.

        As in MXNet, a training step may start from the state that the last one left.
        """
        return index in self.ended and (
            self.tape.scope is None or self.tape.scope is not state.tape.scope
        )


class LastingRecord(Record):
    """That of a variable's view. It saves no values, so it serves any number of walks."""

    __slots__ = ()

    def release(self, is_ended: bool) -> None:
        self.tape = Tape()  # What escaped in this step is nothing to the next.


class Variable:
    """A leaf of the tape: where the gradient of an array goes."""

    __slots__ = ("grad", "is_fresh", "request")

    def __init__(self, grad: Any = None, request: str = "null") -> None:
        self.grad, self.request = grad, request
        self.is_fresh = False  # A backward has reached it since an optimizer last used it.


Entry = Variable | tuple[Record, int]  # Where a value came from.


def propagate(
    heads: Iterable[tuple[Entry, Tensor]],
    *,
    targets: Collection[Entry] | None = None,
    saved: Callable[[Record], Call] | None = None,
    visited: dict[Record, Reach | None] | None = None,
) -> dict[Entry, Tensor]:
    """Walk back from the gradients of `heads` and return those of `targets`, or of all leaves.

    An entry that is not reached is left out. `saved` gives a record's inputs and outputs as the
    kind of tensor that the head gradients are, if that is not how they were recorded. `visited`
    gets each record that was used, with how far the walk went in it.
    """
    heads, visited = list(heads), {} if visited is None else visited
    useful = None if targets is None else leading_to(targets, [entry for entry, _ in heads])
    is_traced = state.tracer is not None  # Then comparing lengths would count as reading them.
    found: dict[Entry, Tensor] = {}
    pending: dict[Record, list[Tensor]] = {}
    queue: list[tuple[int, Record]] = []
    widened: set[Entry] = set()  # Halves that have several gradients, which add up in float32.

    def plus(entry: Entry, total: Tensor, grad: Tensor) -> Tensor:
        if total is None or total is ZERO:
            return grad
        if grad is ZERO:
            return total
        if grad.dtype is FLOAT16:
            widened.add(entry)
            total, grad = (BUILT_IN["cast"](x, dtype=FLOAT32) for x in (total, grad))
        return total + grad

    def finished(entry: Entry, total: Tensor) -> Tensor:
        return BUILT_IN["cast"](total, dtype=FLOAT16) if entry in widened else total

    def report(record: Record, grads: Sequence[Tensor], asked: Sequence[tuple[int, Entry]]) -> None:
        if not record.op.gradient.feeders.isdisjoint(index for index, _ in asked):
            grads = record.op.gradient.totals(grads, record if saved is None else saved(record))
        found.update((entry, grads[index]) for index, entry in asked if grads[index] is not None)

    arriving: Iterable[tuple[Entry | None, Tensor, Tensor]] = [(to, g, g) for to, g in heads]
    while True:
        for entry, operand, grad in arriving:
            if entry is None or grad is None:
                continue
            if grad is not ZERO and (
                is_traced or grad.dtype is not operand.dtype or grad.shape != operand.shape
            ):
                grad = _fit(grad, operand)
            if type(entry) is not tuple:
                found[entry] = plus(entry, found[entry], grad) if entry in found else grad
                continue
            record, index = entry
            if record.released and index in record.released:
                raise _released(record)
            if record in pending:
                totals = pending[record]
                totals[index] = plus(entry, totals[index], grad)
            else:
                totals = pending[record] = [None] * len(record.outputs)
                totals[index] = grad
                heappush(queue, (record.serial, record))
        if not queue:
            break
        record, arriving = heappop(queue)[1], ()
        grads, wanted, gradient = pending.pop(record), record.wanted, record.op.gradient
        if widened:
            grads = list(map(finished, zip(itertools.repeat(record), itertools.count()), grads))
        if targets is not None and useful is not None:
            report(record, grads, _outputs_among(targets, record))
            wanted = [p if p in targets or _record_of(p) in useful else None for p in wanted]
            if not any(wanted):
                continue
        elif record.watchers:
            report(record, grads, record.watchers)
        call = record if saved is None else saved(record)
        if targets is not None:
            asked = [p in targets or p for p in wanted]
            call = Call(call.inputs, call.outputs, call.attrs, asked)
        elif call.wanted is not wanted:
            call = Call(call.inputs, call.outputs, call.attrs, wanted)
        try:
            if len(grads) == 1 and grads[0] is not ZERO:
                visited[record] = None
                results = gradient.pull(grads, call)
            else:
                visited[record] = gradient.reach(grads)
                results = _differentiate(gradient, grads, call)
        except MissingGradientError:
            if not are_blocked(wanted, targets or ()):
                raise
            results = [ZERO] * len(wanted)
        arriving = zip(wanted, call.inputs, results)  # noqa: B905
    return {entry: finished(entry, g) for entry, g in found.items()} if widened else found


def _outputs_among(targets: Collection[Entry], record: Record) -> list[tuple[int, Entry]]:
    return [(i, (record, i)) for i in range(len(record.outputs)) if (record, i) in targets]


def _released(record: Record) -> MXNetError:
    return MXNetError(
        f"backward reached {record.op}, whose saved values an earlier backward or grad released; "
        "pass retain_graph=True to that earlier call, or detach() what it went through"
    )


def only_reader(wanted: object) -> Op | None:
    """For an item of `Call.wanted`, the op that made the input, if only that gets its gradient."""
    return wanted[0].op if type(wanted) is tuple and not wanted[0].watchers else None


def are_blocked(entries: Iterable[Entry | None], targets: Collection[Entry] = ()) -> bool:
    """Whether a `BlockGrad` stands on every way from `entries` to a variable or a target."""
    stack, seen = list(entries), set()
    while stack:
        if (entry := stack.pop()) is None or entry in seen:
            continue
        seen.add(entry)
        record = _record_of(entry)
        if record is None or entry in targets or not record.outputs:
            return False
        if record.op is not BUILT_IN["stop_gradient"]:
            stack += record.parents
    return True


def _differentiate(gradient: Gradient, grads: list[Tensor], call: Call) -> Sequence[Tensor]:
    if all(grad is None or grad is ZERO for grad in grads):
        return gradient.of_zero(grads, call)
    return gradient.pull(gradient.given(grads), call)


def _fit(grad: Tensor, operand: Tensor | TensorType) -> Tensor:
    """Undo the broadcasting and promotion that an operand went through."""
    shape_of = tuple if state.tracer is None else sizes_of
    if shape_of(grad.shape) != shape_of(operand.shape):
        grad = BUILT_IN["sum_to"](grad, shape=operand.shape)
    if grad.dtype != operand.dtype:
        grad = BUILT_IN["cast"](grad, dtype=operand.dtype)
    return grad


def _record_of(entry: Entry | None) -> Record | None:
    return entry[0] if isinstance(entry, tuple) else None


def leading_to(targets: Collection[Entry], heads: Sequence[Entry]) -> set[Record]:
    """The records behind `heads` that depend on one of `targets`."""
    behind: set[Record] = set()
    # What was recorded before every target cannot depend on one.
    oldest = max((x[0].serial if isinstance(x, tuple) else 0 for x in targets), default=0)
    stack = [_record_of(entry) for entry in heads]
    while stack:
        record = stack.pop()
        if record is not None and record not in behind and record.serial <= oldest:
            behind.add(record)
            stack.extend(map(_record_of, record.parents))
    useful: set[Record] = set()
    for record in sorted(behind, key=lambda record: -record.serial):
        # A released record may have led anywhere, so the walk must get there and say so.
        if (
            not record.outputs
            or any(p in targets or _record_of(p) in useful for p in record.parents)
            or any((record, index) in targets for index in record.op.gradient.feeders)
        ):
            useful.add(record)
    return useful
