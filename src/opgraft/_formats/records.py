"""RecordIO, a file of byte strings.

A part is the magic number, a word with its kind (3 bits) and length (29), and its bytes padded to
a multiple of four. A record that holds the magic number at such a multiple is cut into parts
there, so that a reader can find the next record from anywhere.
"""

from __future__ import annotations

import os
import struct
from typing import BinaryIO

import numpy

from opgraft._core.errors import ArgumentError

_MAGIC = 0xCED7230A
_HEADER = struct.Struct("<II")
_LENGTH_BITS = 29
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)


def write_record(file: BinaryIO, record: bytes) -> None:
    if len(record) >> _LENGTH_BITS:
        raise ArgumentError(f"a record must be under 512 MiB, but has {len(record)} bytes")
    words = numpy.frombuffer(record, "<u4", len(record) // 4)
    cuts = (4 * numpy.flatnonzero(words == _MAGIC)).tolist()
    kinds = [_FIRST, *[_MIDDLE] * (len(cuts) - 1), _LAST] if cuts else [_WHOLE]
    start = 0
    for kind, stop in zip(kinds, [*cuts, len(record)], strict=True):
        file.write(_HEADER.pack(_MAGIC, kind << _LENGTH_BITS | stop - start) + record[start:stop])
        start = stop + 4
    file.write(bytes(-len(record) % 4))


def read_record(file: BinaryIO) -> bytes | None:
    """The record at the file's position, or None at its end."""
    parts: list[bytes] = []
    size = os.fstat(file.fileno()).st_size
    while True:
        position, header = file.tell(), file.read(_HEADER.size)
        if not header and not parts:
            return None
        if len(header) < _HEADER.size:
            raise ArgumentError(f"{file.name} is cut short in the record at byte {position}")
        magic, word = _HEADER.unpack(header)
        kind, length = divmod(word, 1 << _LENGTH_BITS)
        if magic != _MAGIC or kind not in ((_MIDDLE, _LAST) if parts else (_WHOLE, _FIRST)):
            raise ArgumentError(
                f"{file.name} has no record at byte {position}: it is damaged, is not a RecordIO "
                "file, or does not match its index"
            )
        if position + _HEADER.size + length > size:
            raise ArgumentError(f"{file.name} is cut short in the record at byte {position}")
        parts.append(file.read(length))
        file.read(-length % 4)
        if kind in (_WHOLE, _LAST):
            return _MAGIC.to_bytes(4, "little").join(parts)
