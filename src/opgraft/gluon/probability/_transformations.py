"""Functions that know their inverse, and how they stretch a density."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import ArrayLike

from opgraft import numpy as np
from opgraft._core.errors import UnsupportedError
from opgraft._interface.arrays import ndarray
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon.probability import constraint
from opgraft.gluon.probability._distribution import as_real, sum_last
from opgraft.gluon.probability._functions import logit2prob, prob2logit, softplus
from opgraft.gluon.probability.constraint import Constraint


class Transformation:
    """A function of `event_dim` last axes.

    A subclass defines `_forward_compute`, `_inverse_compute` and `log_det_jacobian`.
    """

    bijective: bool = False
    event_dim: int = 0

    def __call__(self, x: ndarray) -> ndarray:
        return self._forward_compute(x)

    @property
    def inv(self) -> Transformation:
        return _Inverse(self)

    @property
    def sign(self) -> ndarray | int:
        """1 where it rises, and -1 where it falls."""
        raise self._lacks("sign")

    def log_det_jacobian(self, x: ndarray, y: ndarray) -> ndarray:
        """The logarithm of how much it stretches volumes at `x`, which it takes to `y`."""
        raise self._lacks("log_det_jacobian")

    def _forward_compute(self, x: ndarray) -> ndarray:
        raise self._lacks("_forward_compute")

    def _inverse_compute(self, y: ndarray) -> ndarray:
        raise self._lacks("an inverse")

    def _lacks(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"{type(self).__name__} does not provide {what}")


class TransformBlock(Transformation, HybridBlock):
    """A transformation that has parameters to learn."""


class _Inverse(Transformation):
    def __init__(self, original: Transformation) -> None:
        self._original = original
        self.bijective, self.event_dim = original.bijective, original.event_dim

    @property
    def inv(self) -> Transformation:
        return self._original

    @property
    def sign(self) -> ndarray | int:
        return self._original.sign

    def log_det_jacobian(self, x: ndarray, y: ndarray) -> ndarray:
        return -self._original.log_det_jacobian(y, x)

    def _forward_compute(self, x: ndarray) -> ndarray:
        return self._original._inverse_compute(x)

    def _inverse_compute(self, y: ndarray) -> ndarray:
        return self._original(y)


class ComposeTransform(Transformation):
    """Transformations, one after another."""

    def __init__(self, parts: Sequence[Transformation]) -> None:
        self._parts = list(parts)
        self.bijective = all(part.bijective for part in parts)
        self.event_dim = max((part.event_dim for part in parts), default=0)

    @property
    def sign(self) -> ndarray | int:
        return math.prod(part.sign for part in self._parts)

    def log_det_jacobian(self, x: ndarray, y: ndarray) -> ndarray:
        total = sum_last(np.zeros_like(x), self.event_dim)
        for part in self._parts:
            before, x = x, part(x)
            own = part.log_det_jacobian(before, x)
            total = total + sum_last(own, self.event_dim - part.event_dim)
        return total

    def _forward_compute(self, x: ndarray) -> ndarray:
        for part in self._parts:
            x = part(x)
        return x

    def _inverse_compute(self, y: ndarray) -> ndarray:
        for part in reversed(self._parts):
            y = part.inv(y)
        return y


class _Rising(Transformation):
    bijective = True

    @property
    def sign(self) -> ndarray | int:
        return 1


class ExpTransform(_Rising):
    def log_det_jacobian(self, x: ndarray, y: ndarray) -> ndarray:
        return x

    def _forward_compute(self, x: ndarray) -> ndarray:
        return np.exp(x)

    def _inverse_compute(self, y: ndarray) -> ndarray:
        return np.log(y)


class SigmoidTransform(_Rising):
    def log_det_jacobian(self, x: ndarray, y: ndarray) -> ndarray:
        return -softplus(x) - softplus(-x)

    def _forward_compute(self, x: ndarray) -> ndarray:
        return logit2prob(x)

    def _inverse_compute(self, y: ndarray) -> ndarray:
        return prob2logit(y)


class AffineTransform(Transformation):
    """`loc + scale * x`."""

    bijective = True

    def __init__(self, loc: ArrayLike, scale: ArrayLike, event_dim: int = 0) -> None:
        self._loc, self._scale, self.event_dim = as_real(loc), as_real(scale), event_dim

    @property
    def sign(self) -> ndarray | int:
        return np.sign(self._scale)

    def log_det_jacobian(self, x: ndarray, y: ndarray) -> ndarray:
        return sum_last(np.zeros_like(y) + np.log(abs(self._scale)), self.event_dim)

    def _forward_compute(self, x: ndarray) -> ndarray:
        return self._loc + self._scale * x

    def _inverse_compute(self, y: ndarray) -> ndarray:
        return (y - self._loc) / self._scale


class PowerTransform(Transformation):
    """`x ** exponent`, for a positive `x`."""

    bijective = True

    def __init__(self, exponent: ArrayLike) -> None:
        self._exponent = as_real(exponent)

    @property
    def sign(self) -> ndarray | int:
        return np.sign(self._exponent)

    def log_det_jacobian(self, x: ndarray, y: ndarray) -> ndarray:
        return np.log(abs(self._exponent * y / x))

    def _forward_compute(self, x: ndarray) -> ndarray:
        return x**self._exponent

    def _inverse_compute(self, y: ndarray) -> ndarray:
        return y ** (1 / self._exponent)


class AbsTransform(Transformation):
    """The absolute value. Its inverse takes the positive root."""

    def _forward_compute(self, x: ndarray) -> ndarray:
        return abs(x)

    def _inverse_compute(self, y: ndarray) -> ndarray:
        return y


class SoftmaxTransform(Transformation):
    """The softmax along the last axis. Its inverse is the logarithm."""

    event_dim = 1

    def _forward_compute(self, x: ndarray) -> ndarray:
        return logit2prob(x, binary=False)

    def _inverse_compute(self, y: ndarray) -> ndarray:
        return prob2logit(y, binary=False)


class domain_map:
    """Called with a constraint, it gives a transformation from the real numbers into that set."""

    def __init__(self) -> None:
        self._factories: dict[type, Callable[[Any], Transformation]] = {}

    def register(self, constraint: Any, factory: Any = None) -> Any:
        """Have `factory(instance)` serve a class of constraint. It can be used as a decorator."""
        if factory is None:
            return lambda factory: self.register(constraint, factory)
        self._factories[constraint if isinstance(constraint, type) else type(constraint)] = factory
        return factory

    def __call__(self, constraint: Constraint) -> Transformation:
        kind = next((each for each in type(constraint).__mro__ if each in self._factories), None)
        if kind is None:
            raise UnsupportedError(f"no transformation into {constraint!r} is registered")
        return self._factories[kind](constraint)


def _within_bounds(bounded: Any) -> Transformation:
    low, high = bounded._lower_bound, bounded._upper_bound
    if bounded._is_integer:
        raise UnsupportedError(f"no transformation gives only the integers of {bounded!r}")
    if low is None or high is None:
        shift = AffineTransform(high, -1) if low is None else AffineTransform(low, 1)
        return ComposeTransform([ExpTransform(), shift])
    return ComposeTransform([SigmoidTransform(), AffineTransform(low, high - low)])


biject_to, transform_to = domain_map(), domain_map()
for _map in biject_to, transform_to:
    _map.register(constraint._Bounded, _within_bounds)
    _map.register(constraint.Real, lambda _real: ComposeTransform([]))
transform_to.register(constraint.Simplex, lambda _simplex: SoftmaxTransform())
