"""The operators for neural networks that NumPy lacks, on `mx.np` arrays."""

from __future__ import annotations

from typing import Any as _Any

from opgraft._arrays import dlpack as _dlpack
from opgraft._arrays import files as _array_file
from opgraft._arrays.mode import (  # noqa: F401
    is_np_array,
    is_np_default_dtype,
    is_np_shape,
    np_array,
    np_default_dtype,
    np_shape,
    reset_np,
    set_np,
    set_np_default_dtype,
    use_np,
    use_np_array,
    use_np_default_dtype,
    use_np_shape,
)
from opgraft._core.device import cpu, cpu_pinned, current_device, gpu, gpu_memory_info, num_gpus  # noqa: F401
from opgraft._interface import namespace as _namespace
from opgraft._interface.arrays import ndarray as _ndarray
from opgraft._interface.control import cond, foreach, while_loop  # noqa: F401
from opgraft._interface.runtime import seed, waitall  # noqa: F401

__getattr__ = _namespace.publish(__name__, "npx")
_namespace.submodule(__name__, "image", "npx.image")
_namespace.submodule(__name__, "random", "npx.random").seed = seed

current_context = current_device
save, savez, load = _array_file.numpy_save, _array_file.numpy_savez, _array_file.numpy_load
to_dlpack_for_read = to_dlpack_for_write = _dlpack.capsule_of


def from_dlpack(dlpack: _Any) -> _ndarray:
    """An array on the memory of a DLPack capsule, or of another library's array."""
    return _ndarray._of(_dlpack.imported(dlpack))


def from_numpy(ndarray: _Any, zero_copy: bool = True) -> _ndarray:
    """An array on the memory of a contiguous NumPy array, or without `zero_copy` on a copy."""
    return _ndarray._of(_dlpack.adopted(ndarray if zero_copy else ndarray.copy()))
