"""Batches of images from a record file, with boxes that follow their augmentation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy

from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._formats import pictures
from opgraft.io._augmentation import resized, shifted_in_hls
from opgraft.io._base import DataDesc
from opgraft.io._images import ImageRecordIter

_PREAMBLE = 4  # The image's channels, height and width, and the length of the label.
_BOX = slice(1, 5)  # Of an object: left, top, right and bottom, as fractions of the image.


@dataclass
class _BoxAugmentation:
    """What happens to each image and its objects, in the order of these fields."""

    resize: int = -1
    inter_method: int = 1
    max_random_hue: int = 0
    random_hue_prob: float = 0.0
    max_random_saturation: int = 0
    random_saturation_prob: float = 0.0
    max_random_illumination: int = 0
    random_illumination_prob: float = 0.0
    max_random_contrast: float = 0.0
    random_contrast_prob: float = 0.0
    rand_mirror_prob: float = 0.0
    rand_pad_prob: float = 0.0
    max_pad_scale: float = 1.0
    fill_value: int = 127
    rand_crop_prob: float = 0.0
    num_crop_sampler: int = 1  # Each of the next eleven has one number, or one for each sampler.
    min_crop_scales: Any = 0.0
    max_crop_scales: Any = 1.0
    min_crop_aspect_ratios: Any = 1.0
    max_crop_aspect_ratios: Any = 1.0
    min_crop_overlaps: Any = 0.0
    max_crop_overlaps: Any = 1.0
    min_crop_sample_coverages: Any = 0.0
    max_crop_sample_coverages: Any = 1.0
    min_crop_object_coverages: Any = 0.0
    max_crop_object_coverages: Any = 1.0
    max_crop_trials: Any = 25
    crop_emit_mode: str = "center"
    emit_overlap_thresh: float = 0.3
    resize_mode: str = "force"

    def __post_init__(self) -> None:
        if self.resize_mode not in ("force", "fit", "shrink"):
            raise ArgumentError(f"resize_mode is force, fit or shrink, not {self.resize_mode!r}")
        if self.crop_emit_mode not in ("center", "overlap"):
            raise ArgumentError(f"crop_emit_mode is center or overlap, not {self.crop_emit_mode!r}")
        for name, value in vars(self).items():
            if name.startswith(("min_crop", "max_crop")):
                if numpy.size(value) not in (1, self.num_crop_sampler):
                    raise ArgumentError(f"{name} needs one number, or one for each crop sampler")
                setattr(self, name, numpy.resize(value, self.num_crop_sampler))

    def __call__(
        self,
        pixels: numpy.ndarray,
        objects: numpy.ndarray,
        size: Sequence[int],
        rng: numpy.random.Generator,
    ) -> tuple[numpy.ndarray, numpy.ndarray]:
        if self.resize > 0:
            sides = (n * self.resize // min(pixels.shape[:2]) for n in pixels.shape[:2])
            pixels = resized(pixels, self.inter_method, list(sides), rng)
        pixels = self._recoloured(pixels, rng)
        if rng.random() < self.rand_mirror_prob:
            pixels, objects[:, [1, 3]] = pixels[:, ::-1], 1 - objects[:, [3, 1]]
        if rng.random() < self.rand_pad_prob:
            pixels, objects = self._padded(pixels, objects, rng)
        if rng.random() < self.rand_crop_prob:
            pixels, objects = self._cropped(pixels, objects, rng)
        if self.resize_mode != "force":
            ratio = min(numpy.divide(size, pixels.shape[:2]))
            ratio = min(ratio, 1) if self.resize_mode == "shrink" else ratio
            size = [max(int(n * ratio + 1e-6), 1) for n in pixels.shape[:2]]
        return resized(pixels, self.inter_method, size, rng), objects

    def _recoloured(self, pixels: numpy.ndarray, rng: numpy.random.Generator) -> numpy.ndarray:
        def drawn(name: str) -> float:
            is_on = rng.random() < getattr(self, f"random_{name}_prob")
            return is_on * rng.uniform(-1, 1) * getattr(self, f"max_random_{name}")

        shifts = drawn("hue") / 180, drawn("illumination") / 255, drawn("saturation") / 255
        if any(shifts) and pixels.shape[2] == 3:
            pixels = shifted_in_hls(pixels, shifts)
        gain = 1 + drawn("contrast")
        return pixels if gain == 1 else numpy.rint(pixels * gain).clip(0, 255).astype("uint8")

    def _padded(
        self, pixels: numpy.ndarray, objects: numpy.ndarray, rng: numpy.random.Generator
    ) -> tuple[numpy.ndarray, numpy.ndarray]:
        old = numpy.array(pixels.shape[:2])
        extra = (old * (rng.uniform(1, max(self.max_pad_scale, 1)) - 1)).astype(int)
        before = rng.integers(extra + 1)
        margins = *zip(before, extra - before, strict=True), (0, 0)
        frame = _frame(-before, old + extra, old)
        return numpy.pad(pixels, margins, constant_values=self.fill_value), _within(objects, frame)

    def _cropped(
        self, pixels: numpy.ndarray, objects: numpy.ndarray, rng: numpy.random.Generator
    ) -> tuple[numpy.ndarray, numpy.ndarray]:
        """The first crop that suits its sampler and keeps an object; or else all of the image."""
        whole = numpy.array(pixels.shape[:2])
        for sampler in rng.permutation(self.num_crop_sampler):
            for _ in range(self.max_crop_trials[sampler]):
                scale = rng.uniform(*self._limits("scales", sampler))
                aspect = rng.uniform(*self._limits("aspect_ratios", sampler)) * whole[0] / whole[1]
                size = (whole * scale * math.sqrt(aspect) ** numpy.array([-1, 1])).astype(int)
                if (size < 1).any() or (size > whole).any():
                    continue
                top, left = corner = rng.integers(whole - size + 1)
                frame = _frame(corner, size, whole)
                if not len(objects) or len(kept := self._kept(objects, frame, sampler)):
                    part = pixels[top : top + size[0], left : left + size[1]]
                    return part, _within(kept if len(objects) else objects, frame)
        return pixels, objects

    def _kept(self, objects: numpy.ndarray, frame: numpy.ndarray, sampler: int) -> numpy.ndarray:
        """The objects in a crop; none unless one of them meets all the sampler's limits."""
        boxes = objects[:, _BOX]
        shared = _area(boxes.clip(numpy.tile(frame[:2], 2), numpy.tile(frame[2:], 2)))
        coverage = shared / numpy.maximum(_area(boxes), 1e-12)
        measures = {
            "overlaps": shared / (_area(frame) + _area(boxes) - shared),
            "sample_coverages": shared / _area(frame),
            "object_coverages": coverage,
        }
        suits = [x == x.clip(*self._limits(name, sampler)) for name, x in measures.items()]
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        is_centred = ((frame[:2] <= centres) & (centres < frame[2:])).all(1)
        stays = (
            is_centred if self.crop_emit_mode == "center" else coverage > self.emit_overlap_thresh
        )
        return objects[stays & numpy.all(suits, 0).any()]

    def _limits(self, name: str, sampler: int) -> tuple[float, float]:
        low, high = (getattr(self, f"{end}_crop_{name}")[sampler] for end in ("min", "max"))
        return low, high


def _frame(corner: numpy.ndarray, size: numpy.ndarray, whole: numpy.ndarray) -> numpy.ndarray:
    """The box of a part of an image, from rows and columns."""
    return numpy.concatenate([(corner / whole)[::-1], ((corner + size) / whole)[::-1]])


def _area(boxes: numpy.ndarray) -> numpy.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)


def _within(objects: numpy.ndarray, frame: numpy.ndarray) -> numpy.ndarray:
    origin, extent = numpy.tile(frame[:2], 2), numpy.tile(frame[2:] - frame[:2], 2)
    objects[:, _BOX] = ((objects[:, _BOX] - origin) / extent).clip(0, 1)
    return objects


class ImageDetRecordIter(ImageRecordIter):
    """Batches for detection. A record's label is a header, then a row for each object.

    The header starts with its own length and that of a row, and a row with a class and a box. In a
    batch each label follows the image's three lengths and its own, and is padded to the longest.
    """

    def __init__(
        self,
        *,
        label_width: int = -1,
        label_pad_width: int = 0,
        label_pad_value: float = -1.0,
        **options: Any,
    ) -> None:
        if options.get("mean_img"):
            raise UnsupportedError("ImageDetRecordIter does not provide mean_img")
        own = options.keys() & {field.name for field in fields(_BoxAugmentation)}
        self._augment_both = _BoxAugmentation(**{name: options.pop(name) for name in own})
        others = {k: x for k, x in options.items() if x or not k.startswith("std_")}
        super().__init__(label_width=label_width, **others)
        if vars(self._augment) != vars(type(self._augment)()):
            raise ArgumentError("that augmentation is ImageRecordIter's; it would not move boxes")
        lengths = {self._record(key)[1].size for key in range(len(self._records))}
        if label_width > 0 and lengths - {label_width}:
            raise ArgumentError(f"label_width is {label_width}, but labels have {sorted(lengths)}")
        longest = max(lengths, default=0)
        if 0 < label_pad_width < longest:
            raise ArgumentError(f"label_pad_width is {label_pad_width}, but a label has {longest}")
        self._blank = numpy.full(_PREAMBLE + max(label_pad_width, longest), label_pad_value, "f")
        name = self.provide_label[0].name
        self.provide_label = [DataDesc(name, (self.batch_size, self._blank.size))]

    def _example(
        self, key: int, rng: numpy.random.Generator
    ) -> tuple[numpy.ndarray, numpy.ndarray, int]:
        encoded, label, number = self._record(key)
        start, width = map(int, label[:2]) if label.size >= 2 else (0, 0)
        if not 2 <= start <= label.size or width < _BOX.stop or (label.size - start) % width:
            raise ArgumentError(f"record {number} has no header and rows of objects, but {label}")
        _, channels, *size = self.provide_data[0].shape
        objects = label[start:].reshape(-1, width).astype(float)
        pixels = pictures.decode(encoded, channels, upright=True)
        pixels, objects = self._augment_both(pixels, objects, size, rng)
        rows, columns = pixels.shape[:2]
        canvas = numpy.tile(self._mean, (*size, 1))  # What the image leaves free becomes zero.
        canvas[:rows, :columns] = pixels
        used = [channels, rows, columns, start + objects.size, *label[:start], *objects.flat]
        return canvas, numpy.concatenate([used, self._blank[len(used) :]]), number
