"""The operators for neural networks that NumPy lacks, on `mx.np` arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from opgraft._arrays import dlpack as _dlpack
from opgraft._arrays import files as _array_file
from opgraft._arrays.mode import is_np_array as is_np_array
from opgraft._arrays.mode import is_np_default_dtype as is_np_default_dtype
from opgraft._arrays.mode import is_np_shape as is_np_shape
from opgraft._arrays.mode import np_array as np_array
from opgraft._arrays.mode import np_default_dtype as np_default_dtype
from opgraft._arrays.mode import np_shape as np_shape
from opgraft._arrays.mode import reset_np as reset_np
from opgraft._arrays.mode import set_np as set_np
from opgraft._arrays.mode import set_np_default_dtype as set_np_default_dtype
from opgraft._arrays.mode import use_np as use_np
from opgraft._arrays.mode import use_np_array as use_np_array
from opgraft._arrays.mode import use_np_default_dtype as use_np_default_dtype
from opgraft._arrays.mode import use_np_shape as use_np_shape
from opgraft._core.device import cpu as cpu
from opgraft._core.device import cpu_pinned as cpu_pinned
from opgraft._core.device import current_device as current_device
from opgraft._core.device import gpu as gpu
from opgraft._core.device import gpu_memory_info as gpu_memory_info
from opgraft._core.device import num_gpus as num_gpus
from opgraft._interface import namespace as _namespace
from opgraft._interface.arrays import ndarray as _ndarray
from opgraft._interface.control import cond as cond
from opgraft._interface.control import foreach as foreach
from opgraft._interface.control import while_loop as while_loop
from opgraft._interface.runtime import seed as seed
from opgraft._interface.runtime import waitall as waitall

if _TYPE_CHECKING:
    from opgraft._stubs.numpy_extension import *  # noqa: F403

_namespace.publish(__name__, "npx")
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
