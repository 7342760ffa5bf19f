"""Devices, which MXNet 1.9 calls contexts."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any, ClassVar, Protocol

from opgraft._core.errors import ArgumentError, KindError, UnsupportedError
from opgraft._core.process.back_ends import back_ends


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.entered: list[Device] = []
        self.default: Device | None = None


_scopes = _Scopes()


class _WithDefault(type):
    @property
    def default_ctx(cls) -> Device:
        """MXNet 1.9's way to read and set this thread's device."""
        return current_device()

    @default_ctx.setter
    def default_ctx(cls, device: Device) -> None:
        set_default(device)


class Device(metaclass=_WithDefault):
    """Where an array lives. Use it in a `with` statement to make it the default."""

    devtype2str: ClassVar = {1: "cpu", 2: "gpu", 3: "cpu_pinned", 5: "cpu_shared"}
    devstr2type: ClassVar = {name: code for code, name in devtype2str.items()}

    def __init__(self, device_type: str | Device, device_id: int = 0) -> None:
        if isinstance(device_type, Device):
            device_id = device_type.device_id
            device_type = device_type.device_type
        if device_type not in self.devstr2type:
            known = ", ".join(self.devstr2type)
            raise ArgumentError(f"unknown device type {device_type!r}; use one of {known}")
        self.device_type: str = device_type
        self.device_id: int = device_id
        self._is_gpu = device_type == "gpu"

    @property
    def device_typeid(self) -> int:
        return self.devstr2type[self.device_type]

    def empty_cache(self) -> None:
        """Give back the memory that a GPU keeps for later arrays. A CPU keeps none."""
        if self in accelerators:
            accelerators[self].empty_cache()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.device_type, self.device_id))

    def __repr__(self) -> str:
        return f"{self.device_type}({self.device_id})"

    def __reduce__(self) -> tuple[object, ...]:
        # Not by the class's name, which under the redirect is MXNet's.
        return cpu, (), (self.device_type, self.device_id)

    def __setstate__(self, stored: tuple[str, int]) -> None:
        Device.__init__(self, *stored)

    def __enter__(self) -> Device:
        _scopes.entered.append(self)
        return self

    def __exit__(self, *_exception: object) -> None:
        _scopes.entered.pop()


HOST = Device("cpu")
UNPLACED = Device("cpu")
"""Where numbers and NumPy's arrays are, for which nobody chose a device: they go to any other."""


class Accelerator(Protocol):
    """What the core needs of a GPU. As a scope it is the current device, for CUDA too."""

    device: Device
    arrays: Any  # Its counterpart of the `numpy` module.

    def __enter__(self) -> None: ...
    def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> None: ...
    def stream(self) -> int: ...
    def wait(self) -> None: ...
    def memory_info(self) -> tuple[int, int]: ...
    def compute_capability(self) -> int: ...
    def empty_cache(self) -> None: ...

    def placed(self, data: Any) -> Any:
        """NumPy's or CuPy's array, or sparse data, as `DeviceData`; anything else as it is."""

    def download(self, raw: Any) -> Any:
        """A copy on the host of what `DeviceData` wraps."""

    def run(self, op: Any, operands: Sequence[Any], attrs: Any, *, warns: bool = True) -> Any:
        """Apply an op to raw data. With `warns`, say if a sparse operand has to be made dense."""


accelerators: dict[Device, Accelerator] = {}
"""The GPUs that have been used. While there is none, nothing has to look out for one."""


def accelerator(device: Device) -> Accelerator:
    if device in accelerators:
        return accelerators[device]
    try:
        back_end = back_ends.gpu()
    except ImportError as error:
        raise UnsupportedError(
            f'{device} needs CuPy; in opgraft\'s folder, run pip install ".[cuda]" ({error})'
        ) from None
    try:
        count = back_end.count()
    except RuntimeError as error:
        raise UnsupportedError(
            f"{device} needs an NVIDIA GPU and its driver, but CUDA says: {error}"
        ) from None
    if not 0 <= device.device_id < count:
        raise ArgumentError(f"there is no {device}: the number of GPUs is {count}")
    return accelerators.setdefault(device, back_end.Gpu(Device(device)))


def share_memory(one: Device, other: Device) -> bool:
    return one == other or not (one._is_gpu or other._is_gpu)


def cpu(device_id: int = 0) -> Device:
    """The CPU. Every `device_id` names the same memory and cores."""
    return Device("cpu", device_id)


cpu.__module__ = "opgraft"  # The pickle of every device names it.


def cpu_pinned(device_id: int = 0) -> Device:
    """Host memory meant for transfers to a GPU."""
    return Device("cpu_pinned", device_id)


def gpu(device_id: int = 0) -> Device:
    """A GPU. Naming one always works; placing an array there needs CuPy and a driver."""
    return Device("gpu", device_id)


def num_gpus() -> int:
    """How many GPUs arrays can be placed on."""
    try:
        return back_ends.gpu().count()
    except (ImportError, RuntimeError):
        return 0


def gpu_memory_info(device_id: int = 0) -> tuple[int, int]:
    """The free and the total bytes of a GPU."""
    return accelerator(gpu(device_id)).memory_info()


def current_device() -> Device:
    """The device of the innermost `with device:` block of this thread, or else its default."""
    return _scopes.entered[-1] if _scopes.entered else _scopes.default or HOST


def set_default(device: Device) -> None:
    """Choose this thread's device outside any `with device:` block."""
    _scopes.default = Device(device)


def usable_device(device: Device | None) -> Device:
    """The device that an array asked for on `device` goes to."""
    if device is None:
        device = current_device()
    elif device is UNPLACED:
        return HOST
    if not isinstance(device, Device):
        raise KindError(f"a device must be given as cpu() or gpu(i), not as {device!r}")
    if device._is_gpu:
        accelerator(device)
    return device
