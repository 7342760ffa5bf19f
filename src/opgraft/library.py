"""Operators from shared libraries, loaded at run time."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable

from opgraft._core.errors import ArgumentError, KindError
from opgraft._frontend.native import register_library
from opgraft._graft.native import Contents
from opgraft._graft.shared_object import SharedObject

__all__ = ["load"]


def _read_mxnet(file: SharedObject) -> Contents:
    from opgraft._frontend.mxnet_library import read

    return read(file)


# A symbol that only libraries of one ABI export, and how to read such a library.
_READERS: dict[str, Callable[[SharedObject], Contents]] = {"_opVersion": _read_mxnet}

_loaded: set[bytes] = set()
_loading = threading.RLock()


def load(path: str | os.PathLike[str], verbose: bool = True) -> None:
    """Add a library's operators to `nd`, `sym` and `npx`, and print their names if `verbose`.

    Loading runs the library's code. If it fails nothing is registered, and loading the same
    library again does nothing.
    """
    if not isinstance(path, str | os.PathLike):
        raise KindError(f"a library is given by its path, not by {path!r}")
    file = SharedObject(path)
    with _loading:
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


def _read(file: SharedObject) -> Contents:
    for symbol, read in _READERS.items():
        if file.names(symbol):
            return read(file)
    raise ArgumentError(
        f"{file.path} is not a library of operators; build one against opgraft's header, or "
        "against MXNet's lib_api.h together with its lib_api.cc"
    )
