"""What a running kernel borrows from its host: memory and random generators."""

from __future__ import annotations

import itertools
import threading
from ctypes import POINTER, c_int, c_int64, c_void_p, py_object
from typing import Any
from weakref import WeakKeyDictionary

import numpy

from opgraft._arrays.likes import Raw
from opgraft._core.device import HOST, Device
from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._core.layout import address
from opgraft._core.namespace import namespace_on
from opgraft._core.sparse import FORMATS, SparseData
from opgraft._core.types import INT64, TensorType
from opgraft._graft.native.v11.abi import callback
from opgraft._ops import random

_ALIGNMENT = 64


class Lender:
    """The memory that one call has asked for. A callback cannot raise, so it leaves its error."""

    def __init__(self, outputs: list[TensorType], device: Device, workspace: list[object]) -> None:
        self.outputs, self.device, self.workspace = outputs, device, workspace
        self._sparse: dict[int, tuple[Raw, Raw, Raw]] = {}  # Values, indices and row pointers.
        self.error: Exception | None = None
        self.has_failed = c_int64()  # For native code to see.

    def fail(self, error: Exception) -> None:
        self.error, self.has_failed.value = error, 1

    def lend(self, size: int, device: Device) -> int | None:
        if size < 0:
            self.fail(ArgumentError(f"it asks for {size} bytes of workspace; the limit is 2 GiB"))
            return None
        try:
            # MXNet answers a second request with the same block, which overwrites the first.
            block = namespace_on(device).empty(size + _ALIGNMENT, numpy.uint8)
        except MemoryError as error:
            self.fail(error)
            return None
        self.workspace.append(block)
        return address(block) + -address(block) % _ALIGNMENT

    def lend_sparse(self, index: int, stored: int, pointers: int) -> tuple[Raw, Raw, Raw]:
        is_output = 0 <= index < len(self.outputs)
        kind = self.outputs[index if is_output else 0]
        shape = (stored,) if pointers else (stored, *kind.shape[1:])
        zeros = namespace_on(self.device).zeros
        parts = zeros(shape, kind.dtype), zeros(stored, INT64), zeros(pointers, INT64)
        self.workspace.append(parts)
        self._sparse[index] = parts
        stype = "csr" if pointers else "row_sparse"
        if not is_output or stype != kind.stype:
            self.fail(ArgumentError(f"it allocates output {index} as {stype}, which it is not"))
        return parts

    def sparse_output(self, index: int) -> SparseData:
        """The array that the kernel built in the memory from `lend_sparse`."""
        shape, dtype, stype = self.outputs[index]
        if index not in self._sparse:
            return FORMATS[stype].zeros(shape, dtype)
        values, indices, indptr = self._sparse.pop(index)
        parts = (values, indices, indptr) if stype == "csr" else (values, indices)
        data = FORMATS[stype].from_parts(shape, *parts).usable()
        data.fault = None  # Its indices may have been out of order, which MXNet lets pass.
        return data


@callback(c_void_p, py_object, c_int)
def cpu_malloc(lender: Lender, size: int) -> int | None:
    return lender.lend(size, HOST)


@callback(c_void_p, py_object, c_int)
def gpu_malloc(lender: Lender, size: int) -> int | None:
    if lender.device._is_gpu:
        return lender.lend(size, lender.device)
    lender.fail(UnsupportedError("it asks for GPU workspace while running on the CPU"))
    return None


@callback(None, py_object, c_int, c_int, c_int, *[POINTER(c_void_p)] * 3)
def sparse_malloc(lender: Lender, index: int, stored: int, pointers: int, *targets: Any) -> None:
    try:
        for target, part in zip(targets, lender.lend_sparse(index, stored, pointers), strict=True):
            target[0] = address(part)
    except (MemoryError, ValueError) as error:
        lender.fail(error)


class _Generators(threading.local):
    """The 1024 `std::mt19937` objects that a kernel may draw from, and cuRAND's on each GPU.

    Nothing says whether an operator is random, so it cannot draw a key as others do. Instead each
    thread has generators of its own, which start again whenever the seed is set.
    """

    _SHAPE = (1024, 625)  # Each is 624 words of 32 bits, kept in 64, and the position among them.
    # Philox states: 4 words of counter, 4 to be drawn next, 2 of key, and 6 that start at 0.
    _GPU_SHAPE = (32768, 16)
    _later_threads = itertools.count(1)

    def __init__(self) -> None:
        is_main = threading.current_thread() is threading.main_thread()
        self._thread = 0 if is_main else next(self._later_threads)
        self._states = WeakKeyDictionary[random.Keys, Any]()
        self._gpu_states = WeakKeyDictionary[random.Keys, dict[Device, Any]]()
        self._keys: random.Keys | None = None

    def address(self) -> int:
        if self._keys is not (keys := random.stream.keys):
            if keys not in self._states:
                self._states[keys] = self._seeded(keys.seed)
            self._keys, self._address = keys, address(self._states[keys])
        return self._address

    def address_on(self, device: Device) -> int:
        states = self._gpu_states.setdefault(keys := random.stream.keys, {})
        if device not in states:
            source = numpy.random.default_rng([keys.seed % 2**128, self._thread, device.device_id])
            words = numpy.zeros(self._GPU_SHAPE, numpy.uint32)
            words[:, 2:10] = source.integers(0, 2**32, (len(words), 8))
            states[device] = namespace_on(device).asarray(words)
        return address(states[device])

    def _seeded(self, seed: int) -> numpy.ndarray:
        states = numpy.random.SFC64([seed % 2**128, self._thread]).random_raw(self._SHAPE) >> 32
        states[:, -1] = 0
        return states


generators = _Generators()
