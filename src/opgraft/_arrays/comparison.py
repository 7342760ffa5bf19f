"""Comparing numbers of any two types, such that neither rounding nor wrapping decides."""

from __future__ import annotations

import numpy

from opgraft._arrays.promotion import Numeric, converted, exact_type
from opgraft._core.array import Array
from opgraft._core.op import Op
from opgraft._core.size import TracedSize
from opgraft._core.types import INT64, DType
from opgraft._ops.elementwise import equal, not_equal, where

_UINT64 = numpy.dtype("uint64")
EXACT_BESIDE = "?dD" + numpy.typecodes["AllInteger"]
"""The dtypes beside which a list of Python's floats must be compared as it is."""


def compared(op: Op, x: Numeric, y: Numeric) -> Array:
    """A comparison of two arrays, or of an array and a number."""
    if type(x) is not Array or type(y) is not Array:
        return _with_number(op, x, y)
    if x.dtype == y.dtype:
        return op(x, y)
    if {x.dtype.kind, y.dtype.kind} == {"i", "u"} and _UINT64 in (x.dtype, y.dtype):
        # No dtype holds both, but whatever is negative lies below whatever is unsigned.
        signed, order = (x, (0, 1)) if x.dtype.kind == "i" else (y, (1, 0))
        return where(signed < 0, bool(op(*order)), op(*converted((x, y), _UINT64)))
    return op(*converted((x, y), exact_type(x, y)))


def _with_number(op: Op, x: Numeric, y: Numeric) -> Array:
    array, number = (x, y) if type(x) is Array else (y, x)
    if array.dtype.kind == "f" and type(number) is not complex:
        return op(x, y)
    dtype = exact_type(x, y)
    if type(number) is int and is_outside(number, dtype):
        # Every element compares as 0 does.
        side = 1 if number > 0 else -1
        holds = op(0, side) if array is x else op(side, 0)
        return (equal if holds else not_equal)(array, array)
    if type(number) is TracedSize and dtype.itemsize < INT64.itemsize and dtype.kind in "iu":
        dtype = INT64
    return op(*converted((x, y), dtype))


def is_outside(number: int, dtype: DType) -> bool:
    """Whether `dtype` is one of integers that cannot hold `number`."""
    if dtype.kind not in "iu":
        return False
    limits = numpy.iinfo(dtype)
    return not limits.min <= number <= limits.max
