"""The moments of training that a handler can attend. It derives from a class for each."""

from __future__ import annotations

from collections.abc import Sequence
from logging import Logger
from typing import Any, Protocol

from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError
from opgraft.gluon._block import Block
from opgraft.gluon.trainer import Trainer
from opgraft.metric import EvalMetric


class Training(Protocol):
    """What a handler sees of its estimator."""

    net: Block
    trainer: Trainer
    train_metrics: list[EvalMetric]
    logger: Logger
    context: list[Device]
    max_epoch: int | None
    max_batch: int | None
    batch_axis: int


class EventHandler:
    """Handlers are called in the order of their `priority`, the lowest first."""

    priority: float = 0


Handlers = EventHandler | Sequence[EventHandler] | None


class TrainBegin(EventHandler):
    def train_begin(self, estimator: Training, *args: object, **kwargs: object) -> None:
        """Before the first epoch."""


class TrainEnd(EventHandler):
    def train_end(self, estimator: Training, *args: object, **kwargs: object) -> None:
        """After the last epoch."""


class EpochBegin(EventHandler):
    def epoch_begin(self, estimator: Training, *args: object, **kwargs: object) -> None:
        """Before each epoch."""


class EpochEnd(EventHandler):
    def epoch_end(self, estimator: Training, *args: object, **kwargs: object) -> bool | None:
        """After each epoch. A true result ends the training."""


class BatchBegin(EventHandler):
    def batch_begin(self, estimator: Training, *args: object, **kwargs: object) -> None:
        """Before each `batch`."""


class BatchEnd(EventHandler):
    def batch_end(self, estimator: Training, *args: object, **kwargs: Any) -> bool | None:
        """After each `batch`, with its `pred`, `label` and `loss`. A true result ends the epoch."""


class Counting(TrainBegin, BatchEnd, EpochEnd):
    """Counts the batches and epochs that are complete."""

    current_batch = current_epoch = 0

    def train_begin(self, estimator: Training, *args: object, **kwargs: object) -> None:
        self.current_batch = self.current_epoch = 0

    def batch_end(self, estimator: Training, *args: object, **kwargs: Any) -> bool | None:
        stop = self._after_batch(estimator, self.current_batch + 1)
        self.current_batch += 1
        return stop

    def epoch_end(self, estimator: Training, *args: object, **kwargs: object) -> bool | None:
        stop = self._after_epoch(estimator, self.current_epoch + 1)
        self.current_epoch += 1
        return stop

    def _after_batch(self, estimator: Training, count: int) -> bool | None:
        """The batch with the index `current_batch` has made it `count`."""

    def _after_epoch(self, estimator: Training, count: int) -> bool | None:
        """The epoch with the index `current_epoch` has made it `count`."""


def is_due(count: int, period: int | None) -> bool:
    return bool(period and count % period == 0)


def as_handlers(given: Handlers) -> list[EventHandler]:
    handlers = [given] if isinstance(given, EventHandler) else given or []
    if not isinstance(handlers, list) or not all(isinstance(h, EventHandler) for h in handlers):
        raise ArgumentError(f"event_handlers must be a handler or a list of them, not {given!r}")
    return list(handlers)
