"""Shapes as users' inference code takes and gives them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from opgraft._core.dim import Dim, is_at_least, is_static, may_equal
from opgraft._core.size import TracedSize
from opgraft._core.storage import stype_of
from opgraft._core.types import DYNAMIC, Shape, Tensor, TensorType, leaves, map_leaves


def as_lengths(shape: object) -> Shape:
    """A declared shape, in which -1 or None leaves a length to the values."""
    return tuple(map(_as_length, shape if isinstance(shape, Iterable) else [shape]))


def _as_length(length: Any) -> Any:
    if type(length) is Dim:
        return length if is_at_least(length, 0) else DYNAMIC
    return DYNAMIC if length is None or length < 0 else int(length)


def conforms(x: Tensor, declared: TensorType) -> bool:
    """False only if `x` is known not to have the declared type."""
    return has_lengths(x.shape, declared.shape) and (x.dtype, stype_of(x)) == declared[1:]


def has_lengths(shape: Shape, declared: Shape) -> bool:
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(m is DYNAMIC or may_equal(n, m) for n, m in pairs)


def follow_sizes(function: Callable[[Any], Any], given: object) -> Any:
    """`function(given)`, where both may hold run-time sizes.

    The function may pass such a size on or do arithmetic with it. If it needs the number itself,
    the answer is NotImplemented.
    """
    if is_static(*leaves(given)):
        return function(given)
    read: list[Dim] = []

    def stand_in(leaf: object) -> object:
        return TracedSize(leaf, 1, read.append) if type(leaf) is Dim else leaf

    try:
        answer = function(map_leaves(stand_in, given))
    except Exception:  # The stand-ins may be to blame. If they are not, a real call fails too.
        return NotImplemented
    if read:
        return NotImplemented
    return map_leaves(lambda leaf: leaf.dim if type(leaf) is TracedSize else leaf, answer)
