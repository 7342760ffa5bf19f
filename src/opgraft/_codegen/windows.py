"""Pooling and depthwise convolution, as reductions over the taps of a view of all windows.

That view is (batch, *windows, *taps, channels). It is only ever read inside the reducing loop.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._codegen.sliding import Phase, Slide, phases_of, slides_of
from opgraft._codegen.work import Agenda, Padding, counting, filled, multiplier, temporary
from opgraft._core.types import BOOL, INT32, INT64, Shape
from opgraft._ops.sliding import Margins, Steps
from opgraft._passes.views import View

_LONG_LINE = 16  # Windows, for a sum over an image to add up each line on its own first.


def sum_pool(agenda: Agenda, out: View, x: View, **how: Any) -> None:
    _fold_taps(agenda, "add", out, _windows(agenda, x, _pooling(x, out, **how)))


def max_pool(agenda: Agenda, out: View, x: View, **how: Any) -> None:
    _fold_taps(agenda, "maximum", out, _windows(agenda, x, _pooling(x, out, **how), -math.inf))


def sum_unpool(agenda: Agenda, out: View, y: View, *, space: Shape, **how: Any) -> None:
    _sum_phases(agenda, out, _pooling(out, y, **how), lambda p: _windows(agenda, y, p.slides))


def max_unpool(agenda: Agenda, out: View, y: View, x: View, *, kernel: Shape, **how: Any) -> None:
    slides, dtype = _pooling(x, y, kernel=kernel, **how), y.storage.dtype
    numbers = counting((*kernel, 1), (*View.of(y.storage, kernel).strides, 0))

    def numbered(taps: View, like: View) -> View:
        return agenda.compute("cast", INT32, taps.broadcast_to(like.shape))

    largest, winners = temporary(y.shape, dtype), temporary(y.shape, INT32)
    max_pool(agenda, largest, x, kernel=kernel, **how)
    values = _windows(agenda, x, slides, -math.inf)
    is_largest = agenda.compute("equal", BOOL, values, _beside_taps(largest))
    no_tap = filled(math.prod(kernel), INT32)
    candidates = agenda.compute("where", INT32, is_largest, numbered(numbers, values), no_tap)
    _fold_taps(agenda, "minimum", winners, candidates)

    def shares(phase: Phase) -> View:
        theirs = _windows(agenda, winners, phase.slides, -1)
        own = numbered(numbers.getitem((*phase.taps, slice(None))), theirs)
        has_won, given = (
            agenda.compute("equal", BOOL, theirs, own),
            _windows(agenda, y, phase.slides),
        )
        return agenda.compute("where", dtype, has_won, given, filled(0, dtype))

    _sum_phases(agenda, out, slides, shares)


def depthwise(agenda: Agenda, out: View, x: View, taps: View, slides: Sequence[Slide]) -> None:
    _fold_taps(agenda, "add", out, _times(agenda, _windows(agenda, x, slides), taps))


def depthwise_weight(agenda: Agenda, out: View, x: View, y: View, slides: Sequence[Slide]) -> None:
    rank, line = len(slides), slides[-1].windows
    terms = _times(agenda, _windows(agenda, x, slides), _beside_taps(agenda.lengthwise(y)))
    if not isinstance(line, int) or line >= _LONG_LINE:  # Then every tap finds it in the cache.
        terms = agenda.folded("add", terms, [rank])
    total = temporary((*out.shape[2:], out.shape[0]), out.storage.dtype)
    pixels = range(rank + 1)
    agenda.reduce("add", View.of(total.storage, (*[1] * len(pixels), *total.shape)), terms, pixels)
    agenda.assign(taps_first(out), total)


def _pooling(image: View, pooled: View, kernel: Shape, stride: Steps, pad: Margins) -> list[Slide]:
    return slides_of(image, pooled, kernel, stride, (1,) * len(kernel), pad)


def _windows(agenda: Agenda, image: View, slides: Sequence[Slide], fill: Any = 0) -> View:
    image, rank = agenda.lengthwise(agenda.stored(image)), len(slides)
    counts, taps, steps, gaps, starts, _ = zip(*slides, strict=True)
    shape = (image.shape[0], *counts, *taps, image.shape[-1])
    batch, *strides, channel = image.strides
    moves = (n * stride for n, stride in zip((*steps, *gaps), strides * 2, strict=True))
    offset = image.offset + sum(n * stride for n, stride in zip(starts, strides, strict=True))
    view = View(image.storage, shape, (batch, *moves, channel), offset)

    checks = []
    for axis, slide in enumerate(slides, 1):
        if not slide.stays_inside:
            own = numpy.zeros(len(shape), int)
            own[[axis, axis + rank]] = slide.step, slide.gap
            place = counting(shape, own.tolist(), slide.start)
            checks.append(agenda.compute("is_below", BOOL, place, filled(slide.length, INT64)))
    both = functools.partial(agenda.compute, "bitwise_and", BOOL)
    inside = functools.reduce(both, checks or [filled(True, BOOL)])
    return agenda.compute("window", image.storage.dtype, view, inside, padding=Padding(image, fill))


def _beside_taps(image: View) -> View:
    """An array with an element for each window, shaped to broadcast over their taps."""
    rank = len(image.shape) - 2
    return image.getitem((*[slice(None)] * (rank + 1), *[None] * rank, slice(None)))


def taps_first(weight: View) -> View:
    """(channels, 1, *taps) as (*taps, channels)."""
    return weight.transpose((*range(2, len(weight.shape)), 0))


def _times(agenda: Agenda, one: View, other: View) -> View:
    return agenda.compute(multiplier(agenda.node), one.storage.dtype, one, other)


def _fold_taps(agenda: Agenda, combine: str, out: View, terms: View) -> None:
    rank = len(out.shape) - 2
    agenda.fold(combine, _beside_taps(out), terms, range(rank + 1, 2 * rank + 1))


def _sum_phases(
    agenda: Agenda, out: View, slides: Sequence[Slide], terms: Callable[[Phase], View]
) -> None:
    for phase in phases_of(out, slides):
        if phase.is_reached:
            _fold_taps(agenda, "add", phase.target, terms(phase))
        else:
            agenda.assign(phase.target, filled(0, out.storage.dtype))
