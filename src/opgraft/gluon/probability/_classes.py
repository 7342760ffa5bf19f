"""Distributions of choices among classes."""

from __future__ import annotations

import math
from typing import ClassVar

from numpy.typing import ArrayLike

from opgraft import numpy as np
from opgraft import numpy_extension as npx
from opgraft._core.errors import ArgumentError
from opgraft._core.process.locks import cached_property
from opgraft._interface.arrays import ndarray
from opgraft.gluon.probability._continuous import Gumbel
from opgraft.gluon.probability._distribution import Distribution, Size, one_given
from opgraft.gluon.probability._functions import logit2prob, prob2logit, times, times_log
from opgraft.gluon.probability.constraint import (
    IntegerInterval,
    Positive,
    Real,
    Simplex,
    dependent_property,
)


class _Choice(Distribution):
    """Among `num_events` classes, whose `prob` or `logit` are along the last axis."""

    arg_constraints: ClassVar = {"prob": Simplex(), "logit": Real(), "T": Positive()}
    _ranks: ClassVar = {"prob": 1, "logit": 1}
    _event_dim: ClassVar = 1

    def __init__(
        self,
        num_events: int,
        prob: ArrayLike | None = None,
        logit: ArrayLike | None = None,
        validate_args: bool | None = None,
        **others: ArrayLike,
    ) -> None:
        given = one_given(prob=prob, logit=logit)
        super().__init__(self._event_dim, validate_args, **given, **others)
        self.num_events, shape = int(num_events), getattr(self, *given).shape
        if shape[-1:] != (self.num_events,):
            raise ArgumentError(f"the last axis of {shape} must have the {num_events} classes")

    @cached_property
    def prob(self) -> ndarray:
        return logit2prob(self.logit, binary=False)

    @cached_property
    def logit(self) -> ndarray:
        return prob2logit(self.prob, binary=False)

    def _log_chance(self, counts: ndarray) -> ndarray:
        """Of one sequence of choices that has each class so often."""
        if "prob" in self._given:
            return times_log(counts, self.prob / self.prob.sum(-1, keepdims=True)).sum(-1)
        return times(counts, npx.log_softmax(self.logit, axis=-1)).sum(-1)

    def _noisy_logits(self, size: Size) -> ndarray:
        return self.logit + Gumbel(0, 1, False).sample((*size, self.num_events))

    def _one_hot(self, classes: ndarray) -> ndarray:
        return npx.one_hot(classes, self.num_events)


class _SingleChoice(_Choice):
    has_enumerate_support = True

    def entropy(self) -> ndarray:
        return -self._log_chance(self.prob)

    def _all_classes(self) -> ndarray:
        batch = self._batch_shape
        classes = np.arange(self.num_events, dtype="float32").reshape(-1, *[1] * len(batch))
        return np.broadcast_to(classes, (self.num_events, *batch))


class Categorical(_SingleChoice):
    """The number of the chosen class."""

    support = dependent_property(lambda self: IntegerInterval(0, self.num_events - 1))
    _event_dim = 0

    def enumerate_support(self) -> ndarray:
        return self._all_classes()

    def _log_prob(self, value: ndarray) -> ndarray:
        is_class = (value >= 0) & (value < self.num_events)
        return np.where(is_class, self._log_chance(self._one_hot(value)), -math.inf)

    def _draw(self, size: Size) -> ndarray:
        return self._noisy_logits(size).argmax(-1)


class OneHotCategorical(_SingleChoice):
    """A vector with 1 for the chosen class."""

    support = Simplex()

    def enumerate_support(self) -> ndarray:
        return self._one_hot(self._all_classes())

    @property
    def mean(self) -> ndarray:
        return self.prob

    @property
    def variance(self) -> ndarray:
        return self.prob * (1 - self.prob)

    def _log_prob(self, value: ndarray) -> ndarray:
        return self._log_chance(value)

    def _draw(self, size: Size) -> ndarray:
        return self._one_hot(self._noisy_logits(size).argmax(-1))


class Multinomial(_Choice):
    """How often each class comes up in `total_count` choices."""

    support = dependent_property(lambda self: IntegerInterval(0, self.total_count))

    def __init__(
        self,
        num_events: int,
        prob: ArrayLike | None = None,
        logit: ArrayLike | None = None,
        total_count: int = 1,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(num_events, prob, logit, validate_args)
        self.total_count = int(total_count)

    @property
    def mean(self) -> ndarray:
        return self.total_count * self.prob

    @property
    def variance(self) -> ndarray:
        return self.mean * (1 - self.prob)

    def _log_prob(self, value: ndarray) -> ndarray:
        orders = npx.gammaln(value.sum(-1) + 1) - npx.gammaln(value + 1).sum(-1)
        return orders + self._log_chance(value)

    def _draw(self, size: Size) -> ndarray:
        return self._one_hot(self._noisy_logits((self.total_count, *size)).argmax(-1)).sum(0)


class RelaxedOneHotCategorical(_Choice):
    """Probabilities with a gradient, which near `OneHotCategorical` as `T` falls to 0."""

    T: ndarray
    has_grad, support = True, Simplex()

    def __init__(
        self,
        T: ArrayLike,
        num_events: int,
        prob: ArrayLike | None = None,
        logit: ArrayLike | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(num_events, prob, logit, validate_args, T=T)

    def _log_prob(self, value: ndarray) -> ndarray:
        scores = npx.log_softmax(self.logit - self.T[..., None] * np.log(value), axis=-1)
        volume = math.lgamma(self.num_events) + (self.num_events - 1) * np.log(self.T)
        return volume + (scores - np.log(value)).sum(-1)

    def _draw(self, size: Size) -> ndarray:
        return npx.softmax(self._noisy_logits(size) / self.T[..., None], axis=-1)
