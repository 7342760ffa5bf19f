"""Checking the metrics that an estimator is given, and telling when one has improved."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence

from opgraft._core.errors import ArgumentError
from opgraft.metric import CompositeEvalMetric, EvalMetric

Metrics = EvalMetric | Sequence[EvalMetric] | None


def as_metrics(given: Metrics) -> list[EvalMetric]:
    """A list of single metrics, from None, a metric or a list of them."""
    if isinstance(given, CompositeEvalMetric):
        return as_metrics(given.metrics)
    if isinstance(given, list | tuple):
        return [metric for each in given for metric in as_metrics(each)]
    if not isinstance(given, EvalMetric | None):
        raise ArgumentError(f"give a metric or a list of them, not {given!r}")
    return [] if given is None else [given]


class BestValue:
    """The best value of a metric so far: by `mode` its "min" or its "max".

    With "auto" it is the greatest of an accuracy or an F1 score, and the least of anything else.
    """

    def __init__(self, metric: EvalMetric | None, mode: str, margin: float = 0.0) -> None:
        if not isinstance(metric, EvalMetric) or isinstance(metric, CompositeEvalMetric):
            raise ArgumentError(f"monitor must be one of the estimator's metrics, not {metric!r}")
        if mode not in ("auto", "min", "max"):
            raise ArgumentError(f"mode must be 'auto', 'min' or 'max', not {mode!r}")
        if mode == "auto":
            mode = "max" if any(word in metric.name.lower() for word in ("acc", "f1")) else "min"
        self._metric, self._sign, self._margin = metric, 1 if mode == "max" else -1, margin
        self.restart()

    @property
    def name(self) -> str:
        return self._metric.name

    def restart(self, baseline: float | None = None) -> None:
        self.value = -self._sign * math.inf if baseline is None else baseline

    def improves(self) -> bool | None:
        """Whether the metric is the best by the margin, and so kept. None if it has no value."""
        name, value = self._metric.get()
        if math.isnan(value):
            message = f"{name} has no value; monitor one of the estimator's own metrics"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            return None
        is_better = bool(self._sign * (value - self.value) > self._margin)
        self.value = value if is_better else self.value
        return is_better
