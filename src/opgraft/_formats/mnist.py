"""MNIST's IDX files, gzipped or not."""

from __future__ import annotations

import gzip
import math
import zlib
from typing import Any

import numpy

from opgraft._core.errors import ArgumentError
from opgraft._formats.files import FormatError, Path, reading

_GZIP = b"\x1f\x8b"
_UNSIGNED_BYTES = b"\0\0\x08"


def read_idx(path: Path, rank: int) -> Any:
    with reading(path) as file:
        contents, start = file.read(), 4 + 4 * rank
        try:
            contents = gzip.decompress(contents) if contents.startswith(_GZIP) else contents
        except (OSError, EOFError, zlib.error):  # A FormatError would be put down to gzip itself.
            raise ArgumentError(f"cannot load {path}: it is cut short or damaged") from None
        if contents[:4] != _UNSIGNED_BYTES + bytes([rank]) or len(contents) < start:
            raise FormatError(f"it is no MNIST file of {'images' if rank == 3 else 'labels'}")
        shape = numpy.frombuffer(contents[4:start], ">u4").tolist()
        if len(contents) - start != math.prod(shape):
            raise FormatError("it is cut short or damaged")
    return numpy.frombuffer(contents, "uint8", offset=start).reshape(shape)
