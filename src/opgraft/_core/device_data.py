"""Raw data in a GPU's memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn

import numpy

from opgraft._core.device import HOST, Accelerator, Device, accelerator
from opgraft._core.errors import KindError, describe
from opgraft._core.layout import Layout
from opgraft._core.op import Op, Operand
from opgraft._core.types import Attrs, DType, Shape, Tensor


class DeviceData(Operand):
    """A CuPy array, wrapped so that every op on it goes through its GPU.

    It is never changed in place: who else refers to a CuPy array's memory cannot be counted.
    """

    __slots__ = ("gpu", "raw")
    rank = 1
    stype: ClassVar[str] = "default"

    def __init__(self, raw: Any, gpu: Accelerator) -> None:
        self.raw, self.gpu = raw, gpu

    @property
    def shape(self) -> Shape:
        return self.raw.shape

    @property
    def ndim(self) -> int:
        return self.raw.ndim

    @property
    def dtype(self) -> DType:
        return self.raw.dtype

    @property
    def nbytes(self) -> int:
        return self.raw.nbytes

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Tensor:
        return self.gpu.run(op, operands, attrs)

    def dense(self) -> Any:
        """The values as a NumPy array."""
        data = self.gpu.download(self.raw)
        return data if self.stype == "default" else data.dense()

    # What buffers and their views need.

    def copy(self) -> DeviceData:
        with self.gpu:
            return type(self)(self.raw.copy(), self.gpu)

    def transpose(self, axes: Sequence[int]) -> DeviceData:
        with self.gpu:
            return DeviceData(self.raw.transpose(axes), self.gpu)

    def view(self, layout: Layout) -> DeviceData:
        with self.gpu:
            start = self.raw.data + layout.offset
            raw = self.gpu.arrays.ndarray(layout.shape, layout.dtype, start, layout.strides)
        return DeviceData(raw, self.gpu)

    def __setitem__(self, key: Any, source: DeviceData) -> None:
        with self.gpu:
            self.raw[key] = source.raw

    def __array__(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        raise KindError(f"{self!r} is not in the host's memory; copy it there with asnumpy()")

    def __reduce__(self) -> tuple[Any, ...]:
        return moved, (on_host(self), self.gpu.device)

    def __repr__(self) -> str:
        return f"<{describe(self)} on {self.gpu.device}>"


class _DeviceCSR(DeviceData):
    """Its `raw` is a `CSR` whose parts are CuPy arrays. Traces tell storage by the class."""

    __slots__ = ()
    stype = "csr"


class _DeviceRows(DeviceData):
    __slots__ = ()
    stype = "row_sparse"


DEVICE_DATA = {kind.stype: kind for kind in (DeviceData, _DeviceCSR, _DeviceRows)}


def moved(data: Any, device: Device) -> Any:
    """Raw data in the memory of `device`. Anything that holds no numbers stays as it is."""
    if isinstance(data, DeviceData) and data.gpu.device != device:
        data = data.gpu.download(data.raw)
    return accelerator(device).placed(data) if device._is_gpu else data


def on_host(data: Any) -> Any:
    return moved(data, HOST)


def unwrapped(data: Any) -> Any:
    """Raw data as a kernel takes it."""
    return data.raw if isinstance(data, DeviceData) else data


def is_dense(data: Any) -> bool:
    """Whether `data` is a plain array, in any memory."""
    return type(data) is numpy.ndarray or type(data) is DeviceData
