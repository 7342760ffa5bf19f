"""What each thread is doing: recording, training, tracing."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from opgraft._core.tracer import Tracer

Result = TypeVar("Result")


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
        self.tracer: Tracer[Any] | None = None  # The top of the stack.
        self.session: Any = None  # What rewritten Python reports to.
        self.memory: Any = None  # What lends NumPy's arrays to a transformed call.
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
        fields, after = state.__dict__, self.after
        after["recording"] = True
        after["tape"] = fields["tape"] if fields["recording"] else Tape(object())
        self.before.append(fields.copy())
        fields |= after


def followed(function: Any) -> Any:
    """A user's `function`, to be called by our own code so that a session sees what it does."""
    return function if state.session is None else state.session.follow(function)


def followed_member(owner: object, name: str) -> Any:
    """The same for a method."""
    if (session := state.session) is None:
        return getattr(owner, name)
    return session.follow(session.attribute(session.outside(owner), name))


def without_lifting() -> AbstractContextManager[None]:
    return nullcontext() if state.session is None else state.session.lifting(False)


def is_traced() -> bool:
    """Whether a graph is being made of rewritten code."""
    return state.tracer is not None and state.session is not None


def refuse_unless_rewritten(reason: str) -> None:
    """End a trace that would not repeat what the code does to Python's state."""
    if state.tracer is not None and state.session is None:
        state.tracer.abandon(reason)


def unobserved() -> changed:
    """A scope in which nothing is recorded or traced."""
    return changed(recording=False, tracer=None, session=None, memory=None)


def call_unobserved(function: Callable[..., Result], /, *args: object) -> Result:
    """`function(*args)` in that scope, at a third of the cost."""
    fields = state.__dict__  # Each attribute of a thread's own costs as much as three items.
    if fields["session"] is not None or fields["memory"] is not None:
        with unobserved():
            return function(*args)
    recording, tracer = fields["recording"], fields["tracer"]
    fields["recording"], fields["tracer"] = False, None
    try:
        return function(*args)
    finally:
        fields["recording"], fields["tracer"] = recording, tracer


def call_traced(
    top: Tracer[Any] | None, function: Callable[..., Result], /, *args: object
) -> Result:
    """Call under a stack of tracers. Ctrl-C could strike as a `with` ends, and leave it on."""
    outer = state.tracer
    try:
        state.tracer = top
        return function(*args)
    finally:
        state.tracer = outer
