"""Switching NumPy mode for a thread, a scope, a function or a class; and small helpers."""

from __future__ import annotations

from collections.abc import Callable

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
from opgraft._core.device import num_gpus as get_gpu_count
from opgraft._core.homes import adopt as _adopt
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
from opgraft.util._defaults import default_array, dtype_from_number
from opgraft.util._system import (
    get_cuda_compute_capability,
    get_gpu_memory,
    get_max_supported_compute_capability,
    get_rtc_compile_opts,
    getenv,
    set_flush_denorms,
    setenv,
)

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


def set_module(module: str | None) -> Callable[[Function], Function]:
    """A decorator that sets the `__module__` of a function or class."""

    def decorate(target: Function) -> Function:
        target.__module__ = module or target.__module__
        return target

    return decorate


_adopt(__name__)
