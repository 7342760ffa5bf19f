"""Lending NumPy's arrays to a transformed call, and giving it NumPy's arrays back."""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy

from opgraft._arrays.dlpack import on_memory_of
from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.errors import UnsupportedError


class _Loan(NamedTuple):
    original: numpy.ndarray
    twin: Array
    memory: numpy.ndarray  # What the twin's buffer began with.


def is_lendable(thing: object) -> bool:
    """Whether it is a plain NumPy array of what ours hold."""
    if type(thing) is not numpy.ndarray:
        return False
    dtype = thing.dtype
    return (
        dtype.kind in "biufc" and dtype.char not in "gG" and dtype.isnative and thing.flags.aligned
    )


def _owner_of(array: Any) -> object:
    while getattr(array, "base", None) is not None:
        array = array.base
    return array


class Lease:
    """The memory of a copy that a library gets. It lives as long as any view of the copy."""

    def __init__(self, array: numpy.ndarray) -> None:
        self.data = array.copy("K")
        self.__array_interface__ = self.data.__array_interface__


class Memory:
    """The twins of the NumPy arrays that a call uses.

    A twin reads the array's own memory. Like any array it moves to a copy at its first write, so
    the tape keeps what it saved, and a call can be given up. `settle` then brings the writes home.
    """

    def __init__(self, copies: bool = False) -> None:
        """With `copies`, the twins may outlive the call."""
        self._copies = copies
        self._loans: dict[int, _Loan] = {}
        self._by_buffer: dict[Buffer, _Loan] = {}
        self._by_owner: defaultdict[int, list[_Loan]] = defaultdict(list)
        self._tangled: set[Buffer] = set()  # Twins of arrays that overlap.
        self._leases: list[weakref.finalize[..., Lease]] = []
        self._is_torn = False  # An array or a library's copy of it changed while both were in use.
        self._given_up: dict[Buffer, numpy.ndarray] = {}

    def twin(self, array: numpy.ndarray) -> Array:
        if (loan := self._loans.get(id(array))) is not None:
            return loan.twin
        twin = on_memory_of(array)
        loan = self._loans[id(array)] = _Loan(array, twin, twin.buffer.data)
        self._by_buffer[twin.buffer] = loan
        if self._copies:
            twin.buffer.data = loan.memory.copy()
        if twin.layout is not None and twin.layout.may_overlap:
            self._tangled.add(twin.buffer)
        for other in (kin := self._by_owner[id(_owner_of(array))]):
            if numpy.shares_memory(array, other.original):
                self._tangled |= {twin.buffer, other.twin.buffer}
        kin.append(loan)
        return twin

    def is_written(self, array: numpy.ndarray) -> bool:
        """Whether the array is out of date."""
        kin = self._by_owner.get(id(_owner_of(array)), ())
        return any(twin.buffer.version and numpy.shares_memory(x, array) for x, twin, _ in kin)

    def written(self) -> list[numpy.ndarray]:
        return [original for original, twin, _ in self._loans.values() if twin.buffer.version]

    def watch(self, lease: Lease, array: Array) -> None:
        """A library that keeps its copy, as a masked array does, takes it for `array` itself."""
        data, buffer = lease.data, array.buffer
        before = buffer.version, data.tobytes()

        def compare() -> None:
            self._is_torn |= before != (buffer.version, data.tobytes())

        self._leases.append(weakref.finalize(lease, compare))

    def has_conflict(self) -> bool:
        """Whether a write to one array should have changed another too."""
        while self._leases:
            if (kept := (compare := self._leases.pop()).peek()) is not None:
                compare()
                self._is_torn |= any(
                    numpy.may_share_memory(kept[0].data, x) for x in self.written()
                )
        return self._is_torn or any(buffer.version for buffer in self._tangled)

    def stop_lending(self, others: Iterable[Array] = ()) -> None:
        """From now on the data of a twin, or of `others`, may end up anywhere, so it is a copy."""
        if not self._copies:
            self._take_back({*self._by_buffer, *(array.buffer for array in others)})
        self._copies = True

    def _take_back(self, buffers: Iterable[Buffer]) -> None:
        """A `copy()` holds the very memory that it copies, since our own arrays never change it."""
        for buffer in buffers:
            if type(data := buffer.data) is numpy.ndarray and id(_owner_of(data)) in self._by_owner:
                buffer.data = data.copy()

    def settle(self, results: Iterable[Array] = ()) -> None:
        """`results` are all of our arrays that outlive the call."""
        if self.has_conflict():
            raise UnsupportedError(
                "the function writes to a NumPy array that overlaps another which it, or a "
                "library, uses; take the parts from the whole array inside it, or use a copy"
            )
        if written := [loan for loan in self._loans.values() if loan.twin.buffer.version]:
            others = (x.buffer for x in results if x.buffer not in self._by_buffer)
            self._take_back([*others, *(loan.twin.buffer for loan in written)])
            for original, twin, _ in written:
                original[...] = twin.data

    def lowered(self, array: Array) -> Any:
        """NumPy's array or scalar, on memory that is shared as that of `array` is."""
        buffer = array.buffer
        if (loan := self._by_buffer.get(buffer)) is not None:
            if array is loan.twin or (array.layout == loan.twin.layout and array.base is None):
                return loan.original
            data = array.within(loan.memory)
        elif type(buffer.data) is not numpy.ndarray:
            data = array.dense("a result")
            return data[()] if buffer.is_scalar else data
        elif buffer.is_scalar:
            return buffer.data[()]
        else:
            if buffer not in self._given_up:
                is_free = not buffer.shared and buffer.is_sole_owner()
                self._given_up[buffer] = buffer.data if is_free else buffer.data.copy()
            data = array.within(self._given_up[buffer])
        if not array.is_writable:
            data.flags.writeable = False
        return data
