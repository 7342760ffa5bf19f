"""Symbols: computations on arrays that are not given yet. Each operator of `nd` is here too."""

from __future__ import annotations

import numpy as _numpy

from opgraft._export.mxnet.graphs import load, load_json  # noqa: F401
from opgraft._graft.python.custom_op.operator import built_in_functions as _built_in_functions
from opgraft._interface import control as _control
from opgraft._interface import namespace as _namespace
from opgraft._interface.symbol import NumpySymbol as _NumpySymbol
from opgraft._interface.symbol import Symbol  # noqa: F401
from opgraft._operators import conventions as _conventions
from opgraft._symbol.making import group as Group  # noqa: F401
from opgraft._symbol.making import var

_CONSTANTS = """e euler_gamma inf nan pi dtype finfo iinfo bool bool_ complex64 complex128
    float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64"""

__getattr__ = _namespace.publish(__name__, "nd", symbolic=True)
_namespace.submodule(__name__, "op", "nd", symbolic=True)
for _child in "contrib", "image", "random", "linalg", "sparse", "_internal":
    _namespace.submodule(__name__, _child, f"nd.{_child}", symbolic=True)

np = _namespace.submodule(__name__, "numpy", "np", symbolic=True)
vars(np).update(_conventions.CONSTANTS)
np._Symbol = _NumpySymbol
vars(np).update({_name: getattr(_numpy, _name) for _name in _CONSTANTS.split()})
for _child in "random", "linalg", "fft", "_internal":
    _namespace.submodule(np.__name__, _child, f"np.{_child}", symbolic=True)
vars(np._internal).update(_built_in_functions(is_symbolic=True))
npx = _namespace.submodule(__name__, "numpy_extension", "npx", symbolic=True)
_namespace.submodule(npx.__name__, "image", "npx.image", symbolic=True)
_namespace.submodule(npx.__name__, "random", "npx.random", symbolic=True)
for _module in globals()["contrib"], npx:
    vars(_module).update(_control.FUNCTIONS)

Variable, fromjson = var, load_json
