"""The built-in optimizers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._ops.elementwise import sqrt
from opgraft.optimizer._base import RuleOptimizer, register


@register
class SGD(RuleOptimizer):
    """Gradient descent, with optional momentum."""

    __module__ = "opgraft.optimizer"

    def __init__(self, momentum: float = 0.0, lazy_update: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.momentum, self.lazy_update = momentum, lazy_update

    def _state_count(self) -> int:
        return int(self.momentum != 0)

    def _numbers(self, index: Any) -> dict[str, float]:
        return {"lr": self._get_lr(index), "momentum": self.momentum}

    @staticmethod
    def _rule(weight: Array, grad: Array, *states: Array, **n: Any) -> Sequence[Array]:
        if not states:
            return [weight - n["lr"] * grad]
        velocity = n["momentum"] * states[0] - n["lr"] * grad
        return weight + velocity, velocity


@register
class Adam(RuleOptimizer):
    """Steps scaled by running means of the gradient and of its square."""

    __module__ = "opgraft.optimizer"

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

    @staticmethod
    def _rule(weight: Array, grad: Array, *states: Array, **n: Any) -> Sequence[Array]:
        mean = states[0] + n["rate1"] * (grad - states[0])
        square = states[1] + n["rate2"] * (grad * grad - states[1])
        return weight - n["lr"] * mean / (sqrt(square) + n["epsilon"]), mean, square
