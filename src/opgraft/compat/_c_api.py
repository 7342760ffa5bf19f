"""What programs import along with MXNet's C API. They load, and fail only if they call it."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, NoReturn

from opgraft._core.errors import MXNetError, UnsupportedError
from opgraft._core.types import DTYPE_CODES, STYPE_CODES

_DTYPE_NP_TO_MX = {None: -1} | {dtype.type: code for dtype, code in DTYPE_CODES.items()}
_DTYPE_MX_TO_NP = {code: dtype for dtype, code in _DTYPE_NP_TO_MX.items()}
_STORAGE_TYPE_STR_TO_ID = {"undefined": -1, **STYPE_CODES}
_STORAGE_TYPE_ID_TO_STR = {code: stype for stype, code in _STORAGE_TYPE_STR_TO_ID.items()}


class _MissingFunctionError(UnsupportedError, AttributeError):
    pass


class _Library:
    def __getattr__(self, name: str) -> NoReturn:
        raise _MissingFunctionError(f"opgraft does not provide MXNet's C API, which has {name}")


_LIB = _Library()


def check_call(status: int) -> None:
    if status:
        raise MXNetError(f"a C function failed with the status {status}")


def c_str(text: str) -> ctypes.c_char_p:
    return ctypes.c_char_p(text.encode())


def c_array(ctype: Any, values: Sequence[object]) -> Any:
    return (ctype * len(values))(*values)


def c_str_array(strings: Sequence[str]) -> Any:
    return c_array(ctypes.c_char_p, [text.encode() for text in strings])


def c_array_buf(ctype: Any, buf: Sequence[object]) -> Any:
    return (ctype * len(buf)).from_buffer(buf)


def c_handle_array(objs: Sequence[Any]) -> Any:
    return c_array(ctypes.c_void_p, [each.handle for each in objs])


def ctypes2buffer(cptr: Any, length: int) -> bytearray:
    return bytearray(ctypes.string_at(cptr, length))
