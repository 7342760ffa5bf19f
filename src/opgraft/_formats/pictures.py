"""Image files, through Pillow. Pixels are (height, width, channels), in RGB order."""

from __future__ import annotations

import io
from typing import Any

import numpy

from opgraft._core.errors import ArgumentError, MXNetError

Pixels = numpy.ndarray[Any, Any]
_FORMATS = {"jpg": "JPEG", "tif": "TIFF"}  # Where Pillow's name is not the suffix.


class MissingPillowError(MXNetError, ImportError):
    """The extra `image` is not installed."""


def _pillow() -> Any:
    try:
        from PIL import Image, ImageOps  # noqa: F401
    except ImportError:
        raise MissingPillowError(
            "image files need Pillow; install it with: pip install 'opgraft[image]'"
        ) from None
    return Image


def decode(encoded: bytes, channels: int | None) -> Pixels:
    """An image with 1 or 3 channels, turned upright; with None, just as it is stored."""
    pillow = _pillow()
    from PIL import ImageOps

    try:
        image = pillow.open(io.BytesIO(encoded))
        if channels == 1:
            image.draft("L", None)  # A JPEG holds its own grey, as its first component.
        if channels is not None:
            image = ImageOps.exif_transpose(image)
            if image.mode.startswith("I"):  # Converting would clip 16 bits, not scale them.
                image = pillow.fromarray((numpy.asarray(image) >> 8).astype("uint8"))
            image = image.convert("RGBA") if "transparency" in image.info else image
            image = image.convert("L" if channels == 1 else "RGB")
        elif image.mode not in ("L", "RGB", "RGBA", "I;16"):
            is_clear = image.has_transparency_data
            image = image.convert("L" if image.mode == "1" else "RGBA" if is_clear else "RGB")
        return numpy.atleast_3d(numpy.array(image))
    except pillow.UnidentifiedImageError:
        raise ArgumentError(f"this is not an image: it starts with {encoded[:16]!r}") from None
    except (OSError, SyntaxError, ValueError, pillow.DecompressionBombError) as error:
        raise ArgumentError(f"cannot decode the image: {error}") from None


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
