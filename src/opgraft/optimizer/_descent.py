"""The optimizers that follow the gradient at one rate for a whole weight."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from opgraft._arrays.dialect import dialect
from opgraft._core.errors import ArgumentError
from opgraft._interface.base_array import BaseArray
from opgraft._operators.classic.optimizers import rules
from opgraft.optimizer._base import (
    Index,
    Optimizer,
    RuleOptimizer,
    by_dialect,
    rate_first_in_2,
    register,
)

_WARMUP_POWERS = {"linear": 1, "power2": 2, "sqrt": 0.5}


class _WithMomentum(RuleOptimizer):
    _default_rates = 0.01, 0.1
    momentum: float

    @property
    def _state_count(self) -> int:  # type: ignore[override]
        return int(self.momentum != 0)

    def _numbers(self, index: Index) -> dict[str, float]:
        return {"lr": self._get_lr(index), "momentum": self.momentum}


@register
class SGD(_WithMomentum):
    """Gradient descent, with optional momentum."""

    _rule, _keeps_master_last = staticmethod(rules.sgd), True

    @rate_first_in_2
    def __init__(
        self, momentum: float = 0.0, lazy_update: bool | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lazy_update = momentum, by_dialect(lazy_update, True, False)


@register
class ccSGD(SGD):
    """An old name of `SGD`."""


@register
class NAG(_WithMomentum):
    """Gradient descent with Nesterov's momentum."""

    _rule, _keeps_master_last = staticmethod(rules.nag), True

    @rate_first_in_2
    def __init__(self, momentum: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum = by_dialect(momentum, 0.0, 0.9)


@register
class Signum(_WithMomentum):
    """Steps along the sign of the momentum. `wd_lh` is a decay that bypasses the momentum."""

    _rule = staticmethod(rules.signum)

    def __init__(
        self, learning_rate: float = 0.01, momentum: float = 0.9, wd_lh: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.momentum, self.wd_lh = momentum, wd_lh

    def _numbers(self, index: Index) -> dict[str, float]:
        return {**super()._numbers(index), "wd_lh": self.wd_lh}


@register
class DCASGD(_WithMomentum):
    """Gradient descent that compensates for a gradient's delay, as strongly as `lamda` says."""

    _rule, _decay_in_1_9 = staticmethod(rules.dcasgd), "last_decay"

    @rate_first_in_2
    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lamda = momentum, lamda

    def create_state(self, index: Index, weight: BaseArray) -> tuple[BaseArray | None, BaseArray]:
        return super().create_state(index, weight), weight.copy()

    def _numbers(self, index: Index) -> dict[str, float]:
        return {**super()._numbers(index), "lamda": self.lamda}


@register
class SGLD(RuleOptimizer):
    """Langevin dynamics: half a step of descent, plus noise whose variance is the rate."""

    _rule, _state_count, _default_rates = staticmethod(rules.sgld), 0, (0.01, 0.1)

    @rate_first_in_2
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def _numbers(self, index: Index) -> dict[str, float]:
        rate = self._get_lr(index)
        return {"lr": rate, "deviation": math.sqrt(rate)}


@register
class LARS(_WithMomentum):
    """`SGD`, with each weight's rate scaled by `eta` times its norm over its gradient's.

    Biases and a normalization's parameters keep the plain rate, if `param_idx2name` names them.
    `momentum_correction` scales the velocity when the rate changes. `epsilon` also means `eps`.
    """

    _rule, _keeps_master_last = staticmethod(rules.lars), True
    _is_impartial = False

    @rate_first_in_2
    def __init__(
        self,
        momentum: float = 0.0,
        lazy_update: bool = True,
        eta: float = 0.001,
        eps: float | None = None,
        momentum_correction: bool | None = None,
        *,
        epsilon: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.momentum, self.eta = momentum, eta
        self.eps = by_dialect(eps if epsilon is None else epsilon, 0.0, 1e-8)
        self.momentum_correction = by_dialect(momentum_correction, True, False)
        self._last_rates: dict[Index, float] = {}

    def set_wd_mult(self, args_wd_mult: Mapping[Any, float]) -> None:
        """Scale the decay of some weights. Of named ones, gammas have none either."""
        gammas = (name for name in self.idx2name.values() if name.endswith("_gamma"))
        exempt = {} if dialect.is_2 else dict.fromkeys(gammas, 0.0)
        super().set_wd_mult({**exempt, **self._declared("__wd_mult__"), **args_wd_mult})

    def _numbers(self, index: Index) -> dict[str, float]:
        numbers, rate = super()._numbers(index), self.learning_rate
        if self.momentum_correction and (last := self._last_rates.get(index)):
            numbers["momentum"] *= rate / last
        self._last_rates[index] = rate
        if not str(self.idx2name.get(index, index)).endswith(("gamma", "beta", "bias")):
            numbers.update(eta=self.eta, epsilon=self.eps)
        return numbers


@register
class LBSGD(SGD):
    """`SGD` on the mean of every `batch_scale` gradients, for large batches.

    Over `warmup_epochs` the rate grows to `batch_scale` times its own, along a "linear", "power2"
    or "sqrt" curve. The `warmup_strategy` "lars" scales it by each weight's norm instead.
    """

    def __init__(
        self,
        momentum: float = 0.0,
        multi_precision: bool = False,
        warmup_strategy: str = "linear",
        warmup_epochs: int = 5,
        batch_scale: int = 1,
        updates_per_epoch: int = 32,
        begin_epoch: int = 0,
        num_epochs: int = 60,
        **kwargs: Any,
    ) -> None:
        if warmup_strategy not in (*_WARMUP_POWERS, "lars") or batch_scale < 1:
            raise ArgumentError(
                "warmup_strategy is linear, power2, sqrt or lars, and batch_scale is at least 1"
            )
        super().__init__(momentum=momentum, multi_precision=multi_precision, **kwargs)
        self.warmup_strategy, self.warmup_epochs = warmup_strategy, warmup_epochs
        self.batch_scale, self.updates_per_epoch = batch_scale, updates_per_epoch
        self.init_updates, self.num_epochs = begin_epoch * updates_per_epoch, num_epochs
        self._sums: dict[Index, BaseArray] = {}
        self._factor = 1.0

    def step(
        self,
        indices: Sequence[Index],
        weights: Sequence[BaseArray],
        grads: Sequence[BaseArray],
        states: Sequence[object],
    ) -> None:
        for index, weight, grad, state in zip(indices, weights, grads, states, strict=True):
            seen = self._index_update_count.get(index, self.begin_num_update) + 1
            count = self.init_updates + seen - self.begin_num_update
            total = self._sums.pop(index) + grad if index in self._sums else grad.copy()
            if count % self.batch_scale:
                self._sums[index] = total
                self._update_count(index)
                continue
            mean = total / self.batch_scale
            is_lars = self.warmup_strategy == "lars"
            self._factor = self._trust(index, weight, mean) if is_lars else self._warmed(count)
            super().step([index], [weight], [mean], [state])

    def _warmed(self, count: int) -> float:
        length = self.warmup_epochs * self.updates_per_epoch
        progress = 1 if count >= length else count / length
        return 1 + (self.batch_scale - 1) * progress ** _WARMUP_POWERS[self.warmup_strategy]

    def _trust(self, index: Index, weight: BaseArray, grad: BaseArray) -> float:
        size, slope = (rules.sum_of_squares(x._array).read("LBSGD").item() for x in (weight, grad))
        return min(max(math.sqrt(size / (slope + self._get_wd(index) * size + 1e-18)), 0.01), 100)

    def _numbers(self, index: Index) -> dict[str, float]:
        return {**super()._numbers(index), "lr": self._get_lr(index) * self._factor}


@register
class Test(Optimizer):
    """Adds the rescaled gradient to the weight, which makes a key-value store easy to check."""

    def create_state(self, index: Index, weight: BaseArray) -> BaseArray:
        return weight.zeros_like()

    def step(
        self,
        indices: Sequence[Index],
        weights: Sequence[BaseArray],
        grads: Sequence[BaseArray],
        states: Sequence[BaseArray],
    ) -> None:
        for weight, grad, state in zip(weights, grads, states, strict=True):
            weight[:] = state[:] = weight + grad * self.rescale_grad
