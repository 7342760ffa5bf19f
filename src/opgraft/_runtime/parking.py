"""Serving a model whose large weights are in memory only once, in the form that its kernels read.

A buffer whose data has been packed is *parked*: it lets go of that data, and gets it back from the
packed form as soon as anything asks. No other code can tell.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from operator import attrgetter, call, is_
from typing import Any

import numpy
from numpy import ndarray

from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.process.locks import Lock

_SLOT = vars(Buffer)["data"]  # What a buffer holds, parked or not.
_BUFFER = attrgetter("buffer")
_UNREAD = numpy.empty(0)  # The region takes an array in the place of each weight.
_lock = Lock()


class _Parked(Buffer):
    """Its slot holds a function that gives the data."""

    __slots__ = ()

    @property
    def data(self) -> Any:
        with _lock.here():
            if callable(held := _SLOT.__get__(self)):  # Another thread may have been first.
                self.data = held = held()
            return held

    @data.setter
    def data(self, data: Any) -> None:
        with _lock.here():
            _SLOT.__set__(self, data)
            self.__class__ = Buffer  # type: ignore[assignment]


def _park(buffer: Buffer, seen: Buffer, restore: Callable[[], ndarray]) -> bool:
    """Park it, unless others use its data, or it has been written since it was as `seen` is."""
    with _lock.here():
        if type(buffer) is _Parked:  # By a model that shares it.
            return False
        buffer.__class__ = _Parked  # From here on other threads wait.
        if _SLOT.__get__(buffer) is seen.data and buffer.version == seen.version:
            _SLOT.__set__(buffer, restore)
            if seen.is_sole_owner() and not buffer.shared:
                return True
            _SLOT.__set__(buffer, seen.data)
        buffer.__class__ = Buffer
        return False


class ParkedModel:
    """A sealed region with its setup done, for as long as nothing looks at the weights."""

    def __init__(self, sealed: Any, weights: Sequence[Array]) -> None:
        """Each weight is let go of before the next is packed."""
        self._main, buffers = sealed.main, list(map(_BUFFER, weights))
        operands: dict[int, Any] = {}  # By their positions for the region.
        restorers: dict[int, object] = {}
        for part in sealed.parts:
            if not part.is_reversible:
                sources = [operands.setdefault(i, buffers[i].data) for i in part.weights]
                operands.update(zip(part.results, part.run(sources), strict=True))
                continue
            (position,) = part.weights
            version, seen = buffers[position].version, Buffer(buffers[position].data)
            seen.version, packed = version, part.run([seen.data])
            restore = functools.partial(part.reversed, packed, seen.data.shape)
            if _park(buffers[position], seen, restore):
                restorers[position] = restore
            operands[position] = _UNREAD if position in restorers else seen.data
            operands.update(zip(part.results, packed, strict=True))
        operands |= {i: buffer.data for i, buffer in enumerate(buffers) if i not in operands}
        ordered = [operands[position] for position in sorted(operands)]
        self._weights, self._kept = ordered[: len(buffers)], ordered[len(buffers) :]
        self._expected = [restorers.get(i, data) for i, data in enumerate(self._weights)]

    def run(self, weights: Sequence[Array], inputs: Sequence[ndarray]) -> list[ndarray] | None:
        """None if a weight has changed or been looked at, or if the inputs take another plan."""
        if not all(map(is_, map(_SLOT.__get__, map(_BUFFER, weights)), self._expected)):
            return None
        outputs = list(map(call, self._main.makers))
        return outputs if self._main.run((*self._weights, *inputs, *self._kept, *outputs)) else None
