"""The region proposals of Faster R-CNN. Here a box includes its last row and column of pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy

from opgraft._core.array import Array, from_host
from opgraft._core.errors import ArgumentError
from opgraft._core.types import BOOL, INT64, Shape
from opgraft._operators.classic.vision.boxes import Sides, decoded, detached, rows_at, sides
from opgraft._operators.classic.vision.images import require_images
from opgraft._operators.table import Arguments, classic
from opgraft._ops.create import full_like, iota
from opgraft._ops.elementwise import astype, remainder, trunc, where
from opgraft._ops.gather import take_along_axis
from opgraft._ops.index import slice_axis, unstack
from opgraft._ops.matching import unsuppressed
from opgraft._ops.nn import clip
from opgraft._ops.order import argsort
from opgraft._ops.reduce import sum_
from opgraft._ops.shape import along, broadcast_to, concatenate, move_axis, reshape, stack


def _anchors(
    space: Shape, stride: int, scales: Sequence[float], ratios: Sequence[float]
) -> numpy.ndarray:
    """The corners of each shape of anchor in each cell, as (height, width, shapes, 4)."""
    aspects = numpy.ravel(ratios).astype("float32")
    widths = numpy.floor(numpy.sqrt(numpy.floor(stride**2 / aspects)) + 0.5)
    sizes = numpy.stack([widths, numpy.floor(widths * aspects + 0.5)], 1)
    reach = ((sizes[:, None] * numpy.reshape(scales, (-1, 1))).reshape(-1, 2) - 1) / 2
    centres = numpy.indices(space)[::-1].transpose(1, 2, 0)[:, :, None] * stride + (stride - 1) / 2
    return numpy.concatenate([centres - reach, centres + reach], 3)


def _grown(boxes: Array, before: float, after: float) -> Array:
    left, top, right, bottom = sides(boxes)
    return stack([left - before, top - before, right + after, bottom + after], boxes.ndim - 1)


def _candidates(
    boxes: Sides, scores: Array, im_info: Array, stride: int, min_size: int
) -> tuple[Array, Array]:
    """The boxes cut to their images, and their scores: -1 for one in the padding or too small."""
    batch, rows, columns, _ = scores.shape
    height, width, zoom = (along(each, 0, 4) for each in unstack(im_info, axis=1, count=3))
    limits = width, height, width, height
    left, top, right, bottom = (clip(x, 0, n - 1) for x, n in zip(boxes, limits, strict=True))
    least = zoom * min_size
    is_unfit = is_small = (right - left + 1 < least) | (bottom - top + 1 < least)
    for axis, cells, pixels in (1, rows, height), (2, columns, width):
        places = astype(iota.beside(scores, length=cells), scores.dtype)
        is_unfit = is_unfit | (along(places, axis, 4) >= trunc(pixels / stride))
    margin = where(is_small, least / 2, 0)
    cut, count = stack([left, top, right, bottom], 4), math.prod(scores.shape[1:])
    return (
        reshape(_grown(cut, margin, margin), shape=(batch, count, 4)),
        reshape(where(is_unfit, -1, scores), shape=(batch, count)),
    )


def _survivors(boxes: Array, threshold: float, count: int) -> Array:
    """The positions of `count` boxes that no earlier one suppresses, repeated if they are few."""
    left = sides(boxes)[0]
    classes, everything = full_like(left, 0, INT64), full_like(left, True, BOOL)
    kept = unsuppressed(_grown(boxes, 0, 1), classes, everything, limit=threshold, most=count)
    found = sum_(astype(kept, INT64), axes=(1,), keepdims=True)
    turns = remainder(iota.beside(boxes, length=count), found)
    return take_along_axis(argsort(~kept, axis=1), turns, axis=1)


def _input_shapes(arguments: Arguments) -> dict[str, Shape]:
    if not hasattr(arguments["cls_prob"], "shape"):
        return {}
    batch, channels, *space = arguments["cls_prob"].shape
    return {"bbox_pred": (batch, channels * 2, *space), "im_info": (batch, 3)}


def proposal(
    cls_prob: Array,
    bbox_pred: Array,
    im_info: Array,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: int = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: Sequence[float] = (4, 8, 16, 32),
    ratios: Sequence[float] = (0.5, 1, 2),
    feature_stride: int = 16,
    output_score: bool = False,
    iou_loss: bool = False,
) -> Array | list[Array]:
    """For each image, `rpn_post_nms_top_n` rows of its number and the corners of a likely box.

    `cls_prob` has the odds of background for each anchor and then those of an object, `bbox_pred`
    four offsets for each, and `im_info` each image's height, width and scale.
    """
    require_images(cls_prob, bbox_pred)
    odds, offsets, im_info = detached(cls_prob, bbox_pred, im_info)
    corners = _anchors(tuple(map(int, odds.shape[2:])), feature_stride, scales, ratios)
    images, (rows, columns, kinds, _) = odds.actual_shape[0], corners.shape
    expected = (images, 2 * kinds, rows, columns), (images, 4 * kinds, rows, columns), (images, 3)
    if (odds.actual_shape, offsets.actual_shape, im_info.actual_shape) != expected:
        raise ArgumentError(f"for {kinds} anchors in a cell the inputs must have shapes {expected}")
    if rpn_post_nms_top_n < 1:
        raise ArgumentError("rpn_post_nms_top_n must be at least 1")
    batch, anchors = odds.shape[0], from_host(corners, odds.dtype, odds.buffer.device)
    offsets = reshape(move_axis(offsets, 1, 3), shape=(batch, *anchors.shape))
    if iou_loss:
        moved = anchors + offsets
    else:
        centred = sides(_grown(anchors, 0, 1), wanted="center")
        moved = _grown(decoded(offsets, centred, (1, 1, 1, 1)), 0, -1)
    scores = move_axis(slice_axis(odds, 1, slice(kinds, None)), 1, 3)
    boxes, scores = _candidates(sides(moved), scores, im_info, feature_stride, rpn_min_size)

    considered = slice(rpn_pre_nms_top_n if rpn_pre_nms_top_n > 0 else None)
    best = slice_axis(argsort(-scores, axis=1), 1, considered)
    kept = _survivors(rows_at(boxes, best), threshold, rpn_post_nms_top_n)
    chosen = take_along_axis(best, kept, axis=1)
    numbers = along(astype(iota.beside(odds, length=batch), odds.dtype), 0, 3)
    numbers = broadcast_to(numbers, shape=(*chosen.shape, 1))
    count = batch * rpn_post_nms_top_n
    regions = reshape(concatenate(numbers, rows_at(boxes, chosen), axis=2), shape=(count, 5))
    if not output_score:
        return regions
    return [regions, reshape(take_along_axis(scores, chosen, axis=1), shape=(count, 1))]


# They are two operators in a model file, since in MXNet the first takes only one image.
for _name in "_contrib_Proposal", "_contrib_MultiProposal":
    classic(
        _name,
        outputs=lambda arguments: ["output", "score"] if arguments["output_score"] else 1,
        refine=_input_shapes,
    )(proposal)
