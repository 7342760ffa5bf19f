"""The Python array API standard on `mx.np` arrays, which name this module as their namespace.

Each function is one of `mx.np` with the standard's signature and defaults. Any other name or call
goes to `mx.np` as it is, with float64 as the default dtype.
"""

from __future__ import annotations

from math import e, inf, nan, pi

from opgraft import numpy as _np
from opgraft._core.homes import shelter as _shelter
from opgraft._interface import inspection as _inspection
from opgraft.array_api import (
    _creation,
    _dtypes,
    _elementwise,
    _manipulation,
    _reductions,
    _selection,
    fft,
    linalg,
    special,
)
from opgraft.array_api._beyond import extend as _extend
from opgraft.array_api._creation import *  # noqa: F403
from opgraft.array_api._dtypes import *  # noqa: F403
from opgraft.array_api._elementwise import *  # noqa: F403
from opgraft.array_api._manipulation import *  # noqa: F403
from opgraft.array_api._operands import REAL as _REAL
from opgraft.array_api._reductions import *  # noqa: F403
from opgraft.array_api._selection import *  # noqa: F403
from opgraft.array_api.linalg import matmul, matrix_transpose, tensordot, vecdot

__array_api_version__ = _inspection.API_VERSIONS[-1]
newaxis = None


def __array_namespace_info__() -> _inspection.NamespaceInfo:
    """The namespace's capabilities, devices and dtypes."""
    return _inspection.NamespaceInfo(_REAL)


__all__ = [
    "__array_api_version__",
    "__array_namespace_info__",
    "e",
    "fft",
    "inf",
    "linalg",
    "matmul",
    "matrix_transpose",
    "nan",
    "newaxis",
    "pi",
    "special",
    "tensordot",
    "vecdot",
]
__all__ += _creation.__all__ + _dtypes.__all__ + _elementwise.__all__
__all__ += _manipulation.__all__ + _reductions.__all__ + _selection.__all__
__getattr__ = _extend(__name__, _np)
_shelter(__name__, _dtypes.FloatLimits, _dtypes.IntegerLimits, _selection.UniqueAllResult)
_shelter(__name__, _selection.UniqueCountsResult, _selection.UniqueInverseResult)
