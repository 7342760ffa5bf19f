"""Asking about the GPUs and the environment."""

from __future__ import annotations

import os
from typing import NoReturn

from opgraft._core.device import Device, accelerator, gpu_memory_info
from opgraft._core.errors import ArgumentError, UnsupportedError


def get_gpu_memory(gpu_dev_id: int) -> tuple[int, int]:
    """The free and the total bytes of a GPU."""
    return gpu_memory_info(gpu_dev_id)


def get_cuda_compute_capability(device: Device) -> int:
    """A GPU's compute capability, such as 90 for 9.0."""
    if device.device_type != "gpu":
        raise ArgumentError(f"only a GPU has a compute capability, not {device}")
    return accelerator(device).compute_capability()


def _without_rtc(*_args: object) -> NoReturn:
    raise UnsupportedError("mx.rtc is not provided; give a custom_op a GPU kernel instead")


get_max_supported_compute_capability = get_rtc_compile_opts = _without_rtc


def set_flush_denorms(value: bool) -> bool:
    """Return whether subnormal numbers were flushed to zero. They never are, and cannot be."""
    if value:
        raise UnsupportedError("subnormal numbers are always kept")
    return False


def getenv(name: str) -> str | None:
    """An environment variable, or None."""
    return os.environ.get(name)


def setenv(name: str, value: str | None) -> None:
    """Set an environment variable, or with None remove it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
