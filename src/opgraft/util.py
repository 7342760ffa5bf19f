"""Switching NumPy mode for a thread, a scope, a function or a class; and small helpers."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NoReturn

import numpy

from opgraft._arrays.handle import Handle
from opgraft._arrays.mode import (
    is_np_array,
    is_np_default_dtype,
    is_np_shape,
    np_array,
    np_default_dtype,
    np_shape,
    reset_np,
    set_np,
    set_np_default_dtype,
    set_np_shape,
    use_np,
    use_np_array,
    use_np_default_dtype,
    use_np_shape,
)
from opgraft._core.device import Device, accelerator, gpu_memory_info
from opgraft._core.device import num_gpus as get_gpu_count
from opgraft._core.errors import ArgumentError, KindError, UnsupportedError
from opgraft._core.op import Function
from opgraft._interface.decorators import (
    np_ufunc_legal_option,
    numpy_fallback,
    wrap_ctx_to_device_func,
    wrap_data_api_linalg_func,
    wrap_data_api_statical_func,
    wrap_np_binary_func,
    wrap_np_unary_func,
    wrap_sort_functions,
)
from opgraft._operators.lookup import function_at

__all__ = [
    "default_array",
    "dtype_from_number",
    "get_cuda_compute_capability",
    "get_gpu_count",
    "get_gpu_memory",
    "get_max_supported_compute_capability",
    "get_rtc_compile_opts",
    "getenv",
    "is_np_array",
    "is_np_default_dtype",
    "is_np_shape",
    "np_array",
    "np_default_dtype",
    "np_shape",
    "np_ufunc_legal_option",
    "numpy_fallback",
    "reset_np",
    "set_flush_denorms",
    "set_module",
    "set_np",
    "set_np_default_dtype",
    "set_np_shape",
    "setenv",
    "use_np",
    "use_np_array",
    "use_np_default_dtype",
    "use_np_shape",
    "wrap_ctx_to_device_func",
    "wrap_data_api_linalg_func",
    "wrap_data_api_statical_func",
    "wrap_np_binary_func",
    "wrap_np_unary_func",
    "wrap_sort_functions",
]


def get_gpu_memory(gpu_dev_id: int) -> tuple[int, int]:
    """The free and the total bytes of a GPU."""
    return gpu_memory_info(gpu_dev_id)


def get_cuda_compute_capability(device: Device) -> int:
    """A GPU's compute capability, such as 90 for 9.0."""
    if device.device_type != "gpu":
        raise ArgumentError(f"only a GPU has a compute capability, not {device}")
    return accelerator(device).compute_capability()


def _without_rtc(*_args: Any) -> NoReturn:
    raise UnsupportedError("mx.rtc is not provided; give a custom_op a GPU kernel instead")


get_max_supported_compute_capability = get_rtc_compile_opts = _without_rtc


def set_flush_denorms(value: bool) -> bool:
    """Return whether subnormal numbers were flushed to zero. They never are, and cannot be."""
    if value:
        raise UnsupportedError("subnormal numbers are always kept")
    return False


def dtype_from_number(number: Any) -> Any:
    """The dtype of an array for a number. Floats beyond float32's exact integers are float64."""
    if isinstance(number, numpy.generic):
        return number.dtype
    if isinstance(number, int):
        if not -(2**63) <= number < 2**64:
            raise OverflowError(f"{number} does not fit in 64 bits")
        return numpy.int64 if number < 2**63 else numpy.uint64
    if not isinstance(number, float):
        raise KindError(f"expected a number, not {type(number).__name__}")
    return numpy.float64 if abs(number) > 2**24 or is_np_default_dtype() else numpy.float32


def getenv(name: str) -> str | None:
    """An environment variable, or None."""
    return os.environ.get(name)


def setenv(name: str, value: str | None) -> None:
    """Set an environment variable, or with None remove it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def default_array(
    source_array: Any, ctx: Device | None = None, dtype: Any = None, *, device: Device | None = None
) -> Any:
    """A new array of the class that NumPy mode chooses."""
    if dtype is None and not is_np_array() and not isinstance(source_array, Handle):
        dtype = "float32"
    array = function_at("np.array")(source_array, dtype, ctx or device)
    return array if is_np_array() else array.as_nd_ndarray()


def set_module(module: str | None) -> Callable[[Function], Function]:
    """A decorator that sets the `__module__` of a function or class."""

    def decorate(target: Function) -> Function:
        target.__module__ = module or target.__module__
        return target

    return decorate
