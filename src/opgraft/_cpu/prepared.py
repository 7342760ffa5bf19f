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

_SHARE_OF_MEMORY = 16  # All that is kept may fill one part in so many.
_MOST_MISSES = 5  # In a row.

_holders: weakref.WeakKeyDictionary[Prepared, int] = weakref.WeakKeyDictionary()  # Oldest first.
_lock = Lock()


class Prepared:
    def __init__(
        self, compute: Callable[[Sequence[Any]], Sequence[Any]], is_cheap: bool = False
    ) -> None:
        """If computing `is_cheap` beside its use, it pays however often the weights change."""
        self._compute, self._is_cheap, self._misses = compute, is_cheap, 0
        self._kept: tuple[Sequence[Any], Sequence[Any]] | None = None

    def results_for(self, weights: Sequence[Any]) -> Sequence[Any] | None:
        """None if they have to be made anew in every run."""
        kept = self._kept
        if kept is not None and all(map(operator.is_, weights, kept[0])):
            self._misses = 0
            return kept[1]
        self._misses += 1  # Being pushed out by others counts too.
        if self._misses > _MOST_MISSES and not self._is_cheap:
            return None
        self._kept = kept = None  # Free the old before making the new.
        results = self._compute(weights)
        self._kept = weights, results
        self._make_room(sum(data.nbytes for data in results))
        return results

    def _make_room(self, size: int) -> None:
        with _lock.here():
            _holders.pop(self, None)
            while _holders and size + sum(_holders.values()) > memory_size() // _SHARE_OF_MEMORY:
                oldest = next(iter(_holders))
                oldest._kept = None
                del _holders[oldest]
            _holders[self] = size
