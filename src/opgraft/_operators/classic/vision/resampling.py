"""Resizing as OpenCV does it, which is what MXNet's models were trained on.

Each new pixel along an axis is a weighted sum of a few old ones, its taps.
"""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.array import Array, from_host
from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT32, FLOAT64, DType
from opgraft._ops.elementwise import add, astype, rint
from opgraft._ops.gather import take
from opgraft._ops.nn import clip
from opgraft._ops.shape import along

NEAREST, LINEAR, CUBIC, AREA, LANCZOS = range(5)
_BY_DIRECTION, AT_RANDOM = 9, 10
Size = Sequence[int]  # Width and height.
Tap = tuple[Array, Array]  # An old position and a weight for each new pixel.
Taps = tuple[Any, Any]  # Positions and weights, both (taps, new length).


def chosen_method(interp: int, sizes: Sequence[int] = ()) -> int:
    """One of the methods 0 to 4. For 10 it is random; for 9 it suits the (h, w, new h, new w)."""
    if interp == AT_RANDOM:
        return random.randint(NEAREST, LANCZOS)
    if interp == _BY_DIRECTION:
        if not sizes:
            return CUBIC
        height, width, new_height, new_width = sizes
        if new_height > height and new_width > width:
            return CUBIC
        return AREA if new_height < height and new_width < width else LINEAR
    if interp not in range(LANCZOS + 1):
        raise ArgumentError(f"interp must be from 0 to 4, or 9 or 10, not {interp}")
    return interp


def scale_down(src_size: Size, size: Size) -> tuple[int, int]:
    """`size`, reduced in proportion if it does not fit in `src_size`."""
    width: float = size[0]
    height: float = size[1]
    if src_size[1] < height:
        width, height = width * src_size[1] / height, src_size[1]
    if src_size[0] < width:
        width, height = src_size[0], height * src_size[0] / width
    return int(width), int(height)


def require_resizable(old: Sequence[int], new: Sequence[int], method: int) -> None:
    if method not in range(5):
        raise ArgumentError(
            f"interp must be 0 (nearest), 1 (linear), 2 (cubic), 3 (area) or 4 (Lanczos), "
            f"not {method}"
        )
    if min(*old, *new) < 1:
        raise ArgumentError(f"an image of {old} pixels cannot be resized to {new}")


def resized(x: Array, height: int, width: int, method: int) -> Array:
    """Images shaped (..., height, width, channels) at another size."""
    old, new = tuple(map(int, x.shape[-3:-1])), (height, width)
    require_resizable(old, new, method)
    shrinks, device = old[0] >= height and old[1] >= width, x.buffer.device

    def along_side(before: int, after: int) -> list[Tap]:
        return [
            (from_host(positions, device=device), from_host(weights, _exact(x), device))
            for positions, weights in zip(*taps(before, after, method, shrinks), strict=True)
        ]

    return resampled(x, *map(along_side, old, new))


def resampled(x: Array, down: Sequence[Tap], across: Sequence[Tap]) -> Array:
    """Images whose rows, and then columns, are weighted sums of those of `x`."""
    dtype, exact = x.dtype, _exact(x)
    for axis, side in (x.ndim - 3, down), (x.ndim - 2, across):
        parts = [take(x, positions, axis=axis) for positions, _ in side]
        if len(parts) == 1:  # The nearest pixel, as it is.
            x = parts[0]
        else:
            shares = (along(astype(weights, exact), axis, x.ndim) for _, weights in side)
            terms = (astype(part, exact) * share for part, share in zip(parts, shares, strict=True))
            x = functools.reduce(add, terms)
    return x if x.dtype == dtype else saturated(x if dtype.kind == "f" else rint(x), dtype)


def _exact(x: Array) -> DType:
    return FLOAT64 if x.dtype == FLOAT64 else FLOAT32


def saturated(x: Array, dtype: DType) -> Array:
    """Floats as `dtype`, clipped to its range if it has one."""
    if dtype.kind in "iu":
        limits = numpy.iinfo(dtype)
        x = clip(x, float(limits.min), float(limits.max))
    return astype(x, dtype)


@functools.lru_cache(maxsize=256)
def taps(old: int, new: int, method: int, shrinks: bool) -> Taps:
    pixels, step = numpy.arange(new), 1 / (new / old)
    starts = numpy.floor(pixels * step)
    if method == NEAREST:
        positions, weights = starts[None], numpy.ones((1, new))
    elif method == AREA and shrinks:
        positions = starts + numpy.arange(math.ceil(step) + 1)[:, None]
        ends = numpy.minimum(positions + 1, (pixels + 1) * step)
        weights = (ends - numpy.maximum(positions, pixels * step)).clip(0)
    elif method == AREA:
        beyond = (pixels + 1 - (starts + 1) * (new / old)).clip(0) % 1
        positions, weights = numpy.stack([starts, starts + 1]), numpy.stack([1 - beyond, beyond])
    else:
        reach, kernel = _KERNELS[method]
        centres = (pixels + 0.5) * step - 0.5
        positions = numpy.floor(centres) + numpy.arange(1 - reach, reach + 1)[:, None]
        weights = kernel(abs(positions - centres))
    return positions.clip(0, old - 1).astype("int64"), weights / weights.sum(axis=0)


def _cubic(d: numpy.ndarray, a: float = -0.75) -> numpy.ndarray:
    return numpy.where(d < 1, ((a + 2) * d - a - 3) * d * d + 1, a * (d - 1) * (d - 2) ** 2)


_KERNELS: dict[int, tuple[int, Callable[[Any], Any]]] = {
    LINEAR: (1, lambda d: 1 - d),
    CUBIC: (2, _cubic),
    LANCZOS: (4, lambda d: numpy.sinc(d) * numpy.sinc(d / 4)),
}
