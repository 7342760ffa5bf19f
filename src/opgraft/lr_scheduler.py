"""Learning rates that change with the number of updates made."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from opgraft._core.errors import ArgumentError

__all__ = [
    "CosineScheduler",
    "FactorScheduler",
    "LRScheduler",
    "MultiFactorScheduler",
    "PolyScheduler",
]


class LRScheduler:
    """The base of all schedules. A subclass defines `__call__(num_update)`.

    For the first `warmup_steps` updates the rate is `warmup_begin_lr`, or with
    `warmup_mode="linear"` climbs from there to `base_lr`.
    """

    def __init__(
        self,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        if warmup_steps < 0:
            raise ArgumentError(f"warmup_steps must not be negative, but is {warmup_steps}")
        if warmup_begin_lr > base_lr:
            raise ArgumentError(f"warmup_begin_lr, {warmup_begin_lr}, exceeds base_lr, {base_lr}")
        if warmup_mode not in ("linear", "constant"):
            raise ArgumentError(f"warmup_mode is 'linear' or 'constant', not {warmup_mode!r}")
        self.base_lr = self.warmup_final_lr = base_lr
        self.warmup_steps, self.warmup_begin_lr = warmup_steps, warmup_begin_lr
        self.warmup_mode = warmup_mode

    def get_warmup_lr(self, num_update: int) -> float:
        """The rate for an update before `warmup_steps`."""
        if self.warmup_mode == "constant":
            return self.warmup_begin_lr
        rise = self.warmup_final_lr - self.warmup_begin_lr
        return self.warmup_begin_lr + rise * num_update / self.warmup_steps

    def __call__(self, num_update: int) -> float:
        """The rate after `num_update` updates. That number never falls from call to call."""
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


def _check_decay(steps: Sequence[int], factor: float) -> None:
    if not steps or steps[0] < 1 or any(a >= b for a, b in pairwise(steps)):
        raise ArgumentError(f"steps must be at least 1, and increase; got {list(steps)}")
    if factor > 1:
        raise ArgumentError(f"factor must be at most 1, so that the rate falls; got {factor}")


class FactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after every `step` updates, down to `stop_factor_lr`."""

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        _check_decay([step], factor)
        self.step, self.factor, self.stop_factor_lr, self.count = step, factor, stop_factor_lr, 0

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        while self.count + self.step < num_update:
            self.count += self.step
            self.base_lr = max(self.base_lr * self.factor, self.stop_factor_lr)
        return self.base_lr


class MultiFactorScheduler(LRScheduler):
    """Multiplies the rate by `factor` after each of the updates listed in `step`."""

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.step, self.factor = list(step), factor
        _check_decay(self.step, factor)
        self.cur_step_ind = self.count = 0

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        for milestone in self.step[self.cur_step_ind :]:
            if milestone < num_update:
                self.count, self.cur_step_ind = milestone, self.cur_step_ind + 1
                self.base_lr *= self.factor
        return self.base_lr


class _Annealing(LRScheduler):
    """Falls along a curve from `base_lr`, after the warm-up, to `final_lr` at `max_update`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if max_update < 1:
            raise ArgumentError(f"max_update must be at least 1, but is {max_update}")
        self.max_update, self.max_steps = max_update, max_update - warmup_steps
        # As in MXNet, an optimizer's `learning_rate` does not move the start of the curve.
        self.base_lr_orig, self.final_lr = base_lr, final_lr

    def _height(self, progress: float) -> float:
        """The curve, from 1 to 0 as `progress` goes from 0 to 1."""
        raise NotImplementedError

    def __call__(self, num_update: int) -> float:
        if num_update < self.warmup_steps:
            return self.get_warmup_lr(num_update)
        done = num_update - self.warmup_steps
        height = self._height(done / self.max_steps if done < self.max_steps else 1)
        self.base_lr = self.final_lr + (self.base_lr_orig - self.final_lr) * height
        return self.base_lr


class PolyScheduler(_Annealing):
    """Falls from `base_lr` to `final_lr` at `max_update`, as `(1 - progress) ** pwr`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(max_update, base_lr, final_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.power = pwr

    def _height(self, progress: float) -> float:
        return (1 - progress) ** self.power


class CosineScheduler(_Annealing):
    """Falls from `base_lr` to `final_lr` at `max_update`, along half a wave of a cosine."""

    def _height(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2
