"""Running a library's forward or backward on raw data."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from ctypes import addressof, c_char_p, c_int, c_int64, c_ssize_t, sizeof
from typing import Any

from opgraft._arrays.likes import Raw
from opgraft._core.array import contiguous
from opgraft._core.device import Device, accelerator
from opgraft._core.errors import MXNetError
from opgraft._core.layout import address
from opgraft._core.namespace import namespace_on
from opgraft._core.types import STYPE_CODES, TensorType
from opgraft._graft.native.v11.abi import Library, array, context_of, dtype_code, ragged
from opgraft._graft.native.v11.resources import (
    Lender,
    cpu_malloc,
    generators,
    gpu_malloc,
    sparse_malloc,
)

# A library may keep what it derived from a tensor while address and version stay the same.
# Addresses are reused, so no two calls share a version.
new_versions = itertools.count(1, 1 << 20).__next__  # The first of more than any series needs.


class Kernel:
    """One function of a library, for inputs of given types. It makes the outputs."""

    def __init__(
        self,
        library: Library,
        stage: str,
        wrapper: str,
        leading: Sequence[object],
        inputs: Sequence[TensorType],
        outputs: Sequence[TensorType],
        device: Device,
    ) -> None:
        """`leading` are the arguments of `wrapper` that come before the tensors."""
        self.library, self.stage, self.wrapper, self.leading = library, stage, wrapper, leading
        self.inputs, self.outputs = list(inputs), list(outputs)
        self.device, self._zeros = device, namespace_on(device).zeros
        self._is_dense = all(each.stype == "default" for each in (*inputs, *outputs))
        self._idle: list[Frame] = []  # A frame serves one call at a time.

    def __call__(self, inputs: Sequence[Raw], state: int | None = None) -> list[Raw]:
        """`inputs` are contiguous. A stateful function takes `state` as its second argument."""
        try:
            frame = self._idle.pop()
        except IndexError:
            frame = Frame(self, [])
        if state is not None:
            frame.arguments[1] = state
        run = self._run_dense if self._is_dense else self._run_sparse
        outputs = run(frame, inputs)
        frame.lender.workspace.clear()
        self._idle.append(frame)
        return outputs

    def _run_dense(self, frame: Frame, inputs: Sequence[Raw]) -> list[Raw]:
        outputs = [self._zeros(shape, dtype) for shape, dtype, _ in self.outputs]
        self._run(frame, [*inputs, *outputs])
        return outputs

    def _run_sparse(self, frame: Frame, inputs: Sequence[Raw]) -> list[Raw]:
        given = [list(map(contiguous, getattr(each, "parts", [each]))) for each in inputs]
        for position, (_, *indexes) in enumerate(given):
            for (pointers, lengths), index in zip(frame.indexes, indexes, strict=False):
                pointers[position], lengths[position] = address(index), len(index)
        dense = [
            self._zeros(shape if stype == "default" else 0, dtype)
            for shape, dtype, stype in self.outputs
        ]
        self._run(frame, [*(values for values, *_ in given), *dense])
        return [
            data if kind.stype == "default" else frame.lender.sparse_output(index)
            for index, (data, kind) in enumerate(zip(dense, self.outputs, strict=True))
        ]

    def _run(self, frame: Frame, tensors: list[Raw]) -> None:
        frame.data[:] = list(map(address, tensors))
        frame.versions[:] = [new_versions()] * len(tensors)
        frame.arguments[frame.generators] = generators.address()
        if self.device._is_gpu:
            frame.arguments[frame.generators + 1] = generators.address_on(self.device)
            frame.arguments[frame.stream] = accelerator(self.device).stream()
        if not self.library.run(frame.words) or frame.lender.error:
            raise self.failure(frame)

    def failure(self, frame: Frame) -> Exception:
        failure = MXNetError(self.library.failure(self.stage, frame.words))
        return frame.lender.error or failure


class Frame:
    """The arguments of a compute wrapper. Each table has an entry for every input, then output."""

    def __init__(self, kernel: Kernel, workspace: list[object]) -> None:
        types, split = [*kernel.inputs, *kernel.outputs], len(kernel.inputs)
        count = len(types)
        self.data, self.versions, indices, indptr, stored, pointers = (
            (c_ssize_t * count)() for _ in range(6)
        )
        self.indexes = ((indices, stored), (indptr, pointers))
        self.lender = Lender(kernel.outputs, kernel.device, workspace)
        kind, number = context_of(kernel.device)
        self._tables = (
            *ragged(c_int64, [each.shape for each in types]),
            self.data,
            array(c_int, (dtype_code(each.dtype) for each in types)),
            self.versions,
            array(c_char_p, [kind] * count),
            array(c_int, [number] * count),
        )
        self._sparse_tables = (
            array(c_int, (STYPE_CODES[each.stype] for each in types)),
            *(indices, indptr, stored, pointers),
        )

        def for_outputs(table: Any) -> int:
            return addressof(table) + split * sizeof(table._type_)

        lender = id(self.lender)
        before_stream = (
            *kernel.leading,
            *(*self._tables, split),
            *(*map(for_outputs, self._tables), count - split),
            *(cpu_malloc, lender, gpu_malloc, lender),
        )
        self.stream = len(before_stream)
        arguments = (
            *(*before_stream, None, sparse_malloc, lender),
            *(each for table in self._sparse_tables for each in (table, for_outputs(table))),
        )
        self.words = kernel.library.prepare(kernel.wrapper, *arguments)
        self.arguments = self.words.arguments
        self.generators = len(arguments)  # The CPU's come next, and then the GPU's.
