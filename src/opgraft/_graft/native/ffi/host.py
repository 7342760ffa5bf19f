"""Answering what a running kernel asks for: memory, and the results of other operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._arrays.likes import Raw
from opgraft._core.array import Array
from opgraft._core.buffer import Buffer
from opgraft._core.device import Device
from opgraft._core.device_data import moved, unwrapped
from opgraft._core.errors import ArgumentError, MXNetError, describe, settle
from opgraft._core.namespace import namespace_on
from opgraft._core.sparse import FORMATS
from opgraft._core.state import changed
from opgraft._core.storage import DENSE, is_sparse
from opgraft._core.types import DYNAMIC, INT64, Shape, TensorType, map_leaves
from opgraft._graft.native.ffi import wire

# Calls an operator by name on core arrays and other values, and lists the arrays that it gives.
CallByName = Callable[[str, list[Any], dict[str, Any]], list[Array]]


class Host:
    """opgraft's side of one run of a kernel."""

    def __init__(
        self,
        name: str,
        declared: Sequence[TensorType],
        results: list[Raw | None],
        call_by_name: CallByName,
        training: bool,
        device: Device,
    ) -> None:
        """`results` has None for each that the kernel is to allocate."""
        self._name, self._declared, self._results = name, declared, results
        self._call_by_name, self._training = call_by_name, training
        self._device, self._arrays = device, namespace_on(device)
        self.failure: BaseException | None = None  # tvm-ffi passes on only its message.

    def __call__(self, words: bytes, *tensors: object) -> list[object]:
        try:
            if self.failure is not None and not isinstance(self.failure, Exception):
                raise self.failure  # The kernel caught an interrupt and went on.
            question, *arguments = wire.decode(words, map(self._arrays.from_dlpack, tensors))
            return wire.answer(getattr(self, f"_{question}")(*arguments))
        except BaseException as error:
            self.failure = error
            raise RuntimeError(str(error)) from None

    def finished(self, position: int) -> Raw:
        """A result, now that the kernel has returned."""
        data, kind = self._results[position], self._declared[position]
        if data is not None:
            return _checked(data)
        if DYNAMIC in kind.shape:
            raise MXNetError(
                f"the kernel must allocate() its {describe(kind)} result, even if empty"
            )
        return self._blank(kind)

    # The questions.

    def _allocate(self, position: int, shape: Shape, stored: int) -> list[Raw]:
        kind = self._declared[position]
        lengths = zip(kind.shape, shape, strict=False)
        if len(shape) != kind.ndim or any(m < 0 or n not in (DYNAMIC, m) for n, m in lengths):
            raise ArgumentError(f"a result declared as {describe(kind)} cannot have shape {shape}")
        result = self._results[position] = self._blank(kind._replace(shape=shape), stored)
        return [result]

    def _zeros(self, kind: TensorType) -> list[Raw]:
        return [self._blank(kind)]

    def _copy(self, source: wire.Lent, target: wire.Lent) -> list[Raw]:
        for old, new in zip(wire.parts_of(target.data), wire.parts_of(source.data), strict=True):
            old[...] = new
        return []

    def _run(self, name: str, args: list[object], keywords: list[Any]) -> list[Raw]:
        arrays: dict[Array, wire.Lent] = {}

        def adopted(leaf: object) -> object:
            if type(leaf) is not wire.Lent:
                return leaf
            array = Array(Buffer(_checked(leaf.data), self._device))
            array.buffer.shared = leaf.is_output and not is_sparse(leaf.data)
            arrays[array] = leaf
            return array

        try:
            with changed(recording=False, tracer=None, training=self._training):
                results = self._call_by_name(name, *map_leaves(adopted, (args, dict(keywords))))
        except Exception as error:
            settle(error, f"in a call of {name} by the native operator {self._name}")
            raise
        if any(array.buffer.version and not array.buffer.shared for array in arrays):
            raise ArgumentError(f"{name} writes to an argument, so that must be a dense Output")
        found = (unwrapped(moved(result.data, self._device)) for result in results)
        return [_apart(data, list(arrays.values())) for data in found]

    def _blank(self, kind: TensorType, stored: int = 0) -> Raw:
        zeros = self._arrays.zeros
        if kind.stype == DENSE:
            return zeros(kind.shape, kind.dtype)
        if stored < 0:
            raise ArgumentError(f"a sparse result cannot store {stored} entries")
        is_csr = kind.stype == "csr"
        values = zeros(stored if is_csr else (stored, *kind.shape[1:]), kind.dtype)
        indptr = [zeros(kind.shape[0] + 1, INT64)] if is_csr else []
        return FORMATS[kind.stype](kind.shape, values, zeros(stored, INT64), *indptr)


def _checked(data: Any) -> Raw:
    """Raw data that a kernel wrote. Every other kernel is going to trust its indices."""
    if is_sparse(data):
        type(data).from_parts(data.shape, *data.parts).check()
    return data


def _apart(data: Any, arguments: Sequence[wire.Lent]) -> Raw:
    """A result that stays as it is when the kernel goes on writing to the arguments."""
    theirs = [part for each in arguments for part in wire.parts_of(each.data)]
    parts = [
        part.copy() if any(numpy.may_share_memory(part, other) for other in theirs) else part
        for part in wire.parts_of(data)
    ]
    return type(data)(data.usable().shape, *parts) if is_sparse(data) else parts[0]
