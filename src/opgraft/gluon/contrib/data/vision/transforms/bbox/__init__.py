"""Blocks that take an image, (height, width, channels), and its boxes, and change both.

A box is a row of left, top, right and bottom in pixels, followed by anything else, such as a class.
"""

from __future__ import annotations

import random
from collections.abc import Sequence

import numpy

from opgraft import image
from opgraft._arrays.handle import wrap
from opgraft._arrays.host import values_of
from opgraft._core.array import from_host
from opgraft._core.errors import ArgumentError
from opgraft._interface.base_array import BaseArray
from opgraft._operators.classic.vision.resampling import LANCZOS, LINEAR, NEAREST
from opgraft.gluon.block import Block
from opgraft.gluon.contrib.data.vision.transforms.bbox import utils

__all__ = [
    "ImageBboxCrop",
    "ImageBboxRandomCropWithConstraints",
    "ImageBboxRandomExpand",
    "ImageBboxRandomFlipLeftRight",
    "ImageBboxResize",
    "utils",
]

_Sample = tuple[BaseArray, utils._Boxes]


def _beside(img: BaseArray, values: numpy.ndarray) -> BaseArray:
    return wrap(from_host(values, None, img.device), img._is_numpy)


def _size(img: BaseArray) -> tuple[int, int]:
    return img.shape[1], img.shape[0]


class _BoxTransform(Block):
    p = 1.0  # The probability that it changes anything.

    def _change(self, img: BaseArray, boxes: utils._Boxes) -> _Sample:
        raise NotImplementedError

    def forward(self, img: BaseArray, bbox: BaseArray) -> tuple[BaseArray, BaseArray]:
        if img.ndim != 3:
            raise ArgumentError(f"an image is (height, width, channels), not {img.shape}")
        if random.random() >= self.p:
            return img, bbox
        given = values_of(bbox)
        img, boxes = self._change(img, given)
        return img, _beside(img, boxes.astype(given.dtype if given.dtype.kind == "f" else "f4"))


class ImageBboxRandomFlipLeftRight(_BoxTransform):
    """Mirrors with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = p

    def _change(self, img: BaseArray, boxes: utils._Boxes) -> _Sample:
        return img[:, ::-1].copy(), utils.bbox_flip(boxes, _size(img), flip_x=True)


class ImageBboxCrop(_BoxTransform):
    """Takes the part (left, top, width, height). An image that lacks some of it stays whole."""

    def __init__(self, crop: Sequence[int], allow_outside_center: bool = False) -> None:
        super().__init__()
        if len(crop) != 4 or min(crop[:2]) < 0 or min(crop[2:]) < 1:
            raise ArgumentError(f"a crop is (left, top, width, height), not {crop}")
        self._crop, self._keeps_outside = tuple(crop), allow_outside_center

    def _change(self, img: BaseArray, boxes: utils._Boxes) -> _Sample:
        x, y, width, height = self._crop
        if x + width > img.shape[1] or y + height > img.shape[0]:
            return img, boxes
        kept = utils.bbox_crop(boxes, self._crop, self._keeps_outside)
        return image.fixed_crop(img, x, y, width, height), kept


class ImageBboxRandomCropWithConstraints(_BoxTransform):
    """Takes a crop of `utils.bbox_random_crop_with_constraints`, with probability `p`."""

    def __init__(
        self,
        p: float = 0.5,
        min_scale: float = 0.3,
        max_scale: float = 1,
        max_aspect_ratio: float = 2,
        constraints: utils._Overlaps | None = None,
        max_trial: int = 50,
    ) -> None:
        super().__init__()
        self.p, self._args = p, (min_scale, max_scale, max_aspect_ratio, constraints, max_trial)

    def _change(self, img: BaseArray, boxes: utils._Boxes) -> _Sample:
        kept, crop = utils.bbox_random_crop_with_constraints(boxes, _size(img), *self._args)
        return image.fixed_crop(img, *crop), kept


class ImageBboxRandomExpand(_BoxTransform):
    """With probability `p`, puts it on a canvas of `fill` up to `max_ratio` times as wide."""

    def __init__(
        self,
        p: float = 0.5,
        max_ratio: float = 4,
        fill: float | Sequence[float] = 0,
        keep_ratio: bool = True,
    ) -> None:
        super().__init__()
        self.p, self._max_ratio, self._fill, self._keep_ratio = p, max_ratio, fill, keep_ratio

    def _change(self, img: BaseArray, boxes: utils._Boxes) -> _Sample:
        height, width, channels = img.shape
        if numpy.size(self._fill) not in (1, channels):
            raise ArgumentError(f"fill needs 1 number or {channels}, one for each channel")
        across, down = (random.uniform(1, max(self._max_ratio, 1)) for _ in range(2))
        rows, columns = int(height * (across if self._keep_ratio else down)), int(width * across)
        x, y = random.randint(0, columns - width), random.randint(0, rows - height)
        canvas = numpy.full((rows, columns, channels), self._fill, img._array.dtype)
        canvas[y : y + height, x : x + width] = values_of(img)
        return _beside(img, canvas), utils.bbox_translate(boxes, x, y)


class ImageBboxResize(_BoxTransform):
    """Resizes by the method `interp` of `image.imresize`, or if that is -1 by a random one."""

    def __init__(self, width: int, height: int, interp: int = LINEAR) -> None:
        super().__init__()
        self._size, self._method = (width, height), interp

    def _change(self, img: BaseArray, boxes: utils._Boxes) -> _Sample:
        method = random.randint(NEAREST, LANCZOS) if self._method == -1 else self._method
        scaled = utils.bbox_resize(boxes, _size(img), self._size)
        return image.imresize(img, *self._size, method), scaled
