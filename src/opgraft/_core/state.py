"""What each thread is doing: recording, training, tracing."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any, Protocol

from opgraft._core.types import Attrs, Shape


class Tracer(Protocol):
    """What dispatch tells the capture of a running trace."""

    def apply(self, op: Any, operands: Any, attrs: Attrs, device: Any) -> Any:
        """Run an op, note it, and return its result."""

    def writing(self, array: Any, source: Any) -> None:
        """`array` is about to take the contents of `source`."""

    def equate(self, array: Any, other: Any) -> None:
        """`array`, in its present buffer, holds what `other` was just computed to hold."""

    def constant(self, array: Any, origin: Any) -> None:
        """`array` was made from `origin`, which is host data."""

    def shape(self, array: Any) -> Shape:
        """The shape of `array`, with a traced size wherever it is not fixed."""

    def read(self, array: Any, how: str) -> None:
        """Python is about to see the values of `array`."""

    def smuggle(self, array: Any, how: str) -> None:
        """Opaque code can reach `array`, which is not among its operands."""

    def refer(self, reference: Any, array: Any) -> None:
        """`reference` is a box that holds `array` itself, rather than its values."""

    def require(self, owner: object, guard: Callable[[], bool]) -> None:
        """The graph is right only for as long as `guard()`, which watches `owner`, is true."""

    def storing(self, where: str) -> None:
        """The traced code keeps an array beyond the call, which a graph would not do."""

    def abandon(self, reason: str) -> None:
        """The traced code did something that a graph cannot repeat."""


class Tape:
    """What the records of one `record()` scope share, up to a backward that releases."""

    __slots__ = ("escapes", "scope")

    def __init__(self, scope: object = None) -> None:
        self.scope = scope  # None where recording was turned on without one.
        self.escapes: Any = None  # Its `Escapes`, once there is one.


class _State(threading.local):
    def __init__(self) -> None:
        self.recording = self.training = False
        self.differentiating = False  # A backward pass is under way.
        self.tracer: Tracer | None = None
        self.recorder: Any = None  # A `Recorder` or a `Watcher`, unless an operator is running.
        self.reads = 0  # How often Python has looked at an array's values.
        self.tape = Tape()
        self.latest_escape = ""  # In words.


state = _State()


class changed:
    """A scope that sets fields of the thread's state and puts them back."""

    __slots__ = ("after", "before")

    def __init__(self, **fields: Any) -> None:
        self.after = fields
        self.before: list[dict[str, Any]] = []  # The same scope may be entered inside itself.

    def __enter__(self) -> None:
        fields = state.__dict__
        self.before.append(fields.copy())
        fields |= self.after  # Unlike a call, this gives Ctrl-C no chance before the scope begins.

    def __exit__(self, _type: object, _error: object, _traceback: object) -> None:
        fields, before = state.__dict__, self.before.pop()
        for name in self.after:
            fields[name] = before[name]


class recording(changed):
    """A scope that records. Unless the thread already does, that is on a new tape."""

    __slots__ = ()

    def __enter__(self) -> None:
        self.after["recording"] = True
        self.after["tape"] = state.tape if state.recording else Tape(object())
        super().__enter__()


def unobserved() -> changed:
    """A scope in which nothing is recorded or traced."""
    return changed(recording=False, tracer=None)


def call_unobserved(function: Callable[..., Any], /, *args: Any) -> Any:
    """`function(*args)` in that scope, at a third of the cost."""
    recording, tracer = state.recording, state.tracer
    state.recording, state.tracer = False, None
    try:
        return function(*args)
    finally:
        state.recording, state.tracer = recording, tracer


def call_traced(tracer: Tracer, function: Callable[[], Any]) -> Any:
    """Call under a tracer. Ctrl-C could strike as a `with` ends, and leave that on for good."""
    outer = state.tracer
    try:
        state.tracer = tracer
        return function()
    finally:
        state.tracer = outer
