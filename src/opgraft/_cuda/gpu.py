"""One GPU: its memory, and running an op on it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import numpy

from opgraft._core.device import Device
from opgraft._core.device_data import DEVICE_DATA, DeviceData, on_host, unwrapped
from opgraft._core.errors import MixedDevicesError, OutOfMemoryError, warn_of_host_copy
from opgraft._core.op import BUILT_IN, Op, Operand
from opgraft._core.sparse import SparseData
from opgraft._core.storage import DENSE, choose, is_sparse, takes_any_storage, warn_of_dense_copy
from opgraft._core.types import OBJECT, Attrs, Tensor
from opgraft._cuda import kernels  # noqa: F401  (It gives ops their GPU kernels.)


def count() -> int:
    """How many GPUs there are. It raises a `RuntimeError` that says why, if there is no driver."""
    return cupy.cuda.runtime.getDeviceCount()


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.outer: list[int] = []  # The CUDA device that was current outside each.


class Gpu:
    """The `Accelerator` for one CUDA device. Work goes to CuPy's current stream."""

    arrays = cupy

    def __init__(self, device: Device) -> None:
        self.device, self._scopes = device, _Scopes()
        self._cuda = cupy.cuda.Device(device.device_id)

    def __enter__(self) -> None:
        self._scopes.outer.append(current := cupy.cuda.runtime.getDevice())
        if current != self.device.device_id:
            cupy.cuda.runtime.setDevice(self.device.device_id)
        self.device.__enter__()

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.device.__exit__()
        if (outer := self._scopes.outer.pop()) != self.device.device_id:
            cupy.cuda.runtime.setDevice(outer)
        if isinstance(error, cupy.cuda.memory.OutOfMemoryError):
            raise OutOfMemoryError(
                f"{self.device} is out of memory; use smaller batches, or let go of arrays. {error}"
            ) from None

    # The device.

    def stream(self) -> int:
        return cupy.cuda.get_current_stream(self.device.device_id).ptr

    def wait(self) -> None:
        self._cuda.synchronize()

    def memory_info(self) -> tuple[int, int]:
        return self._cuda.mem_info

    def compute_capability(self) -> int:
        return int(self._cuda.compute_capability)

    def empty_cache(self) -> None:
        with self:
            cupy.get_default_memory_pool().free_all_blocks()

    # Memory.

    def placed(self, data: Any) -> Any:
        if isinstance(data, DeviceData):
            if data.gpu is not self and data.gpu.device != self.device:
                raise MixedDevicesError.of(self.device, data.gpu.device)
            return data
        if isinstance(data, SparseData):
            with self:
                return DEVICE_DATA[data.stype](data.mapped(cupy.asarray), self)
        if isinstance(data, numpy.ndarray | numpy.generic) and data.dtype != OBJECT:
            with self:
                data = cupy.asarray(data, order="C")
        return DeviceData(data, self) if isinstance(data, cupy.ndarray) else data

    def download(self, raw: Any) -> Any:
        with self:
            return raw.mapped(cupy.asnumpy) if is_sparse(raw) else cupy.asnumpy(raw)

    # Ops.

    def run(self, op: Op, operands: Sequence[Tensor], attrs: Attrs, *, warns: bool = True) -> Any:
        for operand in operands:
            if isinstance(operand, Operand) and not isinstance(operand, DeviceData | SparseData):
                return operand.apply(op, operands, attrs)  # It is abstract.
        with self:
            result = self._compute(op, list(map(self.placed, operands)), attrs, warns)
            return list(map(self.placed, result)) if op.multiple else self.placed(result)

    def _compute(self, op: Op, operands: list[Tensor], attrs: Attrs, warns: bool) -> Any:
        sparse = [x.raw.usable() for x in operands if is_sparse(x)]
        if sparse and not takes_any_storage(op):
            if (chosen := choose(op, operands, attrs)) is not None:
                return _by_kernel(op, chosen.run, operands, attrs)
            densify = BUILT_IN["cast_storage"]
            operands = [densify(x, stype=DENSE) if is_sparse(x) else x for x in operands]
            if warns:
                warn_of_dense_copy(op)
        if op.takes_device_data:
            return op.kernel(*operands, **attrs)
        return _by_kernel(op, op.gpu_kernel, operands, attrs)


def _by_kernel(
    op: Op, kernel: Callable[..., Any] | None, operands: Sequence[Tensor], attrs: Attrs
) -> Any:
    """The result of a kernel on CuPy's arrays or, failing that, of the op on the host."""
    if kernel is not None:
        try:
            result = kernel(*map(unwrapped, operands), **attrs)
            if result is not NotImplemented:
                return result
        except (TypeError, NotImplementedError, OverflowError):  # CuPy refuses a dtype or a number.
            if op.opaque:
                raise
    result = op(*map(on_host, operands), **attrs)
    if operands:
        warn_of_host_copy(op.name)
    return result
