"""Calling into a library without letting a C++ exception end the process.

The library's wrappers catch nothing, and it is usual for one to throw: `attrs.at("alpha")` does
when the attribute is left out. ctypes cannot catch, so every call goes through a few instructions
that can.
"""

from __future__ import annotations

import contextlib
import ctypes
from ctypes import c_int, c_ssize_t, c_void_p

_MOST_ARGUMENTS = 40


class Words(ctypes.Structure):
    """A call. Surplus arguments are harmless in C, so every function is given them all."""

    _fields_ = (
        ("arguments", c_ssize_t * _MOST_ARGUMENTS),
        ("function", c_void_p),
        ("thrown", c_void_p),  # If it threw, the exception's text, from `malloc`.
    )


GUARD = ctypes.CFUNCTYPE(c_int, ctypes.POINTER(Words))

_POSITIONS = range(_MOST_ARGUMENTS)
_UNKNOWN = "an exception that is no std::exception"
SOURCE = f"""
%words = type {{ [{_MOST_ARGUMENTS} x i64], ptr, ptr }}
@_ZTISt9exception = external constant ptr
@unknown = private constant [{len(_UNKNOWN) + 1} x i8] c"{_UNKNOWN}\\00"
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @llvm.eh.typeid.for(ptr)
declare ptr @strdup(ptr)

define i32 @guard(ptr %call) personality ptr @__gxx_personality_v0 {{
  %words = load %words, ptr %call
  {" ".join(f"%a{i} = extractvalue %words %words, 0, {i}" for i in _POSITIONS)}
  %function = extractvalue %words %words, 1
  %result = invoke i32 %function({", ".join(f"i64 %a{i}" for i in _POSITIONS)})
      to label %returned unwind label %caught
returned:
  ret i32 %result
caught:
  %pad = landingpad {{ ptr, i32 }} catch ptr @_ZTISt9exception catch ptr null
  %header = extractvalue {{ ptr, i32 }} %pad, 0
  %clause = extractvalue {{ ptr, i32 }} %pad, 1
  %exception = call ptr @__cxa_begin_catch(ptr %header)
  %first = call i32 @llvm.eh.typeid.for(ptr @_ZTISt9exception)
  %is_standard = icmp eq i32 %clause, %first
  br i1 %is_standard, label %ask, label %report
ask:
  %methods = load ptr, ptr %exception
  %slot = getelementptr ptr, ptr %methods, i64 2  ; what() comes after the two destructors.
  %what = load ptr, ptr %slot
  %reason = call ptr %what(ptr %exception)
  br label %report
report:
  %text = phi ptr [ %reason, %ask ], [ @unknown, %caught ]
  %copy = call ptr @strdup(ptr %text)
  %thrown = getelementptr %words, ptr %call, i32 0, i32 2
  store ptr %copy, ptr %thrown
  call void @__cxa_end_catch()
  ret i32 0
}}
"""
"""The LLVM IR of `guard(words)`, which returns what the function does, or 0 if it throws."""


def expose_runtime() -> None:
    """Let the linker find what `SOURCE` needs of C++'s runtime. On macOS it always can."""
    with contextlib.suppress(OSError):
        ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
