"""The heads of detectors."""

from __future__ import annotations

import math
from typing import Literal

from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT32, INT64
from opgraft._import.onnx.rules.indexing import nonzero
from opgraft._import.onnx.table import rule
from opgraft._import.onnx.tensors import Kind, Tensor, call, np, positions


@rule("NonMaxSuppression")
def _suppress(
    boxes: Tensor,
    scores: Tensor,
    most: Tensor | None = None,
    overlap: float | None = None,
    least_score: Tensor | None = None,
    *,
    center_point_box: bool,
) -> Tensor:
    """A row of (image, class, box) for each box that is kept."""
    if boxes.ndim != 3 or scores.ndim != 3:
        raise ArgumentError("the boxes and the scores must each have three axes")
    first, second = boxes[:, None, :, :2], boxes[:, None, :, 2:]
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    if least_score is not None:
        scores = np.where(scores > np.reshape(least_score, ()), scores, -math.inf)
    numbers = positions(scores.shape[2], 2, 4).astype(FLOAT32)
    columns = numbers, scores[..., None], np.minimum(first, second), np.maximum(first, second)
    widths = zip(columns, (1, 1, 2, 2), strict=True)
    rows = np.concatenate([np.broadcast_to(x, (*scores.shape, n)) for x, n in widths], 3)
    how = {"overlap_thresh": overlap or 0.0, "valid_thresh": -math.inf}
    ranked = call("nd.contrib.box_nms", rows, gives=[rows.kind], **how)[..., 0]
    is_early = positions(scores.shape[2]) < (0 if most is None else np.reshape(most, ()))
    images, classes, ranks = nonzero((ranked >= 0) & is_early)
    return np.stack([images, classes, ranked[images, classes, ranks].astype(INT64)], 1)


@rule("RoiAlign")
def _roi_align(
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    *,
    mode: Literal["avg"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: Literal[
        "half_pixel", "output_half_pixel"
    ] = "output_half_pixel",
) -> Tensor:
    if min(output_height, output_width) < 1 or sampling_ratio < 0:
        raise ArgumentError(
            "the output's lengths must be positive, and sampling_ratio not negative"
        )
    return call(
        "nd.contrib.ROIAlign",
        x,
        np.concatenate([np.expand_dims(images, 1).astype(boxes.dtype), boxes], 1),
        pooled_size=(output_height, output_width),
        spatial_scale=spatial_scale,
        sample_ratio=sampling_ratio or -1,
        aligned=coordinate_transformation_mode == "half_pixel",
        gives=[Kind((boxes.known[0], x.known[1], output_height, output_width), x.dtype)],
    )
