"""Boxes in NumPy. A row is left, top, right and bottom, and any further columns are kept.

A size is (width, height), and a crop is (left, top, width, height).
"""

from __future__ import annotations

import math
import random
from collections.abc import Sequence

import numpy
from numpy.typing import ArrayLike

from opgraft._arrays.host import values_of
from opgraft._core.errors import ArgumentError

__all__ = [
    "bbox_clip_xyxy",
    "bbox_crop",
    "bbox_flip",
    "bbox_iou",
    "bbox_random_crop_with_constraints",
    "bbox_resize",
    "bbox_translate",
    "bbox_xywh_to_xyxy",
    "bbox_xyxy_to_xywh",
]

_Boxes = numpy.ndarray
_Crop = tuple[int, int, int, int]
_Overlaps = Sequence[tuple[float | None, float | None]]  # Each is a least and a greatest IoU.

_SSD_OVERLAPS: _Overlaps = [*((least, None) for least in (0.1, 0.3, 0.5, 0.7, 0.9)), (None, 1)]


def _copied(bbox: ArrayLike) -> _Boxes:
    boxes = numpy.array(values_of(bbox))
    if boxes.ndim != 2 or boxes.shape[1] < 4:
        raise ArgumentError(f"boxes are rows of 4 or more numbers, not of shape {boxes.shape}")
    return boxes


def bbox_translate(bbox: ArrayLike, x_offset: float = 0, y_offset: float = 0) -> _Boxes:
    """The boxes, moved right and down."""
    boxes = _copied(bbox)
    boxes[:, :4] += (x_offset, y_offset) * 2
    return boxes


def bbox_crop(
    bbox: ArrayLike, crop_box: Sequence[int | None] | None = None, allow_outside_center: bool = True
) -> _Boxes:
    """What a crop leaves of the boxes, measured from its corner. None in it sets no limit."""
    boxes = _copied(bbox)
    if crop_box is None:
        return boxes
    if len(crop_box) != 4:
        raise ArgumentError(f"a crop is (left, top, width, height), not {crop_box}")
    corner = numpy.array([each or 0 for each in crop_box[:2]])
    end = corner + numpy.array([each or math.inf for each in crop_box[2:]])
    if not allow_outside_center:
        centres = (boxes[:, :2] + boxes[:, 2:4]) / 2
        boxes = boxes[((corner <= centres) & (centres < end)).all(axis=1)]
    boxes[:, :2] = numpy.maximum(boxes[:, :2], corner) - corner
    boxes[:, 2:4] = numpy.minimum(boxes[:, 2:4], end) - corner
    return boxes[(boxes[:, :2] < boxes[:, 2:4]).all(axis=1)]


def bbox_flip(
    bbox: ArrayLike, size: Sequence[int], flip_x: bool = False, flip_y: bool = False
) -> _Boxes:
    """The boxes of an image of `size` that is mirrored, or turned upside down."""
    boxes = _copied(bbox)
    for axis, (length, is_flipped) in enumerate(zip(size, (flip_x, flip_y), strict=True)):
        if is_flipped:
            boxes[:, [axis, axis + 2]] = length - boxes[:, [axis + 2, axis]]
    return boxes


def bbox_resize(bbox: ArrayLike, in_size: Sequence[int], out_size: Sequence[int]) -> _Boxes:
    """The boxes of an image that is resized, in float64."""
    boxes = _copied(bbox).astype(float)
    boxes[:, :4] *= numpy.tile(numpy.divide(out_size, in_size), 2)
    return boxes


def bbox_iou(bbox_a: ArrayLike, bbox_b: ArrayLike, offset: float = 0) -> numpy.ndarray:
    """The intersection over the union of each pair. `offset` is added to every side."""

    def area(starts: _Boxes, ends: _Boxes) -> numpy.ndarray:
        return (ends - starts + offset).prod(axis=-1)

    a, b = _copied(bbox_a)[:, None], _copied(bbox_b)[None]
    starts, ends = numpy.maximum(a[..., :2], b[..., :2]), numpy.minimum(a[..., 2:4], b[..., 2:4])
    shared = numpy.where((starts < ends).all(axis=-1), area(starts, ends), 0)
    return shared / (area(a[..., :2], a[..., 2:4]) + area(b[..., :2], b[..., 2:4]) - shared)


def _fours(given: ArrayLike) -> _Boxes:
    boxes = values_of(given)
    if boxes.shape[-1:] != (4,):
        raise ArgumentError(f"a box is 4 numbers, but the shape is {boxes.shape}")
    return boxes


def _like(given: ArrayLike, *halves: _Boxes) -> _Boxes | tuple[float, ...]:
    boxes = numpy.concatenate(halves, axis=-1)
    return tuple(boxes.tolist()) if isinstance(given, tuple | list) and boxes.ndim == 1 else boxes


def bbox_xywh_to_xyxy(xywh: ArrayLike) -> _Boxes | tuple[float, ...]:
    """Corners and sizes as first and last pixels. One box, as a tuple or a list, gives a tuple."""
    corners, sizes = numpy.split(_fours(xywh), 2, axis=-1)
    return _like(xywh, corners, corners + numpy.maximum(sizes, 1) - 1)


def bbox_xyxy_to_xywh(xyxy: ArrayLike) -> _Boxes | tuple[float, ...]:
    """The inverse of `bbox_xywh_to_xyxy`."""
    firsts, lasts = numpy.split(_fours(xyxy), 2, axis=-1)
    return _like(xyxy, firsts, lasts - firsts + 1)


def bbox_clip_xyxy(xyxy: ArrayLike, width: int, height: int) -> _Boxes | tuple[float, ...]:
    """First and last pixels, moved to the nearest that an image has."""
    return _like(xyxy, _fours(xyxy).clip(0, (width - 1, height - 1) * 2))


def bbox_random_crop_with_constraints(
    bbox: ArrayLike,
    size: Sequence[int],
    min_scale: float = 0.3,
    max_scale: float = 1,
    max_aspect_ratio: float = 2,
    constraints: _Overlaps | None = None,
    max_trial: int = 50,
) -> tuple[_Boxes, _Crop]:
    """A crop as SSD trains on, after the boxes whose centres it keeps.

    For each of `constraints` a crop is sought whose IoU with every box lies in that range. One of
    those, or the whole image, is chosen among all that keep a box.
    """
    boxes, (width, height) = _copied(bbox), size

    def random_crop() -> _Crop:
        scale = random.uniform(min_scale, max_scale)
        widest = min(max_aspect_ratio, scale**-2)  # Beyond that it would leave the image.
        stretch = math.sqrt(random.uniform(1 / widest, widest))
        w = min(max(int(width * scale * stretch), 1), width)
        h = min(max(int(height * scale / stretch), 1), height)
        return random.randint(0, width - w), random.randint(0, height - h), w, h

    if not len(boxes):
        return boxes, random_crop()
    crops = [whole := (0, 0, width, height)]
    for least, most in _SSD_OVERLAPS if constraints is None else constraints:
        for _ in range(max_trial):
            x, y, w, h = crop = random_crop()
            overlaps = bbox_iou(boxes, [[x, y, x + w, y + h]])
            if (least or 0) <= overlaps.min() and (most is None or overlaps.max() <= most):
                crops.append(crop)
                break
    for crop in random.sample(crops, len(crops)):
        if len(kept := bbox_crop(boxes, crop, allow_outside_center=False)):
            return kept, crop
    return boxes, whole
