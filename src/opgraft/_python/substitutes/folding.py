"""Python's own functions of iterables as loops, for a routine in which those have many items."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy


def total(items: Iterable[Any], /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def product(items: Iterable[Any], /) -> Any:
    result = 1
    for item in items:
        result = result * item
    return result


def least(items: Sequence[Any], /) -> Any:
    best = items[0]
    for item in items:
        best = min(best, item)
    return best


def greatest(items: Sequence[Any], /) -> Any:
    best = items[0]
    for item in items:
        best = max(best, item)
    return best


def some(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def every(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def gathered(items: Iterable[Any], /) -> list[Any]:
    return [item for item in items]  # noqa: C416


def holds(items: Iterable[Any], wanted: Any) -> bool:
    return some(item == wanted for item in items)


def joined(how: str, items: numpy.ndarray, /, axis: int = 0) -> numpy.ndarray:
    """What `numpy.stack`, or another that is named so, makes of the items along the first axis."""
    if how == "stack":
        return numpy.moveaxis(items, 0, axis).copy()
    while how != "concatenate" and items.ndim < (2 if how == "hstack" else 3):
        items = items[..., None] if how == "column_stack" else items[:, None]
    if how in ("hstack", "column_stack"):
        axis = min(1, items.ndim - 2)
    shape = items.shape[1:]
    before, length, after = shape[:axis], shape[axis], shape[axis:][1:]
    moved = numpy.moveaxis(items, 0, len(before))
    return moved.reshape(*before, len(items) * length, *after).copy()


# Each is used where the call has so many arguments, and no keywords.
AS_LOOPS: dict[object, tuple[Callable[..., Any], range]] = {
    sum: (total, range(1, 3)),
    min: (least, range(1, 2)),
    math.prod: (product, range(1, 2)),
    max: (greatest, range(1, 2)),
    any: (some, range(1, 2)),
    all: (every, range(1, 2)),
    list: (gathered, range(1, 2)),
}
