"""Arrays with MXNet's classic semantics, and their operators."""

from __future__ import annotations

import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from opgraft import numpy as numpy
from opgraft import numpy_extension as numpy_extension
from opgraft._arrays import dlpack as _dlpack
from opgraft._arrays.files import load as load
from opgraft._arrays.files import load_frombuffer as load_frombuffer
from opgraft._arrays.files import save as save
from opgraft._arrays.mode import mode as _mode
from opgraft._arrays.promotion import is_scipy_sparse as _is_scipy_sparse
from opgraft._core.device import Device as _Device
from opgraft._core.device import current_device as _current_device
from opgraft._core.storage import is_sparse as _is_sparse
from opgraft._interface import control as _control
from opgraft._interface import namespace as _namespace
from opgraft._interface.arrays import NDArray as NDArray
from opgraft._interface.runtime import waitall as waitall
from opgraft._operators.classic.sparse_creation import array as _sparse_array
from opgraft._operators.lookup import function_at as _function_at
from opgraft.ndarray import sparse as sparse
from opgraft.ndarray._cached_op import CachedOp as CachedOp

if _TYPE_CHECKING:
    from opgraft._stubs.ndarray import *  # noqa: F403

    _internal: _Any

_namespace.publish(__name__, "nd")
_namespace.submodule(__name__, "op", "nd")
for _child in "contrib", "image", "random", "linalg", "_internal":
    _namespace.submodule(__name__, _child, f"nd.{_child}")
vars(globals()["contrib"]).update(_control.FUNCTIONS)

# `hybrid_forward` reaches NumPy's operators through `F`, which is `nd` when it runs eagerly.
np, npx = numpy, numpy_extension
_sys.modules[f"{__name__}.numpy"] = numpy
_sys.modules[f"{__name__}.numpy._internal"] = numpy._internal

to_dlpack_for_read = to_dlpack_for_write = _dlpack.capsule_of
_array = _function_at("np.array")


def array(
    source_array: _Any,
    ctx: _Device | None = None,
    dtype: _Any = None,
    *,
    device: _Device | None = None,
) -> NDArray:
    """A new array with the given values. It is float32 unless the source is an opgraft array."""
    if _is_sparse(source_array) or _is_scipy_sparse(source_array):
        return _sparse_array(source_array, ctx or device, dtype)
    is_ours = hasattr(source_array, "asnumpy") and not getattr(source_array, "_is_lifted", False)
    if dtype is None and not is_ours:
        dtype = "float32"
    result = _array(source_array, dtype, ctx or device or _current_device()).as_nd_ndarray()
    return result if result.ndim or _mode.shape else result.reshape(1)


def onehot_encode(indices: NDArray, out: NDArray) -> NDArray:
    """Fill each row of the matrix `out` with zeros, and a 1 at that row's index."""
    return indices.one_hot(out.shape[1], out=out)


def from_dlpack(dlpack: _Any) -> NDArray:
    """An array on the memory of a DLPack capsule, or of another library's array."""
    return NDArray._of(_dlpack.imported(dlpack))


def from_numpy(ndarray: _Any, zero_copy: bool = True) -> NDArray:
    """An array on the memory of a contiguous NumPy array, or without `zero_copy` on a copy."""
    return NDArray._of(_dlpack.adopted(ndarray if zero_copy else ndarray.copy()))
