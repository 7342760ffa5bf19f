"""What `ImageRecordIter` does to each image, whose axes are height, width and colour."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy

from opgraft import ndarray as nd
from opgraft._arrays.host import adopted, values_of
from opgraft._core.errors import ArgumentError
from opgraft._operators.classic.vision.resampling import LINEAR, chosen_method

if TYPE_CHECKING:
    pass


@dataclass
class Augmentation:
    """What happens to each image, in the order of these fields."""

    resize: int = -1
    inter_method: int = LINEAR
    rotate: int = -1
    max_rotate_angle: int = 0
    max_shear_ratio: float = 0.0
    min_random_scale: float = 1.0
    max_random_scale: float = 1.0
    min_img_size: float = 0.0
    max_img_size: float = 1e10
    pad: int = 0
    fill_value: int = 255
    random_resized_crop: bool = False
    min_random_area: float = 1.0
    max_random_area: float = 1.0
    min_aspect_ratio: float | None = None
    max_aspect_ratio: float = 0.0
    min_crop_size: int = -1
    max_crop_size: int = -1
    rand_crop: bool = False
    brightness: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    random_h: int = 0
    random_s: int = 0
    random_l: int = 0
    pca_noise: float = 0.0
    mirror: bool = False
    rand_mirror: bool = False

    def __post_init__(self) -> None:
        if not (0 < self.min_crop_size <= self.max_crop_size or self._crop_sizes == (-1, -1)):
            raise ArgumentError("give both min_crop_size and max_crop_size, in order")

    @property
    def _crop_sizes(self) -> tuple[int, int]:
        return self.min_crop_size, self.max_crop_size

    @property
    def _aspects(self) -> tuple[float, float]:
        low, high = self.min_aspect_ratio, self.max_aspect_ratio
        return (1 - high, 1 + high) if low is None else (low, high)

    def __call__(
        self, pixels: numpy.ndarray, height: int, width: int, rng: numpy.random.Generator
    ) -> numpy.ndarray:
        if self.resize > 0:
            shorter = min(pixels.shape[:2])
            pixels = self._resized(pixels, *(n * self.resize // shorter for n in pixels.shape[:2]))
        pixels = self._warped(pixels, rng)
        if self.pad > 0:
            margins = (self.pad, self.pad), (self.pad, self.pad), (0, 0)
            pixels = numpy.pad(pixels, margins, constant_values=self.fill_value)
        pixels = self._cropped(pixels, height, width, rng)
        if any(amounts := (self.brightness, self.contrast, self.saturation)):
            pixels = values_of(nd.image.random_color_jitter(adopted(pixels), *amounts, 0))
        if any(limits := (self.random_h, self.random_l, self.random_s)) and pixels.shape[2] == 3:
            # The hue counts in steps of two degrees, and the others are bytes.
            pixels = shifted_in_hls(pixels, rng.uniform(-1, 1, 3) * limits / (180, 255, 255))
        if self.pca_noise:
            pixels = values_of(nd.image.random_lighting(adopted(pixels), self.pca_noise))
        is_mirrored = self.mirror or (self.rand_mirror and rng.random() < 0.5)
        return pixels[:, ::-1] if is_mirrored else pixels

    def _warped(self, pixels: numpy.ndarray, rng: numpy.random.Generator) -> numpy.ndarray:
        """Turned, sheared and stretched about its centre, on a canvas that follows the scale."""
        limit = self.max_rotate_angle
        angle = math.radians(self.rotate if self.rotate > 0 else _between(rng, -limit, limit))
        shear = _between(rng, -self.max_shear_ratio, self.max_shear_ratio)
        scale = _between(rng, self.min_random_scale, self.max_random_scale)
        aspect = 1 if self.random_resized_crop else _between(rng, *self._aspects)
        old = numpy.array(pixels.shape[:2])
        new = numpy.clip(old * scale, self.min_img_size, self.max_img_size).astype(int)
        if (angle, shear, scale, aspect) == (0, 0, 1, 1) and (old == new).all():
            return pixels
        from scipy.ndimage import affine_transform  # It is slow to import.

        cos, sin = math.cos(angle), math.sin(angle)
        stretch = numpy.diag([aspect, 1]) * 2 * scale / (1 + aspect)
        backward = numpy.linalg.inv([[1, 0], [shear, 1]] @ stretch @ [[cos, -sin], [sin, cos]])
        options = {"order": min(self.inter_method, 1), "mode": "grid-constant"}
        where = backward, old / 2 - backward @ new / 2, tuple(new)
        planes = (
            affine_transform(plane, *where, cval=self.fill_value, **options)
            for plane in pixels.transpose(2, 0, 1)
        )
        return numpy.dstack(list(planes))

    def _cropped(
        self, pixels: numpy.ndarray, height: int, width: int, rng: numpy.random.Generator
    ) -> numpy.ndarray:
        for _ in range(10 if self.random_resized_crop else 0):
            share = rng.uniform(self.min_random_area, self.max_random_area)
            area, aspect = share * math.prod(pixels.shape[:2]), rng.uniform(*self._aspects)
            sides = rng.permutation([round(math.sqrt(area * r)) for r in (aspect, 1 / aspect)])
            if (sides > 0).all() and (sides <= pixels.shape[:2]).all():
                return self._resized(_part_of(pixels, sides[0], sides[1], rng), height, width)
        if self.max_crop_size > 0 and not self.random_resized_crop:
            if min(pixels.shape[:2]) < self.max_crop_size:
                raise ArgumentError(f"an image of {pixels.shape} is smaller than max_crop_size")
            side = int(rng.integers(*self._crop_sizes, endpoint=True))
            square = _part_of(pixels, side, side, rng if self.rand_crop else None)
            return self._resized(square, height, width)
        for axis, length in enumerate((height, width)):
            if (short := pixels.shape[axis]) < length:
                pixels = self._resized(pixels, *(n * length // short for n in pixels.shape[:2]))
        return _part_of(pixels, height, width, rng if self.rand_crop else None)

    def _resized(self, pixels: numpy.ndarray, height: int, width: int) -> numpy.ndarray:
        return resized(pixels, self.inter_method, height, width)


def resized(pixels: numpy.ndarray, inter_method: int, height: int, width: int) -> numpy.ndarray:
    method = chosen_method(inter_method, (*pixels.shape[:2], height, width))
    return values_of(nd.image.resize(adopted(pixels), (width, height), interp=method))


def _between(rng: numpy.random.Generator, low: float, high: float) -> float:
    return low if low == high else rng.uniform(low, high)


def shifted_in_hls(pixels: numpy.ndarray, shifts: Sequence[float] | numpy.ndarray) -> numpy.ndarray:
    """With these added to its hue, lightness and saturation, which all run from 0 to 1."""
    rgb = pixels / 255
    top, spread = rgb.max(2), numpy.ptp(rgb, axis=2)
    light, divisor = top - spread / 2, numpy.where(spread, spread, 1)
    saturation = spread / numpy.maximum(1 - abs(2 * light - 1), divisor)
    red, green, blue = rgb.transpose(2, 0, 1) / divisor
    sixths = numpy.choose(rgb.argmax(2), [green - blue, blue - red + 2, red - green + 4])
    light, saturation = (light + shifts[1]).clip(0, 1), (saturation + shifts[2]).clip(0, 1)
    twelfths = ((2 * sixths + 12 * shifts[0])[..., None] + (0, 8, 4)) % 12
    swing = numpy.minimum(twelfths - 3, 9 - twelfths).clip(-1, 1)
    reach = saturation * numpy.minimum(light, 1 - light)
    return numpy.rint(255 * (light[..., None] - reach[..., None] * swing)).astype("uint8")


def _part_of(
    pixels: numpy.ndarray, height: int, width: int, rng: numpy.random.Generator | None
) -> numpy.ndarray:
    """A random part, or without `rng` the middle."""
    slack = numpy.subtract(pixels.shape[:2], (height, width))
    top, left = slack // 2 if rng is None else rng.integers(slack + 1)
    return pixels[top : top + height, left : left + width]
