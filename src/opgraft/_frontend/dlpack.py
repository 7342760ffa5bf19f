"""Sharing memory with other libraries, without copying."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.errors import ArgumentError, KindError, RequirementError
from opgraft._core.types import as_dtype

HOST_DEVICE = (1, 0)  # DLPack's name for the CPU.


def exposed(array: Array) -> Any:
    """The array's own memory as a NumPy array. From now on the buffer stays where it is."""
    if type(array.read("DLPack")) is not numpy.ndarray:
        raise KindError("only a dense array can be shared; convert with tostype('default')")
    data = array.buffer.writable()
    array.buffer.shared = True
    return array.within(data)


def capsule_of(data: Any) -> Any:
    """A DLPack capsule on an array's memory."""
    return data.__dlpack__()


def adopted(data: Any) -> Array:
    """An array on the memory of a NumPy array."""
    if not data.flags.c_contiguous or as_dtype(data.dtype) != data.dtype:
        raise ArgumentError(
            "only contiguous memory in the machine's byte order can be shared; copy it with array()"
        )
    array = Array(Buffer(numpy.asarray(data).view()))
    array.buffer.shared = True
    return array


def imported(source: Any) -> Array:
    """An array on the memory of a DLPack capsule, or of an object that gives one."""
    if isinstance(source, numpy.ndarray):  # Early NumPy 2 would make its own array read-only.
        return adopted(source)
    if hasattr(source, "__dlpack__"):
        return adopted(numpy.from_dlpack(source))
    if type(source).__name__ != "PyCapsule":
        raise KindError(
            f"expected a DLPack capsule or an object with __dlpack__, not {type(source)}"
        )
    if "used_dltensor" in repr(source):
        raise RequirementError("a DLPack capsule can be used only once; make another")
    return adopted(numpy.asarray(_Writable(numpy.from_dlpack(_Capsule(source)))))


class _Capsule:
    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **_options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return HOST_DEVICE


class _Writable:
    """A bare capsule cannot say if it may be written. NumPy assumes not, and MXNet that it may."""

    def __init__(self, data: Any) -> None:
        self.owner = data
        self.__array_interface__ = {**data.__array_interface__, "data": (data.ctypes.data, False)}
