"""What a record of an image holds: a header with its labels, then its bytes."""

from __future__ import annotations

import numbers
import struct
from typing import TYPE_CHECKING, NamedTuple

import numpy

from opgraft._arrays.host import values_of
from opgraft._core.errors import ArgumentError
from opgraft._formats import pictures

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_HEADER = struct.Struct("<IfQQ")


class IRHeader(NamedTuple):
    """What precedes an image. `flag` counts the labels if they are an array; `pack` sets it."""

    flag: int
    label: float | numpy.ndarray
    id: int
    id2: int


def pack(header: tuple[int, ArrayLike, int, int], s: bytes) -> bytes:
    """A record that holds an `IRHeader` and the bytes `s`."""
    _, label, first_id, second_id = header
    if isinstance(label, numbers.Number):
        return _HEADER.pack(0, label, first_id, second_id) + s
    labels = values_of(label).astype("<f4")
    return _HEADER.pack(labels.size, 0, first_id, second_id) + labels.tobytes() + s


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """The inverse of `pack`."""
    end = _HEADER.size + 4 * int.from_bytes(s[:4], "little")
    if len(s) < end:
        raise ArgumentError(f"a record of {len(s)} bytes is too short for its header of {end}")
    header = IRHeader(*_HEADER.unpack_from(s))
    if header.flag:
        header = header._replace(label=numpy.frombuffer(s, "<f4", header.flag, _HEADER.size).copy())
    return header, s[end:]


def pack_img(
    header: tuple[int, ArrayLike, int, int],
    img: ArrayLike,
    quality: int = 95,
    img_fmt: str = ".jpg",
) -> bytes:
    """A record that holds an `IRHeader` and an image, whose channels are in OpenCV's BGR order."""
    pixels = pictures.swap_red_and_blue(values_of(img))
    return pack(header, pictures.encode(pixels, img_fmt, quality))


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, numpy.ndarray]:
    """The inverse of `pack_img`. An `iscolor` of 1 forces colour, and one of 0 grey."""
    header, encoded = unpack(s)
    pixels = pictures.decode(encoded, pictures.channels_for(iscolor), upright=iscolor >= 0)
    return header, pixels[..., 0] if pixels.shape[2] == 1 else pictures.swap_red_and_blue(pixels)
