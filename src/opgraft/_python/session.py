"""What one run of rewritten code has read of Python's state, and what it has written.

Only objects from *outside* the call matter: those that it reached through its arguments, through
globals and cells, or through another such object. What it made itself, the next call makes anew.
"""

from __future__ import annotations

import functools
import operator
from collections import Counter, deque
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from enum import Enum
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy

from opgraft._arrays.handle import Handle
from opgraft._arrays.promotion import is_scipy_sparse
from opgraft._core.array import Array
from opgraft._core.device import Device
from opgraft._core.errors import Location, UnsupportedError, user_location
from opgraft._core.size import TracedSize
from opgraft._core.state import state
from opgraft._graph.capture import Capture, Refusal, Snapshot
from opgraft._graph.script import Supply, TracedNumber, is_same
from opgraft._python.lifted import Lifted
from opgraft._python.memory import Memory, is_lendable
from opgraft._python.places import MISSING, Attribute, Contents, Item, OwnAttribute, Place
from opgraft._python.trust import followed_method, member_of

IMMUTABLE = (
    *(type(None), int, float, complex, str, bytes, range, slice, type(...), type(NotImplemented)),
    *(Enum, numpy.generic, numpy.dtype, Device),
)
REFILLABLE = (list, dict, deque)
CONTAINERS = (*REFILLABLE, set, tuple, frozenset)


class Restart(BaseException):
    """Ends a traced call that can be undone, so that Python runs the function as it is."""


class Read(NamedTuple):
    """What a place held, or what the container in it did."""

    value: Any
    location: Location


class StandIn(NamedTuple):
    """An input of the trace, and what its place held when the call began."""

    value: Any
    original: Any


class Watched(NamedTuple):
    """What the guards of a trace compare."""

    reads: dict[Place, Read]
    contents: dict[int, tuple[Any, Read]]
    homes: dict[int, Place]

    def changes(self) -> list[tuple[Place, Any, Location]]:
        """Each place that holds something else by now, what it held, and where that was read."""
        found = [
            (place, *read)
            for place, read in self.reads.items()
            if not is_same(read.value, place.get())
        ]
        for key, place in self.homes.items():
            container, (before, location) = self.contents[key]
            if not holds_same(container, before):
                found.append((place, before, location))
        return found


class Session:
    def __init__(self, capture: Capture | None, memory: Memory | None, *, lifts: bool) -> None:
        self.capture, self.memory = capture, memory or Memory()
        self.lifts = lifts  # NumPy's arrays become ours, and so are differentiated and traced.
        self.is_reversible = False  # So far, all that it did can be undone.
        self.is_forgetful = False  # As in MXNet, what only counts or reports is left to the trace.
        self.stages_all = False  # Functions without loops are staged too, for their branches.
        self.is_staging = False
        self.unstaged: Refusal | None = None  # Why the first loop that stayed in Python did.
        self.steps = 0  # Those of rewritten code, which are many times slower than Python's.
        self.has_handlers = False  # The code may catch an error.
        self.stand_ins: dict[Place, StandIn] = {}  # For the places that keep changing.
        self.copies: dict[int, Any] = {}  # What stands in for each container among the arguments.
        self.reads: dict[Place, Read] = {}
        self.contents: dict[int, tuple[Any, Read]] = {}  # Of containers that were used whole.
        self.homes: dict[int, Place] = {}  # Where each container was found.
        self.writes: dict[Place, Any] = {}  # With what each held before.
        self.appends: list[tuple[list[Any], Any]] = []
        self.refilled: list[Any] = []  # Containers that a compiled call has changed.
        self.texts: dict[str, Array] = {}  # The numbers that were made text while recording.
        self.remembered: dict[Hashable, Any] = {}  # In place of `functools.cache`'s own tables.
        self.filed: list[Lifted] = []  # What a library may have written to a file.
        self.is_counting = False  # The next read is that of `place += 1`.
        self._may_write = True
        self._uses: Counter[Place] = Counter()  # Reads other than those.
        self._before: dict[int, Any] = {}  # The contents of containers that were written to.
        self._added: set[Place] = set()  # Attributes that an object did not have of its own.
        self._grown: dict[int, list[Any]] = {}
        self._stored: dict[int, object] = {}  # What has been written. A place may have two names.
        self._snapshots: list[Snapshot] = []
        self._level: object = None  # The tracer that the function itself runs under.
        self._outside: dict[int, object] = {}
        self._fresh: dict[int, object] = {}

    # Whose an object is.

    def made(self, thing: Any) -> Any:
        self._fresh[id(thing)] = thing
        return thing

    def is_fresh(self, thing: object) -> bool:
        return id(thing) in self._fresh

    def outside(self, thing: Any) -> Any:
        """Note that `thing` was there before the call."""
        if id(thing) in self.copies:
            self.abandon("it reaches a list or a dict among its arguments by another name too")
            return self.copies[id(thing)]
        if isinstance(thing, IMMUTABLE) or id(thing) in self._outside or self.is_fresh(thing):
            return thing
        self._outside[id(thing)] = thing
        if isinstance(thing, Handle):
            self.touch_our_state()
        elif isinstance(thing, tuple | frozenset):
            self.all_outside(thing)
        elif isinstance(thing, functools.partial):
            self.all_outside((thing.func, *thing.args, *thing.keywords.values()))
        elif isinstance(thing, MethodType | BuiltinFunctionType):
            self.outside(thing.__self__)
        return thing

    def all_outside(self, things: Collection[object]) -> None:
        for thing in things:
            self.outside(thing)

    def is_outside(self, thing: object) -> bool:
        """Blocks and parameters come from our own code too, so they count unless they are new."""
        if hasattr(type(thing), "_guard") and not self.is_fresh(thing):
            thing._guard()  # type: ignore[attr-defined]
            return True
        return id(thing) in self._outside or issubclass(type(thing), type | ModuleType)

    # Reading.

    def read(self, place: Place) -> Any:
        """What a place of something outside holds, or `MISSING`."""
        self._uses[place] += not self.is_counting
        if place in self.writes:
            return place.get()
        value, stand_in = place.get(), self.stand_ins.get(place)
        is_stored = id(value) in self._stored
        if stand_in and not is_stored and is_same(value, stand_in.original):
            return stand_in.value
        is_traced = type(value) in (TracedNumber, TracedSize)
        if is_traced or (
            is_stored and not (isinstance(value, IMMUTABLE) or self.is_outside(value))
        ):
            if is_stored and self.capture is not None and id(place.owner) not in self.contents:
                self.once(f"it reads {place}, which it has set by another name")
            return value
        if self.capture is not None and place not in self.reads and not self._is_appended(place):
            self.reads[place] = Read(value, user_location())
        self.homes.setdefault(id(value), place)
        return self.outside(value)

    def watch(self, place: Place) -> None:
        """Python itself is about to read a place, so no input can stand in for what it holds."""
        self.stand_ins.pop(place, None)
        self.read(place)

    def element(self, container: list[Any], position: int, *, is_set: bool) -> Item:
        """The place of an element. Which one it is may depend on the list's length."""
        if id(container) in self._grown or (
            position < 0 and (is_set or id(container) in self._before)
        ):
            self.read_whole(container)
            position += len(container) * (-len(container) <= position < 0)
        return Item(container, position)

    def _is_appended(self, place: Place) -> bool:
        key = id(place.owner)
        return key in self._grown and place.key >= len(self._before[key])

    def special(self, thing: object, name: str) -> FunctionType | None:
        """A method such as `__add__`, if Python would run code of the user's for it.

        The methods of SciPy's sparse matrices count too.
        """
        if self.lifts and is_scipy_sparse(thing):
            method = member_of(type(thing), name)
            if type(method) is FunctionType and not followed_method(type(thing), name):
                return method
        if (method := followed_method(type(thing), name)) is not None:
            self.read_of_class(thing, name)
        return method

    def read_of_class(self, thing: object, name: str) -> None:
        self.read(Attribute(type(thing), name))
        if id(thing) in self._outside:
            self.read(OwnAttribute(thing, "__class__"))

    def read_whole(self, container: Any) -> None:
        """The code may depend on all that a list, a dict or a set from outside holds."""
        if id(container) not in self.contents and not isinstance(container, tuple | frozenset):
            if (before := self._before.get(id(container))) is None:
                before = Contents(container).get()
            self.contents[id(container)] = container, Read(before, user_location())
            self.all_outside(before.values() if isinstance(container, dict) else before)

    def array(self, array: numpy.ndarray) -> Any:
        """What the code is to compute with, for one of NumPy's arrays."""
        if not (self.lifts and is_lendable(array)):
            return self.pinned(array)
        twin = self.memory.twin(array)
        if self.capture is not None and twin not in self.capture.script.supplied:
            if self.is_outside(array):
                self._supply(array)
            elif self.capture.held(twin) is None:
                twin.buffer.data = twin.buffer.data.copy()  # Later writes are settled in `array`.
                self.capture.constant(twin, None)
        return Lifted._of(twin)

    def pinned(self, array: numpy.ndarray) -> numpy.ndarray:
        """NumPy itself is about to read the array."""
        if self.memory.is_written(array):
            raise UnsupportedError(
                "a NumPy array that the function has written to is used by code that cannot be "
                "followed; pass that code a copy() of it"
            )
        if self.capture is not None and self.is_outside(array):
            if array.dtype.hasobject:
                self.abandon("it uses an array of objects")
            elif id(array) not in self.capture.guards:
                self._snapshots.append(Snapshot(lambda: array, array.copy()))
                self.capture.require(array, self._snapshots[-1].holds)
        return array

    def unfollowed(self) -> None:
        """The user's code is about to run unseen, and would find NumPy's arrays as they were."""
        for array in self.memory.written():
            if (place := self.homes.get(id(array))) is not None:
                raise UnsupportedError(
                    f"the function writes to the NumPy array in {place}, and then calls code that "
                    "cannot be followed and may read it; write to a copy() of it"
                )

    def _supply(self, array: numpy.ndarray) -> None:
        """Make an array from outside an input, or a constant once Python reads its values."""
        assert self.capture is not None
        script, twin = self.capture.script, self.memory.twin(array)
        script.require(f"{script.name(_KIND)}({script.name(array)}) == {script.name(_KIND(array))}")
        script.supplied[twin] = Supply(script.name(array), _present_twin)
        if array.nbytes <= _WORTH_COMPARING and not self.memory.is_written(array):
            guard = functools.partial(_is_unchanged, array, array.copy())
            script.pins[twin] = functools.partial(script.require, f"{script.name(guard)}()")

    def number(self, x: Any) -> Any:
        """A length as a number that need not be the same in every call; anything else as it is."""
        return self.capture.number(x) if type(x) is TracedSize and self.capture is not None else x

    def watched_tree(self, tree: Any) -> Any:
        """`tree`, which a transformation is about to take apart."""
        raise NotImplementedError

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call `function` as rewritten code would."""
        raise NotImplementedError

    def follow(self, function: Any) -> Any:
        """What rewritten code would call in place of a `function` that it had not made itself."""
        raise NotImplementedError

    def attribute(self, owner: object, name: str) -> Any:
        raise NotImplementedError

    def rewrite(self, function: FunctionType) -> Callable[..., Any] | None:
        """A function with the variables and defaults of `function`, or None without source."""
        raise NotImplementedError

    def watched_function(self, function: FunctionType) -> FunctionType:
        """`function` as it was written, with a guard on its code and its defaults."""
        raise NotImplementedError

    def variable(self, function: FunctionType, name: str) -> Any:
        """A global or an enclosed variable of a function."""
        raise NotImplementedError

    def touch_our_state(self) -> None:
        """The code uses opgraft's own arrays or objects, whose changes cannot be undone."""
        if self.is_staging:
            self.abandon("it uses opgraft's own arrays or functions")
        self.is_reversible = False
        self.memory.stop_lending(() if self.capture is None else self.capture.arrays())

    # Writing.

    def write(self, place: Place, value: object) -> None:
        self._keep(place.owner)
        is_new = place not in self.writes and not place.is_own()
        if not (self._is_appended(place) or self._is_rearranged(place.owner)):
            self.writes.setdefault(place, place.get())
        self._stored[id(value)] = value
        place.set(value)
        if is_new and place.is_own():
            self._added.add(place)
        if value is MISSING and place.get() is not MISSING:
            self.once(f"it deletes {place}, which hid another")

    def append(self, container: list[Any], value: object) -> None:
        self._keep(container)
        if not self._is_rearranged(container):
            self.appends.append((container, value))
            self._grown[id(container)], self._stored[id(value)] = container, value
        list.append(container, value)

    def rearrange(self, container: Any, reason: str) -> None:
        """Something from outside is about to change in a way that no graph repeats."""
        self.once(reason)
        if not isinstance(container, REFILLABLE) or self._is_rearranged(container):
            return
        self.read_whole(container)
        self.writes = {x: old for x, old in self.writes.items() if not _is_in(container, x)}
        self.writes[Contents(container)] = self.contents[id(container)][1].value
        self.appends = [pair for pair in self.appends if pair[0] is not container]
        self._grown.pop(id(container), None)

    def _is_rearranged(self, owner: object) -> bool:
        return Contents(owner) in self.writes

    @contextmanager
    def without_writes(self) -> Iterator[None]:
        """A scope in which a write to anything outside ends the innermost level's trace."""
        before, self._may_write = self._may_write, False
        try:
            yield
        finally:
            self._may_write = before

    def _keep(self, owner: object) -> None:
        if self.is_staging or not self._may_write:
            self.abandon(f"it changes a {type(owner).__name__} that outlives the call")
        for holder in owner, OwnAttribute(owner, "__dict__").get():
            if isinstance(holder, list | dict) and id(holder) not in self._before:
                self._before[id(holder)] = Contents(holder).get()

    def grown_lists(self) -> list[tuple[list[Any], int]]:
        """The lists that were appended to, each with its earlier length."""
        return [(container, len(self._before[key])) for key, container in self._grown.items()]

    def undo(self) -> None:
        for container, length in self.grown_lists():
            del container[length:]
        for place, value in reversed(self.writes.items()):
            place.set(MISSING if place in self._added else value)

    def only_counts(self, place: Place) -> bool:
        """Whether the code did nothing with a place but add to the integer in it."""
        is_read = place in self._uses
        return is_read and not self._uses[place] and type(self.writes.get(place)) is int

    # Ending.

    def abandon(self, reason: str) -> None:
        """The code does what a graph cannot repeat."""
        if (tracer := state.tracer or self.capture) is not None:
            tracer.abandon(reason)

    def once(self, reason: str) -> None:
        """The same, but it may only be setting itself up, as by filling a cache."""
        if self.capture is None or state.tracer is not self._level:
            self.abandon(reason)
            return
        self.capture.once(reason)
        if self.is_reversible:
            raise Restart

    @contextmanager
    def restarting(self) -> Iterator[None]:
        """A scope in which the end of the trace ends the call too, as long as it can be undone."""
        capture = self.capture
        assert capture is not None
        dissolve, self._level = capture.on_abandon, state.tracer

        def abandoned(reason: str) -> None:
            if self.is_reversible:
                raise Restart
            dissolve(reason)

        capture.on_abandon = abandoned
        try:
            yield
        finally:
            capture.on_abandon = dissolve

    def finish(self) -> Watched:
        """Write the guards, and let go of the call's objects."""
        assert self.capture is not None
        if not all(snapshot.holds() for snapshot in self._snapshots):
            self.capture.once("it writes to a NumPy array")
        script = self.capture.script
        for place, (value, _) in self.reads.items():
            held, name = place.expression(script), script.name(value)
            if value is MISSING:
                script.require(f"{script.name(place.get)}() is {name}")
            elif isinstance(value, MethodType | BuiltinFunctionType):  # Each read binds anew.
                script.require(f"{script.name(value.__eq__)}({held}) is True")
            elif isinstance(value, (*IMMUTABLE, tuple)):
                script.require(f"{held} is {name} or {script.name(is_same)}({held}, {name})")
            else:
                script.require(f"{held} is {name}")
        for container, (before, _) in self.contents.values():
            script.require(f"{script.name(functools.partial(holds_same, container, before))}()")
        for kept in self._outside, self._fresh, self._stored, self.stand_ins, self.copies:
            kept.clear()
        self.texts, self.filed, self.remembered = {}, [], {}
        homes = {key: self.homes[key] for key in self.contents if key in self.homes}
        return Watched(self.reads, self.contents, homes)

    @contextmanager
    def staging(self) -> Iterator[None]:
        self.is_staging = True
        try:
            yield
        finally:
            self.is_staging = False

    @contextmanager
    def lifting(self, lifts: bool) -> Iterator[None]:
        before, self.lifts = self.lifts, lifts
        try:
            yield
        finally:
            self.lifts = before


_KIND = operator.attrgetter("shape", "dtype", "strides", "flags.writeable")


_WORTH_COMPARING = 1 << 16  # Bytes, in every call.


def _present_twin(array: numpy.ndarray) -> Array:
    return (state.memory or Memory(copies=True)).twin(array)


def _is_unchanged(array: numpy.ndarray, before: numpy.ndarray) -> bool:
    return (
        not (state.memory and state.memory.is_written(array))
        and array.tobytes() == before.tobytes()
    )


def _is_in(container: object, place: Place) -> bool:
    return type(place) is Item and place.owner is container


def holds_same(container: Any, before: Any) -> bool:
    if len(container) != len(before):
        return False
    pairs = [(container, before)]
    if isinstance(before, Mapping):
        pairs.append((dict.values(container), before.values()))
    return all(all(map(operator.is_, *x)) or all(map(is_same, *x)) for x in pairs)
