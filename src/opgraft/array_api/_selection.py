"""Picking, finding and ordering elements."""

from __future__ import annotations

from typing import NamedTuple

from opgraft import numpy as np
from opgraft._core.errors import ArgumentError
from opgraft._interface.arrays import ndarray
from opgraft.array_api._operands import Operand, default_dtype, promoted

__all__ = [
    "argsort",
    "isin",
    "nonzero",
    "searchsorted",
    "sort",
    "take",
    "take_along_axis",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
    "where",
]


class UniqueAllResult(NamedTuple):
    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueCountsResult(NamedTuple):
    values: ndarray
    counts: ndarray


class UniqueInverseResult(NamedTuple):
    values: ndarray
    inverse_indices: ndarray


def take(x: ndarray, indices: ndarray, /, *, axis: int | None = None) -> ndarray:
    """The elements at `indices` along an axis."""
    return np.take(x, indices, axis)


def take_along_axis(x: ndarray, indices: ndarray, /, *, axis: int = -1) -> ndarray:
    """From each line along an axis, the elements at that line's own indices."""
    return np.take_along_axis(x, indices, axis)


def where(condition: ndarray, x1: Operand, x2: Operand, /) -> ndarray:
    """`x1` where the condition holds and `x2` elsewhere."""
    if not isinstance(x1, ndarray) and not isinstance(x2, ndarray):
        x1 = np.array(x1, default_dtype(x1, x2), condition.device)
    return np.where(condition, *promoted(x1, x2))


def nonzero(x: ndarray, /) -> tuple[ndarray, ...]:
    """For each axis, the positions of the values that are not zero."""
    if x.ndim == 0:
        raise ArgumentError("a 0-d array has no positions; reshape it to a vector")
    return np.nonzero(x)


def searchsorted(
    x1: ndarray, x2: Operand, /, *, side: str = "left", sorter: ndarray | None = None
) -> ndarray:
    """Where the values `x2` would go in the sorted vector `x1`."""
    return np.searchsorted(x1, x2, side, sorter)


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> ndarray:
    """Whether each element of `x1` is among those of `x2`."""
    return np.isin(x1, x2, invert=invert)


def argsort(
    x: ndarray, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> ndarray:
    """The positions that would sort `x`. Equal values always keep their order."""
    return np.argsort(x, axis, descending=descending)


def sort(
    x: ndarray, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> ndarray:
    """The values in order along an axis."""
    return np.sort(x, axis, descending=descending)


def unique_values(x: ndarray, /) -> ndarray:
    """The distinct values in order. Each NaN is distinct."""
    return np.unique(x, equal_nan=False)


def unique_counts(x: ndarray, /) -> UniqueCountsResult:
    """The distinct values, and how often each occurs."""
    return UniqueCountsResult(*np.unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: ndarray, /) -> UniqueInverseResult:
    """The distinct values, and which of them each element is."""
    return UniqueInverseResult(*np.unique(x, return_inverse=True, equal_nan=False))


def unique_all(x: ndarray, /) -> UniqueAllResult:
    """The distinct values, where each is first, which each element is, and how often each is."""
    return UniqueAllResult(*np.unique(x, True, True, True, equal_nan=False))
