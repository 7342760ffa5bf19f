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
from opgraft._ops.elementwise import add, astype, maximum, minimum, rint
from opgraft._ops.gather import take
from opgraft._ops.shape import along

NEAREST, LINEAR, CUBIC, AREA, LANCZOS = range(5)
_BY_DIRECTION, _AT_RANDOM = 9, 10
Taps = tuple[Any, Any]  # Positions and weights, both (taps, new length).


def chosen_method(interp: int, sizes: Sequence[int] = ()) -> int:
    """One of the methods 0 to 4. For 10 it is random; for 9 it suits the (h, w, new h, new w)."""
    if interp == _AT_RANDOM:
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


def resized(x: Array, height: int, width: int, method: int) -> Array:
    """Images shaped (..., height, width, channels) at another size."""
    if method not in range(5):
        raise ArgumentError(
            f"interp must be 0 (nearest), 1 (linear), 2 (cubic), 3 (area) or 4 (Lanczos), "
            f"not {method}"
        )
    old, new = tuple(map(int, x.shape[-3:-1])), (height, width)
    if min(*old, *new) < 1:
        raise ArgumentError(f"an image of {old} pixels cannot be resized to {new}")
    shrinks = old[0] >= height and old[1] >= width
    dtype, device = x.dtype, x.buffer.device
    exact = FLOAT64 if dtype == FLOAT64 else FLOAT32
    for axis, before, after in zip((x.ndim - 3, x.ndim - 2), old, new, strict=True):
        positions, weights = _taps(before, after, method, shrinks)
        taps = [take(x, from_host(each, device=device), axis=axis) for each in positions]
        if method == NEAREST:
            x = taps[0]
        else:
            shares = (along(from_host(each, exact, device), axis, x.ndim) for each in weights)
            terms = (astype(tap, exact) * share for tap, share in zip(taps, shares, strict=True))
            x = functools.reduce(add, terms)
    return x if x.dtype == dtype else saturated(x if dtype.kind == "f" else rint(x), dtype)


def saturated(x: Array, dtype: DType) -> Array:
    """Floats as `dtype`, clipped to its range if it has one."""
    if dtype.kind in "iu":
        limits = numpy.iinfo(dtype)
        x = minimum(maximum(x, float(limits.min)), float(limits.max))
    return astype(x, dtype)


@functools.lru_cache(maxsize=256)
def _taps(old: int, new: int, method: int, shrinks: bool) -> Taps:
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
