"""Running code for an export without its leaving a mark on the process."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy

from opgraft._core.array import Array, apply
from opgraft._core.buffer import Buffer
from opgraft._core.device import Device
from opgraft._core.op import Op
from opgraft._core.state import call_traced
from opgraft._core.tracer import Tracer
from opgraft._core.types import UINT32, Attrs, Tensor
from opgraft._ops.random import draw_key

_FIXED_KEY = dataclasses.replace(draw_key, kernel=lambda: numpy.arange(4, dtype=UINT32))


class Rehearsal(Tracer[Array]):
    """The level under which the random stream stays where it is, and writes can be undone."""

    def __init__(self, below: Tracer[Array] | None = None) -> None:
        super().__init__(below)
        self.written: list[Array] = []
        self._originals: dict[Buffer, Tensor] = {}

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, device: Device) -> Tensor:
        op = _FIXED_KEY if op is draw_key else op
        return call_traced(self.below, apply, op, operands, attrs, device)

    def writing(self, array: Array, source: Array) -> None:
        buffer = array.buffer
        self.written.append(array)
        if buffer not in self._originals:
            self._originals[buffer] = buffer.data.copy() if buffer.shared else buffer.data
        super().writing(array, source)

    def restore(self) -> None:
        for buffer, data in self._originals.items():
            buffer.replace(data)
