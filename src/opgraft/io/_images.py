"""Batches of augmented images from a record file."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy

from opgraft import ndarray as nd
from opgraft import recordio
from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._formats import pictures
from opgraft._formats.files import Path
from opgraft._formats.records import read_image_list
from opgraft._frontend.classic.resampling import LINEAR, chosen_method
from opgraft._frontend.host import adopted, values_of
from opgraft.io._base import BatchIter, DataBatch, DataDesc
from opgraft.io._files import _TUNING, _part

_IMAGE_TUNING = {"preprocess_threads", "verbose", "shuffle_chunk_size", "shuffle_chunk_seed"}
# The augmentations that are not provided, and the values that turn them off.
_ABSENT = {
    "max_rotate_angle": 0, "max_shear_ratio": 0, "max_random_scale": 1, "min_random_scale": 1,
    "max_crop_size": -1, "min_crop_size": -1, "max_img_size": 1e10, "min_img_size": 0,
    "random_h": 0, "random_s": 0, "random_l": 0, "rotate": -1, "mean_img": "",
    "max_random_contrast": 0, "max_random_illumination": 0,
}  # fmt: skip


@dataclass
class _Augmentation:
    """What happens to each image, in the order of these fields."""

    resize: int = -1
    inter_method: int = LINEAR
    pad: int = 0
    fill_value: int = 255
    random_resized_crop: bool = False
    min_random_area: float = 1.0
    max_random_area: float = 1.0
    min_aspect_ratio: float | None = None
    max_aspect_ratio: float = 0.0
    rand_crop: bool = False
    brightness: float = 0.0
    contrast: float = 0.0
    saturation: float = 0.0
    pca_noise: float = 0.0
    mirror: bool = False
    rand_mirror: bool = False

    def __post_init__(self) -> None:
        if self._aspects != (1, 1) and not self.random_resized_crop:
            raise UnsupportedError("an aspect ratio is provided only with random_resized_crop")

    @property
    def _aspects(self) -> tuple[float, float]:
        low, high = self.min_aspect_ratio, self.max_aspect_ratio
        return (1 - high, 1 + high) if low is None else (low, high)

    def __call__(self, pixels: Any, height: int, width: int, rng: Any) -> Any:
        if self.resize > 0:
            shorter = min(pixels.shape[:2])
            pixels = self._resized(pixels, *(n * self.resize // shorter for n in pixels.shape[:2]))
        if self.pad > 0:
            margins = (self.pad, self.pad), (self.pad, self.pad), (0, 0)
            pixels = numpy.pad(pixels, margins, constant_values=self.fill_value)
        pixels = self._cropped(pixels, height, width, rng)
        if self.brightness or self.contrast or self.saturation or self.pca_noise:
            amounts = self.brightness, self.contrast, self.saturation
            varied = nd.image.random_color_jitter(adopted(pixels), *amounts, 0)
            pixels = values_of(nd.image.random_lighting(varied, self.pca_noise))
        is_mirrored = self.mirror or (self.rand_mirror and rng.random() < 0.5)
        return pixels[:, ::-1] if is_mirrored else pixels

    def _cropped(self, pixels: Any, height: int, width: int, rng: Any) -> Any:
        for _ in range(10 if self.random_resized_crop else 0):
            share = rng.uniform(self.min_random_area, self.max_random_area)
            area, aspect = share * math.prod(pixels.shape[:2]), rng.uniform(*self._aspects)
            sides = rng.permutation([round(math.sqrt(area * r)) for r in (aspect, 1 / aspect)])
            if (sides > 0).all() and (sides <= pixels.shape[:2]).all():
                return self._resized(_part_of(pixels, sides[0], sides[1], rng), height, width)
        for axis, length in enumerate((height, width)):
            if (short := pixels.shape[axis]) < length:
                pixels = self._resized(pixels, *(n * length // short for n in pixels.shape[:2]))
        return _part_of(pixels, height, width, rng if self.rand_crop else None)

    def _resized(self, pixels: Any, height: int, width: int) -> Any:
        method = chosen_method(self.inter_method, (*pixels.shape[:2], height, width))
        return values_of(nd.image.resize(adopted(pixels), (width, height), interp=method))


def _part_of(pixels: Any, height: int, width: int, rng: Any) -> Any:
    """A random part, or without `rng` the middle."""
    slack = numpy.subtract(pixels.shape[:2], (height, width))
    top, left = slack // 2 if rng is None else rng.integers(slack + 1)
    return pixels[top : top + height, left : left + width]


class ImageRecordIter(BatchIter):
    """Batches of `data_shape`, (channels, height, width), decoded in the caller's thread.

    An augmented pixel becomes `(value - mean) * scale / std`, by `mean_r`, `std_r` and the like.
    The last batch is filled from the start; with `round_batch` the next epoch skips that.
    """

    def __init__(
        self,
        *,
        path_imgrec: Path,
        data_shape: Sequence[int],
        batch_size: int,
        path_imgidx: Path | None = None,
        path_imglist: Path | None = None,
        label_width: int = 1,
        shuffle: bool = False,
        seed: int = 0,
        seed_aug: int | None = None,
        num_parts: int = 1,
        part_index: int = 0,
        round_batch: bool = True,
        scale: float = 1.0,
        dtype: Any = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        **options: Any,
    ) -> None:
        super().__init__(int(batch_size))
        if len(data_shape) != 3 or data_shape[0] not in (1, 3) or self.batch_size < 1:
            raise ArgumentError("data_shape must be (1 or 3, height, width), batch_size positive")
        self._mean, std = (
            numpy.array([options.pop(f"{name}_{c}", usual) for c in "rgba"][: data_shape[0]], "f")
            for name, usual in (("mean", 0), ("std", 1))
        )
        known = options.keys() & {field.name for field in fields(_Augmentation)}
        self._augment = _Augmentation(**{name: options.pop(name) for name in known})
        for name in sorted(options.keys() - _TUNING - _IMAGE_TUNING):
            if name not in _ABSENT or options[name] != _ABSENT[name]:
                raise UnsupportedError(f"ImageRecordIter does not provide {name}={options[name]!r}")
        self._records = recordio._indexed(path_imgrec, path_imgidx)
        self._labels = read_image_list(path_imglist) if path_imglist else None
        self._keys = self._records.keys[_part(len(self._records.keys), num_parts, part_index)]
        self._scale, self._label_width = scale / std, label_width
        self._shuffle, self._round_batch, self._seed_aug = shuffle, round_batch, seed_aug
        self._rng, self._position = numpy.random.default_rng(seed), 0
        labels = (self.batch_size, label_width) if label_width > 1 else (self.batch_size,)
        kind = numpy.dtype(dtype or "float32").type
        self.provide_data = [DataDesc(data_name, (self.batch_size, *data_shape), kind)]
        self.provide_label = [DataDesc(label_name, labels)]
        self.reset()

    def reset(self) -> None:
        excess = self._position - len(self._keys)
        self._position = excess % len(self._keys) if self._round_batch and excess > 0 else 0
        if self._shuffle:  # Those that filled the last batch stay where they will be skipped.
            self._keys[self._position :] = self._rng.permutation(self._keys[self._position :])

    def iter_next(self) -> bool:
        start, count = self._position, len(self._keys)
        if start >= count:
            return False
        self._position += self.batch_size
        examples = (self._example(self._keys[n % count]) for n in range(start, self._position))
        pixels, labels, ids = map(numpy.array, zip(*examples, strict=True))
        dtype = numpy.dtype(self.provide_data[0].dtype)
        values = (pixels - self._mean) * self._scale
        if dtype.kind != "f":
            values = values.clip(numpy.iinfo(dtype).min, numpy.iinfo(dtype).max)
        data = adopted(values.transpose(0, 3, 1, 2).astype(dtype, "C"))
        label = adopted(labels.astype("float32").reshape(self.provide_label[0].shape))
        self.current_batch = DataBatch([data], [label], max(self._position - count, 0), ids)
        return True

    def _example(self, key: int) -> tuple[Any, Any, int]:
        header, encoded = recordio.unpack(self._records.read_idx(key))
        label = numpy.ravel(header.label if self._labels is None else self._labels[header.id][0])
        if label.size != self._label_width:
            raise ArgumentError(f"label_width is {self._label_width}, but a label is {label}")
        _, channels, height, width = self.provide_data[0].shape
        rng = (
            self._rng if self._seed_aug is None else numpy.random.default_rng([self._seed_aug, key])
        )
        return (
            self._augment(pictures.decode(encoded, channels), height, width, rng),
            label,
            header.id,
        )

    def getdata(self) -> Any:
        return self.current_batch.data[0]

    def getlabel(self) -> Any:
        return self.current_batch.label[0]
