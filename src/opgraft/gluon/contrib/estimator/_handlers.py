"""The handlers that update weights and metrics, validate, log, and stop the training."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

from opgraft._core.errors import ArgumentError
from opgraft._core.types import leaves
from opgraft.gluon.contrib.estimator._events import (
    BatchBegin,
    BatchEnd,
    Counting,
    EpochBegin,
    EpochEnd,
    Handlers,
    TrainBegin,
    TrainEnd,
    Training,
    as_handlers,
    is_due,
)
from opgraft.gluon.contrib.estimator._metrics import BestValue, Metrics, as_metrics
from opgraft.gluon.data import DataLoader
from opgraft.metric import EvalMetric, Loss


class GradientUpdateHandler(BatchEnd):
    """Takes the trainer's step after each batch."""

    def __init__(self, priority: float = -2000) -> None:
        self.priority = priority

    def batch_end(self, estimator: Training, *args: object, **kwargs: Any) -> None:
        estimator.trainer.step(sum(len(part) for part in leaves(kwargs["loss"])))


class MetricHandler(EpochBegin, BatchEnd):
    """Resets `metrics` before each epoch, and updates them after each batch."""

    def __init__(self, metrics: Metrics, priority: float = -1000) -> None:
        self.metrics, self.priority = as_metrics(metrics), priority

    def epoch_begin(self, estimator: Training, *args: object, **kwargs: object) -> None:
        for metric in self.metrics:
            metric.reset()

    def batch_end(self, estimator: Training, *args: object, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.update(kwargs["label"], kwargs["loss" if isinstance(metric, Loss) else "pred"])


class ValidationHandler(Counting):
    """Calls `eval_fn`, such as `Estimator.evaluate`, after every so many epochs or batches."""

    def __init__(
        self,
        val_data: DataLoader,
        eval_fn: Callable[..., object],
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        priority: float = -1000,
        event_handlers: Handlers = None,
    ) -> None:
        self.val_data, self.eval_fn, self.priority = val_data, eval_fn, priority
        self.epoch_period, self.batch_period = epoch_period, batch_period
        self.event_handlers = as_handlers(event_handlers)

    def _after_batch(self, estimator: Training, count: int) -> None:
        if is_due(count, self.batch_period):
            self._validate(estimator)

    def _after_epoch(self, estimator: Training, count: int) -> None:
        if is_due(count, self.epoch_period):
            self._validate(estimator)

    def _validate(self, estimator: Training) -> None:
        axis, handlers = estimator.batch_axis, self.event_handlers
        self.eval_fn(val_data=self.val_data, batch_axis=axis, event_handlers=handlers)


class StoppingHandler(Counting):
    """Stops after the estimator's `max_epoch` epochs or `max_batch` batches, or else its own."""

    def __init__(self, max_epoch: int | None = None, max_batch: int | None = None) -> None:
        self.max_epoch, self.max_batch, self.stop_training = max_epoch, max_batch, False

    def train_begin(self, estimator: Training, *args: object, **kwargs: object) -> None:
        super().train_begin(estimator)
        self.stop_training = False

    def _after_batch(self, estimator: Training, count: int) -> bool:
        self.stop_training |= count in (estimator.max_batch, self.max_batch)
        return self.stop_training

    def _after_epoch(self, estimator: Training, count: int) -> bool:
        self.stop_training |= count in (estimator.max_epoch, self.max_epoch)
        return self.stop_training


class EarlyStoppingHandler(Counting, TrainEnd):
    """Stops once `monitor` has gone `patience` epochs without improving by `min_delta`.

    `mode` is "min", "max" or "auto". The first value to beat is `baseline`.
    """

    def __init__(
        self,
        monitor: EvalMetric,
        min_delta: float = 0,
        patience: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
    ) -> None:
        self._best = BestValue(monitor, mode, min_delta)
        self.monitor, self.patience, self.baseline = monitor, patience, baseline
        self.wait, self.stopped_epoch, self.stop_training = 0, 0, False

    def train_begin(self, estimator: Training, *args: object, **kwargs: object) -> None:
        super().train_begin(estimator)
        self._best.restart(self.baseline)
        self.wait, self.stopped_epoch, self.stop_training = 0, 0, False

    def _after_epoch(self, estimator: Training, count: int) -> bool:
        if (is_better := self._best.improves()) is not None:
            self.wait = 0 if is_better else self.wait + 1
        if self.wait >= max(self.patience, 1):
            self.stopped_epoch, self.stop_training = self.current_epoch, True
        return self.stop_training

    def train_end(self, estimator: Training, *args: object, **kwargs: object) -> None:
        if self.stop_training:
            message = "[Epoch %d] Stopped early, because %s is not improving"
            estimator.logger.info(message, self.stopped_epoch, self.monitor.name)


class LoggingHandler(TrainBegin, TrainEnd, EpochBegin, EpochEnd, BatchBegin, BatchEnd):
    """Logs `metrics` after each epoch, and every `log_interval` batches if that is a number."""

    def __init__(
        self, log_interval: str | int = "epoch", metrics: Metrics = None, priority: float = math.inf
    ) -> None:
        if log_interval != "epoch" and not isinstance(log_interval, int):
            raise ArgumentError(f"log_interval must be 'epoch' or a number, not {log_interval!r}")
        self.log_interval, self.metrics, self.priority = log_interval, as_metrics(metrics), priority
        self.batch_index = self.current_epoch = self.processed_samples = 0
        self._train_start = self._epoch_start = self._batch_start = self._interval_time = 0.0

    def train_begin(self, estimator: Training, *args: object, **kwargs: object) -> None:
        self._train_start, self.current_epoch, self.processed_samples = time.monotonic(), 0, 0
        name, rate = type(estimator.trainer.optimizer).__name__, estimator.trainer.learning_rate
        message = "Training begin: using optimizer %s with current learning rate %.4f"
        estimator.logger.info(message, name, rate)
        unit = "epochs" if estimator.max_epoch else "batches"
        estimator.logger.info("Train for %d %s.", estimator.max_epoch or estimator.max_batch, unit)

    def train_end(self, estimator: Training, *args: object, **kwargs: object) -> None:
        seconds, epochs = time.monotonic() - self._train_start, self.current_epoch
        self._log(estimator, f"Train finished using total {seconds:.0f}s with {epochs} epochs.")

    def epoch_begin(self, estimator: Training, *args: object, **kwargs: object) -> None:
        self._epoch_start, self._interval_time = time.monotonic(), 0.0
        if any(metric in estimator.train_metrics for metric in self.metrics):
            message = "[Epoch %d] Begin, current learning rate: %.4f"
            estimator.logger.info(message, self.current_epoch, estimator.trainer.learning_rate)
        else:
            estimator.logger.info("Validation Begin")

    def epoch_end(self, estimator: Training, *args: object, **kwargs: object) -> None:
        seconds = time.monotonic() - self._epoch_start
        self._log(estimator, f"[Epoch {self.current_epoch}] Finished in {seconds:.3f}s,")
        self.current_epoch, self.batch_index = self.current_epoch + 1, 0

    def batch_begin(self, estimator: Training, *args: object, **kwargs: object) -> None:
        self._batch_start = time.monotonic()

    def batch_end(self, estimator: Training, *args: object, **kwargs: Any) -> None:
        if isinstance(self.log_interval, int):
            self._interval_time += time.monotonic() - self._batch_start
            self.processed_samples += len(kwargs["batch"][0])
            if self.batch_index % self.log_interval == 0:
                self._log(
                    estimator,
                    f"[Epoch {self.current_epoch}][Batch {self.batch_index}]"
                    f"[Samples {self.processed_samples}] time/interval: {self._interval_time:.3f}s",
                )
                self._interval_time = 0.0
        self.batch_index += 1

    def _log(self, estimator: Training, heading: str) -> None:
        readings = ", ".join("{}: {:.4f}".format(*metric.get()) for metric in self.metrics)
        estimator.logger.info("%s %s", heading, readings)
