"""Symbols: computations on arrays that are not given yet. Each operator of `nd` is here too."""

from __future__ import annotations

from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

import numpy as _numpy

from opgraft._export.mxnet import graphs as _graphs
from opgraft._graft.python.custom_op.operator import built_in_functions as _built_in_functions
from opgraft._interface import control as _control
from opgraft._interface import namespace as _namespace
from opgraft._interface.symbol import NumpySymbol as _NumpySymbol
from opgraft._interface.symbol import Symbol as Symbol
from opgraft._operators import conventions as _conventions
from opgraft._symbol import making as _making

if _TYPE_CHECKING:
    from opgraft._stubs.symbol import *  # noqa: F403

    _internal: _Any

_CONSTANTS = """e euler_gamma inf nan pi dtype finfo iinfo bool bool_ complex64 complex128
    float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64"""

_namespace.publish(__name__, "nd", symbolic=True)
_namespace.submodule(__name__, "op", "nd", symbolic=True)
for _child in "contrib", "image", "random", "linalg", "sparse", "_internal":
    _namespace.submodule(__name__, _child, f"nd.{_child}", symbolic=True)

_np = _namespace.submodule(__name__, "numpy", "np", symbolic=True)
vars(_np).update(_conventions.CONSTANTS)
_np._Symbol = _NumpySymbol
vars(_np).update({_name: getattr(_numpy, _name) for _name in _CONSTANTS.split()})
for _child in "random", "linalg", "fft", "_internal":
    _namespace.submodule(_np.__name__, _child, f"np.{_child}", symbolic=True)
vars(_np._internal).update(_built_in_functions(is_symbolic=True))
_npx = _namespace.submodule(__name__, "numpy_extension", "npx", symbolic=True)
_namespace.submodule(_npx.__name__, "image", "npx.image", symbolic=True)
_namespace.submodule(_npx.__name__, "random", "npx.random", symbolic=True)
for _module in globals()["contrib"], _npx:
    vars(_module).update(_control.FUNCTIONS)

globals().update(np=_np, npx=_npx)
# These lie below `Symbol`, so only the stub can name it as their result.
globals().update(var=_making.var, Variable=_making.var, Group=_making.group)
globals().update(load=_graphs.load, load_json=_graphs.load_json, fromjson=_graphs.load_json)
