"""Official NumPy's functions that write a file, made to write it all or nothing."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable
from typing import IO, Any

import numpy

from opgraft._formats.archive import write_only
from opgraft._formats.files import Path, replacing

_COMPRESSORS = {".bz2": "bz2", ".gz": "gzip", ".lzma": "lzma", ".xz": "lzma"}


def _with_ending(path: str | os.PathLike[str], ending: str) -> str:
    return os.fspath(path).removesuffix(ending) + ending


def _save(file: Any, *args: Any, **kwargs: Any) -> None:
    if hasattr(file, "write"):
        return numpy.save(write_only(file), *args, **kwargs)
    with replacing(_with_ending(file, ".npy")) as opened:
        return _save(opened, *args, **kwargs)


def _zip(
    write: Callable[..., None], /, file: Path | IO[bytes], *args: object, **kwargs: object
) -> None:
    if hasattr(file, "write"):
        return write(file, *args, **kwargs)
    with replacing(_with_ending(file, ".npz")) as opened:
        return write(opened, *args, **kwargs)


def _savetxt(fname: Path | IO[str], *args: Any, **kwargs: Any) -> None:
    if not isinstance(fname, str | os.PathLike):
        return numpy.savetxt(fname, *args, **kwargs)
    encoding = args[7] if len(args) > 7 else kwargs.get("encoding")
    compressor = _COMPRESSORS.get(os.path.splitext(fname)[1])
    with (
        replacing(fname) as file,
        importlib.import_module(compressor).open(file, "wt", encoding=encoding)
        if compressor
        else open(file.fileno(), "w", encoding=encoding, closefd=False) as text,
    ):
        return numpy.savetxt(text, *args, **kwargs)


WRITERS: dict[str, Callable[..., None]] = {
    "numpy.save": _save,
    "numpy.savetxt": _savetxt,
    "numpy.savez": functools.partial(_zip, numpy.savez),
    "numpy.savez_compressed": functools.partial(_zip, numpy.savez_compressed),
}
