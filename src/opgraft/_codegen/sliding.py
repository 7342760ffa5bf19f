"""The geometry of windows that slide over (batch, *space, channels)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from opgraft._core.dim import Size, is_at_least
from opgraft._core.types import Shape
from opgraft._ops.sliding import Margins, Steps
from opgraft._passes.views import View


class Slide(NamedTuple):
    """Along one axis, tap `k` of window `i` is at `start + i * step + k * gap`."""

    windows: Size
    taps: int
    step: int
    gap: int
    start: int
    length: Size  # What lies beyond is padding.

    @property
    def is_pointwise(self) -> bool:
        return (self.windows, self.taps, self.step, self.start) == (self.length, 1, 1, 0)

    @property
    def stays_inside(self) -> bool:
        reach = (self.taps - 1) * self.gap
        last = self.start + (self.windows - 1) * self.step + max(reach, 0)
        return self.start + min(reach, 0) >= 0 and is_at_least(self.length - 1, last)


class Phase(NamedTuple):
    """The places of an adjoint's result that the same taps reach, as windows over its operand."""

    target: View
    taps: tuple[slice, ...]  # Of the kernel.
    slides: list[Slide]

    @property
    def is_reached(self) -> bool:
        return all(slide.taps for slide in self.slides)


def slides_of(
    image: View, result: View, kernel: Shape, stride: Steps, dilate: Steps, pad: Margins
) -> list[Slide]:
    starts = (-before for before, _ in pad)
    columns = result.shape[1:-1], kernel, stride, dilate, starts, image.shape[1:-1]
    return list(itertools.starmap(Slide, zip(*columns, strict=True)))


def phases_of(image: View, slides: Sequence[Slide]) -> Iterator[Phase]:
    """The adjoint of sliding over `image`. With no stride left, each phase slides again."""
    for firsts in itertools.product(*(range(slide.step) for slide in slides)):
        taps, backward = zip(*map(_phase, slides, firsts), strict=True)
        if any(slide.windows == 0 for slide in backward):
            continue
        batch, *strides, channel = image.strides
        target = View(
            image.storage,
            (image.shape[0], *(slide.windows for slide in backward), image.shape[-1]),
            (batch, *(n * slide.step for n, slide in zip(strides, slides, strict=True)), channel),
            image.offset + sum(n * first for n, first in zip(strides, firsts, strict=True)),
        )
        yield Phase(target, taps, list(backward))


def _phase(slide: Slide, first: int) -> tuple[slice, Slide]:
    """The taps that reach the places `first`, `first + step`, ..., and the windows they are of."""
    windows, taps, step, gap, start, length = slide
    reaching = [tap for tap in range(taps) if (first - start - tap * gap) % step == 0]
    common, lowest = math.gcd(step, gap), min(reaching, default=taps)
    count, origin = (length - first + step - 1) // step, (first - start - lowest * gap) // step
    backward = Slide(count, len(reaching), 1, -gap // common, origin, windows)
    return slice(lowest, None, step // common), backward
