"""Operators from shared libraries, loaded at run time."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from opgraft import ndarray as _ndarray  # noqa: F401  (Their names are taken.)
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.process.locks import Lock
from opgraft._graft.native.by_name import call_by_name
from opgraft._graft.native.protocol import Contents
from opgraft._graft.native.registration import register_library
from opgraft._graft.native.shared_object import SharedObject

__all__ = ["build", "include_dir", "load"]

_File = str | os.PathLike[str]


def _read_own(file: SharedObject) -> Contents:
    from opgraft._graft.native.ffi.build import tvm_ffi_directory

    tvm_ffi_directory()  # If it is missing, this says what to install.
    from opgraft._graft.native.ffi.library import read

    return read(file, call_by_name)


def _read_mxnet(file: SharedObject) -> Contents:
    from opgraft._graft.native.v11.library import read

    return read(file)


# A symbol that only libraries of one ABI export, and how to read such a library.
_READERS: dict[str, Callable[[SharedObject], Contents]] = {
    "opgraft_abi_version": _read_own,
    "_opVersion": _read_mxnet,
}

_loaded: set[bytes] = set()
_loading = Lock()


def load(path: _File, verbose: bool = True) -> None:
    """Add a library's operators to `nd`, `sym` and `npx`, and print their names if `verbose`.

    Loading runs the library's code. If it fails nothing is registered, and loading the same
    library again does nothing.
    """
    if not isinstance(path, str | os.PathLike):
        raise KindError(f"a library is given by its path, not by {path!r}")
    file = SharedObject(path)
    with _loading.here():
        if file.digest in _loaded:
            return
        contents = _read(file)
        register_library(contents, file.path)
        _loaded.add(file.digest)
    if verbose:
        print(f"Loaded {file.path}")
        for kind, items in contents._asdict().items():
            if items:
                print(f"  {kind}: {', '.join(item.name for item in items)}")


def build(
    sources: _File | Iterable[_File], *, flags: Iterable[str] = (), cuda_flags: Iterable[str] = ()
) -> str:
    """Compile `.cc` and `.cu` files into a library, and return its path for `load`.

    The result is cached by the contents of the sources and their headers. nvcc compiles if there
    is a `.cu` file; without nvcc that is compiled as C++. `flags` go to whichever compiler runs,
    and `cuda_flags` only to nvcc.
    """
    from opgraft._graft.native.ffi.build import build

    given = [sources] if isinstance(sources, str) or not isinstance(sources, Iterable) else sources
    try:
        paths = [Path(source).absolute() for source in given]
    except TypeError:
        raise KindError(f"sources must be paths, not {sources!r}") from None
    if isinstance(flags, str) or isinstance(cuda_flags, str):
        raise KindError("flags must be a list of strings, one for each argument of the compiler")
    return str(build(paths, list(map(str, flags)), list(map(str, cuda_flags))))


def include_dir() -> str:
    """The directory to give a compiler, so that it finds `<opgraft/op.h>`."""
    from opgraft._graft.native.ffi.build import INCLUDE

    return str(INCLUDE)


def _read(file: SharedObject) -> Contents:
    for symbol, read in _READERS.items():
        if file.names(symbol):
            return read(file)
    raise ArgumentError(
        f"{file.path} is not a library of operators; build one against opgraft's header, or "
        "against MXNet's lib_api.h together with its lib_api.cc"
    )
