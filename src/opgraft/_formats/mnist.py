"""MNIST's IDX files, gzipped or not."""

from __future__ import annotations

import gzip
import math
import os
import zlib
from typing import IO

import numpy

from opgraft._core.errors import ArgumentError
from opgraft._formats.files import FormatError, Path, reading, require_modest
from opgraft._formats.parts import native

_GZIP = b"\x1f\x8b"
_UNSIGNED_BYTES = b"\0\0\x08"


def read_idx(path: Path, rank: int) -> numpy.ndarray:
    with reading(path) as file:
        is_packed, length = file.read(len(_GZIP)) == _GZIP, file.seek(0, os.SEEK_END)
        file.seek(0)
        if not is_packed:
            return _array(file, rank, length)
        try:  # A FormatError would be put down to gzip itself.
            with gzip.open(file) as unpacked:
                return _array(unpacked, rank, length)
        except (OSError, EOFError, zlib.error):
            raise ArgumentError(f"cannot load {path}: it is cut short or damaged") from None
        except FormatError as error:
            raise ArgumentError(f"cannot load {path}: {error}") from None


def _array(file: IO[bytes] | gzip.GzipFile, rank: int, length: int) -> numpy.ndarray:
    header = file.read(4 + 4 * rank)
    if header[:4] != _UNSIGNED_BYTES + bytes([rank]) or len(header) < 4 + 4 * rank:
        raise FormatError(f"it is no MNIST file of {'images' if rank == 3 else 'labels'}")
    shape = numpy.frombuffer(header[4:], ">u4").tolist()
    size = math.prod(shape)
    if isinstance(file, gzip.GzipFile):
        require_modest(size, length)
    elif size > length:
        raise FormatError("it is cut short or damaged")
    contents = file.read(size + 1)
    if len(contents) > size:
        raise FormatError(f"it has more data than the {shape[0]} examples that its header counts")
    if len(contents) < size:
        raise FormatError("it is cut short or damaged")
    return native(numpy.frombuffer(contents, "uint8"), numpy.dtype("uint8"), tuple(shape))
