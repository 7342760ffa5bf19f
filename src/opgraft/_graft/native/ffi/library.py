"""Opening a library and listing its operators."""

from __future__ import annotations

import ctypes

import tvm_ffi  # First, since a library counts on finding its symbols in the process.

from opgraft._core.errors import ArgumentError
from opgraft._graft.native.ffi.declaration import declaration
from opgraft._graft.native.ffi.host import CallByName
from opgraft._graft.native.ffi.kernel import Library
from opgraft._graft.native.ffi.operator import HeaderOperator
from opgraft._graft.native.ffi.wire import Phase
from opgraft._graft.native.protocol import Contents
from opgraft._graft.native.shared_object import SharedObject

ABI_VERSION = 1


def read(file: SharedObject, call_by_name: CallByName) -> Contents:
    handle = file.open()
    try:
        if (version := handle.opgraft_abi_version()) != ABI_VERSION:
            raise ArgumentError(
                f"it has version {version} of opgraft's ABI, and this opgraft has {ABI_VERSION}; "
                "build it again, against the header in include_dir()"
            )
        entry = ctypes.cast(handle.opgraft_entry, ctypes.c_void_p).value
        receive = tvm_ffi.load_module(file.path).get_function("opgraft_receive")
        library = Library(receive, entry or 0, call_by_name)
        declared = [declaration(*each) for each in enumerate(library.ask([(Phase.DESCRIBE,)]))]
    except AttributeError:
        raise ArgumentError(
            f"{file.path} does not export the functions of <opgraft/op.h>; include that, and link "
            "without hiding them"
        ) from None
    except ArgumentError as error:
        raise ArgumentError(f"{file.path} was not loaded, because {error}") from None
    return Contents([HeaderOperator(library, each) for each in declared])
