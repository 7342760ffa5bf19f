"""How values cross between opgraft and a library. The other half is `detail/wire.h`.

Libraries in the wild fix this layout: add to it, and never change it.
"""

from __future__ import annotations

import array
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy
import tvm_ffi

from opgraft._arrays.likes import Raw
from opgraft._core.errors import KindError
from opgraft._core.namespace import is_on_gpu
from opgraft._core.sparse import FORMATS
from opgraft._core.storage import DENSE
from opgraft._core.types import DYNAMIC, STYPE_CODES, DType, TensorType, type_of

Phase = IntEnum("Phase", "DESCRIBE COUNT INFER FORWARD BACKWARD", start=0)
_Tag = IntEnum("_Tag", "NONE BOOLEAN INTEGER REAL TEXT INTS LIST TYPE TENSOR OUTPUT", start=0)
CPU, CUDA = 1, 2  # DLPack's numbers.
STYPES = list(STYPE_CODES)  # Each at its number, which is also how many index arrays it has.

_KINDS = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}  # DLPack's again.
_CODES = {d: _KINDS[d.kind] << 8 | 8 * d.itemsize for d in map(numpy.dtype, "?bhiqBHIQefdFD")}
_DTYPES = {code: numpy.dtype(dtype.name) for dtype, code in _CODES.items()}


@dataclass
class Passed:
    """The type of an array whose memory travels beside the words."""

    type: TensorType


@dataclass
class Lent:
    """Raw data from a library, which owns it and may write to it once it is running again."""

    data: Any
    is_output: bool  # So may an operator that it is passed to.


def encode(value: object) -> list[int]:
    tag, payload = _tagged(value)
    return [tag, len(payload), *payload]


def _tagged(value: Any) -> tuple[int, Sequence[int]]:
    match value:
        case None:
            return _Tag.NONE, ()
        case bool():
            return _Tag.BOOLEAN, (value,)
        case int():
            return _Tag.INTEGER, (value,)
        case float():
            return _Tag.REAL, struct.unpack("q", struct.pack("d", value))
        case str():
            text = value.encode()
            return _Tag.TEXT, (len(text), *array.array("q", text + bytes(-len(text) % 8)))
        case Passed(kind):
            return _Tag.TENSOR, _tagged(kind)[1]
        case TensorType(shape, dtype, stype):
            lengths = (-1 if length is DYNAMIC else length for length in shape)
            return _Tag.TYPE, (_code(dtype), STYPE_CODES[stype], *lengths)
        case tuple():
            return _Tag.INTS, value
    return _Tag.LIST, [word for item in value for word in encode(item)]


def _code(dtype: DType) -> int:
    if dtype not in _CODES:
        raise KindError(f"a native operator cannot take {dtype}; convert with astype()")
    return _CODES[dtype]


def message(value: object) -> object:
    """`value` as a library reads it."""
    return tvm_ffi.Shape(tuple(map(int, encode(value))))


def decode(words: bytes, tensors: Iterable[object] = ()) -> Any:
    """What a library wrote, with the arrays that came beside it in their places."""
    return next(_values(array.array("q", words), iter(tensors)))


def _values(words: array.array[int], tensors: Iterator[object]) -> Iterator[object]:
    start = 0
    while start < len(words):
        end = start + 2 + words[start + 1]
        yield _value(words[start], words[start + 2 : end], tensors)
        start = end


def _value(tag: int, payload: array.array[int], tensors: Iterator[object]) -> object:
    match tag:
        case _Tag.NONE:
            return None
        case _Tag.BOOLEAN:
            return bool(payload[0])
        case _Tag.INTEGER:
            return payload[0]
        case _Tag.REAL:
            return struct.unpack("d", payload)[0]
        case _Tag.TEXT:
            return payload[1:].tobytes()[: payload[0]].decode(errors="replace")
        case _Tag.INTS:
            return tuple(payload)
        case _Tag.LIST:
            return list(_values(payload, tensors))
    code, storage, *lengths = payload
    if code not in _DTYPES:
        raise KindError(f"the library named a dtype, {code:#x}, that opgraft does not have")
    shape = tuple(DYNAMIC if length == -1 else length for length in lengths)
    if tag == _Tag.TYPE:
        return TensorType(shape, _DTYPES[code], STYPES[storage])
    parts = [next(tensors) for _ in range(storage + 1)]
    data = FORMATS[STYPES[storage]](shape, *parts) if storage else parts[0]
    return Lent(data, tag == _Tag.OUTPUT)


def parts_of(data: Any) -> Sequence[Any]:
    """The arrays that raw data consists of."""
    return (data,) if getattr(data, "stype", DENSE) == DENSE else data.parts


def tensors(arrays: Sequence[Any]) -> list[object]:
    """The memory of raw arrays, as tvm-ffi takes it. It would pass strides on unchecked."""
    found: list[object] = []
    for data in arrays:
        if type(data) is numpy.ndarray and data.flags.carray:
            found.append(data)
        else:
            plain = map(_plain, parts_of(data))
            # Only the newer protocol can carry a read-only array.
            found += [tvm_ffi.from_dlpack(part.__dlpack__(max_version=(1, 0))) for part in plain]
    return found


def _plain(part: Any) -> Any:
    if is_on_gpu(part):
        return part if part.flags.c_contiguous else part.copy()
    return numpy.require(part, requirements=["C", "A"])


def answer(arrays: Sequence[Raw]) -> list[object]:
    """Raw arrays as the reply to a library's question."""
    return [message([Passed(type_of(data)) for data in arrays]), *tensors(arrays)]
