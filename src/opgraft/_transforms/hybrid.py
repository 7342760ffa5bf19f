"""Calling a Python function through a cache of compiled graphs. This is `jit`, and `hybridize`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from opgraft._arrays.handle import Handle
from opgraft._core.array import Array
from opgraft._core.errors import origin_of, user_location, warn_once
from opgraft._core.process.timing import profilers
from opgraft._core.state import changed, followed, state
from opgraft._core.tracer import level_of
from opgraft._graph.capture import Capture, Refusal
from opgraft._graph.script import LENGTHS
from opgraft._python.lifted import Lifted
from opgraft._python.memory import Memory
from opgraft._python.places import Place
from opgraft._python.session import Restart, Session, StandIn
from opgraft._python.trees import snapshot, unflatten
from opgraft._runtime.cache import Miss, TraceCache
from opgraft._runtime.trace import Trace
from opgraft._transforms.arguments import Arguments, Habits, are_alike, context_of
from opgraft._transforms.outcome import Outcome
from opgraft._transforms.shortcut import DECLINED, BlockShortcut, Shortcut, block_key, shortcut_key
from opgraft._transforms.specimens import specimens_of

Function = Callable[..., Any]

_MOST_MISSES = 16  # In a row. Then tracing is taken not to pay,
_PROBING = 64  # and is tried only once in so many calls.
_MOST_OPS = 10_000  # A longer graph takes more time to compile than it would ever save.
_MOST_PLACES = 4096
_MOST_SHORTCUTS = 64
_ATTEMPTS = 4  # A call that fills a cache, or finds that a number changes, is traced again.
_IN_PYTHON: Any = object()  # In place of a result: the function has yet to be called.


class _TracingFailed(Exception):
    """The traced call raised and was undone. Only Python can tell whether the function would."""


class _Branches(Exception):
    """The traced call needed values and was undone. Staging may do without them."""


def _add_why_unstaged(capture: Capture, session: Session) -> None:
    if capture.refusal is not None and session.unstaged is not None:
        (reason, location), why = capture.refusal, session.unstaged
        cause = f"its loops and branches cannot be compiled, since {why.reason}"
        capture.refusal = Refusal(f"{reason} at {location}, and {cause}", why.location)


def _keep(shortcuts: dict[Hashable, Any], key: Hashable, shortcut: object) -> None:
    if len(shortcuts) >= _MOST_SHORTCUTS:
        shortcuts.clear()
    shortcuts[key] = shortcut


class Hybrid:
    """The compiled graphs of one function.

    If it `lifts`, NumPy's arrays are traced too, and all that the function does to Python's state
    is done in every call. Otherwise it follows MXNet, where printing and counting are left to the
    trace.
    """

    def __init__(self, name: str, strict: bool = False, *, lifts: bool = False) -> None:
        self.cache, self._lifts = TraceCache(name, strict), lifts
        self.last: Outcome | None = None  # That of the graph last used.
        self.last_call: Any = None  # What its arguments were like.
        self.churn: Refusal | None = None  # Why it keeps being traced again, if it does.
        self._places: tuple[Place, ...] = ()  # They keep changing, and so count as arguments.
        self._habits: dict[Hashable, Habits] = {}
        self._shortcuts: dict[Hashable, Shortcut] = {}
        self._block_shortcuts: dict[Hashable, BlockShortcut] = {}
        self._misses, self._missed = 0, set[int]()
        self._tracing: set[int] = set()  # The calls that are being traced now.
        self._cause: Refusal | None = None  # Of the latest trace.
        self._stages_all = False
        self._copies = False  # Some graph might leave NumPy's memory in one of our arrays.

    @property
    def is_strict(self) -> bool:
        return self.cache.strict

    def __call__(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if state.tracer is not None:  # The outer graph takes this one in.
            return followed(function)(*args, **kwargs)
        if self._shortcuts and not (kwargs or state.recording or state.memory or profilers):
            given = (*args, *[place.get() for place in self._places]) if self._places else args
            shortcut = self._shortcuts.get(shortcut_key(given))
            if shortcut is not None and (result := shortcut(given)) is not DECLINED:
                return result
        if not self._lifts:
            result = self._of_block(function, args, kwargs)
        elif state.memory is not None:
            result = self._compiled(function, args, kwargs, state.memory)
        else:
            result = self._lending(function, args, kwargs)
        if type(result) is _TracingFailed:
            return self._after_failure(function, args, kwargs, result)
        return followed(function)(*args, **kwargs) if result is _IN_PYTHON else result

    def explain(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        from opgraft._runtime.explain import report  # It needs the compiler, which loads late.

        strict, self.cache.strict = self.cache.strict, False
        try:
            for _attempt in range(_ATTEMPTS):
                if self.lookup(args, kwargs)[0] is not None or self.churn is not None:
                    break
                self(function, args, kwargs)
        finally:
            self.cache.strict = strict
        found, arrays = self.lookup(args, kwargs)
        unstaged = found.layout.unstaged if isinstance(found, Trace) else None
        return report(self.cache.name, found or self.churn, arrays, unstaged)

    def compile(self, args: tuple[Any, ...]) -> None:
        """Make native code of the trace that such a call has left, if there is one."""
        if isinstance(found := self.lookup(args, {})[0], Trace):
            found.graph_op.forward.compile()

    def lookup(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Trace | Refusal | None, list[Array]]:
        """What earlier calls like this one came to, and its arrays."""
        with changed(memory=(memory := Memory())):
            call = self._arguments(args, kwargs, memory if self._lifts else None)
            return self.cache.lookup(call.arrays, call.context, call.numbers), call.arrays

    def _arguments(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], memory: Memory | None
    ) -> Arguments:
        return Arguments(args, kwargs, self._places, memory, self._habits)

    def _lending(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A call that is undone leaves its writes in its memory, so the next gets another."""
        try:
            with changed(memory=(memory := Memory(self._copies or state.recording))):
                return self._compiled(function, args, kwargs, memory)
        except _Branches:
            self._stages_all = True
        return self._lending(function, args, kwargs)

    def _of_block(self, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """`_compiled`, at a fraction of the cost for the usual call, from arrays to a new one."""
        try:
            key = None if kwargs or self._places else block_key(args)
        except AttributeError:
            key = None
        shortcut = self._block_shortcuts.get(key)
        if shortcut is not None and (result := shortcut(args)) is not DECLINED:
            outcome = shortcut.outcome
            self._misses, self.churn, self.last, self.last_call = 0, None, outcome, outcome.call
            return result
        if key is None or not all([isinstance(x, Handle) for x in args]):  # noqa: C419
            return self._compiled(function, args, kwargs, None)
        arrays = [x._array for x in args]
        found = self.cache.replay(arrays, context_of(map(type, args)))
        if isinstance(found, Miss):
            return self._compiled(function, args, kwargs, None)
        results, outcome = found[0], found[1].layout
        self._misses, self.churn, self.last, self.last_call = 0, None, outcome, outcome.call
        if outcome.only_class is None or results[0].base or results[0] in arrays:
            return self._finished(results, outcome, self._arguments(args, kwargs, None))
        if (shortcut := BlockShortcut.of(found[1], arrays)) is not None:
            _keep(self._block_shortcuts, key, shortcut)
        return outcome.only_class._of(results[0])

    def _compiled(
        self,
        function: Function,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        memory: Memory | None,
    ) -> Any:
        call = self._arguments(args, kwargs, memory)
        found = self.cache.replay(call.arrays, call.context, call.numbers)
        if type(found) is Miss and self._learn_from(found):
            call = self._arguments(args, kwargs, memory)
            found = self.cache.replay(call.arrays, call.context, call.numbers)
        if not isinstance(found, Miss):
            self._misses, self.churn = 0, None
            results, trace = found
            if memory is not None and not (kwargs or state.recording or state.session):
                self._add_shortcut(trace, call, args)
            return self._finished(results, trace.layout, call)
        self.cache.refuse(found.family.refusal)
        if not found.is_traceable or not self._is_worth_tracing(found):
            return _IN_PYTHON
        try:
            self._tracing.add(id(found))
            results, outcome = self.cache.trace(
                functools.partial(self._traced, function, call), call.arrays, found
            )
        except _TracingFailed as failure:
            failure.args += (found,)
            return failure
        finally:
            self._tracing.discard(id(found))
        result = _IN_PYTHON if outcome is None else self._finished(results, outcome, call)
        self.cache.refuse(found.family.refusal)
        return result

    def _add_shortcut(self, trace: Trace, call: Arguments, args: tuple[Any, ...]) -> None:
        given = (*args, *(place.get() for place in self._places))
        if (shortcut := Shortcut.of(trace, call, given)) is not None:
            _keep(self._shortcuts, shortcut_key(given), shortcut)

    def _finished(self, results: Sequence[Any], outcome: Outcome, call: Arguments) -> Any:
        memory, self.last = call.memory, outcome
        self.last_call = specimens_of(call.given) if call.numbers else outcome.call
        if memory is not None and state.session is None:
            if outcome.is_reversible and memory.has_conflict():
                return _IN_PYTHON
            memory.settle(x for x in results if type(x) is Array)
        if any([type(x) is Array and x.base for x in results]):  # noqa: C419
            for leaf in call.leaves:
                if isinstance(leaf, Handle):
                    leaf._own()
        return outcome.apply(results, call)

    def _after_failure(
        self, function: Function, args: Any, kwargs: Any, failure: _TracingFailed
    ) -> Any:
        result = followed(function)(*args, **kwargs)
        refusal, miss = failure.args
        miss.family.refusal = refusal
        self.cache.refuse(refusal)
        return result

    # Deciding to trace.

    def _learn_from(self, miss: Miss) -> bool:
        """Find what has changed since the latest trace. True if some can become an input."""
        latest = miss.stale[0].layout if miss.stale else self.last
        changes = latest.watched.changes() if latest and miss.is_traceable else []
        if changes:
            self._cause = Refusal(f"{changes[0][0]} keeps changing", changes[0][2])
        learnt = [
            place
            for place, old, _ in changes
            if place not in self._places and are_alike(old, place.get(), self._lifts)
            if place.key != "__dict__"  # A copy would miss what is done to the attributes.
        ]
        if learnt and len(self._places) < _MOST_PLACES:
            self._places += tuple(dict.fromkeys(learnt))
            self._shortcuts.clear()
            return True
        return False

    def _is_worth_tracing(self, miss: Miss) -> bool:
        self._misses += not self._tracing  # Threads that start together all miss.
        if self._misses <= _MOST_MISSES or self._cause is None:
            return True
        reason, location = self._cause
        self.churn = Refusal(f"it keeps being traced again, since {reason}", location)
        if miss.stale:
            self.cache.refuse(self.churn)
        else:
            warn_once(
                f"{self.cache.name} often runs eagerly, because {self.churn.reason} here", location
            )
        is_repeated = hash(miss.key) in self._missed and not miss.stale
        self._missed = {hash(miss.key), *(self._missed if len(self._missed) < 1024 else ())}
        return is_repeated or not self._misses % _PROBING

    # Tracing.

    def _traced(
        self, function: Function, call: Arguments, stand_ins: Sequence[Array]
    ) -> tuple[list[Array], Outcome | None]:
        """Make the real call. It has no outcome if it was undone."""
        from opgraft._python.hooks import new_session  # A saved model is served with no trace.

        capture = level_of(Capture, state.tracer)
        assert capture is not None
        session = new_session(capture, call.memory or state.memory, lifts=self._lifts)
        session.is_forgetful, session.stages_all = not self._lifts, self._stages_all
        session.is_reversible = self._lifts and state.session is None and not call.has_own_arrays
        capture.most_ops = _MOST_OPS if self._lifts and not call.has_own_arrays else None
        leaves, containers = self._stand_ins(call, stand_ins, session), list[Any]()
        args, kwargs, held = unflatten(call.structure, leaves, containers)
        session.stand_ins = {
            place: StandIn(value, place.get())
            for place, value in zip(call.places, held, strict=True)
        }
        session.copies = dict(zip(map(id, call.containers), containers, strict=True))
        before = list(map(snapshot, containers))
        try:
            with changed(session=session, memory=session.memory), session.restarting():
                result = followed(function)(*args, **dict(kwargs))
        except Restart as restart:
            session.undo()
            if isinstance(error := restart.__context__, Exception):  # An op raised it.
                raise _TracingFailed(
                    Refusal(f"tracing it raises {error!r}", origin_of(error))
                ) from None
            if not self._stages_all and capture.has_read:
                raise _Branches from None
            _add_why_unstaged(capture, session)
            return [], None
        except Exception as error:
            if session.is_reversible:
                session.undo()
                raise _TracingFailed(
                    Refusal(f"tracing it raises {error!r}", origin_of(error))
                ) from None
            outcome = Outcome(session, None, containers, before)
            self._finished([*outcome.take_arrays(), *capture.script.examples()], outcome, call)
            raise
        self._hand_back(call, leaves, stand_ins, capture)
        outcome = Outcome(session, result, containers, before)
        if outcome.unrepeatable is not None:
            what = (
                f"it gives a new {type(outcome.unrepeatable).__name__}, which a graph cannot make"
            )
            (capture.once if session.writes or session.appends else capture.abandon)(what)
        if session.is_reversible and (
            capture.refusal or capture.stores or session.memory.has_conflict()
        ):
            session.undo()
            capture.once("it writes to an array that overlaps another")
            return [], None
        del result, args, kwargs, held, leaves, containers, before
        outcome.call, outcome.watched = specimens_of(call.given), session.finish()
        self._conclude(session, call, capture)
        return outcome.take_arrays(), outcome

    def _stand_ins(self, call: Arguments, arrays: Sequence[Array], session: Session) -> list[Any]:
        assert session.capture is not None
        leaves, script = list(call.leaves), session.capture.script
        for position, array in zip(call.array_positions, arrays, strict=True):
            leaves[position] = (
                type(leaves[position]) if isinstance(leaves[position], Handle) else Lifted
            )._of(array)
        for number, position in enumerate(call.number_positions):
            leaves[position] = script.number(
                f"numbers[{number}]", leaves[position], frozenset([position])
            )
        taken = {*call.array_positions, *call.number_positions}
        session.all_outside([leaf for position, leaf in enumerate(leaves) if position not in taken])
        return leaves

    def _hand_back(
        self, call: Arguments, leaves: Sequence[Any], arrays: Sequence[Array], capture: Capture
    ) -> None:
        """An argument that was given another shape in place, ending the trace, gets it too."""
        for position, array in zip(call.array_positions, arrays, strict=True):
            if leaves[position]._array is not array:
                if not isinstance(call.leaves[position], Handle):
                    raise Restart
                call.leaves[position]._array = leaves[position]._array

    def _conclude(self, session: Session, call: Arguments, capture: Capture) -> None:
        script = capture.script
        script.finish()
        if not self._lifts and session.memory.written():
            capture.abandon("it writes to a NumPy array")
            session.memory.settle()
        if capture.has_read:
            _add_why_unstaged(capture, session)
        self._copies |= not session.is_reversible
        capture.is_specialised |= LENGTHS in script.pinned
        capture.may_be_caught = self._lifts or session.has_handlers
        for position, location in script.pinned.items():
            call.habits.pinned.add(position)
            what = "a length" if position == LENGTHS else "a number that keeps changing"
            self._cause = Refusal(f"it needs the value of {what}", location)
        if capture.specialised_at is not None:
            self._cause = Refusal("it needs the value of a length", capture.specialised_at)
        self._cause = self._cause or Refusal("its arguments are ever new", user_location())
