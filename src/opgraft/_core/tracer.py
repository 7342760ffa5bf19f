"""The levels that stand between a thread's code and the running of its ops.

    the code
       |          `state.tracer` is the top level, or None when nothing is traced
    Taping        lets the code differentiate
       |
    Capture       adds a node to its graph
       |
     `run`        calls the kernel, and records on the tape

A level sees an op and issues ops to the level `below` it. It knows only its own values: whatever
else it meets, be it an array or a length, comes from outside.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from opgraft._core.device import Device
from opgraft._core.op import Call, Op
from opgraft._core.types import Attrs, Shape, Tensor

Array = TypeVar("Array")  # Arrays report to tracers, so they are defined later.


class Tracer(Generic[Array]):
    """One level of the stack."""

    def __init__(self, below: Tracer[Array] | None = None) -> None:
        self.below = below

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Tensor:
        """The result of an op."""
        raise NotImplementedError

    # What a level has no use for, it passes down.

    def shape(self, array: Array, actual: Shape) -> Shape:
        """The shape of `array`, with a traced size wherever it is not fixed."""
        return actual if self.below is None else self.below.shape(array, actual)

    def writing(self, array: Array, source: Array) -> None:
        """`array` is about to take the contents of `source`."""
        if self.below is not None:
            self.below.writing(array, source)

    def equate(self, array: Array, other: Array, *, is_write: bool = False) -> None:
        """`array`, in its present buffer, holds what `other` was just computed to hold.

        If it came to by a write that is not recorded, it keeps its gradient's path.
        """
        if self.below is not None:
            self.below.equate(array, other, is_write=is_write)

    def viewed(self, view: Array, source: Array) -> None:
        """`view`, which was just computed, has been put on the memory of `source`."""
        if self.below is not None:
            self.below.viewed(view, source)

    def would_view(self, view: Array, source: Array, op: Op) -> None:
        """If the two had data, `view` might lie on the memory of `source`."""

    def would_protect(self, array: Array) -> None:
        """If `array` had data, it would be read-only."""

    def may_share(self, array: Array, source: Array) -> None:
        """Lengths and strides decided whether `array` is a view of `source` or a copy."""
        if self.below is not None:
            self.below.may_share(array, source)

    def inspect(self, array: Array) -> None:
        """Python is about to see the strides of `array`."""
        if self.below is not None:
            self.below.inspect(array)

    def constant(self, array: Array, origin: object) -> None:
        """`array` was made from `origin`, which is host data."""
        if self.below is not None:
            self.below.constant(array, origin)

    def read(self, array: Array, how: str) -> None:
        """Python is about to see the values of `array`."""
        if self.below is not None:
            self.below.read(array, how)

    def knows(self, array: Array) -> bool:
        """Whether `array` has the same values in every run, so that Python may see them."""
        return self.below is None or self.below.knows(array)

    def has_written(self, array: Array) -> bool:
        """Whether the traced code has written to `array`, which is from outside."""
        return self.below is not None and self.below.has_written(array)

    def expect(self, condition: Array) -> None:
        """A graph is right only in the runs in which `condition`, one boolean, is true."""
        if self.below is not None:
            self.below.expect(condition)

    def smuggle(self, array: Array, how: str) -> None:
        """Opaque code can reach `array`, which is not among its operands."""
        if self.below is not None:
            self.below.smuggle(array, how)

    def refer(self, reference: Array, array: Array) -> None:
        """`reference` is a box that holds `array` itself, rather than its values."""
        if self.below is not None:
            self.below.refer(reference, array)

    def require(self, owner: object, guard: Callable[[], bool]) -> None:
        """A graph is right only for as long as `guard()`, which watches `owner`, is true."""
        if self.below is not None:
            self.below.require(owner, guard)

    def storing(self, where: str) -> None:
        """The code keeps an array beyond the call, which a graph would not do."""
        if self.below is not None:
            self.below.storing(where)

    def abandon(self, reason: str) -> None:
        """The code did something that a graph cannot repeat."""
        if self.below is not None:
            self.below.abandon(reason)

    # Only the top level is told of uses of the tape, and unless it follows them they end the trace.

    def consult(self, arrays: Sequence[Array], why: str) -> None:
        """What the code does next depends on where `arrays` stand on the tape."""
        self.abandon(why)

    def attached(self, array: Array, again: Callable[[Array], None] | None) -> None:
        """`array` was made a variable or a constant. `again` would do the same to another."""

    def recall(self, call: Call, serial: int) -> Call:
        """What the record with this serial saved, as arrays that the levels know."""
        return call

    def gradient(self, grad: Array) -> Array:
        """The array to use for `grad`, which is attached to a variable."""
        return grad


Level = TypeVar("Level")


def level_of(kind: type[Level], tracer: Tracer[Array] | None) -> Level | None:
    """The highest level of that kind, from `tracer` down."""
    while tracer is not None and not isinstance(tracer, kind):
        tracer = tracer.below
    return tracer
