"""Pooling over regions of interest. A row of `rois` starts with the number of its image."""

from __future__ import annotations

import math
from typing import Any

import numpy

from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.promotion import as_float
from opgraft._core.array import Array, from_host
from opgraft._core.errors import ArgumentError
from opgraft._core.types import INT64
from opgraft._operators.classic.elementwise import round_halves_away
from opgraft._operators.classic.nn.convolution import per_axis
from opgraft._operators.classic.vision.boxes import detached, sides
from opgraft._operators.classic.vision.images import require_images
from opgraft._operators.table import classic
from opgraft._ops.create import full_like, iota
from opgraft._ops.elementwise import (
    astype,
    ceil,
    cos,
    floor,
    floor_divide,
    maximum,
    remainder,
    sin,
    where,
)
from opgraft._ops.gather import repeated_positions, scatter_add, take, wrap_positions
from opgraft._ops.index import slice_axis, unstack
from opgraft._ops.nn import clip
from opgraft._ops.reduce import cumsum, sum_
from opgraft._ops.regions import interpolate_at, region_means, region_peaks
from opgraft._ops.shape import along, broadcast_to, expand_dims, move_axis, reshape, stack
from opgraft._ops.sparse.products import sum_rows
from opgraft._ops.widening import widening


def _regions(data: Array, rois: Array, described_by: int = 4) -> tuple[Array, Array]:
    """The image of each region, and the numbers that describe it."""
    require_images(data)
    if rois.actual_shape[1:] != (1 + described_by,):
        raise ArgumentError(f"each row of rois must be an image's number and {described_by} more")
    (rois,) = detached(rois)
    return astype(slice_axis(rois, 1, 0), INT64), slice_axis(rois, 1, slice(1, None))


@classic("ROIPooling", also="npx.roi_pooling")
def roi_pooling(data: Array, rois: Array, pooled_size: ShapeLike, spatial_scale: float) -> Array:
    """The maximum of each cell of a grid over each region, which is rounded to whole pixels."""
    images, corners = _regions(data, rois)
    size = per_axis("pooled_size", pooled_size, 2, 1, required=True)
    peaks = region_peaks(data, images, round_halves_away(corners * spatial_scale), size=size)
    pixels = reshape(data, shape=(math.prod(data.shape),))
    return where(peaks >= 0, take(pixels, peaks, axis=0), 0)


@classic("_contrib_ROIAlign")
def roi_align(
    data: Array,
    rois: Array,
    pooled_size: ShapeLike,
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Array:
    """The mean of interpolated points in each cell of a grid over each region.

    With `position_sensitive`, each cell reads channels of its own.
    """
    images, corners = _regions(data, rois)
    size = per_axis("pooled_size", pooled_size, 2, 1, required=True)
    if aligned:
        corners = corners * spatial_scale - 0.5
    else:
        left, top, right, bottom = sides(corners * spatial_scale)
        corners = stack([left, top, maximum(right, left + 1), maximum(bottom, top + 1)], 1)
    means = region_means(as_float(data), images, corners, size=size, samples=max(sample_ratio, 0))
    if not position_sensitive:
        return means
    cells = math.prod(size)
    if data.actual_shape[1] % cells:
        raise ArgumentError(f"the number of channels must be a multiple of the {cells} cells")
    pairs = reshape(means, shape=(means.shape[0], data.shape[1] // cells, cells * cells))
    own = slice_axis(pairs, 2, slice(None, None, cells + 1))
    return reshape(own, shape=(*own.shape[:2], *size))


def _near(
    x: Array, images: Array, rows: Array, columns: Array, before: float, after: float
) -> tuple[Array, Array]:
    """The channels at each point, and whether it is near enough to take the value at an edge.

    That is up to `before` ahead of the first pixel, and `after` beyond the last.
    """
    bottom, right = (length - 1 for length in x.shape[2:])
    is_near = (rows >= -before) & (columns >= -before)
    is_near = is_near & (rows - after <= bottom) & (columns - after <= right)
    values = interpolate_at(x, images, clip(rows, 0, bottom), clip(columns, 0, right))
    is_near = expand_dims(is_near, is_near.ndim)
    return where(is_near, values, 0), is_near


@classic("_contrib_RROIAlign")
@widening
def rotated_roi_align(
    data: Array, rois: Array, pooled_size: ShapeLike, spatial_scale: float, sampling_ratio: int = -1
) -> Array:
    """`ROIAlign` of regions that are given by centre, width, height and an angle in degrees."""
    images, regions = _regions(data, rois, described_by=5)
    size, pixels = per_axis("pooled_size", pooled_size, 2, 1, required=True), as_float(data)
    *lengths, degrees = unstack(astype(regions, pixels.dtype), axis=1, count=5)
    x, y, width, height = (length * spatial_scale for length in lengths)
    extents = maximum(height, 1), maximum(width, 1)
    down, across = (
        full_like(x, sampling_ratio) if sampling_ratio > 0 else ceil(extent / cells)
        for extent, cells in zip(extents, size, strict=True)
    )
    # Regions differ in how many points each cell has, so all points share the first axis.
    counts = astype(down * across, INT64)
    owners = repeated_positions(counts)

    def each(of_regions: Array) -> Array:
        return along(take(of_regions, owners, axis=0), 0, 3)

    def offsets(axis: int, shares: Array) -> Array:
        cells = along(astype(iota.beside(x, length=size[axis]), x.dtype), 1 + axis, 3)
        return ((cells + shares) / size[axis] - 0.5) * each(extents[axis])

    serials = along(iota.beside(x, length=owners.shape[0]), 0, 3)
    ranks = astype(serials - each(cumsum(counts, axis=0) - counts), x.dtype)
    line = floor(ranks / each(across))
    dy = offsets(0, (line + 0.5) / each(down))
    dx = offsets(1, (ranks - line * each(across) + 0.5) / each(across))
    sine, cosine = (each(wave(degrees * (math.pi / 180))) for wave in (sin, cos))
    rows, columns = each(y) + dy * cosine - dx * sine, each(x) + dx * cosine + dy * sine
    values, _ = _near(pixels, each(images), rows, columns, before=1, after=1)
    totals = scatter_add(values, owners, axis=0, length=x.shape[0])
    return move_axis(totals / along(down * across, 0, 4), 3, 1)


# Position-sensitive pooling, in which each part of a region reads channels of its own.


def _require_planes(data: Array, output_dim: int, pooled: int, groups: int) -> None:
    channels = output_dim * groups**2
    if min(output_dim, pooled, groups) < 1 or data.actual_shape[1] != channels:
        raise ArgumentError(
            f"the sizes must be positive, and the data must have output_dim * group_size ** 2 = "
            f"{channels} channels"
        )


def _planes(data: Array, images: Array, output_dim: int, pooled: int, groups: int) -> Array:
    """Which channel of the whole batch each cell reads: (regions, output_dim, pooled, pooled)."""
    _require_planes(data, output_dim, pooled, groups)
    channels, group = output_dim * groups**2, numpy.arange(pooled) * groups // pooled
    own = numpy.arange(channels).reshape(output_dim, groups, groups)[:, group[:, None], group]
    starts = wrap_positions(images, length=data.shape[0]) * channels
    return along(starts, 0, 4) + from_host(own, device=data.buffer.device)


def _spans(corners: Array, scale: float, shift: float = 0) -> list[tuple[Array, Array]]:
    """The start and the extent of each region, down and then across, with rounded corners."""
    left, top, right, bottom = sides(round_halves_away(corners))
    ends = [(a * scale + shift, (b + 1) * scale + shift) for a, b in ((top, bottom), (left, right))]
    return [(start, maximum(stop - start, 0.1)) for start, stop in ends]


@classic("_contrib_PSROIPooling")
@widening
def position_sensitive_pooling(
    data: Array,
    rois: Array,
    spatial_scale: float,
    output_dim: int,
    pooled_size: int,
    group_size: int = 0,
) -> Array:
    """The mean of each cell of a grid over each region, from the channels of that cell's group."""
    images, corners = _regions(data, rois)
    groups, (batch, _, height, width) = group_size or pooled_size, data.shape
    _require_planes(data, output_dim, pooled_size, groups)
    bounds = []
    for axis, (start, extent) in enumerate(_spans(corners, spatial_scale), 1):
        cells = along(astype(iota.beside(start, length=pooled_size), start.dtype), axis, 3)
        start, step = along(start, 0, 3), along(extent / pooled_size, 0, 3)
        edges = floor(cells * step + start), ceil((cells + 1) * step + start)
        bounds += [astype(clip(edge, 0, data.shape[axis + 1]), INT64) for edge in edges]
    top, bottom, left, right = bounds
    group = from_host(numpy.arange(pooled_size) * groups // pooled_size, device=data.buffer.device)
    image = along(wrap_positions(images, length=batch), 0, 3)
    planes = (image * groups + along(group, 1, 3)) * groups + along(group, 2, 3)
    grid = planes.shape
    first, down, across = (
        reshape(broadcast_to(each, shape=grid), shape=(math.prod(grid),))
        for each in ((planes * height + top) * width + left, bottom - top, right - left)
    )
    # Cells differ in how many pixels they have, so all their pixels share one axis.
    areas = down * across
    owners = repeated_positions(areas)
    first, across, before = (
        take(each, owners, axis=0) for each in (first, across, cumsum(areas, axis=0) - areas)
    )
    ranks = iota.beside(data, length=owners.shape[0]) - before
    pixels = first + floor_divide(ranks, across) * width + remainder(ranks, across)
    count = groups**2 * height * width
    table = move_axis(reshape(as_float(data), shape=(batch, output_dim, count)), 1, 2)
    table = reshape(table, shape=(batch * count, output_dim))
    totals = sum_rows(table, pixels, owners, length=areas.shape[0])
    means = totals / astype(along(maximum(areas, 1), 0, 2), totals.dtype)
    return move_axis(reshape(means, shape=(*grid, output_dim)), 3, 1)


def _shifts(trans: Array | None, count: int, output_dim: int, pooled: int, parts: int) -> Array:
    """Each cell's part of `trans`, as (regions, output_dim, x and y, pooled, pooled)."""
    shape = () if trans is None else trans.actual_shape
    classes = shape[1] // 2 if len(shape) == 4 else 0
    if trans is None or not classes or shape != (count, 2 * classes, parts, parts):
        raise ArgumentError(f"give no_trans, or trans of ({count}, 2 * classes, {parts}, {parts})")
    if output_dim % classes:
        raise ArgumentError(f"output_dim must be a multiple of the {classes} classes of trans")
    shifts = reshape(trans, shape=(trans.shape[0], classes, 2, parts, parts))
    for axis, length, given in (1, output_dim, classes), (3, pooled, parts), (4, pooled, parts):
        positions = numpy.arange(length) * given // length
        shifts = take(shifts, from_host(positions, device=trans.buffer.device), axis=axis)
    return shifts


@classic(
    "_contrib_DeformablePSROIPooling",
    inputs=lambda arguments: ["data", "rois", *["trans"] * (not arguments["no_trans"])],
)
@widening
def deformable_position_sensitive_pooling(
    data: Array,
    rois: Array,
    trans: Array | None = None,
    *,
    spatial_scale: float,
    output_dim: int,
    group_size: int,
    pooled_size: int,
    part_size: int = 0,
    sample_per_part: int = 1,
    trans_std: float = 0.0,
    no_trans: bool = False,
) -> Array:
    """`PSROIPooling` of interpolated points, with each cell moved by `trans * trans_std` regions.

    `trans` is (regions, 2 * classes, part_size, part_size), with x before y.
    """
    (images, corners), x = _regions(data, rois), as_float(data)
    planes = _planes(x, images, output_dim, pooled_size, group_size)
    if sample_per_part < 1:
        raise ArgumentError("sample_per_part must be at least 1")
    moves: list[Any] = [0, 0]
    if not no_trans:
        parts = part_size or pooled_size
        shifts = _shifts(trans, rois.actual_shape[0], output_dim, pooled_size, parts)
        shifts = expand_dims(astype(shifts, x.dtype) * trans_std, 5)
        moves = unstack(shifts, axis=2, count=2)[::-1]
    grid = numpy.indices((pooled_size,) * 2 + (sample_per_part,) * 2)
    shares = (grid[:2] + grid[2:] / sample_per_part).reshape(2, pooled_size, pooled_size, -1)
    spans = _spans(astype(corners, x.dtype), spatial_scale, shift=-0.5)
    rows, columns = (
        along(start, 0, 5)
        + along(extent, 0, 5) * (from_host(share / pooled_size, x.dtype, x.buffer.device) + move)
        for (start, extent), share, move in zip(spans, shares, moves, strict=True)
    )
    single = reshape(x, shape=(x.shape[0] * x.shape[1], 1, *x.shape[2:]))
    values, is_near = _near(single, expand_dims(planes, 4), rows, columns, before=0.5, after=0.5)
    total, count = (
        sum_(astype(a, x.dtype), axes=(4, 5), keepdims=False) for a in (values, is_near)
    )
    return total / maximum(count, 1)
