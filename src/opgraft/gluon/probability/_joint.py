"""Distributions of several real numbers at once, and of functions of other distributions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from opgraft import numpy as np
from opgraft._core.process.locks import cached_property
from opgraft._interface.arrays import ndarray
from opgraft.gluon.probability._distribution import (
    Distribution,
    Lengths,
    Size,
    as_size,
    one_given,
    sum_last,
)
from opgraft.gluon.probability._transformations import ComposeTransform, Transformation
from opgraft.gluon.probability.constraint import LowerCholesky, PositiveDefinite, Real


class MultivariateNormal(Distribution):
    """A normal vector with the mean `loc`.

    Give its covariance `cov`, the inverse `precision`, or the Cholesky factor `scale_tril`.
    """

    loc: ndarray
    has_grad, support = True, Real()
    arg_constraints: ClassVar = {
        "loc": Real(),
        "cov": PositiveDefinite(),
        "precision": PositiveDefinite(),
        "scale_tril": LowerCholesky(),
    }
    _ranks: ClassVar = {"loc": 1, "cov": 2, "precision": 2, "scale_tril": 2}

    def __init__(
        self,
        loc: ArrayLike,
        cov: ArrayLike | None = None,
        precision: ArrayLike | None = None,
        scale_tril: ArrayLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        spread = one_given(cov=cov, precision=precision, scale_tril=scale_tril)
        super().__init__(1, validate_args, loc=loc, **spread)

    @cached_property
    def cov(self) -> ndarray:
        if "precision" in self._given:
            return np.linalg.inv(self.precision)
        return self.scale_tril @ np.swapaxes(self.scale_tril, -1, -2)

    @cached_property
    def precision(self) -> ndarray:
        return np.linalg.inv(self.cov)

    @cached_property
    def scale_tril(self) -> ndarray:
        return np.linalg.cholesky((self.cov + np.swapaxes(self.cov, -1, -2)) / 2)

    @property
    def mean(self) -> ndarray:
        return np.broadcast_to(self.loc, (*self._batch_shape, self._length))

    @property
    def variance(self) -> ndarray:
        return np.broadcast_to((self.scale_tril**2).sum(-1), self.mean.shape)

    def entropy(self) -> ndarray:
        return self._each(self._length / 2 + self._log_normalizer())

    @property
    def _length(self) -> int:
        return getattr(self, self._given[1]).shape[-1]

    def _log_normalizer(self) -> ndarray:
        diagonal = np.diagonal(self.scale_tril, 0, -2, -1)
        return (np.log(diagonal) + math.log(2 * math.pi) / 2).sum(-1)

    def _whitened_square(self, columns: ndarray) -> ndarray:
        return sum_last((np.linalg.inv(self.scale_tril) @ columns) ** 2, 2)

    def _log_prob(self, value: ndarray) -> ndarray:
        return -self._whitened_square((value - self.loc)[..., None]) / 2 - self._log_normalizer()

    def _draw(self, size: Size) -> ndarray:
        noise = np.random.normal(size=(*size, self._length, 1))
        return self.loc + (self.scale_tril @ noise)[..., 0]


class Independent(Distribution):
    """`base_distribution`, with that many last axes of its batch taken as one outcome."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(base_distribution.event_dim + reinterpreted_batch_ndims, validate_args)
        self.base_dist, self.reinterpreted_batch_ndims = (
            base_distribution,
            reinterpreted_batch_ndims,
        )
        self.support = base_distribution.support

    @property
    def mean(self) -> ndarray:
        return self.base_dist.mean

    @property
    def variance(self) -> ndarray:
        return self.base_dist.variance

    def entropy(self) -> ndarray:
        return sum_last(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def broadcast_to(self, batch_shape: Lengths) -> Self:
        base = self.base_dist.broadcast_to(self._of_base(as_size(batch_shape)))
        return type(self)(base, self.reinterpreted_batch_ndims, self._validate_args)

    @property
    def _batch_shape(self) -> Size:
        return self.base_dist._batch_shape[: -self.reinterpreted_batch_ndims or None]

    def _of_base(self, batch: Size) -> Size:
        return *batch, *self.base_dist._batch_shape[len(self._batch_shape) :]

    def _log_prob(self, value: ndarray) -> ndarray:
        return sum_last(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def _draw(self, size: Size) -> ndarray:
        return self.base_dist.sample(self._of_base(size))


class TransformedDistribution(Distribution):
    """The outcomes of `base_dist`, after a transformation or a list of them."""

    support = Real()

    def __init__(
        self,
        base_dist: Distribution,
        transforms: Transformation | Sequence[Transformation],
        validate_args: bool | None = None,
    ) -> None:
        parts = [transforms] if isinstance(transforms, Transformation) else list(transforms)
        self._base_dist, self._transform = base_dist, ComposeTransform(parts)
        super().__init__(max(base_dist.event_dim, self._transform.event_dim), validate_args)

    def sample(self, size: Lengths | None = None) -> ndarray:
        """The transformed `base_dist.sample(size)`."""
        return self._transform(self._base_dist.sample(size))

    def sample_n(self, size: Lengths | None = None) -> ndarray:
        return self._transform(self._base_dist.sample_n(size))

    def broadcast_to(self, batch_shape: Lengths) -> Any:
        base = self._base_dist.broadcast_to(batch_shape)
        return TransformedDistribution(base, self._transform, self._validate_args)

    @property
    def _batch_shape(self) -> Size:
        return self._base_dist._batch_shape

    def _log_prob(self, value: ndarray) -> ndarray:
        x, base, transform = self._transform.inv(value), self._base_dist, self._transform
        stretch = sum_last(
            transform.log_det_jacobian(x, value), self.event_dim - transform.event_dim
        )
        return sum_last(base.log_prob(x), self.event_dim - base.event_dim) - stretch

    def _cdf(self, value: ndarray) -> ndarray:
        return self._oriented(self._base_dist.cdf(self._transform.inv(value)))

    def _icdf(self, value: ndarray) -> ndarray:
        return self._transform(self._base_dist.icdf(self._oriented(value)))

    def _oriented(self, probability: ndarray) -> ndarray:
        """A transformation that falls turns the probability below a value into that above."""
        return np.where(np.asarray(self._transform.sign) > 0, probability, 1 - probability)
