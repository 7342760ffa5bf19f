"""Bounding boxes, in the format "corner" (left, top, right, bottom) or "center" (x, y, w, h)."""

from __future__ import annotations

import math
from collections.abc import Sequence

from opgraft._arrays.promotion import as_float, promoted
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import INT64
from opgraft._operators.table import classic
from opgraft._ops.create import full_like, iota
from opgraft._ops.elementwise import astype, exp, log, minimum, not_equal, stop_gradient, where
from opgraft._ops.gather import take_along_axis
from opgraft._ops.index import slice_axis, unstack
from opgraft._ops.matching import greedy_pairs, overlap, unsuppressed
from opgraft._ops.order import argsort
from opgraft._ops.shape import concatenate, expand_dims, reshape, stack

Sides = list[Array]  # The four numbers of each box, apart.


def sides(boxes: Array, given: str = "corner", wanted: str = "corner") -> Sides:
    """The last axis of `boxes` taken apart, and brought from one format to another."""
    if {given, wanted} - {"corner", "center"}:
        raise ArgumentError("a box format must be 'corner' or 'center'")
    if boxes.actual_shape[-1:] != (4,):
        raise ArgumentError("boxes must have four numbers on their last axis")
    a, b, c, d = unstack(boxes, axis=boxes.ndim - 1, count=4)
    if given == wanted:
        return [a, b, c, d]
    return _corners(a, b, c, d) if wanted == "corner" else [(a + c) / 2, (b + d) / 2, c - a, d - b]


def _corners(x: Array, y: Array, width: Array, height: Array) -> Sides:
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def encoded(boxes: Array, anchors: Array) -> Array:
    """The shifts and log scales that lead from anchors to boxes, both given by their corners."""
    box, anchor = sides(boxes, wanted="center"), sides(anchors, wanted="center")
    shifts = [(box[i] - anchor[i]) / anchor[i + 2] for i in (0, 1)]
    return stack([*shifts, *(log(box[i] / anchor[i]) for i in (2, 3))], boxes.ndim - 1)


def decoded(offsets: Array, anchor: Sides, scales: Sequence[float], limit: float = -1) -> Array:
    """The corners that `offsets` lead to, from anchors given by their centres."""
    steps = [step * scale for step, scale in zip(sides(offsets), scales, strict=True)]
    centre = [steps[i] * anchor[i + 2] + anchor[i] for i in (0, 1)]
    size = [exp(minimum(steps[i], limit) if limit > 0 else steps[i]) * anchor[i] for i in (2, 3)]
    return stack(_corners(*centre, *size), offsets.ndim - 1)


def detached(*inputs: Array) -> list[Array]:
    """The inputs of an operator whose gradient is zero, as floats of one dtype."""
    return [stop_gradient(x) for x in promoted(*map(as_float, inputs))]


def rows_at(rows: Array, positions: Array) -> Array:
    """From (batch, count, width) rows, those at (batch, chosen) positions."""
    return take_along_axis(rows, expand_dims(positions, 2), axis=1)


def best_first(scores: Array, eligible: Array) -> Array:
    """The positions of the eligible scores from the highest down, and then of the rest."""
    return argsort(where(eligible, -scores, math.nan), axis=1)


def _as_batch(data: Array) -> Array:
    if data.ndim < 2:
        raise ArgumentError("the data needs at least two axes")
    return reshape(as_float(data), shape=(math.prod(data.shape[:-2]), *data.shape[-2:]))


@classic("_contrib_box_iou", also="npx.box_iou")
def box_iou(lhs: Array, rhs: Array, format: str = "corner") -> Array:
    """The intersection over union of each box of `lhs` with each box of `rhs`."""
    lhs, rhs = detached(lhs, rhs)
    spread = reshape(lhs, shape=(*lhs.shape[:-1], *[1] * (rhs.ndim - 1), *lhs.shape[-1:]))
    return overlap(sides(spread, format), sides(rhs, format))


@classic("_contrib_box_nms", "_contrib_box_non_maximum_suppression", also="npx.box_nms")
def box_nms(
    data: Array,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0.0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: str = "corner",
    out_format: str = "corner",
) -> Array:
    """The rows that overlap no better row of their class, best first, and then rows of -1.

    Only the `topk` best rows take part, of those that score more than `valid_thresh`.
    """
    rows, end = _as_batch(data), coord_start + 4
    if (
        min(coord_start, score_index) < 0
        or max(end - 1, score_index, id_index) >= rows.actual_shape[2]
    ):
        raise ArgumentError("coord_start, score_index and id_index must lie within a row")
    if topk == 0:  # MXNet 1.9.1 then leaves the data as it is.
        return reshape(rows, shape=data.shape)
    scores = slice_axis(rows, 2, score_index)
    eligible, classes = scores > valid_thresh, full_like(scores, 0, INT64)
    if id_index >= 0:
        ids = slice_axis(rows, 2, id_index)
        eligible = eligible & not_equal(ids, background_id)
        classes = classes if force_suppress else astype(ids, INT64)
    ranking = best_first(scores, eligible)
    rows = rows_at(rows, ranking)
    eligible, classes = (take_along_axis(x, ranking, axis=1) for x in (eligible, classes))
    if topk > 0:
        eligible = eligible & (iota.beside(rows, length=rows.shape[1]) < topk)
    boxes = slice_axis(rows, 2, slice(coord_start, end))
    kept = unsuppressed(stack(sides(boxes, in_format), 2), classes, eligible, limit=overlap_thresh)
    if out_format != in_format:
        before, after = (slice_axis(rows, 2, s) for s in (slice(coord_start), slice(end, None)))
        rows = concatenate(before, stack(sides(boxes, in_format, out_format), 2), after, axis=2)
    rows = rows_at(where(expand_dims(kept, 2), rows, -1), argsort(~kept, axis=1))
    return reshape(rows, shape=data.shape)


@classic(
    "_contrib_box_encode",
    also="npx.box_encode",
    outputs=lambda _arguments: 2,
    refine=lambda _arguments: {"means": (4,), "stds": (4,)},
)
def box_encode(
    samples: Array, matches: Array, anchors: Array, refs: Array, means: Array, stds: Array
) -> list[Array]:
    """The offsets from each anchor to the box of `refs` that it matches, and a mask of them.

    Both are zero for an anchor whose entry in `samples` is not positive.
    """
    if anchors.ndim != 3 or refs.ndim != 3:
        raise ArgumentError("anchors and refs must be (batch, boxes, 4)")
    if not samples.actual_shape == matches.actual_shape == anchors.actual_shape[:2]:
        raise ArgumentError("samples and matches must be (batch, anchors)")
    samples, matches, anchors, refs, means, stds = detached(
        samples, matches, anchors, refs, means, stds
    )
    matched = rows_at(refs, astype(where(samples > 0.5, matches, 0), INT64))
    offsets, used = (encoded(matched, anchors) - means) / stds, expand_dims(samples > 0.5, 2)
    targets = where(used, offsets, 0)
    return [targets, where(used, 1, targets)]


@classic("_contrib_box_decode", also="npx.box_decode")
def box_decode(
    data: Array,
    anchors: Array,
    std0: float = 1.0,
    std1: float = 1.0,
    std2: float = 1.0,
    std3: float = 1.0,
    clip: float = -1.0,
    format: str = "center",
) -> Array:
    """The corners that offsets lead to from `anchors`. A positive `clip` caps the log scales."""
    data, anchors = detached(data, anchors)
    return decoded(data, sides(anchors, format, "center"), (std0, std1, std2, std3), clip)


@classic("_contrib_bipartite_matching", also="npx.bipartite_matching", outputs=lambda _arguments: 2)
def bipartite_matching(
    data: Array, is_ascend: bool = False, *, threshold: float, topk: int = -1
) -> list[Array]:
    """The column of each row and the row of each column, or -1, paired from the best score on."""
    scores, sign = stop_gradient(_as_batch(data)), -1 if is_ascend else 1
    most = topk + 1 if topk > 0 else None  # MXNet 1.9.1 stops one pair late.
    return [
        reshape(astype(partners, scores.dtype), shape=(*data.shape[:-2], partners.shape[1]))
        for partners in greedy_pairs(scores * sign, above=threshold * sign, most=most)
    ]
