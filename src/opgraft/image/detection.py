"""Augmenting images together with their boxes, and iterating over both.

A label has a row for each object: its class, then left, top, right and bottom from 0 to 1.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy
from numpy.typing import ArrayLike

from opgraft import ndarray as nd
from opgraft._arrays.host import Values, values_of
from opgraft._core.errors import ArgumentError, KindError
from opgraft._formats.files import Path
from opgraft._interface.base_array import BaseArray
from opgraft._operators.classic.vision.resampling import CUBIC
from opgraft.image import _augmenters
from opgraft.image._functions import Range, copyMakeBorder, fixed_crop
from opgraft.image._iterator import ImageIter
from opgraft.io import DataDesc

__all__ = [
    "CreateDetAugmenter",
    "CreateMultiRandCropAugmenter",
    "DetAugmenter",
    "DetBorrowAug",
    "DetHorizontalFlipAug",
    "DetRandomCropAug",
    "DetRandomPadAug",
    "DetRandomSelectAug",
    "ImageDetIter",
]

_ASPECTS = 0.75, 1.33
_BOX = numpy.s_[:, 1:5]


class DetAugmenter(_augmenters.Described):
    """The base of augmenters that take and return an image and its label."""

    def __call__(self, src: BaseArray, label: ArrayLike) -> tuple[BaseArray, ArrayLike]:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class DetBorrowAug(DetAugmenter):
    """Applies an augmenter that moves no box."""

    def __init__(self, augmenter: _augmenters.Augmenter) -> None:
        if not isinstance(augmenter, _augmenters.Augmenter):
            raise KindError(f"DetBorrowAug needs an Augmenter, not {type(augmenter).__name__}")
        super().__init__()
        self.augmenter = augmenter

    def dumps(self) -> str | list[object]:
        return [type(self).__name__.lower(), self.augmenter.dumps()]

    def __call__(self, src: BaseArray, label: ArrayLike) -> tuple[BaseArray, ArrayLike]:
        return self.augmenter(src), label


class DetRandomSelectAug(DetAugmenter):
    """Applies one of several augmenters, or with probability `skip_prob` none."""

    def __init__(
        self, aug_list: DetAugmenter | Sequence[DetAugmenter], skip_prob: float = 0
    ) -> None:
        super().__init__(skip_prob=skip_prob)
        self.aug_list = list(aug_list) if isinstance(aug_list, Sequence) else [aug_list]
        if not all(isinstance(each, DetAugmenter) for each in self.aug_list):
            raise ArgumentError("DetRandomSelectAug takes only DetAugmenters")
        self.skip_prob = skip_prob if self.aug_list else 1

    def dumps(self) -> str | list[object]:
        return [type(self).__name__.lower(), [each.dumps() for each in self.aug_list]]

    def __call__(self, src: BaseArray, label: ArrayLike) -> tuple[BaseArray, ArrayLike]:
        if random.random() < self.skip_prob:
            return src, label
        return random.choice(self.aug_list)(src, label)


class DetHorizontalFlipAug(DetAugmenter):
    """Mirrors an image and its boxes with probability `p`."""

    def __init__(self, p: float) -> None:
        super().__init__(p=p)
        self.p = p

    def __call__(self, src: BaseArray, label: ArrayLike) -> tuple[BaseArray, ArrayLike]:
        if random.random() >= self.p:
            return src, label
        mirrored = values_of(label).copy()
        mirrored[:, [1, 3]] = 1 - mirrored[:, [3, 1]]
        return nd.image.flip_left_right(src), mirrored


def _areas(label: Values) -> Values:
    return (label[:, 3:5] - label[:, 1:3]).clip(0).prod(axis=1)


def _reframed(label: ArrayLike, src: BaseArray, x: int, y: int, width: int, height: int) -> Values:
    """Boxes in the coordinates of another frame, which is given in the pixels of `src`."""
    moved = values_of(label).copy()
    moved[_BOX] = (moved[_BOX] * (src.shape[1::-1] * 2) - (x, y, x, y)) / ((width, height) * 2)
    return moved


class _RandomFrame(DetAugmenter):
    def __init__(
        self, aspect_ratio_range: Range, area_range: Range, max_attempts: int, **others: object
    ) -> None:
        self.aspect_ratio_range, self.area_range = (
            tuple(numpy.broadcast_to(each, 2).tolist()) for each in (aspect_ratio_range, area_range)
        )
        self.max_attempts = max_attempts
        ranges = {"aspect_ratio_range": self.aspect_ratio_range, "area_range": self.area_range}
        if not all(0 <= low <= high > 0 for low, high in ranges.values()):
            raise ArgumentError(f"each range must go upward to a positive number: {ranges}")
        super().__init__(**ranges, max_attempts=max_attempts, **others)

    def _sizes(self, src: BaseArray, *, is_inside: bool) -> Iterator[tuple[int, int]]:
        """Random widths and heights that fit inside `src`, or around it."""
        height, width = src.shape[:2]
        for _ in range(self.max_attempts):
            aspect = random.uniform(*self.aspect_ratio_range)
            low, high = (math.sqrt(share * height * width / aspect) for share in self.area_range)
            if is_inside:
                low, high = max(low, 1), min(high, height, width / aspect)
            else:
                low = max(low, height, width / aspect)
            if math.ceil(low) <= high:
                rows = random.randint(math.ceil(low), math.floor(high))
                yield max(round(rows * aspect), 1), rows


class DetRandomCropAug(_RandomFrame):
    """Takes a random part that holds more than `min_object_covered` of each box that it meets.

    Boxes of which it holds no more than `min_eject_coverage` are dropped.
    """

    def __init__(
        self,
        min_object_covered: float = 0.1,
        aspect_ratio_range: Range = _ASPECTS,
        area_range: Range = (0.05, 1.0),
        min_eject_coverage: float = 0.3,
        max_attempts: int = 50,
    ) -> None:
        super().__init__(
            aspect_ratio_range,
            area_range,
            max_attempts,
            min_object_covered=min_object_covered,
            min_eject_coverage=min_eject_coverage,
        )
        self.min_object_covered, self.min_eject_coverage = min_object_covered, min_eject_coverage

    def __call__(self, src: BaseArray, label: ArrayLike) -> tuple[BaseArray, ArrayLike]:
        for width, height in self._sizes(src, is_inside=True):
            x, y = random.randint(0, src.shape[1] - width), random.randint(0, src.shape[0] - height)
            moved = _reframed(label, src, x, y, width, height)
            whole = _areas(moved)
            moved[_BOX] = moved[_BOX].clip(0, 1)
            shares = _areas(moved) / numpy.where(whole > 0, whole, 1)
            kept = shares > self.min_eject_coverage
            if kept.any() and (shares[shares > 0] > self.min_object_covered).all():
                return fixed_crop(src, x, y, width, height), moved[kept]
        return src, label


class DetRandomPadAug(_RandomFrame):
    """Puts an image somewhere on a larger canvas of the colour `pad_val`."""

    def __init__(
        self,
        aspect_ratio_range: Range = _ASPECTS,
        area_range: Range = (1.0, 3.0),
        max_attempts: int = 50,
        pad_val: ArrayLike = (128, 128, 128),
    ) -> None:
        super().__init__(aspect_ratio_range, area_range, max_attempts, pad_val=pad_val)
        self.pad_val = pad_val

    def __call__(self, src: BaseArray, label: ArrayLike) -> tuple[BaseArray, ArrayLike]:
        for width, height in self._sizes(src, is_inside=False):
            across, down = width - src.shape[1], height - src.shape[0]
            x, y = random.randint(0, across), random.randint(0, down)
            colour = numpy.resize(self.pad_val, src.shape[2]).tolist()
            padded = copyMakeBorder(src, y, down - y, x, across - x, values=colour)
            return padded, _reframed(label, src, -x, -y, width, height)
        return src, label


def CreateMultiRandCropAugmenter(
    min_object_covered: float | list[float] = 0.1,
    aspect_ratio_range: Range | list[Range] = _ASPECTS,
    area_range: Range | list[Range] = (0.05, 1.0),
    min_eject_coverage: float | list[float] = 0.3,
    max_attempts: int | list[int] = 50,
    skip_prob: float = 0,
) -> DetRandomSelectAug:
    """A choice among `DetRandomCropAug`s. An argument that is a list has a value for each."""
    given = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage, max_attempts
    columns: list[list[Any]] = [each if isinstance(each, list) else [each] for each in given]
    count = max(map(len, columns))
    if any(len(column) not in (1, count) for column in columns):
        raise ArgumentError("the arguments that are lists must have one length")
    crops = [DetRandomCropAug(*(each[n % len(each)] for each in columns)) for n in range(count)]
    return DetRandomSelectAug(crops, skip_prob)


def CreateDetAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: float = 0,
    rand_pad: float = 0,
    rand_gray: float = 0,
    rand_mirror: bool = False,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    pca_noise: float = 0,
    hue: float = 0,
    inter_method: int = CUBIC,
    min_object_covered: float | list[float] = 0.1,
    aspect_ratio_range: Range = _ASPECTS,
    area_range: Sequence[float] = (0.05, 3.0),
    min_eject_coverage: float | list[float] = 0.3,
    max_attempts: int = 50,
    pad_val: ArrayLike = (127, 127, 127),
) -> list[DetAugmenter]:
    """The usual steps to `data_shape`. `rand_crop`, `rand_pad` and `rand_gray` are chances."""
    steps: list[DetAugmenter] = []
    if resize > 0:
        steps.append(DetBorrowAug(_augmenters.ResizeAug(resize, inter_method)))
    if rand_crop > 0:
        limits = min_object_covered, aspect_ratio_range, area_range, min_eject_coverage
        steps.append(CreateMultiRandCropAugmenter(*limits, max_attempts, 1 - rand_crop))
    if rand_mirror:
        steps.append(DetHorizontalFlipAug(0.5))
    if rand_pad > 0:
        pad = DetRandomPadAug(aspect_ratio_range, (1, max(area_range[1], 1)), max_attempts, pad_val)
        steps.append(DetRandomSelectAug(pad, 1 - rand_pad))
    to_size = _augmenters.ForceResizeAug((data_shape[2], data_shape[1]), inter_method)
    colours = _augmenters.colour_augmenters(
        mean, std, brightness, contrast, saturation, hue, pca_noise, rand_gray
    )
    return [*steps, *map(DetBorrowAug, [to_size, *colours])]


class ImageDetIter(ImageIter):
    """`ImageIter` for boxes. In a batch, rows of -1 fill each label up to `label_shape`.

    A stored label is the length of its header, the length of a row, any more header, and the rows.
    """

    def __init__(
        self,
        batch_size: int,
        data_shape: Sequence[int],
        path_imgrec: Path | None = None,
        path_imglist: Path | None = None,
        path_root: Path | None = None,
        path_imgidx: Path | None = None,
        shuffle: bool = False,
        part_index: int = 0,
        num_parts: int = 1,
        aug_list: Sequence[Callable[[BaseArray, numpy.ndarray], tuple[BaseArray, ArrayLike]]]
        | None = None,
        imglist: Sequence[Any] | None = None,
        data_name: str = "data",
        label_name: str = "label",
        last_batch_handle: str = "pad",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            batch_size,
            data_shape,
            path_imgrec=path_imgrec,
            path_imglist=path_imglist,
            path_root=path_root,
            path_imgidx=path_imgidx,
            shuffle=shuffle,
            part_index=part_index,
            num_parts=num_parts,
            aug_list=CreateDetAugmenter(data_shape, **kwargs) if aug_list is None else aug_list,
            imglist=imglist,
            data_name=data_name,
            label_name=label_name,
            last_batch_handle=last_batch_handle,
        )
        shapes = [self._parse_label(self.next_sample()[0]).shape for _ in self.seq]
        self.label_shape = max(shapes, default=(0, 5))
        self.reshape(label_shape=self.label_shape)
        self.reset()

    def _parse_label(self, label: ArrayLike) -> Values:
        flat = values_of(label).astype("float32").ravel()
        header, width = map(int, flat[:2]) if flat.size >= 7 else (0, 0)
        if header < 2 or width < 5 or (flat.size - header) % width:
            raise ArgumentError(f"this is not a header followed by rows of boxes: {flat}")
        rows = flat[header:].reshape(-1, width)
        if not (is_box := _areas(rows) > 0).any():
            raise ArgumentError(f"a label has no box with an area: {flat}")
        return rows[is_box]

    def _augmented(self, picture: BaseArray, label: ArrayLike) -> tuple[BaseArray, ArrayLike]:
        return self.augmentation_transform(picture, self._parse_label(label))

    def augmentation_transform(  # type: ignore[override]
        self, data: BaseArray, label: ArrayLike
    ) -> tuple[BaseArray, ArrayLike]:
        for augment in self.auglist:
            data, label = augment(data, label)
        return data, label

    def _joined(self, labels: Sequence[ArrayLike]) -> numpy.ndarray:
        batch = numpy.full(self.provide_label[0].shape, -1, "float32")
        for rows, label in zip(batch, map(values_of, labels), strict=True):
            rows[: len(label)] = label
        return batch

    def check_label_shape(self, label_shape: Sequence[int]) -> None:
        rows, width = self.label_shape
        if len(label_shape) != 2 or label_shape[0] < rows or label_shape[1] != width:
            raise ArgumentError(
                f"label_shape must be (at least {rows}, {width}), not {label_shape}"
            )

    def reshape(
        self, data_shape: Sequence[int] | None = None, label_shape: Sequence[int] | None = None
    ) -> None:
        """Change the shape of an image, which the augmenters must then give, or of a label."""
        if data_shape is not None:
            self.check_data_shape(data_shape)
            self.data_shape = tuple(data_shape)
            self.provide_data = [DataDesc(self.provide_data[0][0], (self.batch_size, *data_shape))]
        if label_shape is not None:
            self.check_label_shape(label_shape)
            self.label_shape, name = tuple(label_shape), self.provide_label[0][0]
            self.provide_label = [DataDesc(name, (self.batch_size, *label_shape))]

    def sync_label_shape(self, it: ImageDetIter, verbose: bool = False) -> ImageDetIter:
        """Give this iterator and `it`, which is returned, the larger of their label shapes."""
        shape = max(self.label_shape, it.label_shape)
        for each in self, it:
            each.reshape(label_shape=shape)
        return it
