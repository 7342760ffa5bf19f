"""The user's function, as one of the solver's point and of every array that it reaches besides."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

import numpy

from opgraft._core.array import Array, from_host
from opgraft._core.errors import MissingGradientError, UnsupportedError, user_location
from opgraft._core.state import Tape, changed, state, unobserved
from opgraft._core.tape import Variable
from opgraft._core.types import FLOAT64
from opgraft._graph.interpret import TypeChangedError
from opgraft._graph.ir import Graph
from opgraft._ops.elementwise import astype
from opgraft._python.hooks import new_session
from opgraft._python.lifted import Lifted, LiftedNumber, call_numpy
from opgraft._python.memory import Memory
from opgraft._python.operands import with_twins
from opgraft._python.session import Restart, Session
from opgraft._transforms.solvers.paths import (
    MOST_PATHS,
    Kind,
    Path,
    PathCapture,
    Point,
    chained,
    for_scipy,
    kind_of,
)


class _UserCode(NamedTuple):
    session: Session
    function: Callable[..., Any]
    args: Sequence[Any]


class Callback:
    """`function(*point, *args)`. The arrays that it uses from anywhere else are its `parameters`.

    While SciPy first solves the problem, each new course is traced. If one cannot be, the function
    `is_python` from then on: it is called every time, and so only until it is closed.
    """

    def __init__(self, name: str, function: Callable[..., Any], args: Sequence[Any]) -> None:
        self.name, self.location = name, user_location()
        self.parameters: list[Array] = []
        self.is_python, self._reason = False, ""
        self._open: _UserCode | None = _UserCode(state.session, function, args)
        self._paths: list[tuple[Kind, Path]] = []
        self._explore: Callable[..., Any] = self._by_tracing
        self._settled: Path | None = None
        self._classes: Sequence[type] = ()  # Of the latest point that Python was given.
        self._steps: set[frozenset[int]] = set()
        self._choosers: set[int] = set()
        self._scratch: set[Array] = set()  # The arrays from outside that it writes to.

    def close(self) -> None:
        """Python's state may change from here on."""
        self._open, self.parameters, self._scratch = None, [], set()
        self._explore = self._refuse_course

    def explore(self, *point: Any) -> Any:
        """The result, for SciPy's first solution."""
        return self._explore(*point)

    def bound(self, parameters: Sequence[Any]) -> Callable[..., Any]:
        """The function for any later solution, given the parameters' raw data."""
        return chained(self._paths, parameters, self._refuse_course)

    def on_arrays(self, point: Sequence[Array], parameters: Sequence[Array]) -> Array:
        """The result in ops and in double precision."""
        operands = [*point, *parameters]
        if self.is_python and self._settled is None:
            path, others = self._path_at(point, [x.origin() is not None for x in point])
            operands += [x.detached() for x in others]
        else:
            path = self._settled or self._path_for(point, [x.data for x in operands])
        results = path.on_arrays(operands)
        if not results or any(x.dtype.kind == "c" and x.origin() for x in (*operands, *results)):
            raise self.refusal("its callback's parameters and results must be real")
        return astype(results[0], FLOAT64)

    def settle_at(self, point: Sequence[Array]) -> None:
        """From now on it is needed only at this point, for which even Python gives a graph."""
        self._settled, others = self._path_at(point, [True] * len(point))
        self.parameters += others

    def may_jump(self, count: int, moved: Collection[int]) -> bool:
        """Whether moving those operands may move a jump. The first `count` are the point's."""
        if self.is_python and not self._choosers.isdisjoint(i for i in moved if i >= count):
            raise self.refusal(f"it branches on a parameter, and {self._reason}")
        return any(not step.isdisjoint(moved) and min(step) < count for step in self._steps)

    def refusal(self, why: str) -> MissingGradientError:
        return MissingGradientError(
            f"{self.name} (called at {self.location}) has no gradient: {why}"
        )

    @property
    def _user(self) -> _UserCode:
        if self._open is None:
            raise self.refusal(f"{self._reason}, which gives only the first derivative")
        return self._open

    # Tracing.

    def _path_for(self, point: Sequence[Array], operands: Sequence[Any]) -> Path:
        wanted = [(x.actual_shape, x.dtype) for x in point]
        for kind, path in self._paths:
            if [each[1:] for each in kind] == wanted and path.run(operands) is not None:
                return path
        return self._refuse_course()

    def _by_tracing(self, *point: Any) -> Any:
        session, self._classes = self._user.session, list(map(type, point))
        try:
            if len(self._paths) == MOST_PATHS:
                raise Restart(f"it takes more than {MOST_PATHS} different courses")
            self._rehearse(point)
            capture = PathCapture(state.tracer)
            graph, result = self._call(session, capture, _arguments(point))
        except (Restart, Exception) as failure:
            why = failure.args[0] if isinstance(failure, Restart) and failure.args else "it raises"
            self.is_python, self._reason = True, f"its callback stays in Python, since {why}"
            session.abandon(f"the callback of {self.name} stays in Python, since {why}")
            self._explore = self._by_calling
            return self._by_calling(*point)
        path = Path(capture, graph, self._positions(capture, len(point), capture.inputs))
        self._paths.append((kind_of(point), path))
        self._steps |= path.steps()
        self._explore = chained(self._paths, [x.data for x in self.parameters], self._by_tracing)
        return for_scipy(result.data)

    def _rehearse(self, point: Point) -> None:
        """Make the call apart from any trace, to see whether it leaves a mark."""
        capture, is_recording = PathCapture(None), state.recording
        with self._undone(capture, Memory(copies=True)) as session:
            with unobserved(), changed(recording=is_recording, tape=Tape(object())):
                self._call(session, capture, _arguments(point))
            if session.writes or session.appends:
                raise Restart("it changes Python's state")

    @contextmanager
    def _undone(self, capture: PathCapture | None, memory: Memory) -> Iterator[Session]:
        """A session for a call that SciPy would not make. To it, all but that call is outside."""
        session = new_session(capture, memory, lifts=True)
        session.all_outside([self._user.function, *self._user.args])
        try:
            yield session
        finally:
            session.undo()

    def _call(
        self, session: Session, capture: PathCapture, arguments: Sequence[Array]
    ) -> tuple[Graph, Any]:
        """The graph, and the result: an array, unless it is such a thing as a sparse matrix."""
        (_, function, args), results = self._user, list[Any]()

        def call() -> list[Array]:
            result = session.call(function, *map(_as_class, arguments, self._classes), *args)
            if (array := as_array(session, result)) is None:
                capture.abandon(f"it gives a {type(result).__name__}")
            results.append(array or result)
            return [array] if array else []

        with changed(session=session, memory=session.memory):
            return capture.run(call, arguments), results[0]

    def _positions(self, capture: PathCapture, count: int, kept: Collection[Array]) -> list[int]:
        """Where the inputs that are `kept` stand among the operands. New ones become parameters."""
        used = [x for x in list(capture.inputs)[count:] if x in kept]
        self.parameters += [x for x in used if x not in self.parameters]
        return [*range(count), *(count + self.parameters.index(x) for x in used)]

    def _refuse_course(self, *_point: Any) -> NoReturn:
        raise TypeChangedError(
            f"the callback of {self.name} (called at {self.location}) takes a course here that it "
            "did not take for the value; express its branches with np.where"
        )

    # In Python.

    def _by_calling(self, *point: Any) -> Any:
        arrays = [from_host(numpy.asarray(x)) for x in point]
        self._classes = list(map(type, point))
        capture, _, result = self._in_python(self._user.session, arrays, state.recording)
        self._positions(capture, len(point), [x for x in capture.inputs if self._is_tracked(x)])
        for array, given in zip(arrays, point, strict=True):
            if array.buffer.version:
                given[...] = array.data
        return for_scipy(result.data) if type(result) is Array else result

    def _in_python(
        self, session: Session, arguments: Sequence[Array], is_recording: bool
    ) -> tuple[PathCapture, Graph, Any]:
        capture, tape = PathCapture(None, is_lenient=True), Tape(object())
        with changed(tracer=None, recording=is_recording, tape=tape):
            graph, result = self._call(session, capture, arguments)
        for escape in tape.escapes.of.values() if tape.escapes else ():
            raise self.refusal(str(escape))
        for array, had_gradient in capture.had_gradient.items():
            if had_gradient and is_recording and array not in (*self._scratch, *arguments):
                raise self.refusal("its callback writes to an array that has a gradient")
            self._scratch.add(array)
        return capture, graph, result

    def _is_tracked(self, array: Array) -> bool:
        return array.origin() is not None and array not in self._scratch

    def _path_at(self, point: Sequence[Array], moves: Sequence[bool]) -> tuple[Path, list[Array]]:
        """One for this very point, and the constants that follow the parameters as its operands."""
        if state.tracer is not None:
            state.tracer.abandon(self._reason)
        arguments = list(map(_argument, (x.data for x in point), moves))
        with self._undone(None, self._user.session.memory) as session:
            capture, graph, _ = self._in_python(session, arguments, True)
        others = [x for x in list(capture.inputs)[len(point) :] if x not in self.parameters]
        if any(map(self._is_tracked, others)):
            raise self.refusal("its callback uses a parameter that it did not use for the value")
        every = [*arguments, *self.parameters, *others]
        path = Path(capture, graph, list(map(every.index, capture.inputs)))
        self._steps |= path.steps()
        self._choosers |= path.choosers()
        return path, others


def as_array(session: Session, x: object) -> Array | None:
    """Any nest of numbers as one new array, or None for anything else."""
    array = call_numpy(numpy.array, (with_twins(session, x),), {})
    if not isinstance(array, Lifted):
        return None
    if (device := array._array.buffer.device)._is_gpu:
        raise UnsupportedError(
            f"SciPy's solvers run on the CPU, but this one meets an array on {device}; "
            "move it with to_device(mx.cpu()) before the call"
        )
    return array._array


def _arguments(point: Point) -> list[Array]:
    return [_argument(x, state.recording) for x in point]


def _argument(value: Any, is_tracked: bool) -> Array:
    array = from_host(numpy.asarray(value))
    if is_tracked:
        array.entry = array.variable = Variable()
    return array


def _as_class(array: Array, cls: type) -> Lifted:
    array.buffer.is_scalar = cls is not numpy.ndarray
    return (LiftedNumber if cls is float else Lifted)._of(array)
