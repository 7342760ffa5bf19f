"""Which of a traced call's arrays are on the same memory, and what that depended on."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from opgraft._core.array import Array
from opgraft._core.dim import Size


class Doubt(NamedTuple):
    """Arrays that share memory or do not as their lengths happen to be, such as after `reshape`.

    A graph of values is right either way, until one is written or the caller gets hold of two.
    """

    arrays: weakref.WeakSet[Array]
    sizes: set[Size]


class Sharing:
    def __init__(self) -> None:
        # What each view, or detached array, was made from.
        self.sources: weakref.WeakKeyDictionary[Array, Array] = weakref.WeakKeyDictionary()
        self._doubts: weakref.WeakKeyDictionary[Array, Doubt] = weakref.WeakKeyDictionary()

    def lineage(self, array: Array) -> Iterator[Array]:
        """`array`, the array that it was made a view of, and so on."""
        yield array
        while array in self.sources:
            yield (array := self.sources[array])

    def first_of(self, array: Array) -> Array:
        """The last of the `lineage`."""
        *_, first = self.lineage(array)
        return first

    def doubt(self, array: Array, source: Array, sizes: Iterable[Size]) -> None:
        first = self.first_of(source)
        doubt = self._doubts.setdefault(first, Doubt(weakref.WeakSet([first]), set()))
        self._doubts[self.first_of(array)] = doubt
        doubt.arrays.add(array)
        doubt.sizes.update(sizes)

    def decided_by_writing(self, array: Array) -> Collection[Size] | None:
        """The sizes on which it depends what else a write to `array` changes, if it is in doubt."""
        doubt = self._doubts.get(self.first_of(array)) if self._doubts else None
        return doubt.sizes if doubt is not None and len(doubt.arrays) > 1 else None

    def decided_by_showing(self, arrays: Iterable[Array]) -> Collection[Size] | None:
        """Likewise for a later write to one of the arrays that the caller has."""
        shown = {each for array in arrays for each in self.lineage(array)}
        doubts = {id(doubt): doubt for x in shown if (doubt := self._doubts.get(x)) is not None}
        decided = [doubt for doubt in doubts.values() if len(shown.intersection(doubt.arrays)) > 1]
        return {size for doubt in decided for size in doubt.sizes} if decided else None
