"""Switching NumPy mode for a thread, a scope, a function or a class; and small helpers."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from opgraft._core.device import Device, gpu_memory_info
from opgraft._core.device import num_gpus as get_gpu_count
from opgraft._core.op import Function
from opgraft._frontend.handle import Handle
from opgraft._frontend.mode import (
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
from opgraft._frontend.namespace import function_at

__all__ = [
    "default_array",
    "get_gpu_count",
    "get_gpu_memory",
    "getenv",
    "is_np_array",
    "is_np_default_dtype",
    "is_np_shape",
    "np_array",
    "np_default_dtype",
    "np_shape",
    "reset_np",
    "set_module",
    "set_np",
    "set_np_default_dtype",
    "set_np_shape",
    "setenv",
    "use_np",
    "use_np_array",
    "use_np_default_dtype",
    "use_np_shape",
]


def get_gpu_memory(gpu_dev_id: int) -> tuple[int, int]:
    """The free and the total bytes of a GPU."""
    return gpu_memory_info(gpu_dev_id)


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
