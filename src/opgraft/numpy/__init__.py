"""NumPy's API on arrays that differentiate and compile. The default dtype is float32."""

from __future__ import annotations

from builtins import bool as _bool
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from opgraft._arrays import dlpack as _dlpack
from opgraft._arrays.mode import mode as _mode
from opgraft._core.device import Device as _Device
from opgraft._graft.python.custom_op.operator import built_in_functions as _built_in_functions
from opgraft._interface import inspection as _inspection
from opgraft._interface import namespace as _namespace
from opgraft._interface.arrays import ndarray as ndarray
from opgraft._interface.flat import flatiter as flatiter
from opgraft._interface.runtime import seed as _seed
from opgraft._operators.lookup import function_at as _function_at

if _TYPE_CHECKING:
    from opgraft._stubs.numpy import *  # noqa: F403

_namespace.publish(__name__, "np")
_namespace.submodule(__name__, "linalg", "np.linalg")
_namespace.submodule(__name__, "fft", "np.fft")
_internal = _namespace.submodule(__name__, "_internal", "np._internal")
vars(_internal).update(_built_in_functions(is_symbolic=False))
_namespace.submodule(__name__, "random", "np.random").seed = _seed
__array_api_version__ = _inspection.API_VERSIONS[-1]


def __array_namespace_info__() -> _inspection.NamespaceInfo:
    """Its capabilities, devices and dtypes. `opgraft.array_api` has the standard's defaults."""
    return _inspection.NamespaceInfo(_mode.floats)


def from_dlpack(x: _Any, /, *, device: _Device | None = None, copy: _bool | None = None) -> ndarray:
    """An array on the memory of another library's array, or of a DLPack capsule.

    It is a copy if `copy` is true, or if it has to be to get to `device`.
    """
    return _asarray(ndarray._of(_dlpack.imported(x)), device=device, copy=copy)


_asarray = _function_at("np.asarray")
