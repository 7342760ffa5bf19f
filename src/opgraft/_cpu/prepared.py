"""Keeping what is computed from weights alone, such as their packed form, from run to run.

Raw data never changes while something refers to it. So by holding the weights, a `Prepared` can
tell from their identity that its results are still right.
"""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._core.process.locks import Lock
from opgraft._core.process.memory import memory_size
from opgraft._graph.interpret import Environment, fetcher
from opgraft._graph.ir import Value

_SHARE_OF_MEMORY = 16  # All that is kept may fill one part in so many.
_MOST_MISSES = 5  # In a row.

_holders: weakref.WeakKeyDictionary[Prepared, int] = weakref.WeakKeyDictionary()  # Oldest first.
_lock = Lock()


class Prepared:
    def __init__(
        self, weights: Sequence[Value], results: Sequence[Value], run: Callable[[Environment], None]
    ) -> None:
        self._weights, self._fetch, self._results, self._run = (
            weights,
            fetcher(weights),
            results,
            run,
        )
        self._kept: tuple[Sequence[Any], Environment] | None = None
        self._misses = 0

    def supply(self, environment: Environment) -> bool:
        """Add the results to the environment, unless they have to be made anew in every run."""
        weights, kept = self._fetch(environment), self._kept
        if kept is not None and all(map(operator.is_, weights, kept[0])):
            self._misses = 0
        else:
            self._misses += 1  # Being pushed out by others counts too.
            if self._misses > _MOST_MISSES:
                return False
            self._kept = None  # Free the old before making the new.
            own = dict(zip(self._weights, weights, strict=True))
            self._run(own)
            self._kept = kept = weights, {value: own[value] for value in self._results}
            self._make_room(sum(data.nbytes for data in kept[1].values()))
        environment.update(kept[1])
        return True

    def _make_room(self, size: int) -> None:
        with _lock.here():
            _holders.pop(self, None)
            while _holders and size + sum(_holders.values()) > memory_size() // _SHARE_OF_MEMORY:
                oldest = next(iter(_holders))
                oldest._kept = None
                del _holders[oldest]
            _holders[self] = size
