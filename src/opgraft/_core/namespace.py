"""Kernels that serve NumPy's arrays and CuPy's.

Most of NumPy's functions hand a CuPy array over to CuPy. Only those that make an array have nothing
to go by, so a kernel calls these on `namespace_of` an operand.
"""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._core.device import Device, accelerator
from opgraft._core.process.back_ends import back_ends


def is_on_gpu(array: Any) -> bool:
    return type(array) is not numpy.ndarray and hasattr(type(array), "__cuda_array_interface__")


def namespace_of(array: Any) -> Any:
    return back_ends.gpu().Gpu.arrays if is_on_gpu(array) else numpy


def namespace_on(device: Device) -> Any:
    return accelerator(device).arrays if device._is_gpu else numpy
