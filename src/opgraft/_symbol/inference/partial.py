"""Shapes that are known in part. None stands for a length that is not, or for a whole shape."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import SupportsInt

from opgraft._arrays.mode import mode

Partial = tuple[int | None, ...]


def as_partial(
    shape: SupportsInt | Sequence[SupportsInt] | None, is_np_shape: bool
) -> Partial | None:
    """MXNet's spelling of a shape: -1 is unknown, and so outside NumPy mode are 0 and `()`."""
    if shape is None:
        return None
    lengths = [int(n) for n in (shape if isinstance(shape, Sequence) else [shape])]
    lowest = 0 if is_np_shape else 1
    return tuple(n if n >= lowest else None for n in lengths) if lengths or is_np_shape else None


def spelled(shape: Partial | None) -> tuple[int, ...] | None:
    """The inverse of `as_partial`, in the present mode."""
    if shape is None:
        return None if mode.shape else ()
    return tuple((-1 if mode.shape else 0) if n is None else n for n in shape)


def is_complete(shape: Partial | None) -> bool:
    return shape is not None and None not in shape


def merged(old: Partial | None, new: Partial) -> Partial | None:
    """Both shapes in one; None if they contradict each other."""
    old = new if old is None else old
    pairs = list(zip(old, new, strict=False))
    if len(old) != len(new) or any(a != b and None not in (a, b) for a, b in pairs):
        return None
    return tuple(b if a is None else a for a, b in pairs)


def common(shapes: Iterable[Partial]) -> Partial | None:
    """What the shapes agree on."""
    distinct = set(shapes)
    if len(set(map(len, distinct))) != 1:
        return None
    return tuple(ns[0] if len(set(ns)) == 1 else None for ns in zip(*distinct, strict=True))
