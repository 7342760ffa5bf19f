"""The optimizers that follow the gradient at one rate for a whole weight."""

from __future__ import annotations

import math
from typing import Any

from opgraft._frontend.classic import update_rules as rules
from opgraft._frontend.dialect import dialect
from opgraft.optimizer._base import Optimizer, RuleOptimizer, by_dialect, rate_first_in_2, register


class _WithMomentum(RuleOptimizer):
    _default_rates = 0.01, 0.1
    momentum: float

    @property
    def _state_count(self) -> int:  # type: ignore[override]
        return int(self.momentum != 0)

    def _numbers(self, index: Any) -> dict[str, float]:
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

    def _numbers(self, index: Any) -> dict[str, float]:
        return {**super()._numbers(index), "wd_lh": self.wd_lh}


@register
class DCASGD(_WithMomentum):
    """Gradient descent that compensates for a gradient's delay, as strongly as `lamda` says."""

    _rule, _decay_in_1_9 = staticmethod(rules.dcasgd), "last_decay"

    @rate_first_in_2
    def __init__(self, momentum: float = 0.0, lamda: float = 0.04, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lamda = momentum, lamda

    def create_state(self, index: Any, weight: Any) -> Any:
        return super().create_state(index, weight), weight.copy()

    def _numbers(self, index: Any) -> dict[str, float]:
        return {**super()._numbers(index), "lamda": self.lamda}


@register
class SGLD(RuleOptimizer):
    """Langevin dynamics: half a step of descent, plus noise whose variance is the rate."""

    _rule, _state_count, _default_rates = staticmethod(rules.sgld), 0, (0.01, 0.1)

    @rate_first_in_2
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def _numbers(self, index: Any) -> dict[str, float]:
        rate = self._get_lr(index)
        return {"lr": rate, "deviation": math.sqrt(rate)}


@register
class LARS(_WithMomentum):
    """`SGD`, with each weight's rate scaled by `eta` times its norm over its gradient's.

    Biases and a normalization's parameters keep the plain rate, if `param_idx2name` names them.
    `momentum_correction` scales the velocity when the rate changes. `epsilon` also means `eps`.
    """

    _rule, _keeps_master_last = staticmethod(rules.lars), True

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
        self._last_rates: dict[Any, float] = {}

    def set_wd_mult(self, args_wd_mult: Any) -> None:
        """Scale the decay of some weights. Of named ones, gammas have none either."""
        gammas = (name for name in self.idx2name.values() if name.endswith("_gamma"))
        exempt = {} if dialect.is_2 else dict.fromkeys(gammas, 0.0)
        super().set_wd_mult({**exempt, **self._declared("__wd_mult__"), **args_wd_mult})

    def _numbers(self, index: Any) -> dict[str, float]:
        numbers, rate = super()._numbers(index), self.learning_rate
        if self.momentum_correction and (last := self._last_rates.get(index)):
            numbers["momentum"] *= rate / last
        self._last_rates[index] = rate
        if not str(self.idx2name.get(index, index)).endswith(("gamma", "beta", "bias")):
            numbers.update(eta=self.eta, epsilon=self.eps)
        return numbers


@register
class Test(Optimizer):
    """Adds the rescaled gradient to the weight, which makes a key-value store easy to check."""

    def create_state(self, index: Any, weight: Any) -> Any:
        return weight.zeros_like()

    def step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        for weight, grad, state in zip(weights, grads, states, strict=True):
            weight[:] = state[:] = weight + grad * self.rescale_grad
