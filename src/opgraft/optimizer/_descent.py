"""The built-in optimizers."""

from __future__ import annotations

import math
from typing import Any

from opgraft._frontend.classic import updates
from opgraft.optimizer._base import RuleOptimizer, register


@register
class SGD(RuleOptimizer):
    """Gradient descent, with optional momentum."""

    __module__ = "opgraft.optimizer"
    _rule = staticmethod(updates.sgd)

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lazy_update = momentum, lazy_update

    def _state_count(self) -> int:
        return int(self.momentum != 0)

    def _numbers(self, index: Any) -> dict[str, float]:
        return {"lr": self._get_lr(index), "momentum": self.momentum}


@register
class Adam(RuleOptimizer):
    """Steps scaled by running means of the gradient and of its square."""

    __module__ = "opgraft.optimizer"
    _rule = staticmethod(updates.adam)

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.lazy_update = beta1, beta2, epsilon, lazy_update

    def _state_count(self) -> int:
        return 2

    def _numbers(self, index: Any) -> dict[str, float]:
        step = self._index_update_count[index]
        correction = math.sqrt(1 - self.beta2**step) / (1 - self.beta1**step)
        rates = {"rate1": 1 - self.beta1, "rate2": 1 - self.beta2}
        return {"lr": self._get_lr(index) * correction, "epsilon": self.epsilon, **rates}


@register
class AdaGrad(RuleOptimizer):
    """Steps scaled by the sum of the squared gradients so far. `epsilon` also means `eps`."""

    __module__ = "opgraft.optimizer"
    _rule = staticmethod(updates.adagrad)

    def __init__(self, eps: float = 1e-7, *, epsilon: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps = eps if epsilon is None else epsilon

    def _state_count(self) -> int:
        return 1

    def _numbers(self, index: Any) -> dict[str, float]:
        return {"lr": self._get_lr(index), "epsilon": self.float_stable_eps}
