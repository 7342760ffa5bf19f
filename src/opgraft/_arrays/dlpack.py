"""Sharing memory with other libraries, without copying."""

from __future__ import annotations

import contextlib
import ctypes
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.device import HOST, UNPLACED, Device, accelerator, gpu
from opgraft._core.device_data import unwrapped
from opgraft._core.errors import ArgumentError, KindError, RequirementError
from opgraft._core.layout import extent, layout_in
from opgraft._core.namespace import namespace_of
from opgraft._core.state import state
from opgraft._core.types import as_dtype

HOST_DEVICE, CUDA = (1, 0), 2  # DLPack's names.
_DEVICE_FIELDS = {b"dltensor": 8, b"dltensor_versioned": 40}  # Where each kind of capsule has it.


def exposed(array: Array) -> Any:
    """The array's own memory as NumPy's or CuPy's array. From now on it stays where it is."""
    array.escape("DLPack")
    state.reads += 1
    if state.tracer is not None:
        state.tracer.read(array, "DLPack")
    if array.stype != "default":
        raise KindError("only a dense array can be shared; convert with tostype('default')")
    memory = array.buffer.writable()
    array.buffer.shared = True
    data = unwrapped(array.within(memory))
    if not array.is_writable and type(data) is numpy.ndarray:
        data.flags.writeable = False
    return data


def capsule_of(data: Any) -> object:
    """A DLPack capsule on an array's memory."""
    return data.__dlpack__()


def adopted(data: Any, device: Device = HOST) -> Array:
    """An array on the memory of NumPy's or CuPy's array."""
    width = data.dtype.itemsize
    if as_dtype(data.dtype) != data.dtype or any(stride % width for stride in data.strides):
        raise ArgumentError(
            "only aligned memory in the machine's byte order can be shared; copy it with array()"
        )
    if state.tracer is not None:
        state.tracer.abandon("it shares another library's memory")
    array = on_memory_of(data if device._is_gpu else numpy.asarray(data), device)
    array.buffer.shared = True
    return array


def on_memory_of(data: Any, device: Device = UNPLACED) -> Array:
    """An array that reads the memory of NumPy's or CuPy's, and as yet would not write to it."""
    is_writable, is_contiguous = device._is_gpu or data.flags.writeable, data.flags.c_contiguous
    array = Array(
        Buffer((data if device._is_gpu else data.view()) if is_contiguous else _span(data), device)
    )
    if not (is_contiguous and is_writable):
        array.layout = layout_in(unwrapped(array.buffer.data), data, is_writable)
    return array


def _span(data: Any) -> Any:
    """The memory from the lowest element to the highest."""
    (low, high), width = extent(data.shape, data.strides), data.dtype.itemsize
    rising = data[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in data.strides)]
    as_strided = namespace_of(data).lib.stride_tricks.as_strided
    return as_strided(rising, ((high - low) // width + 1,), (width,))


def imported(source: object) -> Array:
    """An array on the memory of a DLPack capsule, or of an object that gives one."""
    if isinstance(source, numpy.ndarray):  # Early NumPy 2 would make its own array read-only.
        return adopted(source)
    if hasattr(source, "__dlpack__"):
        kind, number = (
            source.__dlpack_device__() if hasattr(source, "__dlpack_device__") else HOST_DEVICE
        )
        if kind == CUDA:
            return _on_gpu(source, number)
        return adopted(numpy.from_dlpack(source))
    if type(source).__name__ != "PyCapsule":
        raise KindError(
            f"expected a DLPack capsule or an object with __dlpack__, not {type(source)}"
        )
    if "used_dltensor" in repr(source):
        raise RequirementError("a DLPack capsule can be used only once; make another")
    kind, number = _device_of(source)
    if kind == CUDA:
        return _on_gpu(source, number)
    return adopted(numpy.asarray(_Writable(numpy.from_dlpack(_Capsule(source)))))


def _on_gpu(source: object, number: int) -> Array:
    with (owner := accelerator(gpu(number))):
        return adopted(owner.arrays.from_dlpack(source), owner.device)


def _device_of(capsule: object) -> tuple[int, ...]:
    """A bare capsule has no method for it, so this reads the `DLTensor`."""
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address_in = signature(("PyCapsule_GetPointer", ctypes.pythonapi))
    for name, offset in _DEVICE_FIELDS.items():
        with contextlib.suppress(ValueError):
            return tuple((ctypes.c_int32 * 2).from_address(address_in(capsule, name) + offset))
    return HOST_DEVICE


class _Capsule:
    def __init__(self, capsule: object) -> None:
        self.capsule = capsule

    def __dlpack__(self, **_options: object) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return HOST_DEVICE


class _Writable:
    """A bare capsule cannot say if it may be written. NumPy assumes not, and MXNet that it may."""

    def __init__(self, data: numpy.ndarray) -> None:
        self.owner = data
        self.__array_interface__ = {**data.__array_interface__, "data": (data.ctypes.data, False)}
