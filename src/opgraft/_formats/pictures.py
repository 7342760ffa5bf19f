"""Image files, through Pillow. Pixels are (height, width, channels), in RGB order."""

from __future__ import annotations

import io
import struct
import zlib
from contextlib import suppress
from types import ModuleType
from typing import TYPE_CHECKING

import numpy

from opgraft._core.errors import ArgumentError, MXNetError

if TYPE_CHECKING:
    from PIL.Image import Image

Pixels = numpy.ndarray
_FORMATS = {"jpg": "JPEG", "tif": "TIFF"}  # Where Pillow's name is not the suffix.
_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"
_PNG_DEPTH = 24  # Where the header has the bits of a sample.
_TIFF_DEPTHS, _ORIENTATION = 258, 274  # Tags.
_READ_AHEAD = 16  # libjpeg asks for up to half as many bytes beyond those that it needs.


class MissingPillowError(MXNetError, ImportError):
    """The extra `image` is not installed."""


def _pillow() -> ModuleType:
    try:
        from PIL import Image
    except ImportError:
        raise MissingPillowError(
            "image files need Pillow; install it with: pip install 'opgraft[image]'"
        ) from None
    return Image


def channels_for(flag: int) -> int | None:
    """What OpenCV's flag asks for: colour, grey if it is 0, or if negative whatever is stored."""
    return None if flag < 0 else 3 if flag else 1


def decode(encoded: bytes, channels: int | None, upright: bool = False) -> Pixels:
    """An image with 1 or 3 channels of bytes; with None, just as it is stored.

    `upright` turns a JPEG by its EXIF orientation, as MXNet's record iterators do.
    """
    pillow = _pillow()
    try:
        image = _loaded(encoded, is_grey=channels == 1)
        depth = _depth(image, encoded)
        pixels = _as_stored(image, depth) if channels is None else _as_bytes(image, depth, channels)
        if upright and encoded.startswith(_JPEG) and "exif" in image.info:
            pixels = _turned(pixels, _orientation(image.info["exif"]))
        return numpy.atleast_3d(pixels)
    except pillow.UnidentifiedImageError:
        raise ArgumentError(f"this is not an image: it starts with {encoded[:16]!r}") from None
    except (OSError, SyntaxError, ValueError, pillow.DecompressionBombError) as error:
        raise ArgumentError(f"cannot decode the image: {error}") from None


def _loaded(encoded: bytes, is_grey: bool) -> Image:
    """An image whose pixels are all in the file, whatever else is damaged."""

    def load(contents: bytes) -> Image:
        image = _pillow().open(io.BytesIO(contents))
        if is_grey:
            image.draft("L", None)  # A JPEG holds its own grey, as its first component.
        image.load()
        return image

    try:
        return load(_without_metadata(encoded) if encoded.startswith(_PNG) else encoded)
    except OSError:
        if not encoded.startswith(_JPEG):
            raise
        # Only the end marker is missing if no pixel depends on what stands in its place.
        start = encoded.removesuffix(b"\xff")
        one, other = (load(start + filler * _READ_AHEAD) for filler in (b"\x00", b"\xfe"))
        if one.tobytes() != other.tobytes():
            raise
        return one


def _without_metadata(png: bytes) -> bytes:
    """The chunks that make up the pixels. Pillow gives up on a fault in any other."""
    chunks, start, view = [memoryview(_PNG)], len(_PNG), memoryview(png)
    while start + 8 <= len(png):
        length, kind = struct.unpack_from(">I4s", png, start)
        if kind == b"IEND":
            break
        chunk = view[start : start + length + 12]
        is_sound = zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:])
        is_needed = kind in (b"IHDR", b"PLTE", b"IDAT")
        if is_needed and not is_sound:
            raise ValueError(f"its {kind.decode()} chunk is cut short or damaged")
        if is_needed or (kind == b"tRNS" and is_sound):
            chunks.append(chunk)
        start += len(chunk)
    return b"".join(chunks)


def _orientation(exif: bytes) -> object:
    tags = _pillow().Exif()
    with suppress(SyntaxError, struct.error):  # Damaged tags say nothing.
        tags.load(exif)
    return tags.get(_ORIENTATION)


def _turned(pixels: Pixels, orientation: object) -> Pixels:
    """Pillow's `exif_transpose` also writes the other tags again, and fails on odd ones."""
    if orientation in (3, 4, 6, 7):
        pixels = pixels[::-1]
    if orientation in (2, 3, 7, 8):
        pixels = pixels[:, ::-1]
    return numpy.ascontiguousarray(pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels)


def _depth(image: Image, encoded: bytes) -> int:
    """The bits of a sample in the file, which Pillow's mode does not show."""
    if image.format == "PNG":
        return encoded[_PNG_DEPTH]
    if image.format == "TIFF":
        return int(numpy.max(image.getexif().get(_TIFF_DEPTHS, 1)))
    return 32 if image.mode == "F" else 16 if image.mode.startswith("I") else 8


def _wide_samples(image: Image, depth: int) -> Pixels | None:
    """The samples of a grey image, if they are wider than bytes."""
    if image.mode != "F" and not image.mode.startswith("I"):
        return None
    samples = numpy.array(image)
    is_signed = image.format == "TIFF" and image.mode == "I"
    return samples if is_signed or depth > 16 else samples.astype("uint16")


def _as_stored(image: Image, depth: int) -> Pixels:
    if (samples := _wide_samples(image, depth)) is not None:
        return samples
    if depth > 8:
        raise ValueError(
            f"Pillow keeps 8 of its {depth} bits a channel; for those, pass a flag of 1"
        )
    if image.mode not in ("L", "RGB", "RGBA"):
        is_clear = image.has_transparency_data
        image = image.convert("L" if image.mode == "1" else "RGBA" if is_clear else "RGB")
    return numpy.array(image)


def _as_bytes(image: Image, depth: int, channels: int) -> Pixels:
    if (samples := _wide_samples(image, depth)) is not None:  # Converting would clip them.
        if samples.dtype != "uint16":
            raise ValueError(
                f"its {samples.dtype} samples have no range to scale to bytes; to read them as "
                "they are, pass a flag of -1"
            )
        image = _pillow().fromarray((samples >> depth - 8).astype("uint8"))
    if "transparency" in image.info:
        image = image.convert("RGBA")
    wanted = "L" if channels == 1 else "RGB"
    return numpy.array(image if image.mode == wanted else image.convert(wanted))


def encode(pixels: Pixels, suffix: str, quality: int) -> bytes:
    """An image file. `quality` is up to 100 for JPEG, and the compression, up to 9, for PNG."""
    name = suffix.lstrip(".").lower()
    name = _FORMATS.get(name, name.upper())
    if pixels.dtype != "uint8" and (pixels.dtype != "uint16" or name == "JPEG"):
        pixels = numpy.rint(pixels).clip(0, 255).astype("uint8")
    options = {"compress_level": min(quality, 9)} if name == "PNG" else {"quality": quality}
    file, pillow = io.BytesIO(), _pillow()
    try:
        image = pillow.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
        image.save(file, name, **options)
    except (KeyError, OSError, TypeError, ValueError) as error:
        raise ArgumentError(f"cannot encode {pixels.shape} pixels as {suffix}: {error}") from None
    return file.getvalue()


def swap_red_and_blue(pixels: Pixels) -> Pixels:
    """Between RGB and OpenCV's BGR."""
    is_colour = pixels.ndim == 3 and pixels.shape[2] in (3, 4)
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if is_colour else pixels
