"""Devices, by MXNet 1.9's names."""

from opgraft._core.device import Device as Context
from opgraft._core.device import cpu, cpu_pinned, gpu, gpu_memory_info, num_gpus
from opgraft._core.device import current_device as current_context

__all__ = ["Context", "cpu", "cpu_pinned", "current_context", "gpu", "gpu_memory_info", "num_gpus"]
