"""Memory, with copy on write.

Raw data is treated as an immutable value: the tape, a graph's residuals and other arrays all
hold it without copying. A `Buffer` is a variable that names such a value. A write happens in
place only when nothing else can see the memory, and otherwise moves the buffer to a copy.
"""

from __future__ import annotations

from operator import attrgetter
from sys import getrefcount
from typing import Any

import numpy
from numpy import ndarray

from opgraft._core.device import UNPLACED, Device
from opgraft._core.device_data import DeviceData, moved


class Buffer:
    """The memory behind an array and all its views."""

    __slots__ = ("data", "device", "is_scalar", "recorded", "shared", "version")

    def __init__(self, data: Any, device: Device = UNPLACED) -> None:
        """Data on a GPU stays there, and data on the host is copied to `device`."""
        if type(data) is not ndarray and isinstance(data, DeviceData):
            device = data.gpu.device
        elif device._is_gpu:
            data = moved(data, device)
        self.data = data  # A contiguous NumPy array, sparse or device data, or a graph value.
        self.device = device
        self.version = self.recorded = 0  # Counts writes, and was this at the last recorded one.
        self.shared = False  # Another library sees this memory, so it must not move.
        self.is_scalar = False  # It stands for NumPy's scalar, which is a value and has no views.

    @property
    def is_writable(self) -> bool:
        """False for read-only memory of another library's."""
        return not self.shared or type(self.data) is not ndarray or self.data.flags.writeable

    def writable(self) -> Any:
        """The data, safe to change in place."""
        if not self.shared and not self.is_sole_owner():
            self.data = self.data.copy()
        self.version += 1
        return self.data

    def replace(self, data: Any) -> None:
        """Take `data`, which has the shape and dtype of the present data, as the contents."""
        if self.shared:
            self.data[...] = data
        else:
            self.data = data
        self.version += 1

    def finish_write(self) -> None:
        """Make data that was changed in place a new object.

        Another thread may have seen it half written, and takes one object to be one value.
        """
        if type(self.data) is ndarray:
            self.data = self.data.view()

    def is_sole_owner(self) -> bool:
        """Whether nothing else refers to the data. NumPy's views refer to what they view."""
        if getrefcount(_DATA(self)) > _LONE or not isinstance(self.data, ndarray):
            return False
        if self.data.base is None:
            return (flags := self.data.flags).writeable and flags.owndata
        return (
            getrefcount(_BASE(self)) == _LONE
            and self.data.flags.writeable
            and type(self.data.base) is ndarray
            and self.data.base.flags.owndata
        )


# An attribute that is read in place might be counted otherwise once the code is optimised.
_DATA, _BASE = attrgetter("data"), attrgetter("data.base")
# What the interpreter itself adds to a count varies between versions, so it is measured.
_LONE = getrefcount(_DATA(_lone := Buffer(numpy.empty(1))))
