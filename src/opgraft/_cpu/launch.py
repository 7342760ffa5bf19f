"""A region with its sizes filled in: all that running it takes, and no graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy

from opgraft._core.array import contiguous
from opgraft._core.types import DType, Shape
from opgraft._cpu import jit, pool
from opgraft._cpu.driver import KERNEL, NEEDS_CARE
from opgraft._cpu.pool import scratch
from opgraft._graph.ir import Value
from opgraft._graph.listing import Listing


class Code(NamedTuple):
    """A kernel in this process."""

    key: str  # In the disk cache.
    address: int
    library: jit.Library

    @staticmethod
    def of(key: str, object_code: bytes) -> Code:
        library = jit.linked(object_code, [KERNEL])
        return Code(key, library[KERNEL], library)


class Table(NamedTuple):
    calls: list[numpy.ndarray]  # The words of each call of the driver.
    scratch_bytes: int
    is_threaded: bool


class Launch:
    def __init__(
        self,
        table: Table,
        codes: Sequence[Code],
        outputs: Sequence[tuple[Shape, DType]],
        is_one_off: bool = False,
    ) -> None:
        """Scratch memory stays for the next run, unless this `is_one_off`."""
        self.table, self.codes, self.outputs = table, codes, outputs
        self.makers = [pool.maker(*output) for output in outputs]
        self._workers, self._is_one_off = pool.workers(), is_one_off
        self._words = table.calls[0] if len(table.calls) == 1 else None

    def run(self, arrays: Sequence[Any]) -> bool:
        """Compute the outputs, which follow the inputs. False if a kernel's check fails."""
        if self._words is not None:
            status = self._workers.run((self._words, scratch.memory, *arrays))
            if status != NEEDS_CARE:
                return not status
        return not self._run_with_care(list(map(contiguous, arrays)))

    def write(
        self, listing: Listing, arrays: Sequence[Value], otherwise: str, is_tried: str
    ) -> None:
        """Lines that `run` if that condition holds, and do `otherwise` unless it simply works."""
        if self._words is None:
            listing.add(otherwise)
            return
        name, outputs = listing.name, arrays[len(arrays) - len(self.makers) :]
        for value, make in zip(outputs, self.makers, strict=True):
            listing.add(f"{listing.variable(value)} = {name(make)}()")
        given = f"{name(self._words)}, {name(scratch)}.memory, {listing.variables(arrays)}"
        listing.add(
            f"if not {is_tried} or {name(self._workers)}.run(({given})):",
            f"    del {listing.variables(outputs)}" if outputs else "",
            f"    {otherwise}",
        )

    def _run_with_care(self, arrays: Sequence[Any]) -> int:
        """For several calls, no threads or scratch memory yet, or scalars and strided views."""
        if self.table.is_threaded:
            self._workers.start()
        memory, size = scratch.memory, self.table.scratch_bytes
        if len(memory) < size:
            del memory
            memory = (pool.Scratch() if self._is_one_off else scratch).grown(size)
        # Between two calls a signal's handler may run a region too.
        kept, scratch.memory = scratch.memory, pool.Scratch.memory
        try:
            calls = ((words, memory, *arrays) for words in self.table.calls)
            status = next(filter(None, map(self._workers.run, calls)), 0)
        finally:
            scratch.memory = kept
        assert status != NEEDS_CARE, "an array is smaller than its type says"
        return status
