"""The base of all distributions: their parameters, shapes and checks."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from opgraft import numpy as np
from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._core.process.locks import cached_property
from opgraft._interface.arrays import ndarray
from opgraft._interface.base_array import BaseArray
from opgraft.gluon.probability.constraint import Constraint, is_dependent

Size = tuple[int, ...]
Lengths = int | Sequence[int]


def as_real(value: ArrayLike) -> ndarray:
    """A number or an array as an `np` array of floats."""
    if not isinstance(value, BaseArray):
        return np.array(value, dtype="float32")
    array = value.as_np_ndarray()
    return array if array.dtype.kind == "f" else array.astype("float32")


def as_size(size: Lengths | None) -> Size:
    return () if size is None else tuple(size) if isinstance(size, Sequence) else (size,)


def sum_last(x: ndarray, count: int) -> ndarray:
    return x.sum(tuple(range(-count, 0))) if count else x


def one_given(**alternatives: ArrayLike | None) -> dict[str, ArrayLike]:
    """The one of these arguments that is not None, by its name."""
    given = {name: value for name, value in alternatives.items() if value is not None}
    if len(given) != 1:
        raise ArgumentError(f"give exactly one of {' and '.join(alternatives)}")
    return given


class Distribution:
    """A batch of distributions, one for each place in its parameters, which broadcast.

    An outcome has `event_dim` axes of its own after those of the batch. With `validate_args`,
    parameters and outcomes outside their constraints raise a `ValueError`.
    """

    has_grad: ClassVar = False  # Whether gradients reach the parameters through a sample.
    has_enumerate_support: bool = False
    support: Any = None
    arg_constraints: ClassVar[dict[str, Constraint]] = {}
    _validate_args = False
    _ranks: ClassVar[dict[str, int]] = {}  # How many last axes of a parameter are not the batch's.

    def __init__(
        self,
        event_dim: Any = None,
        validate_args: bool | None = None,
        **parameters: ArrayLike,
    ) -> None:
        self.event_dim, self._given = event_dim, list(parameters)
        vars(self).update({name: as_real(value) for name, value in parameters.items()})
        if validate_args is not None:
            self._validate_args = validate_args
        for name, constraint in self.arg_constraints.items() if self._validate_args else ():
            if name in vars(self) and not is_dependent(constraint):
                constraint.check(getattr(self, name))

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose what `validate_args=None` means."""
        if not isinstance(value, bool):
            raise ArgumentError(f"the default must be True or False, not {value!r}")
        Distribution._validate_args = value

    def log_prob(self, value: ArrayLike) -> ndarray:
        """The logarithm of the density or the mass at `value`."""
        return self._log_prob(self._outcome(value))

    def pdf(self, value: ArrayLike) -> ndarray:
        return np.exp(self.log_prob(value))

    def cdf(self, value: ArrayLike) -> ndarray:
        """The probability of `value` or less."""
        return self._cdf(self._outcome(value))

    def icdf(self, value: ArrayLike) -> ndarray:
        """The inverse of `cdf`."""
        return self._icdf(as_real(value))

    def sample(self, size: Lengths | None = None) -> ndarray:
        """Outcomes for a batch of shape `size`, to which the parameters must broadcast."""
        shape = np.broadcast_shapes(as_size(size), self._batch_shape)
        if size is not None and as_size(size) not in ((), shape):
            raise ArgumentError(f"parameters of shape {self._batch_shape} do not fit size {size}")
        return self._draw(shape)

    def sample_n(self, size: Lengths | None = None) -> ndarray:
        """`size` samples of the whole batch, along new first axes."""
        return self.sample((*as_size(size), *self._batch_shape))

    def broadcast_to(self, batch_shape: Lengths) -> Self:
        """The same distributions, repeated to fill a larger batch."""
        new = copy.copy(self)
        for name in vars(self):
            if isinstance(getattr(type(self), name, None), cached_property):
                del vars(new)[name]
        for name in self._given:
            value = getattr(self, name)
            own = value.shape[value.ndim - self._ranks.get(name, 0) :]
            vars(new)[name] = np.broadcast_to(value, (*as_size(batch_shape), *own))
        return new

    def enumerate_support(self) -> ndarray:
        """Every outcome, along a new first axis."""
        raise self._lacks("enumerate_support")

    @property
    def mean(self) -> ndarray:
        raise self._lacks("mean")

    @property
    def variance(self) -> ndarray:
        raise self._lacks("variance")

    @property
    def stddev(self) -> ndarray:
        return np.sqrt(self.variance)

    def entropy(self) -> ndarray:
        raise self._lacks("entropy")

    def perplexity(self) -> ndarray:
        return np.exp(self.entropy())

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name}: {getattr(self, name).shape}" for name in self._given)
        return f"{type(self).__name__}({shapes})"

    @property
    def _batch_shape(self) -> Size:
        values = ((getattr(self, name), self._ranks.get(name, 0)) for name in self._given)
        return np.broadcast_shapes(*(x.shape[: x.ndim - rank] for x, rank in values))

    def _each(self, value: ndarray) -> ndarray:
        """A scalar quantity that depends on only some parameters, for the whole batch."""
        return np.broadcast_to(value, self._batch_shape)

    def _outcome(self, value: ArrayLike) -> ndarray:
        return as_real(self.support.check(value) if self._validate_args else value)

    def _log_prob(self, value: ndarray) -> ndarray:
        raise self._lacks("log_prob")

    def _cdf(self, value: ndarray) -> ndarray:
        raise self._lacks("cdf")

    def _icdf(self, value: ndarray) -> ndarray:
        raise self._lacks("icdf")

    def _draw(self, size: Size) -> ndarray:
        return self.icdf(open_uniform(size))

    def _lacks(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"{type(self).__name__} does not provide {what}")


class ExponentialFamily(Distribution):
    """A distribution whose log-density is linear in some statistics of the outcome."""


def open_uniform(size: Size) -> ndarray:
    """Uniform draws that are neither 0 nor 1, where an inverse distribution may be infinite."""
    return np.clip(np.random.uniform(size=size), 2.0**-25, 1 - 2.0**-24)
