"""The namespace's default dtypes, and the conversions that make `mx.np` follow them.

They are plain casts, and no change of mode, so that an exported model computes the same.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy

from opgraft import numpy as np
from opgraft._core.op import Function
from opgraft._core.types import BOOL, FLOAT64, INT64, DType
from opgraft._interface.arrays import ndarray

Operand = ndarray | complex

# SciPy and scikit-learn make their constants, weights and buffers with no dtype, and mix them with
# the user's data. With float32 they would round float64 data without a word.
REAL = FLOAT64
COMPLEX = numpy.dtype("complex128")


def default_dtype(*given: object) -> DType:
    """The dtype of an array that is to hold these numbers, of which any may be a 0-d array."""
    values = [value.dtype.type() if isinstance(value, ndarray) else value for value in given]
    if all(isinstance(value, bool | numpy.bool_) for value in values):
        return BOOL
    if all(isinstance(value, Integral | numpy.bool_) for value in values):
        return INT64
    return COMPLEX if any(isinstance(x, complex | numpy.complexfloating) for x in values) else REAL


def floating(*operands: Any) -> list[Any]:
    """The operands, with arrays of integers as floats unless an array of floats is among them."""
    arrays = [x for x in operands if isinstance(x, ndarray)]
    if not arrays:
        return [np.array(x, default_dtype(x, 0.0)) for x in operands]
    if any(x.dtype.kind in "fc" for x in arrays):
        return list(operands)
    return [x.astype(REAL) if isinstance(x, ndarray) else x for x in operands]


def promoted(*operands: Any) -> list[Any]:
    """The operands, such that Python's numbers among them count with their default dtypes."""
    if any(isinstance(x, float | complex) for x in operands):
        return floating(*operands)
    return list(operands)


def named(original: Callable[..., object]) -> Callable[[Function], Function]:
    """Give a function the name and the description of the one that it calls."""

    def rename(function: Function) -> Function:
        function.__name__ = function.__qualname__ = original.__name__
        function.__doc__ = inspect.unwrap(original).__doc__  # Without the conventions of `mx.np`.
        return function

    return rename
