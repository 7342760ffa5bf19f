"""Choosing among boxes, and pooling over them."""

from __future__ import annotations

import math
from typing import Any

from opgraft._core.dim import smaller
from opgraft._core.types import BOOL, DYNAMIC, FLOAT32, INT64, Shape, TensorType
from opgraft._export.onnx.nodes import counting, filled, integers, layer, onnx, rule
from opgraft._export.onnx.rules.arithmetic import is_single
from opgraft._export.onnx.rules.control import looped
from opgraft._export.onnx.rules.shapes import flat
from opgraft._graph.ir import Value
from opgraft._ops.create import full_like
from opgraft._ops.elementwise import astype, equal, maximum, remainder, where
from opgraft._ops.gather import mask_positions, scatter_add, take
from opgraft._ops.index import slice_axis, unstack
from opgraft._ops.matching import greedy_pairs, unsuppressed
from opgraft._ops.order import distinct
from opgraft._ops.reduce import argmax, max_, peak
from opgraft._ops.regions import region_means
from opgraft._ops.shape import along, concatenate, expand_dims, reshape, stack
from opgraft._ops.widening import widened


@rule(unsuppressed)
def _(
    out: TensorType,
    boxes: Value,
    classes: Value,
    eligible: Value,
    *,
    limit: float,
    most: int | None = None,
) -> Value | None:
    """`NonMaxSuppression` wants a score for each box in each class, so the ineligible go first."""
    if not is_single(boxes) or limit < 0:
        return None
    batch, count = out.shape
    used = mask_positions(
        peak(astype(eligible, INT64), axes=(0,), keepdims=False) > 0, shape=(count,)
    )
    boxes, classes, eligible = (take(x, used, axis=1) for x in (widened(boxes), classes, eligible))
    kinds = take(flat(classes), distinct(flat(classes), equal_nan=False)[0], axis=0)
    is_member = expand_dims(eligible, 1) & equal(expand_dims(classes, 1), along(kinds, 1, 3))
    scores = where(is_member, astype(used.shape[0] - counting(used.shape[0]), FLOAT32), 0)
    # A box that is inside out overlaps nothing, but ONNX would turn it round.
    left, top, right, bottom = unstack(boxes, axis=2, count=4)
    boxes = where(expand_dims((left < right) & (top < bottom), 2), boxes, 0)
    bounds = (filled((1,), bound, FLOAT32) for bound in (min(limit, 1), 0.5))
    inputs = boxes, scores, integers(used.shape[0] if most is None else most), *bounds
    chosen = onnx("NonMaxSuppression", *inputs, out=TensorType((DYNAMIC, 3), INT64))
    places = slice_axis(chosen, 1, 0) * count + take(used, slice_axis(chosen, 1, 2), axis=0)
    marks = scatter_add(full_like(places, 1), places, axis=0, length=batch * count)
    return reshape(marks > 0, shape=out.shape)


@rule(greedy_pairs)
def _(_out: TensorType, scores: Value, *, above: float, most: int | None) -> list[Value]:
    def step(table: Value, of_rows: Value, of_columns: Value) -> list[Value]:
        batch, height, width = table.shape
        cells = reshape(table, shape=(batch, height * width))
        best = expand_dims(argmax(cells, axis=1), 1)
        is_found = max_(cells, axes=(1,), keepdims=True) > -math.inf
        column = remainder(best, width)
        is_row = is_found & equal(counting(height) * width, best - column)
        is_column = is_found & equal(counting(width), column)
        row = expand_dims(argmax(is_row, axis=1), 1)
        table = where(expand_dims(is_row, 2) | expand_dims(is_column, 1), -math.inf, table)
        goes_on = peak(astype(is_found, INT64), axes=(0, 1), keepdims=False) > 0
        return [goes_on, table, where(is_row, column, of_rows), where(is_column, row, of_columns)]

    batch, height, width = scores.shape
    turns = filled((), smaller(smaller(height, width), height if most is None else most), INT64)
    unpaired = (filled((batch, length), -1, INT64) for length in (height, width))
    states = [where(scores > above, scores, -math.inf), *unpaired]
    return looped(step, turns, filled((), True, BOOL), states, [])[1:]


def _unless_empty(images: Value, cells: Value) -> Value:
    """The region of a negative image is empty."""
    return where(along(images >= 0, 0, 4), cells, 0)


@rule(region_means)
def _(
    out: TensorType, x: Value, images: Value, regions: Value, *, size: Shape, samples: int
) -> Value:
    x = widened(x)
    left, top, right, bottom = unstack(astype(regions, x.dtype), axis=1, count=4)
    if not samples:  # Then a region that is inside out has none.
        right, bottom = maximum(right, left), maximum(bottom, top)
    corners = stack([left, top, right, bottom], 1) + 0.5  # The operator takes this off again.
    how = {"output_height": size[0], "output_width": size[1], "sampling_ratio": samples}
    kind = out._replace(dtype=x.dtype)
    cells = onnx("RoiAlign", x, corners, maximum(images, 0), out=kind, **how)
    return astype(_unless_empty(images, cells), out.dtype)


@layer("ROIPooling")
def _(
    result: Value, *, data: Value, rois: Value, spatial_scale: float, **_how: Any
) -> Value | None:
    if not is_single(data):
        return None
    images = astype(slice_axis(rois, 1, 0), INT64)
    corners = slice_axis(rois, 1, slice(1, None)) * spatial_scale
    parts = (astype(x, FLOAT32) for x in (expand_dims(maximum(images, 0), 1), corners))
    inputs = widened(data), concatenate(*parts, axis=1)
    out = TensorType(result.shape, FLOAT32)
    cells = onnx("MaxRoiPool", *inputs, out=out, pooled_shape=list(result.shape[2:]))
    return astype(_unless_empty(images, cells), result.dtype)
