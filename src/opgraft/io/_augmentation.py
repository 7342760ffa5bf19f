"""What `ImageRecordIter` does to each image, whose axes are height, width and colour."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy

from opgraft._core.errors import ArgumentError
from opgraft._operators.classic.vision import pixels as colours
from opgraft._operators.classic.vision.resampling import (
    AT_RANDOM,
    LANCZOS,
    LINEAR,
    chosen_method,
    require_resizable,
    taps,
)

_JITTERS = colours.with_brightness, colours.with_contrast, colours.with_saturation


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
        self,
        pixels: numpy.ndarray,
        size: Sequence[int],
        rng: numpy.random.Generator,
        mean: numpy.ndarray | None = None,
    ) -> numpy.ndarray:
        """As in MXNet, a `mean` image is taken off before the result is mirrored."""
        if self.resize > 0:
            shorter = min(pixels.shape[:2])
            pixels = resized(
                pixels,
                self.inter_method,
                [n * self.resize // shorter for n in pixels.shape[:2]],
                rng,
            )
        pixels = self._warped(pixels, rng)
        if self.pad > 0:
            margins = (self.pad, self.pad), (self.pad, self.pad), (0, 0)
            pixels = numpy.pad(pixels, margins, constant_values=self.fill_value)
        pixels = self._cropped(pixels, size[0], size[1], rng)
        amounts = self.brightness, self.contrast, self.saturation
        pixels = pixels.astype("float32") if any(amounts) else pixels
        for number in rng.permutation(len(amounts)):
            if (amount := amounts[number]) > 0:
                factor = numpy.float32(rng.uniform(1 - amount, 1 + amount))
                pixels = _as_bytes_would(_JITTERS[number](pixels, factor))
        if any(limits := (self.random_h, self.random_l, self.random_s)) and pixels.shape[2] == 3:
            # The hue counts in steps of two degrees, and the others are bytes.
            pixels = shifted_in_hls(pixels, rng.uniform(-1, 1, 3) * limits / (180, 255, 255))
        if self.pca_noise:
            colour = colours.COMPONENTS @ rng.normal(0, self.pca_noise, 3)
            pixels = _as_bytes_would(
                colours.shifted(pixels.astype("f", copy=False), colour.astype("f"))
            )
        if mean is not None:
            pixels = pixels - mean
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
                return resized(
                    _part_of(pixels, sides[0], sides[1], rng),
                    self.inter_method,
                    (height, width),
                    rng,
                )
        if self.max_crop_size > 0 and not self.random_resized_crop:
            if min(pixels.shape[:2]) < self.max_crop_size:
                raise ArgumentError(f"an image of {pixels.shape} is smaller than max_crop_size")
            side = int(rng.integers(*self._crop_sizes, endpoint=True))
            square = _part_of(pixels, side, side, rng if self.rand_crop else None)
            return resized(square, self.inter_method, (height, width), rng)
        for axis, length in enumerate((height, width)):
            if (short := pixels.shape[axis]) < length:
                enough = [n * length // short for n in pixels.shape[:2]]
                pixels = resized(pixels, self.inter_method, enough, rng)
        return _part_of(pixels, height, width, rng if self.rand_crop else None)


def resized(
    pixels: numpy.ndarray, inter_method: int, size: Sequence[int], rng: numpy.random.Generator
) -> numpy.ndarray:
    """As `nd.image.resize`. In each row the colours lie apart, for NumPy's loops to be long."""
    (height, width, channels), new = pixels.shape, (int(size[0]), int(size[1]))
    is_random = inter_method == AT_RANDOM
    method = (
        int(rng.integers(LANCZOS + 1))
        if is_random
        else chosen_method(inter_method, (height, width, *new))
    )
    require_resizable((height, width), new, method)
    shrinks = height >= new[0] and width >= new[1]
    positions, weights = taps(height, new[0], method, shrinks)
    rows = _weighted((pixels[each].reshape(new[0], -1) for each in positions), weights[..., None])
    positions, weights = taps(width, new[1], method, shrinks)
    planes = numpy.arange(channels)[:, None] + channels * positions[:, None]
    total = _weighted((rows.take(each, 1, mode="clip") for each in planes), weights)
    return numpy.rint(total, total).clip(0, 255, total).astype("uint8").transpose(0, 2, 1)


def _weighted(parts: Iterator[numpy.ndarray], weights: numpy.ndarray) -> numpy.ndarray:
    terms = map(numpy.multiply, parts, weights.astype("float32"))
    return functools.reduce(operator.iadd, terms)


def _as_bytes_would(values: numpy.ndarray) -> numpy.ndarray:
    """Clipped and truncated in place, as `nd.image` has it, but still floats for the next step."""
    values += 1e-3
    return numpy.floor(values.clip(0, 255, values), values)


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
