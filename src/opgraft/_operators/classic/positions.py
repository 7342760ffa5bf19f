"""Positions as classic operators give them: in floats, which hold only so many exactly."""

from __future__ import annotations

import numpy

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.size import example_of
from opgraft._core.types import FLOAT64, DType
from opgraft._ops.elementwise import astype
from opgraft._ops.order import within_precision


def exactly(positions: Array, length: int, dtype: DType, *, may_widen: bool) -> Array:
    """Positions along an axis of `length` as `dtype`, or else as float64 if it `may_widen`."""
    count, example = _exact_count(dtype), example_of(length)
    if type(example) is int and example > count:
        if not may_widen:
            raise ArgumentError(
                f"{dtype} cannot hold every position on an axis of length {example}; pass "
                "dtype='int64'"
            )
        return astype(positions, FLOAT64)
    if type(length) is not int:  # The graph may yet be run on a longer axis.
        positions = within_precision(positions, count=count)
    return astype(positions, dtype)


def _exact_count(dtype: DType) -> int:
    """How many whole numbers from 0 on `dtype` holds without a gap."""
    if dtype.kind in "fc":
        return 2 ** (numpy.finfo(dtype).nmant + 1) + 1
    return 2 if dtype.kind == "b" else numpy.iinfo(dtype).max + 1
