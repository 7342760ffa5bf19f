"""Windows that slide over the axes of a batch of signals, images or volumes.

Arrays are (batch, channels, *space). `kernel`, `stride`, `dilate` and `pad` have an item for each
axis of the space, and each item of `pad` is a pair: before and after.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy

from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError
from opgraft._core.namespace import namespace_of
from opgraft._core.op import primitive
from opgraft._core.types import Shape, Tensor, TensorType
from opgraft._ops.samples import real
from opgraft._ops.widening import widening

Steps = tuple[int, ...]
Margins = tuple[tuple[int, int], ...]


def window_counts(space: Shape, kernel: Shape, stride: Steps, dilate: Steps, pad: Margins) -> Shape:
    """How many windows fit along each axis."""
    counts = []
    for length, size, step, gap, margins in zip(space, kernel, stride, dilate, pad, strict=True):
        room, reach = length + sum(margins), gap * (size - 1) + 1
        if is_static(room, reach) and reach > room:
            raise ArgumentError(
                f"a window that spans {reach} elements does not fit in {room}, padding included; "
                "pad more, or use a smaller kernel"
            )
        counts.append((room - reach) // step + 1)
    return tuple(counts)


def padded_shape(shape: Shape, pad: Margins) -> Shape:
    return (*shape[:2], *(n + sum(margins) for n, margins in zip(shape[2:], pad, strict=True)))


def interior(x: Tensor, pad: Margins) -> Tensor:
    """A view of raw data without its padding."""
    ends = zip(x.shape[2:], pad, strict=True)
    return x[(..., *(slice(before, n - after) for n, (before, after) in ends))]


def padded(x: Tensor, pad: Margins, fill: Any = 0) -> Tensor:
    if not any(map(any, pad)):
        return x
    result = namespace_of(x).full(padded_shape(x.shape, pad), fill, x.dtype)
    interior(result, pad)[...] = x
    return result


def windows(x: Tensor, kernel: Shape, stride: Steps, dilate: Steps) -> Tensor:
    """A view of padded raw data as (batch, channels, *kernel, *windows)."""
    counts = window_counts(x.shape[2:], kernel, stride, dilate, ((0, 0),) * len(kernel))
    jumps = (
        size * step
        for steps in (dilate, stride)
        for size, step in zip(x.strides[2:], steps)  # noqa: B905
    )
    as_strided = namespace_of(x).lib.stride_tricks.as_strided
    return as_strided(x, (*x.shape[:2], *kernel, *counts), (*x.strides[:2], *jumps))


def taps(view: Tensor, kernel: Shape) -> Iterator[Tensor]:
    """From a `windows` view, one element of every window at a time. None overlaps itself."""
    return (view[:, :, *position] for position in numpy.ndindex(kernel))


def add_windows(total: Tensor, parts: Tensor, stride: Steps, dilate: Steps) -> None:
    """Add `parts`, which is shaped as a `windows` view, to the places in `total` that it shows."""
    kernel = parts.shape[2 : total.ndim]
    places = windows(total, kernel, stride, dilate)
    for place, part in zip(taps(places, kernel), taps(parts, kernel), strict=True):
        place += part


@primitive()
def unfold(x: Tensor, *, kernel: Shape, stride: Steps, dilate: Steps, pad: Margins) -> Tensor:
    """Every window, as (batch, channels, *kernel, *windows)."""
    return windows(padded(x, pad), kernel, stride, dilate).copy()


@unfold.infers
def _(x: TensorType, *, kernel: Shape, **sliding: Any) -> TensorType:
    counts = window_counts(x.shape[2:], kernel, **sliding)
    return TensorType((*x.shape[:2], *kernel, *counts), x.dtype)


@primitive(infer=lambda parts, *, space, **_: TensorType((*parts.shape[:2], *space), parts.dtype))
@widening
def fold(parts: Tensor, *, space: Shape, stride: Steps, dilate: Steps, pad: Margins) -> Tensor:
    """The adjoint of `unfold`: the windows added up where they overlap."""
    total = namespace_of(parts).zeros(padded_shape((*parts.shape[:2], *space), pad), parts.dtype)
    add_windows(total, parts, stride, dilate)
    return interior(total, pad)


unfold.derive(lambda g, _out, _x, *, kernel, **sliding: fold(g, space=_x.shape[2:], **sliding))
fold.derive(
    lambda g, _out, _parts, *, space, **sliding: unfold(
        g, kernel=_parts.shape[2 : g.ndim], **sliding
    )
)
_SLIDING = {"stride": (2, 1), "dilate": (1, 2), "pad": ((1, 0), (0, 0))}
unfold.sample(real(1, 2, 5, 4), kernel=(3, 2), **_SLIDING)
fold.sample(real(1, 2, 3, 2, 2, 2), space=(5, 4), **_SLIDING)
