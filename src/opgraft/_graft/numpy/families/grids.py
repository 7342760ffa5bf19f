"""Evenly spaced points, and the calculus of sampled functions."""

from __future__ import annotations

import numpy

from opgraft._arrays.host import Values
from opgraft._arrays.likes import AxisLike, DTypeLike
from opgraft._core.types import as_axes
from opgraft._graft.numpy.families.registry import Data, Known, data, models, plain


def _spaced(start: Values, stop: Values, num: int, endpoint: bool) -> tuple[Values, Values]:
    """Points along a new last axis, and the step between them."""
    step = (stop - start) / max(num - bool(endpoint), 1)
    return start[..., None] + step[..., None] * numpy.arange(num), step


@models("linear")
def linspace(
    _: Known,
    start: Data,
    stop: Data,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Values | tuple[Values, ...]:
    points, step = _spaced(start, stop, num, endpoint)
    points = numpy.moveaxis(points, -1, axis)
    return (points, step) if retstep else points


@models("composition")
def logspace(
    _: Known,
    start: Data,
    stop: Data,
    num: int = 50,
    endpoint: bool = True,
    base: Data | float = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Values:
    points = data(base)[..., None] ** _spaced(start, stop, num, endpoint)[0]
    return numpy.moveaxis(points, -1, axis)


@models("composition")
def geomspace(
    _: Known,
    start: Data,
    stop: Data,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Values:
    growth = numpy.log(stop / start)
    points = start[..., None] * numpy.exp(_spaced(data(0), growth, num, endpoint)[0])
    return numpy.moveaxis(points, -1, axis)


@models("linear")
def ediff1d(
    _: Known, ary: Data, to_end: Data | None = None, to_begin: Data | None = None
) -> Values:
    parts = [to_begin, numpy.diff(ary.ravel()), to_end]
    return numpy.concatenate([part for part in parts if part is not None], axis=None)


@models("linear")
def gradient(
    _: Known, f: Data, *spacings: object, axis: AxisLike = None, edge_order: int = 1
) -> list[Values]:
    """The slopes of the parabolas through each three neighbours."""
    axes, results = as_axes(axis, f.ndim), []
    for along, spacing in zip(axes, (spacings or (1,)) * len(axes), strict=False):
        rows, spacing = numpy.moveaxis(f, along, -1), data(spacing)
        if edge_order == 1 and not spacing.ndim:
            results.append(numpy.moveaxis(_central_differences(rows) / spacing, -1, along))
            continue
        gaps = numpy.diff(spacing) if spacing.ndim else spacing.repeat(rows.shape[-1] - 1)
        slopes = numpy.diff(rows) / gaps
        bends = numpy.diff(slopes) / (gaps[:-1] + gaps[1:])
        first, last = slopes[..., :1], slopes[..., -1:]
        if edge_order == 2:
            first, last = first - bends[..., :1] * gaps[0], last + bends[..., -1:] * gaps[-1]
        inner = slopes[..., :-1] + bends * gaps[:-1]
        results.append(numpy.moveaxis(numpy.concatenate([first, inner, last], -1), -1, along))
    return results


def _central_differences(rows: Values) -> Values:
    first, last = (numpy.diff(end) for end in (rows[..., :2], rows[..., -2:]))
    return numpy.concatenate([first, (rows[..., 2:] - rows[..., :-2]) / 2, last], -1)


@models("linear")
def trapezoid(
    _: Known, y: Data, x: Data | None = None, dx: Data | float = 1.0, axis: int = -1
) -> Values:
    if x is not None:
        dx = numpy.diff(x, axis=0 if x.ndim == 1 else axis)
    rows = numpy.moveaxis(y, axis, -1)
    heights = numpy.moveaxis(rows[..., 1:] + rows[..., :-1], -1, axis)
    if x is not None and x.ndim == 1:
        dx = numpy.reshape(dx, (-1, *[1] * (y.ndim - 1 - axis % y.ndim)))
    return (dx * heights).sum(axis) / 2


@models("composition")
def interp(
    _: Known,
    x: Data,
    xp: Data,
    fp: Data,
    left: Data | None = None,
    right: Data | None = None,
    period: Data | None = None,
) -> Values:
    if period is not None:
        period, left, right = abs(period), None, None
        x, xp = x % period, xp % period
        order = numpy.argsort(plain(xp))
        xp, fp = xp[order], fp[order]
        xp = numpy.concatenate([xp[-1:] - period, xp, xp[:1] + period])
        fp = numpy.concatenate([fp[-1:], fp, fp[:1]])
    at, knots = plain((x, xp))
    gaps = numpy.diff(xp)
    # The last knot has a piece too, so that even a single one does.
    slopes = numpy.diff(fp) / numpy.where(gaps == 0, 1, gaps)
    slopes = numpy.concatenate([slopes, slopes[-1:] if len(slopes) else numpy.zeros_like(fp)])
    piece = numpy.searchsorted(knots[1:], at, "right")
    is_before, is_after = at < knots[0], at > knots[-1]
    inside = fp[piece] + slopes[piece] * numpy.where(is_before | is_after, 0, x - xp[piece])
    for is_outside, value in (is_before, left), (is_after, right):
        inside = inside if value is None else numpy.where(is_outside, value, inside)
    return inside


@models("elementwise")
def unwrap(
    known: Known,
    p: Data,
    discont: object = None,
    axis: int = -1,
    *,
    period: Data | float = 2 * numpy.pi,
) -> Values:
    return p + period * numpy.rint((known.result - plain(p)) / plain(period))
