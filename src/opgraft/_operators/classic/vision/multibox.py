"""The anchors, training targets and detections of a single-shot detector (SSD)."""

from __future__ import annotations

import math

import numpy

from opgraft._arrays.likes import Floats
from opgraft._core.array import Array, from_host
from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._core.types import INT64
from opgraft._operators.classic.vision.boxes import (
    best_first,
    decoded,
    detached,
    encoded,
    rows_at,
    sides,
)
from opgraft._operators.classic.vision.images import require_images
from opgraft._operators.table import classic
from opgraft._ops.create import full_like, iota
from opgraft._ops.elementwise import astype, equal, exp, maximum, minimum, where
from opgraft._ops.index import slice_axis
from opgraft._ops.matching import greedy_pairs, overlap, unsuppressed
from opgraft._ops.order import argsort
from opgraft._ops.reduce import argmax, cumsum, max_, sum_
from opgraft._ops.shape import concatenate, expand_dims, reshape, stack

_VARIANCES = (0.1, 0.1, 0.2, 0.2)


def _floats(name: str, given: Floats, count: int | None = None) -> list[float]:
    values = [float(value) for value in numpy.ravel(given)]
    if not values or count not in (None, len(values)):
        raise ArgumentError(f"{name} must be {count or 'one or more'} numbers, not {given}")
    return values


def _check_anchors(anchor: Array, predictions: Array) -> None:
    if predictions.ndim != 3 or anchor.actual_shape != (1, predictions.actual_shape[2], 4):
        raise ArgumentError(
            "the anchors must be (1, anchors, 4) and the class scores (batch, classes, anchors)"
        )


@classic("_contrib_MultiBoxPrior", also="npx.multibox_prior")
def multibox_prior(
    data: Array,
    sizes: Floats = (1.0,),
    ratios: Floats = (1.0,),
    clip: bool = False,
    steps: Floats = (-1.0, -1.0),
    offsets: Floats = (0.5, 0.5),
) -> Array:
    """The (1, anchors, 4) corners of boxes around each pixel, as fractions of the image.

    A pixel has each size at the first ratio, and then the first size at each other ratio.
    """
    require_images(data)
    sizes, ratios = _floats("sizes", sizes), _floats("ratios", ratios)
    steps, offsets = _floats("steps", steps, 2), _floats("offsets", offsets, 2)
    height, width = map(int, data.shape[2:])
    kinds = [(size, ratios[0]) for size in sizes] + [(sizes[0], ratio) for ratio in ratios[1:]]
    reach = numpy.array([(s * math.sqrt(r) * height / width, s / math.sqrt(r)) for s, r in kinds])
    down, across = (
        (numpy.arange(length) + offset) * (step if step > 0 else 1 / length)
        for length, offset, step in zip((height, width), offsets, steps, strict=True)
    )
    centres = numpy.stack(numpy.meshgrid(across, down), -1).reshape(-1, 1, 2)
    corners = numpy.concatenate([centres - reach / 2, centres + reach / 2], -1).reshape(1, -1, 4)
    (data,) = detached(data)
    anchors = from_host(corners.clip(0, 1) if clip else corners, data.dtype, data.buffer.device)
    # A sum of no elements keeps the result on the tape, with a gradient of zero.
    return anchors + sum_(slice_axis(data, 0, slice(0)), axes=(0, 1, 2, 3), keepdims=False)


def _hardest(scores: Array, candidates: Array, count: Array) -> Array:
    """Which `count` of the candidates are the least likely to be taken for background."""
    odds = exp(scores - max_(scores, axes=(1,), keepdims=True))
    background = slice_axis(odds, 1, 0) / sum_(odds, axes=(1,), keepdims=False)
    return candidates & (argsort(best_first(-background, candidates), axis=1) < count)


@classic(
    "_contrib_MultiBoxTarget",
    also="npx.multibox_target",
    outputs=lambda _arguments: ["loc_target", "loc_mask", "cls_target"],
)
def multibox_target(
    anchor: Array,
    label: Array,
    cls_pred: Array,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1.0,
    negative_mining_ratio: float = -1.0,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: int = 0,
    variances: Floats = _VARIANCES,
) -> list[Array]:
    """For each anchor: the offsets to its object, a mask of those, and its class plus 1 or else 0.

    A row of `label` is a class and four corners. An image's objects end at the first class of -1.
    """
    _check_anchors(anchor, cls_pred)
    if label.ndim != 3 or label.actual_shape[0] != cls_pred.actual_shape[0]:
        raise ArgumentError("the labels must be (batch, objects, 5 or more)")
    anchor, label, cls_pred = detached(anchor, label, cls_pred)
    is_object = equal(cumsum(astype(equal(slice_axis(label, 2, 0), -1), INT64), axis=1), 0)
    objects = expand_dims(slice_axis(label, 2, slice(1, 5)), 1)
    shares = overlap(sides(expand_dims(anchor, 2)), sides(objects))
    shares = where(expand_dims(is_object, 1), shares, -1)

    paired, _ = greedy_pairs(shares, above=1e-6, most=None)
    best = max_(shares, axes=(2,), keepdims=False)
    positive = paired >= 0
    if overlap_threshold > 0:
        positive = positive | (best > overlap_threshold)
    negative = ~positive & (best >= 0)  # An image without objects is ignored.
    if negative_mining_ratio > 0:
        found = sum_(astype(positive, INT64), axes=(1,), keepdims=True)
        count = astype(astype(found, numpy.dtype("float32")) * negative_mining_ratio, INT64)
        candidates = negative & (best < negative_mining_thresh)
        negative = _hardest(cls_pred, candidates, maximum(count, minimum_negative_samples))

    matched = rows_at(label, where(paired >= 0, paired, argmax(shares, axis=2)))
    scales = from_host(
        numpy.array(_floats("variances", variances, 4)), anchor.dtype, anchor.buffer.device
    )
    offsets = encoded(slice_axis(matched, 2, slice(1, 5)), anchor) / scales
    used, flat = expand_dims(positive, 2), (offsets.shape[0], offsets.shape[1] * 4)
    unmatched = where(negative, 0, full_like(best, ignore_label))
    return [
        reshape(where(used, offsets, 0), shape=flat),
        reshape(where(used, full_like(offsets, 1), 0), shape=flat),
        where(positive, slice_axis(matched, 2, 0) + 1, unmatched),
    ]


@classic("_contrib_MultiBoxDetection", also="npx.multibox_detection")
def multibox_detection(
    cls_prob: Array,
    loc_pred: Array,
    anchor: Array,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: int = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Floats = _VARIANCES,
    nms_topk: int = -1,
) -> Array:
    """Rows of a class, a score and four corners, best first. A class of -1 marks no detection."""
    _check_anchors(anchor, cls_prob)
    if background_id != 0:
        raise UnsupportedError("the background must be class 0; reorder the classes")
    cls_prob, loc_pred, anchor = detached(cls_prob, loc_pred, anchor)
    batch, _, count = cls_prob.shape
    offsets = reshape(loc_pred, shape=(batch, count, 4))
    boxes = decoded(offsets, sides(anchor, wanted="center"), _floats("variances", variances, 4))
    boxes = minimum(maximum(boxes, 0), 1) if clip else boxes
    foreground = slice_axis(cls_prob, 1, slice(1, None))
    scores = max_(foreground, axes=(1,), keepdims=False)
    heads = stack([astype(argmax(foreground, axis=1), scores.dtype), scores], 2)
    found = scores >= threshold
    rows = where(expand_dims(found, 2), concatenate(heads, boxes, axis=2), -1)
    in_order = rows_at(rows, argsort(~found, axis=1))
    if not 0 < nms_threshold <= 1:
        return in_order

    rows = rows_at(rows, best_first(scores, found))
    ids = slice_axis(rows, 2, 0)
    eligible = ids >= 0
    if nms_topk > 0:
        is_early = iota.beside(rows, length=count) < nms_topk
        eligible, rows = eligible & is_early, where(expand_dims(is_early, 1), rows, in_order)
    classes = full_like(ids, 0, INT64) if force_suppress else astype(ids, INT64)
    # Here an overlap that just reaches the threshold suppresses too.
    limit = float(numpy.nextafter(ids.dtype.type(nms_threshold), ids.dtype.type(0)))
    kept = unsuppressed(slice_axis(rows, 2, slice(2, None)), classes, eligible, limit=limit)
    rest = slice_axis(rows, 2, slice(1, None))
    return concatenate(expand_dims(where(kept, ids, -1), 2), rest, axis=2)
