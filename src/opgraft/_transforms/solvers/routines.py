"""Our own functions of a callback, such as its derivatives, for a solver to call many times."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.op import Op
from opgraft._core.pullback import ArrayFunction, array_of, gradient_through
from opgraft._core.state import unobserved
from opgraft._core.types import TensorType
from opgraft._interface.arrays import ndarray
from opgraft._python.aids import unfollowed
from opgraft._python.session import Restart, Session
from opgraft._transforms.batching import mapped_over
from opgraft._transforms.boundary import within
from opgraft._transforms.linearized import Linearized
from opgraft._transforms.solvers.paths import (
    MOST_PATHS,
    Function,
    Path,
    PathCapture,
    chained,
    kind_of,
)


class Routine:
    """A function of arrays, which is traced for each course that it takes. Its shapes are fixed."""

    def __init__(self, name: str, function: ArrayFunction) -> None:
        self.name, self.function = name, function
        self._paths: list[Path] = []
        self._is_traceable = True

    def run(self, *data: Any) -> Sequence[Any]:
        for path in self._paths:
            if (results := path.run(data)) is not None:
                return results
        with unobserved():
            return [x.data for x in self._explore([array_of(x.copy()) for x in data])]

    def bound(self, parameters: Sequence[Any]) -> Function:
        """The first result as a function of the operands that come before these."""
        known = 0
        function: Function

        def slowly(*point: Any) -> Any:
            nonlocal known, function
            result = self.run(*map(numpy.asarray, point), *parameters)[0]
            if known != len(self._paths):
                paths = [(kind_of(point), path) for path in self._paths]
                known, function = len(paths), chained(paths, parameters, slowly)
            return result

        function = slowly
        return lambda *point: function(*point)

    def _explore(self, arrays: Sequence[Array]) -> Sequence[Array]:
        if self._is_traceable and len(self._paths) < MOST_PATHS:
            capture, results = PathCapture(None), list[Array]()

            def traced() -> Sequence[Array]:
                results.extend(self.function(*arrays))
                return results

            try:
                graph = capture.run(traced, arrays)
            except Restart:
                self._is_traceable = False
            else:
                self._paths.append(Path(capture, graph, range(len(arrays))))
                return results
        return self.function(*arrays)


def op_of(
    name: str,
    kernel: Callable[..., Sequence[Any]],
    function: ArrayFunction,
    infer: Callable[..., Sequence[TensorType]],
) -> Op:
    """An op with several results, which `kernel` computes from raw data and `function` in ops."""
    gradient = gradient_through(function, name)
    return Op(name, kernel, infer, gradient, multiple=True, opaque="it calls a solver's callback")


def in_some(
    function: ArrayFunction, arrays: Sequence[Array], positions: Collection[int]
) -> tuple[Callable[..., Any], list[Any]]:
    """For a transformation: the first result as a function of some of the arrays, and those."""

    @unfollowed
    def restricted(*given: ndarray) -> ndarray:
        moved = {i: x._array for i, x in zip(positions, given, strict=True)}
        return ndarray._of(function(*(moved.get(i, x) for i, x in enumerate(arrays)))[0])

    return restricted, [ndarray._of(arrays[i]) for i in positions]


def pushed(
    function: ArrayFunction, arrays: Sequence[Array], moves: dict[int, Array]
) -> tuple[Array, Array]:
    """The first result, and how it changes along each row of the `moves` of some of the arrays."""
    restricted, given = in_some(function, arrays, moves)

    def body(session: Session) -> tuple[ndarray, ndarray]:
        at = Linearized(session, restricted, given, {}, range(len(given)))
        (changes,) = mapped_over(at.push, list(moves.values()))
        return at.released(at.outputs[0]), ndarray._of(changes)

    value, changes = within(body, given)
    return value._array, changes._array
