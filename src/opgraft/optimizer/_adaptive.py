"""The optimizers that give each element a rate of its own, from its past gradients."""

from __future__ import annotations

import math
from operator import attrgetter
from typing import Any

from opgraft._arrays.dialect import dialect
from opgraft._arrays.handle import wrap
from opgraft._arrays.promotion import filled
from opgraft._core.errors import RequirementError
from opgraft._interface.base_array import BaseArray
from opgraft._operators.classic.optimizers import rules
from opgraft.optimizer._base import Index, RuleOptimizer, by_dialect, rate_first_in_2, register


def _same_as(attribute: str) -> Any:
    """MXNet 2.0's name for a setting."""
    return property(attrgetter(attribute), lambda self, value: setattr(self, attribute, value))


@register
class AdaGrad(RuleOptimizer):
    """Steps scaled by the sum of the squared gradients so far. `epsilon` also means `eps`."""

    _rule, _state_count, _decay_in_1_9 = staticmethod(rules.adagrad), 1, "last_decay"
    lazy_update = True
    epsilon = _same_as("float_stable_eps")

    @rate_first_in_2
    def __init__(
        self, eps: float | None = None, *, epsilon: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.float_stable_eps = by_dialect(eps if epsilon is None else epsilon, 1e-7, 1e-6)

    def _numbers(self, index: Index) -> dict[str, float]:
        place = "epsilon" if dialect.is_2 else "inner_epsilon"
        return {"lr": self._get_lr(index), place: self.float_stable_eps}


@register
class GroupAdaGrad(AdaGrad):
    """`AdaGrad` for a matrix, with one rate for each row. It allows no weight decay."""

    _rule = staticmethod(rules.group_adagrad)

    @rate_first_in_2
    def __init__(self, eps: float | None = None, **kwargs: Any) -> None:
        super().__init__(eps=by_dialect(eps, 1e-5, 1e-6), **kwargs)

    def create_state(self, index: Index, weight: BaseArray) -> BaseArray:
        if weight.ndim != 2:
            raise RequirementError(f"GroupAdaGrad needs a matrix, not shape {weight.shape}")
        return wrap(
            filled((weight.shape[0], 1), 0, weight._array.dtype, weight.device), weight._is_numpy
        )

    def _numbers(self, index: Index) -> dict[str, float]:
        if self._get_wd(index):
            raise RequirementError("GroupAdaGrad allows no weight decay")
        return super()._numbers(index)


@register
class AdaDelta(RuleOptimizer):
    """Steps scaled by the size of recent steps over that of recent gradients.

    The learning rate counts only in the 2.0 dialect.
    """

    _rule, _state_count, _decay_in_1_9 = staticmethod(rules.adadelta), 2, "last_decay"
    _default_rates = 0.01, 1.0

    @rate_first_in_2
    def __init__(self, rho: float = 0.9, epsilon: float | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rho, self.epsilon = rho, by_dialect(epsilon, 1e-5, 1e-6)

    def _numbers(self, index: Index) -> dict[str, float]:
        rate = self._get_lr(index) if dialect.is_2 else 1.0
        return {"lr": rate, "rate": 1 - self.rho, "inner_epsilon": self.epsilon}


@register
class RMSProp(RuleOptimizer):
    """Steps scaled by a running mean of the squared gradient, which fades by `gamma1` or `rho`.

    If `centered`, the scale is the gradient's deviation, and `gamma2` or `momentum` applies.
    """

    _rule, _decay_in_1_9 = staticmethod(rules.rmsprop), "first_decay"

    def __init__(
        self,
        learning_rate: float = 0.001,
        gamma1: float = 0.9,
        gamma2: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        *,
        rho: float | None = None,
        momentum: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.gamma1 = gamma1 if rho is None else rho
        self.gamma2 = gamma2 if momentum is None else momentum
        self.epsilon, self.centered, self.clip_weights = epsilon, centered, clip_weights
        self._state_count = 3 if centered else 1

    rho, momentum = _same_as("gamma1"), _same_as("gamma2")

    def create_state(self, index: Index, weight: BaseArray) -> Any:
        state = super().create_state(index, weight)
        return state if self.centered or dialect.is_2 else (state,)

    def _numbers(self, index: Index) -> dict[str, float]:
        place = "epsilon" if dialect.is_2 and not self.centered else "inner_epsilon"
        numbers = {"lr": self._get_lr(index), "rate": 1 - self.gamma1, "momentum": self.gamma2}
        return {**numbers, place: self.epsilon, **rules.bounds(bound=self.clip_weights)}


@register
class Ftrl(RuleOptimizer):
    """Follow the regularized leader. `lamda1`, an L1 penalty, makes weights exactly 0."""

    _rule, _state_count, lazy_update = staticmethod(rules.ftrl), 2, True

    @rate_first_in_2
    def __init__(
        self, lamda1: float = 0.01, learning_rate: float = 0.1, beta: float = 1, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.lamda1, self.beta = lamda1, beta

    def _numbers(self, index: Index) -> dict[str, float]:
        return {"lr": self._get_lr(index), "lamda1": self.lamda1, "beta": self.beta}


class _WithMoments(RuleOptimizer):
    """Keeps running means of the gradient and of its square, which fade by `beta1` and `beta2`."""

    _state_count, _decay_in_1_9 = 2, "first_decay"

    def __init__(
        self, learning_rate: float | None, beta1: float, beta2: float, epsilon: float, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon = beta1, beta2, epsilon

    def _numbers(self, index: Index) -> dict[str, float]:
        numbers = rules.moment_numbers(self.beta1, self.beta2, self.epsilon)
        numbers["lr"] = self._get_lr(index)
        return numbers

    def _unbiasing(self, index: Index, is_wanted: bool = True) -> dict[str, float]:
        count = self._index_update_count[index] if is_wanted else math.inf
        return rules.unbiasing(self.beta1, self.beta2, count)

    def _correction(self, index: Index) -> float:
        """`_unbiasing`, as one factor of the rate."""
        count = self._index_update_count[index]
        return math.sqrt(1 - self.beta2**count) / (1 - self.beta1**count)


@register
class Adam(_WithMoments):
    """Steps scaled by running means of the gradient and of its square."""

    _rule = staticmethod(rules.adam)

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, **kwargs)
        self.lazy_update = by_dialect(lazy_update, True, False)

    def _numbers(self, index: Index) -> dict[str, float]:
        numbers = super()._numbers(index)
        numbers["lr"] *= self._correction(index)
        return numbers


class _OptionallyCorrected(_WithMoments):
    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        correct_bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, **kwargs)
        self.correct_bias = correct_bias

    def _numbers(self, index: Index) -> dict[str, float]:
        numbers = super()._numbers(index)
        numbers["lr"] *= self._correction(index) if self.correct_bias else 1
        return numbers


@register
class AdamW(_OptionallyCorrected):
    """`Adam`, with a decay that shrinks the weight directly."""

    _rule, _decay_in_1_9 = staticmethod(rules.adamw), "decay"

    def _numbers(self, index: Index) -> dict[str, float]:
        numbers = super()._numbers(index)
        return {**numbers, "eta": numbers["lr"], "lr": 1.0}


@register
class AdaBelief(_OptionallyCorrected):
    """`Adam`, scaled by how far the gradient strays from its running mean."""

    _rule, _decay_in_2 = staticmethod(rules.adabelief), "first_decay"


@register
class Adamax(_WithMoments):
    """`Adam`, scaled by a fading maximum of the gradient's size."""

    _rule = staticmethod(rules.adamax)

    def __init__(
        self,
        learning_rate: float = 0.002,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, by_dialect(epsilon, 0.0, 1e-8), **kwargs)

    def _numbers(self, index: Index) -> dict[str, float]:
        numbers = super()._numbers(index)
        numbers["lr"] *= self._unbiasing(index)["unbias1"]
        return numbers


@register
class Nadam(_WithMoments):
    """`Adam` with Nesterov's momentum, which warms up as fast as `schedule_decay` says."""

    _rule, _is_impartial = staticmethod(rules.nadam), False

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, **kwargs)
        self.schedule_decay, self.m_schedule = schedule_decay, 1.0

    def _numbers(self, index: Index) -> dict[str, float]:
        count = self._index_update_count[index]
        now, then = (
            self.beta1 * (1 - 0.96 ** (at * self.schedule_decay) / 2) for at in (count, count + 1)
        )
        self.m_schedule *= now  # As in MXNet, one product serves all weights.
        return {
            **super()._numbers(index),
            **self._unbiasing(index),
            "of_grad": (1 - now) / (1 - self.m_schedule),
            "of_mean": then / (1 - self.m_schedule * then),
        }


@register
class FTML(_WithMoments):
    """Follow the moving leader."""

    _rule, _state_count, _default_rates = staticmethod(rules.ftml), 3, (0.01, 0.0025)

    @rate_first_in_2
    def __init__(
        self, beta1: float = 0.6, beta2: float = 0.999, epsilon: float = 1e-8, **kwargs: Any
    ) -> None:
        super().__init__(kwargs.pop("learning_rate", None), beta1, beta2, epsilon, **kwargs)

    def _numbers(self, index: Index) -> dict[str, float]:
        return super()._numbers(index) | self._unbiasing(index)


@register
class LAMB(_WithMoments):
    """`AdamW`, with each step as long as the rate times its weight's norm, within the bounds."""

    _rule, _decay_in_1_9 = staticmethod(rules.lamb), "decay"

    def __init__(
        self,
        learning_rate: float = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        bias_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, **kwargs)
        self.lower_bound, self.upper_bound = lower_bound, upper_bound
        self.bias_correction = bias_correction

    def _numbers(self, index: Index) -> dict[str, float]:
        bounds = rules.bounds(lower=self.lower_bound, upper=self.upper_bound)
        return super()._numbers(index) | self._unbiasing(index, self.bias_correction) | bounds


@register
class LANS(LAMB):
    """`LAMB` on a gradient of norm 1, with Nesterov's momentum."""

    _rule = staticmethod(rules.lans)
