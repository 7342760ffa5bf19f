"""Refusing values that a function is not defined for."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy

from opgraft._arrays.promotion import Numeric, as_float
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.op import ZERO_GRADIENT, Op
from opgraft._core.state import state
from opgraft._core.types import BOOL, Tensor, TensorType
from opgraft._operators.table import classic
from opgraft._ops.elementwise import where


def refusing(is_outside: Callable[[Numeric], Numeric], x: Numeric, message: str) -> Numeric:
    """`x`, unless a value is outside the domain. In a graph, which stays fused, those give NaN."""
    if type(x) is Array and state.tracer is not None:
        return where(is_outside(x), math.nan, as_float(x))
    if numpy.any(is_outside(x.dense(message) if type(x) is Array else x)):
        raise ArgumentError(message)
    return x


def not_negative(name: str, x: Numeric) -> Numeric:
    return refusing(lambda values: values < 0, x, f"{name} cannot be negative")


def positive(name: str, x: Numeric) -> Numeric:
    return refusing(lambda values: values <= 0, x, f"{name} must be positive")


def _require(condition: Tensor, *, message: str) -> Tensor:
    if not condition.all():
        raise ArgumentError(message)
    return numpy.ones((), BOOL)


_required = Op(
    "require", _require, lambda _x, *, message: TensorType((), BOOL), ZERO_GRADIENT, effects=True
)
_required.gpu_kernel = _require


@classic("_npx_constraint_check", also="npx.constraint_check")
def constraint_check(data: Array, msg: str = "Constraint violated.") -> Array:
    """True if every element of `data` is. Otherwise it raises `msg`, in a graph too."""
    return _required(data, message=msg)
