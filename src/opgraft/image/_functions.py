"""Reading, resizing and cropping. An image is (height, width, channels); a size is (width, height).

Random choices come from Python's `random`, as in MXNet.
"""

from __future__ import annotations

import math
import numbers
import os
import random
from collections.abc import Sequence

import numpy
from numpy.typing import ArrayLike

from opgraft import ndarray as nd
from opgraft._arrays.host import adopted, values_of
from opgraft._core.errors import ArgumentError, KindError, WrongInputError
from opgraft._formats import pictures
from opgraft._formats.files import FormatError, Path, reading
from opgraft._interface.base_array import BaseArray
from opgraft._operators.classic.vision.resampling import CUBIC, LINEAR, chosen_method, scale_down

Size = Sequence[int]
Range = float | Sequence[float]  # Its two ends, or one number.
Box = tuple[int, int, int, int]  # Left, top, width and height.

_BORDERS = {0: "constant", 1: "edge", 2: "symmetric", 3: "wrap", 4: "reflect"}  # OpenCV's codes.


def _into(out: BaseArray | None, result: BaseArray) -> BaseArray:
    return result if out is None else result.copyto(out)


def _like(src: BaseArray, values: numpy.ndarray) -> BaseArray:
    """NumPy values in the class of `src`."""
    array = nd.array(values, dtype=values.dtype)
    return array.as_np_ndarray() if getattr(src, "_is_numpy", False) else array


def imdecode(
    buf: bytes | bytearray | ArrayLike,
    flag: int = 1,
    to_rgb: bool = True,
    out: BaseArray | None = None,
) -> BaseArray:
    """The uint8 image in a file's bytes: grey if `flag` is 0, else RGB, or without `to_rgb` BGR.

    As in MXNet, an EXIF orientation is ignored.
    """
    if isinstance(buf, str):
        raise WrongInputError("imdecode takes a file's bytes; open it with 'rb', or use imread")
    encoded = buf if isinstance(buf, bytes | bytearray) else values_of(buf).astype("uint8")
    pixels = pictures.decode(bytes(encoded), pictures.channels_for(flag))
    return _into(out, adopted(pixels if to_rgb else pictures.swap_red_and_blue(pixels)))


def imread(
    filename: Path, flag: int = 1, to_rgb: bool = True, out: BaseArray | None = None
) -> BaseArray:
    """`imdecode` for a file."""
    with reading(os.fspath(filename)) as file:
        try:
            return imdecode(file.read(), flag, to_rgb, out)
        except ArgumentError as error:
            raise FormatError(str(error)) from None


def imresize(
    src: BaseArray, w: int, h: int, interp: int = LINEAR, out: BaseArray | None = None
) -> BaseArray:
    """`src` resized. `interp` is 0 (nearest), 1 (linear), 2 (cubic), 3 (area), 4 (Lanczos)."""
    method = chosen_method(interp, (*src.shape[:2], h, w))
    return _into(out, nd.image.resize(src, (int(w), int(h)), interp=method))


def resize_short(src: BaseArray, size: int, interp: int = CUBIC) -> BaseArray:
    """`src` resized so that its shorter side is `size`."""
    height, width = src.shape[:2]
    shorter = min(height, width)
    return imresize(src, size * width // shorter, size * height // shorter, interp)


def copyMakeBorder(
    src: BaseArray,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: int = 0,
    value: float = 0,
    values: Sequence[float] = (),
    out: BaseArray | None = None,
) -> BaseArray:
    """`src` with margins of a `value`, of `values` by channel, or of one of OpenCV's `type`s."""
    if type not in _BORDERS or min(top, bot, left, right) < 0:
        raise ArgumentError("type must be from 0 to 4, and no margin can be negative")
    pixels, mode = values_of(src), _BORDERS[type]
    (height, width, channels), margins = pixels.shape, ((top, bot), (left, right), (0, 0))
    padded = numpy.pad(pixels, margins, mode)  # type: ignore[call-overload]
    if mode == "constant":
        padded[...] = [*values, *[0] * channels][:channels] if len(values) else value
        padded[top : top + height, left : left + width] = pixels
    return _into(out, _like(src, padded))


def fixed_crop(
    src: BaseArray, x0: int, y0: int, w: int, h: int, size: Size | None = None, interp: int = CUBIC
) -> BaseArray:
    """The box of `w` by `h` at (`x0`, `y0`), resized to `size` if that is given."""
    part = src[int(y0) : int(y0 + h), int(x0) : int(x0 + w)].copy()
    return (
        part if size is None or (w, h) == tuple(size) else imresize(part, size[0], size[1], interp)
    )


def _cropped(src: BaseArray, box: Box, size: Size, interp: int) -> tuple[BaseArray, Box]:
    return fixed_crop(src, *box, size, interp), box


def _random_box(src: BaseArray, width: int, height: int) -> Box:
    left = random.randint(0, src.shape[1] - width)
    return left, random.randint(0, src.shape[0] - height), width, height


def random_crop(src: BaseArray, size: Size, interp: int = CUBIC) -> tuple[BaseArray, Box]:
    """A random part of `size`, enlarged if `src` is smaller, and its box."""
    return _cropped(src, _random_box(src, *scale_down(src.shape[1::-1], size)), size, interp)


def center_crop(src: BaseArray, size: Size, interp: int = CUBIC) -> tuple[BaseArray, Box]:
    """The middle part of `size`, enlarged if `src` is smaller, and its box."""
    width, height = scale_down(src.shape[1::-1], size)
    box = (src.shape[1] - width) // 2, (src.shape[0] - height) // 2, width, height
    return _cropped(src, box, size, interp)


def random_size_crop(
    src: BaseArray,
    size: Size,
    area: Range,
    ratio: Sequence[float],
    interp: int = CUBIC,
    *,
    min_area: float | None = None,
) -> tuple[BaseArray, Box]:
    """A part with a random share of the area and aspect ratio, resized to `size`, and its box.

    `area` is a range, or its lower end. If ten tries find no such part, it is the middle.
    """
    area = area if min_area is None else min_area
    ends = numpy.asarray(area).tolist()
    least, most = ends if isinstance(ends, list) else (ends, 1.0)
    for _ in range(10):
        pixels = random.uniform(least, most) * src.shape[0] * src.shape[1]
        aspect = math.exp(random.uniform(math.log(ratio[0]), math.log(ratio[1])))
        width, height = round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
        if 0 < width <= src.shape[1] and 0 < height <= src.shape[0]:
            return _cropped(src, _random_box(src, width, height), size, interp)
    return center_crop(src, size, interp)


def color_normalize(
    src: BaseArray, mean: ArrayLike | None, std: ArrayLike | None = None
) -> BaseArray:
    """`(src - mean) / std`, where either may be None."""
    if numpy.dtype(src.dtype).kind != "f":
        src = src.astype("float32")
    centred = src if mean is None else src - mean
    return centred if std is None else centred / std


def imrotate(
    src: BaseArray, rotation_degrees: ArrayLike, zoom_in: bool = False, zoom_out: bool = False
) -> BaseArray:
    """A float32 image shaped (channels, height, width), or a batch with an angle for each, rotated.

    `zoom_in` leaves no empty corners, and `zoom_out` keeps the whole image.
    """
    if zoom_in and zoom_out:
        raise ArgumentError("give zoom_in or zoom_out, not both")
    if src.dtype != numpy.float32:
        raise KindError("only float32 images can be rotated; convert them first, as ToTensor does")
    if src.ndim not in (3, 4):
        raise ArgumentError(f"give one image, with 3 axes, or a batch, with 4, not {src.shape}")
    if src.ndim == 3:
        if not isinstance(rotation_degrees, numbers.Real):
            raise KindError("one image needs one number as its angle")
        return imrotate(src[None], rotation_degrees, zoom_in, zoom_out)[0]
    count, _, height, width = src.shape
    angles = numpy.radians(values_of(rotation_degrees).astype("float64"))
    if angles.ndim and angles.size != count:
        raise ArgumentError(f"there are {angles.size} angles for {count} images")
    angles = numpy.broadcast_to(angles.reshape(-1, 1, 1), (count, 1, 1))
    cos, sin = numpy.cos(angles), numpy.sin(angles)
    growth = abs(cos) + abs(sin) * max(width / height, height / width)
    zoom = growth if zoom_out else 1 / growth if zoom_in else 1
    half_height, half_width = (height - 1) / 2, (width - 1) / 2
    y, x = numpy.arange(height)[:, None] - half_height, numpy.arange(width) - half_width
    across, down = (x * cos - y * sin) / (half_width or 1), (x * sin + y * cos) / (half_height or 1)
    return nd.BilinearSampler(src, nd.array(numpy.stack([across * zoom, down * zoom], axis=1)))


def random_rotate(
    src: BaseArray, angle_limits: Sequence[float], zoom_in: bool = False, zoom_out: bool = False
) -> BaseArray:
    """`imrotate` by a random angle for each image."""
    low, high = angle_limits
    angles = numpy.random.uniform(low, high, None if src.ndim == 3 else src.shape[0])
    return imrotate(src, angles, zoom_in, zoom_out)
