"""Reductions, running totals and differences."""

from __future__ import annotations

from opgraft import numpy as np
from opgraft._arrays.likes import AxisLike
from opgraft._core.types import DType
from opgraft._interface.arrays import ndarray
from opgraft.array_api._operands import floating

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "max",
    "mean",
    "min",
    "prod",
    "std",
    "sum",
    "var",
]


def all(x: ndarray, /, *, axis: AxisLike = None, keepdims: bool = False) -> ndarray:
    """Whether every value is true."""
    return np.all(x, axis, keepdims=keepdims)


def any(x: ndarray, /, *, axis: AxisLike = None, keepdims: bool = False) -> ndarray:
    """Whether any value is true."""
    return np.any(x, axis, keepdims=keepdims)


def count_nonzero(x: ndarray, /, *, axis: AxisLike = None, keepdims: bool = False) -> ndarray:
    """How many values are not zero."""
    return np.count_nonzero(x, axis, keepdims=keepdims)


def argmax(x: ndarray, /, *, axis: int | None = None, keepdims: bool = False) -> ndarray:
    """The position of the first largest value."""
    return np.argmax(x, axis, keepdims=keepdims)


def argmin(x: ndarray, /, *, axis: int | None = None, keepdims: bool = False) -> ndarray:
    """The position of the first smallest value."""
    return np.argmin(x, axis, keepdims=keepdims)


def max(x: ndarray, /, *, axis: AxisLike = None, keepdims: bool = False) -> ndarray:
    """The largest value."""
    return np.max(x, axis, keepdims=keepdims)


def min(x: ndarray, /, *, axis: AxisLike = None, keepdims: bool = False) -> ndarray:
    """The smallest value."""
    return np.min(x, axis, keepdims=keepdims)


def sum(
    x: ndarray, /, *, axis: AxisLike = None, dtype: DType | None = None, keepdims: bool = False
) -> ndarray:
    """The sum. Small integers widen."""
    return np.sum(x, axis, dtype, keepdims=keepdims)


def prod(
    x: ndarray, /, *, axis: AxisLike = None, dtype: DType | None = None, keepdims: bool = False
) -> ndarray:
    """The product. Small integers widen."""
    return np.prod(x, axis, dtype, keepdims=keepdims)


def mean(x: ndarray, /, *, axis: AxisLike = None, keepdims: bool = False) -> ndarray:
    """The mean."""
    return np.mean(*floating(x), axis, keepdims=keepdims)


def var(
    x: ndarray, /, *, axis: AxisLike = None, correction: float = 0.0, keepdims: bool = False
) -> ndarray:
    """The variance, with `correction` taken from the count that it divides by."""
    return np.var(*floating(x), axis, ddof=correction, keepdims=keepdims)


def std(
    x: ndarray, /, *, axis: AxisLike = None, correction: float = 0.0, keepdims: bool = False
) -> ndarray:
    """The standard deviation; see `var`."""
    return np.std(*floating(x), axis, ddof=correction, keepdims=keepdims)


def cumulative_sum(
    x: ndarray,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> ndarray:
    """The running sum along an axis, with `include_initial` after a 0."""
    return np.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial)


def cumulative_prod(
    x: ndarray,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> ndarray:
    """The running product along an axis, with `include_initial` after a 1."""
    return np.cumulative_prod(x, axis=axis, dtype=dtype, include_initial=include_initial)


def diff(
    x: ndarray,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: ndarray | None = None,
    append: ndarray | None = None,
) -> ndarray:
    """The `n`th differences along an axis, once `prepend` and `append` are joined to `x`."""
    ends = {"prepend": prepend, "append": append}
    return np.diff(x, n, axis, **{name: end for name, end in ends.items() if end is not None})
