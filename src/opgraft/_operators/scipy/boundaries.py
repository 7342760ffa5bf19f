"""What lies beyond the ends of an axis, under `scipy.ndimage`'s names for it."""

from __future__ import annotations

from typing import Final

import numpy

from opgraft._arrays.promotion import Numeric, as_array
from opgraft._core.array import Array
from opgraft._core.dim import Size
from opgraft._core.size import larger_size
from opgraft._core.types import Tensor, with_axis
from opgraft._ops.create import iota
from opgraft._ops.elementwise import maximum, minimum, remainder
from opgraft._ops.gather import take
from opgraft._ops.shape import broadcast_to, concatenate, narrow

SYNONYMS: Final = {"grid-mirror": "reflect", "grid-constant": "constant", "grid-wrap": "wrap"}


def _folded(positions: Tensor, length: Size, mode: str) -> Tensor:
    if mode == "nearest":
        return minimum(maximum(positions, 0), length - 1)
    if mode == "wrap":
        return remainder(positions, length)
    if mode == "reflect":  # d c b a | a b c d | d c b a
        within = remainder(positions, 2 * length)
        return minimum(within, 2 * length - 1 - within)
    period = larger_size(2 * length - 2, 1)  # d c b | a b c d | c b a
    within = remainder(positions, period)
    return minimum(within, period - within)


def sources(x: Array, axis: int, start: Size, count: Size, mode: str) -> Array:
    """Which element of an axis each of `count` places from `start` on repeats."""
    length = x.shape[axis]
    if type(length) is int and type(start) is int and type(count) is int:  # They are constant.
        return as_array(_folded(numpy.arange(count) + start, length, mode))
    return _folded(iota.beside(x, length=count) + start, length, mode)


def extended(x: Array, axis: int, before: int, after: int, mode: str, fill: Numeric = 0) -> Array:
    """`x` with margins along an axis. A negative one cuts elements off."""
    length, mode = x.shape[axis], SYNONYMS.get(mode, mode)
    if before == after == 0:
        return x
    if mode != "constant" and axis < x.ndim - 1:
        return take(x, sources(x, axis, -before, before + length + after, mode), axis=axis)

    def margin(start: Size, count: int) -> list[Array]:
        if count <= 0:
            return []
        if mode == "constant":
            return [broadcast_to(as_array(fill, x.dtype), shape=with_axis(x.shape, axis, count))]
        return [take(x, sources(x, axis, start, count, mode), axis=axis)]

    # Copying the middle whole is quicker than looking up each of its elements.
    first, kept = max(-before, 0), length + min(before, 0) + min(after, 0)
    middle = x if min(before, after) >= 0 else narrow(x, axis=axis, start=first, length=kept)
    return concatenate(*margin(-before, before), middle, *margin(length, after), axis=axis)
