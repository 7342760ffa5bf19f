"""RecordIO, a file of byte strings.

A part is the magic number, a word with its kind (3 bits) and length (29), and its bytes padded to
a multiple of four. A record that holds the magic number at such a multiple is cut into parts
there, so that a reader can find the next record from anywhere.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy

from opgraft._core.errors import ArgumentError
from opgraft._formats.files import FormatError

_MAGIC = 0xCED7230A
_HEADER = struct.Struct("<II")
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)


def framed(record: bytes) -> bytes:
    """A record as the file holds it."""
    if len(record) >> _LENGTH_BITS:
        raise ArgumentError(f"a record must be under 512 MiB, but has {len(record)} bytes")
    words = numpy.frombuffer(record, "<u4", len(record) // 4)
    cuts = (4 * numpy.flatnonzero(words == _MAGIC)).tolist()
    kinds = [_FIRST, *[_MIDDLE] * (len(cuts) - 1), _LAST] if cuts else [_WHOLE]
    start, parts = 0, list[bytes]()
    for kind, stop in zip(kinds, [*cuts, len(record)], strict=True):
        parts += _HEADER.pack(_MAGIC, kind << _LENGTH_BITS | stop - start), record[start:stop]
        start = stop + 4
    return b"".join([*parts, bytes(-len(record) % 4)])


def read_record(file: BinaryIO) -> bytes | None:
    """The record at the file's position, or None at its end."""
    parts = [file.read(length) for length in _parts(file)]
    return _MAGIC.to_bytes(4, "little").join(parts) if parts else None


def positions(file: BinaryIO) -> Iterator[int]:
    """Where each record starts."""
    start = file.seek(0)
    while list(_parts(file)):
        yield start
        start = file.tell()


def _parts(file: BinaryIO) -> Iterator[int]:
    """The length of each part of the next record, with the file at that part's bytes."""
    size, position = os.fstat(file.fileno()).st_size, file.tell()
    expected = _WHOLE, _FIRST
    while position < size or _LAST in expected:
        header = file.read(_HEADER.size)
        magic, word = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
        kind, length = divmod(word, 1 << _LENGTH_BITS)
        if len(header) == _HEADER.size and (magic != _MAGIC or kind not in expected):
            raise FormatError(
                f"{file.name} has no record at byte {position}: it is damaged, is not a RecordIO "
                "file, or does not match its index"
            )
        if position + _HEADER.size + length > size:
            raise FormatError(f"{file.name} is cut short in the record at byte {position}")
        yield length
        position = file.seek(position + _HEADER.size + length + -length % 4)
        if kind in (_WHOLE, _LAST):
            return
        expected = _MIDDLE, _LAST
