"""The base of opgraft's errors, and the small helpers that MXNet's packages take from here."""

from __future__ import annotations

import ctypes
import os
from typing import Any

import numpy

from opgraft._core.errors import MXNetError
from opgraft._interface.symbol import NotImplementedForSymbol

__all__ = [
    "MXNetError",
    "NDArrayHandle",
    "NotImplementedForSymbol",
    "data_dir",
    "integer_types",
    "mx_real_t",
    "numeric_types",
    "py_str",
    "string_types",
]

integer_types = (int, numpy.int32, numpy.int64)
numeric_types = (float, int, numpy.generic)
string_types = (str,)
mx_real_t = numpy.float32
NDArrayHandle = ctypes.c_void_p  # Packages import the type. No array here has such a handle.


def py_str(text: bytes | str) -> str:
    """Callbacks get strings where MXNet 1.9 gives them bytes, so either will do."""
    return text if isinstance(text, str) else text.decode()


def data_dir() -> str:
    """The folder of data sets and weights: MXNET_HOME, or else `~/.mxnet`."""
    return os.environ.get("MXNET_HOME") or os.path.expanduser(os.path.join("~", ".mxnet"))


def _as_list(obj: object) -> Any:
    return obj if isinstance(obj, list | tuple) else [obj]
