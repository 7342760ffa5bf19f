"""The sets of values that parameters and outcomes may take."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, ClassVar

from opgraft import numpy as np
from opgraft import numpy_extension as npx
from opgraft._core.errors import ArgumentError
from opgraft._interface.arrays import ndarray

__all__ = [
    "Boolean",
    "Cat",
    "Constraint",
    "GreaterThan",
    "GreaterThanEq",
    "HalfOpenInterval",
    "IntegerGreaterThan",
    "IntegerGreaterThanEq",
    "IntegerHalfOpenInterval",
    "IntegerInterval",
    "IntegerLessThan",
    "IntegerLessThanEq",
    "IntegerOpenInterval",
    "Interval",
    "LessThan",
    "LessThanEq",
    "LowerCholesky",
    "LowerTriangular",
    "NonNegative",
    "NonNegativeInteger",
    "OpenInterval",
    "Positive",
    "PositiveDefinite",
    "PositiveInteger",
    "Real",
    "Simplex",
    "Stack",
    "UnitInterval",
    "dependent",
    "dependent_property",
    "is_dependent",
]

_ROUNDING = 1e-5  # How far from 1 a sum of probabilities may be, or a matrix from symmetric.


class Constraint:
    """A set of values. A subclass defines `check`, or `_holds` for each element."""

    def check(self, value: Any) -> Any:
        """`value`, once it is known to be in the set. Otherwise it raises a `ValueError`."""
        npx.constraint_check(self._holds(np.asarray(value)), f"a value is outside {self!r}")
        return value

    def _holds(self, value: ndarray) -> ndarray:
        raise NotImplementedError(f"{type(self).__name__} must define check")

    def __repr__(self) -> str:
        return type(self).__name__


class _Dependent(Constraint):
    def check(self, value: Any) -> Any:
        raise ArgumentError("this constraint depends on parameters; ask an instance for it")


class dependent_property(property, _Dependent):
    """A property whose constraint follows from the parameters, as a `Uniform`'s support does."""


dependent = _Dependent()


def is_dependent(constraint: object) -> bool:
    return isinstance(constraint, _Dependent)


class Real(Constraint):
    """Anything but NaN."""

    def _holds(self, value: ndarray) -> ndarray:
        return ~np.isnan(value)


class Boolean(Constraint):
    """0 and 1."""

    def _holds(self, value: ndarray) -> ndarray:
        return np.equal(value, 0) | np.equal(value, 1)


class _Bounded(Constraint):
    """The values that pass `_above` against the lower bound and `_below` against the upper."""

    _above: ClassVar[Any] = operator.ge
    _below: ClassVar[Any] = operator.le
    _is_integer: ClassVar = False

    def __init__(
        self, lower_bound: ndarray | float | None, upper_bound: ndarray | float | None
    ) -> None:
        self._lower_bound, self._upper_bound = lower_bound, upper_bound

    def _holds(self, value: ndarray) -> ndarray:
        holds = np.equal(value % 1, 0) if self._is_integer else ~np.isnan(value)
        for test, bound in (self._above, self._lower_bound), (self._below, self._upper_bound):
            holds = holds if bound is None else holds & test(value, bound)
        return holds


class Interval(_Bounded):
    """From one bound to the other, both included."""


class OpenInterval(_Bounded):
    _above, _below = operator.gt, operator.lt


class HalfOpenInterval(_Bounded):
    _below = operator.lt


class UnitInterval(Interval):
    def __init__(self) -> None:
        super().__init__(0, 1)


class GreaterThanEq(_Bounded):
    def __init__(self, lower_bound: ndarray | float) -> None:
        super().__init__(lower_bound, None)


class GreaterThan(GreaterThanEq):
    _above = operator.gt


class LessThanEq(_Bounded):
    def __init__(self, upper_bound: ndarray | float) -> None:
        super().__init__(None, upper_bound)


class LessThan(LessThanEq):
    _below = operator.lt


class NonNegative(GreaterThanEq):
    def __init__(self) -> None:
        super().__init__(0)


class Positive(GreaterThan):
    def __init__(self) -> None:
        super().__init__(0)


def _of_integers(base: type, name: str | None = None) -> Any:
    attributes = {"_is_integer": True, "__doc__": f"The integers in `{base.__name__}`."}
    return type(name or f"Integer{base.__name__}", (base,), attributes)


IntegerInterval = _of_integers(Interval)
IntegerOpenInterval = _of_integers(OpenInterval)
IntegerHalfOpenInterval = _of_integers(HalfOpenInterval)
IntegerGreaterThan = _of_integers(GreaterThan)
IntegerGreaterThanEq = _of_integers(GreaterThanEq)
IntegerLessThan = _of_integers(LessThan)
IntegerLessThanEq = _of_integers(LessThanEq)
PositiveInteger = _of_integers(Positive, "PositiveInteger")
NonNegativeInteger = _of_integers(NonNegative, "NonNegativeInteger")


class Simplex(Constraint):
    """Probabilities that sum to 1 along the last axis."""

    def _holds(self, value: ndarray) -> ndarray:
        return (value >= 0) & (abs(value.sum(-1, keepdims=True) - 1) < _ROUNDING)


class LowerTriangular(Constraint):
    def _holds(self, value: ndarray) -> ndarray:
        return np.equal(np.tril(value), value)


class LowerCholesky(LowerTriangular):
    """Lower triangular matrices with a positive diagonal."""

    def _holds(self, value: ndarray) -> ndarray:
        return super()._holds(value) & (np.diagonal(value, 0, -2, -1)[..., None] > 0)


class PositiveDefinite(Constraint):
    """Symmetric matrices whose eigenvalues are positive."""

    def _holds(self, value: ndarray) -> ndarray:
        is_symmetric = abs(value - np.swapaxes(value, -1, -2)) <= _ROUNDING * (1 + abs(value))
        return is_symmetric & (np.linalg.eigvalsh(value)[..., None] > 0)


class Cat(Constraint):
    """A constraint for each stretch of `axis`. Their `lengths` are 1 unless they are given."""

    def __init__(
        self,
        constraint_seq: Sequence[Constraint],
        axis: int = 0,
        lengths: Sequence[int] | None = None,
    ) -> None:
        self._constraints, self._axis = constraint_seq, axis
        self._lengths = lengths or [1] * len(constraint_seq)

    def check(self, value: Any) -> Any:
        if value.shape[self._axis] != sum(self._lengths):
            raise ArgumentError(f"axis {self._axis} of {value.shape} is not {self._lengths} long")
        start = 0
        for constraint, length in zip(self._constraints, self._lengths, strict=True):
            part = np.take(value, np.arange(start, start + length, dtype="int64"), self._axis)
            constraint.check(self._as_checked(part))
            start += length
        return value

    def _as_checked(self, part: ndarray) -> ndarray:
        return part


class Stack(Cat):
    """A constraint for each index of `axis`."""

    def __init__(self, constraint_seq: Sequence[Constraint], axis: int = 0) -> None:
        super().__init__(constraint_seq, axis)

    def _as_checked(self, part: ndarray) -> ndarray:
        return np.squeeze(part, self._axis)
