"""Integers that are known only when a model runs, such as the batch size.

ONNX computes shapes as arrays. A symbol takes them as `Measure`s, which a trace follows without
running anything, so arithmetic on them is kept as arithmetic on lengths.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from opgraft._formats.literal import Measure


class Undecided(TypeError):
    """The answer depends on the lengths of a run."""


@dataclass(frozen=True, eq=False)
class Length:
    measure: Measure
    expected: int | None  # What it is for inputs of the shapes that the file declares.
    is_natural: bool = True  # It is never negative.
    is_read: bool = False  # It comes from the values of an array.
    terms: int = 1  # A measure is a tree, so a length that is used twice counts twice.

    def __add__(self, other: Size) -> Size:
        return _sum(self, other) if isinstance(other, Size) else NotImplemented

    def __mul__(self, other: Size) -> Size:
        return _product(self, other) if isinstance(other, Size) else NotImplemented

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other if isinstance(other, Size) else NotImplemented

    def __rsub__(self, other: int) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return _quotient(self, other) if isinstance(other, Size) else NotImplemented

    def __rfloordiv__(self, other: int) -> Size:
        return _quotient(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other

    def __eq__(self, other: object) -> bool:
        if is_same(self, other):
            return True
        if self.is_natural and isinstance(other, int) and other < 0:
            return False
        raise Undecided

    def __bool__(self) -> bool:
        raise Undecided


Size = int | Length


def is_same(left: object, right: object) -> bool:
    """Whether two sizes are equal in every run, as far as their form shows."""
    return measure_of(left) == measure_of(right)


def is_natural(size: Size) -> bool:
    return size.is_natural if isinstance(size, Length) else size >= 0


def natural(size: Size) -> Size:
    """A size that the caller knows is never negative."""
    return replace(size, is_natural=True) if isinstance(size, Length) else size


def expected_of(size: Size) -> int | None:
    return size.expected if isinstance(size, Length) else size


def measure_of(leaf: Any) -> Any:
    return leaf.measure if isinstance(leaf, Length) else leaf


def larger(left: Size, right: Size) -> Size:
    if is_same(right, 0) and is_natural(left):
        return left
    return _combined("larger", max, left, right, is_natural(left) or is_natural(right))


def smaller(left: Size, right: Size) -> Size:
    return _combined("smaller", min, left, right)


def _sum(left: Length, right: Size) -> Size:
    return left if is_same(right, 0) else _combined("sum", operator.add, left, right)


def _product(left: Length, right: Size) -> Size:
    return left if is_same(right, 1) else _combined("product", operator.mul, left, right)


def _quotient(left: Size, right: Size) -> Size:
    return left if is_same(right, 1) else _combined("quotient", operator.floordiv, left, right)


def _combined(
    operation: str,
    function: Callable[[int, int], int],
    left: Size,
    right: Size,
    is_surely_natural: bool = False,
) -> Size:
    if isinstance(left, int) and isinstance(right, int):
        return function(left, right)
    first, second = expected_of(left), expected_of(right)
    lengths = [side for side in (left, right) if isinstance(side, Length)]
    return Length(
        Measure(operation, measure_of(left), measure_of(right)),
        None if first is None or second is None else function(first, second),
        is_surely_natural or (is_natural(left) and is_natural(right)),
        any(length.is_read for length in lengths),
        1 + sum(length.terms for length in lengths),
    )
