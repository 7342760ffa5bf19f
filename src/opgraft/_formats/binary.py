"""MXNet's own file of arrays: records, then their names if they have any. All is little-endian."""

from __future__ import annotations

import io
import math
import struct
from collections.abc import Sequence
from typing import BinaryIO

import numpy

from opgraft._core.sparse import SparseData
from opgraft._core.types import DTYPE_CODES, INT64, STYPE_CODES, DType, Shape, Tensor
from opgraft._formats.files import FormatError, at
from opgraft._formats.parts import from_bfloat16, native, sparse_from

MAGIC = struct.pack("<Q", 0x112)
# A record that starts with none of these starts with its rank. V2 added sparse arrays. V3 has
# NumPy's shapes, and MXNet reads it in NumPy mode only, and the others outside it only.
_V1, _V2, _V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_BFLOAT16 = 12
_DTYPES = {code: dtype.newbyteorder("<") for dtype, code in DTYPE_CODES.items()}
_DTYPES[_BFLOAT16] = numpy.dtype("<u2")
_STYPES = {code: stype for stype, code in STYPE_CODES.items()}
_INDEX_ARRAYS = {"default": (), "row_sparse": ("indices",), "csr": ("indptr", "indices")}
_HIGHEST_RANK = 64
_CPU = (1, 0)


class _Reader:
    """Reads fields, and never allocates for more than the file has left."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.left = file, file.seek(0, io.SEEK_END)
        file.seek(0)

    def claim(self, size: int) -> int:
        if size > self.left:
            raise FormatError(
                f"it is cut short or damaged: {size} more bytes are needed at offset "
                f"{self.file.tell()}, and {self.left} are left"
            )
        self.left -= size
        return size

    def numbers(self, code: str, count: int) -> tuple[int, ...]:
        size = self.claim(count * struct.calcsize(f"<{code}"))
        return struct.unpack(f"<{count}{code}", self.file.read(size))

    def number(self, code: str) -> int:
        return self.numbers(code, 1)[0]

    def shape(self, code: str = "q", rank: int | None = None) -> Shape:
        rank = self.number("i") if rank is None else rank
        if not 0 <= rank <= _HIGHEST_RANK or min(shape := self.numbers(code, rank), default=0) < 0:
            raise FormatError(f"it is damaged: there is no shape before offset {self.file.tell()}")
        return shape

    def values(self, code: int, shape: Shape) -> numpy.ndarray:
        if code not in _DTYPES:
            raise FormatError(f"it is damaged: {code} is not the code of a dtype")
        raw = numpy.empty(self.claim(math.prod(shape) * _DTYPES[code].itemsize), "uint8")
        if self.file.readinto(raw) != raw.size:  # type: ignore[attr-defined]
            raise FormatError("it was cut short while it was being read")
        values = native(raw, _DTYPES[code], shape)
        return from_bfloat16(values) if code == _BFLOAT16 else values

    def record(self) -> Tensor:
        version = self.number("I")
        stype = _STYPES.get(self.number("i")) if version in (_V2, _V3) else "default"
        if stype is None:
            raise FormatError("it is damaged: an array has an unknown storage type")
        stored = None if stype == "default" else self.shape()
        shape = self.shape() if version in (_V1, _V2, _V3) else self.shape("I", version)
        if not shape and version != _V3:
            raise FormatError("it holds a placeholder for an array that was never computed")
        *_device, code = self.numbers("i", 3)
        if stored is None:
            return self.values(code, shape)
        layouts = {name: (self.number("i"), self.shape()) for name in _INDEX_ARRAYS[stype]}
        # MXNet 1.9.1 may write the first length before the array is computed, and never reads it.
        _, count = layouts["indices"]
        parts = {"data": self.values(code, (*count[:1], *stored[1:]))}
        parts.update((name, self.values(*layout)) for name, layout in layouts.items())
        return sparse_from(stype, shape, parts)

    def name(self) -> str:
        try:
            return self.file.read(self.claim(self.number("Q"))).decode()
        except UnicodeDecodeError:
            raise FormatError(
                f"it is damaged: the name before offset {self.file.tell()} is not UTF-8"
            ) from None


def read(file: BinaryIO) -> list[Tensor] | dict[str, Tensor]:
    reader = _Reader(file)
    _magic, _reserved, count = reader.numbers("Q", 3)
    arrays = []
    for position in range(count):
        with at(f"array {position} of {count}, which starts at offset {file.tell()}"):
            arrays.append(reader.record())
    named = reader.number("Q")
    if named not in (0, count):
        raise FormatError(f"it is damaged: it has {count} arrays and {named} names")
    if not named:
        return arrays
    by_name = {reader.name(): array for array in arrays}
    if len(by_name) < count:
        raise FormatError("it is damaged: two of its arrays have the same name")
    return by_name


def can_hold(dtype: DType) -> bool:
    return dtype in DTYPE_CODES


def write(
    file: BinaryIO, arrays: Sequence[Tensor], names: Sequence[str], is_np_shape: bool
) -> None:
    file.write(MAGIC + struct.pack("<QQ", 0, len(arrays)))
    for array in arrays:
        _write_record(file, array, is_np_shape)
    file.write(struct.pack("<Q", len(names)))
    for name in map(str.encode, names):
        file.write(struct.pack("<Q", len(name)) + name)


def _write_record(file: BinaryIO, array: Tensor, is_np_shape: bool) -> None:
    if isinstance(array, SparseData):
        values, indices = (
            array.usable().values,
            [getattr(array, n) for n in _INDEX_ARRAYS[array.stype]],
        )
        file.write(struct.pack("<Ii", _V2, STYPE_CODES[array.stype]) + _packed(values.shape))
    else:
        values, indices = array, []
        is_classic = not is_np_shape and array.ndim > 0
        file.write(struct.pack("<Ii", _V2 if is_classic else _V3, STYPE_CODES["default"]))
    file.write(_packed(array.shape) + struct.pack("<3i", *_CPU, DTYPE_CODES[array.dtype]))
    for part in indices:
        file.write(struct.pack("<i", DTYPE_CODES[INT64]) + _packed(part.shape))
    for part in values, *indices:
        file.write(numpy.ascontiguousarray(part, part.dtype.newbyteorder("<")).reshape(-1).data)


def _packed(shape: Shape) -> bytes:
    return struct.pack(f"<i{len(shape)}q", len(shape), *shape)
