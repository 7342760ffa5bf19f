"""The loops over epochs and batches."""

from __future__ import annotations

import copy
import logging
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from opgraft import autograd, metric
from opgraft._core.device import Device, cpu, gpu, num_gpus
from opgraft._core.errors import ArgumentError, RequirementError
from opgraft._interface.base_array import BaseArray
from opgraft.base import _as_list
from opgraft.gluon._block import Block
from opgraft.gluon._parameter import Devices
from opgraft.gluon.contrib.estimator._events import EventHandler, Handlers, as_handlers
from opgraft.gluon.contrib.estimator._handlers import (
    GradientUpdateHandler,
    LoggingHandler,
    MetricHandler,
    StoppingHandler,
    ValidationHandler,
)
from opgraft.gluon.contrib.estimator._metrics import Metrics, as_metrics
from opgraft.gluon.data import DataLoader
from opgraft.gluon.loss import Loss, SoftmaxCrossEntropyLoss
from opgraft.gluon.trainer import Trainer
from opgraft.gluon.utils import split_and_load
from opgraft.initializer import Initializer
from opgraft.metric import EvalMetric

Outcome = tuple[list[BaseArray], list[BaseArray], list[Any], list[BaseArray]]
Checked = TypeVar("Checked")


class BatchProcessor:
    """What is done with a batch. Each method gives the data, labels, predictions and losses."""

    def evaluate_batch(
        self, estimator: Estimator, val_batch: Sequence[BaseArray], batch_axis: int = 0
    ) -> Outcome:
        data, label = self._get_data_and_label(val_batch, estimator.context, batch_axis)
        pred = [estimator.val_net(x) for x in data]
        return data, label, pred, list(map(estimator.val_loss, pred, label))

    def fit_batch(
        self, estimator: Estimator, train_batch: Sequence[BaseArray], batch_axis: int = 0
    ) -> Outcome:
        """It computes the gradients too, and leaves the update to a handler."""
        data, label = self._get_data_and_label(train_batch, estimator.context, batch_axis)
        with autograd.record():
            pred = [estimator.net(x) for x in data]
            loss = list(map(estimator.loss, pred, label))
        autograd.backward(loss)
        return data, label, pred, loss

    def _get_data_and_label(
        self, batch: Sequence[BaseArray], ctx: Sequence[Device], batch_axis: int = 0
    ) -> list[list[BaseArray]]:
        return [split_and_load(x, ctx, batch_axis) for x in batch[:2]]


class Estimator:
    """Trains `net` to reduce `loss`.

    The metrics are by default the loss, and for a classifier the accuracy. They get "training" or
    "validation" before their names. Validation uses copies of the training metrics, `net` and
    `loss` unless it has its own.
    """

    def __init__(
        self,
        net: Block,
        loss: Loss,
        train_metrics: Metrics = None,
        val_metrics: Metrics = None,
        initializer: Initializer | None = None,
        trainer: Trainer | None = None,
        context: Devices = None,
        val_net: Block | None = None,
        val_loss: Loss | None = None,
        batch_processor: BatchProcessor | None = None,
        *,
        device: Devices = None,
    ) -> None:
        self.net, self.val_net = net, val_net or net
        self.loss, self.val_loss = (_checked("a loss", x, Loss) for x in (loss, val_loss or loss))
        processor = batch_processor or BatchProcessor()
        self.batch_processor = _checked("batch_processor", processor, BatchProcessor)
        self.context = self.device = _devices(context or device)
        self.logger = logging.Logger("Estimator", logging.INFO)
        self.logger.addHandler(logging.StreamHandler(sys.stdout))
        self.max_epoch: int | None = None
        self.max_batch: int | None = None
        self.batch_axis = 0
        self._choose_metrics(as_metrics(train_metrics), as_metrics(val_metrics))
        self._initialize(initializer)
        if trainer is None:
            warnings.warn("No trainer specified, so SGD is used at a rate of 0.001", stacklevel=2)
            trainer = Trainer(net.collect_params(), "sgd", {"learning_rate": 0.001})
        self.trainer = _checked("trainer", trainer, Trainer)

    def _choose_metrics(self, training: list[EvalMetric], validation: list[EvalMetric]) -> None:
        if not training:
            training = [metric.Accuracy()] if isinstance(self.loss, SoftmaxCrossEntropyLoss) else []
            training.append(metric.Loss(self.loss._alias()))
        self.train_metrics, self.val_metrics = training, validation or copy.deepcopy(training)
        for stage, metrics in ("training", self.train_metrics), ("validation", self.val_metrics):
            for each in metrics:
                each.name = f"{stage} {each.name.removeprefix('training ')}"

    def _initialize(self, initializer: Initializer | None) -> None:
        if not isinstance(initializer, Initializer | None):
            raise RequirementError(f"initializer must be an Initializer, not {initializer!r}")
        parameters = self.net.collect_params().values()
        blank = [each for each in parameters if not each._arrays and each._pending is None]
        if initializer is not None and not blank:
            warnings.warn("Network already fully initialized; initializer is unused", stacklevel=3)
        for parameter in blank:
            parameter.initialize(None, self.context, initializer)

    def evaluate(
        self, val_data: DataLoader, batch_axis: int = 0, event_handlers: Handlers = None
    ) -> None:
        """Compute `val_metrics` over the `DataLoader` `val_data`."""
        _checked("val_data", val_data, DataLoader)
        for each in self.val_metrics:
            each.reset()
        defaults = MetricHandler(self.val_metrics), LoggingHandler(metrics=self.val_metrics)
        handlers = self._completed(as_handlers(event_handlers), *defaults)
        self._epoch(val_data, self.batch_processor.evaluate_batch, batch_axis, handlers)

    def fit(
        self,
        train_data: DataLoader,
        val_data: DataLoader | None = None,
        epochs: int | None = None,
        event_handlers: Handlers = None,
        batches: int | None = None,
        batch_axis: int = 0,
    ) -> None:
        """Train on the `DataLoader` `train_data`, for a number of either `epochs` or `batches`.

        Handlers for updates, metrics, validation and logging are added unless they are given.
        """
        if len(_checked("train_data", train_data, DataLoader)) == 0:
            raise ArgumentError("train_data has no batches")
        if bool(epochs) == bool(batches) or (epochs or batches or 0) < 0:
            raise ArgumentError("give a positive number of either epochs or batches")
        self.max_epoch, self.max_batch, self.batch_axis = epochs, batches, batch_axis
        handlers = self._prepare_default_handlers(val_data, event_handlers)
        self._announce(handlers, "train_begin")
        while not self._epoch(train_data, self.batch_processor.fit_batch, batch_axis, handlers):
            pass
        self._announce(handlers, "train_end")

    def _prepare_default_handlers(
        self, val_data: DataLoader | None, event_handlers: Handlers
    ) -> list[EventHandler]:
        defaults = [GradientUpdateHandler(), MetricHandler(self.train_metrics)]
        if val_data is not None:
            defaults.append(ValidationHandler(val_data, self.evaluate))
        given = [*as_handlers(event_handlers), StoppingHandler()]
        return self._completed(given, *defaults, LoggingHandler(metrics=self.train_metrics))

    def _completed(self, given: list[EventHandler], *defaults: EventHandler) -> list[EventHandler]:
        """The handlers in the order of their calls, with each default of a class that they lack."""
        added = [d for d in defaults if not any(isinstance(each, type(d)) for each in given)]
        known = [*self.train_metrics, *self.val_metrics]
        for handler in given if added else ():
            for each in _as_list(getattr(handler, "metrics", getattr(handler, "monitor", None))):
                if isinstance(each, metric.EvalMetric) and each not in known:
                    raise ArgumentError(
                        f"{type(handler).__name__} has the metric {each.name!r}, which nothing "
                        "updates; take it from the estimator's train_metrics or val_metrics"
                    )
        return sorted(added + given, key=lambda handler: handler.priority)

    def _epoch(
        self,
        data: DataLoader,
        process: Callable[..., Outcome],
        batch_axis: int,
        handlers: list[EventHandler],
    ) -> bool:
        """One pass over `data`. It says whether a handler asks to stop after it."""
        self._announce(handlers, "epoch_begin")
        for batch in data:
            self._announce(handlers, "batch_begin", batch=batch)
            _, label, pred, loss = process(self, batch, batch_axis)
            if self._announce(
                handlers, "batch_end", batch=batch, pred=pred, label=label, loss=loss
            ):
                break
        return self._announce(handlers, "epoch_end")

    def _announce(self, handlers: list[EventHandler], event: str, **details: object) -> bool:
        answers = [getattr(h, event)(self, **details) for h in handlers if hasattr(h, event)]
        return any(answers)


def _checked(what: str, value: Checked, kind: type) -> Checked:
    if not isinstance(value, kind):
        raise ArgumentError(f"{what} must be a {kind.__name__}, not a {type(value).__name__}")
    return value


def _devices(given: Devices) -> list[Device]:
    if given is None:
        return [gpu() if num_gpus() else cpu()]
    devices = [_checked("a context", each, Device) for each in _as_list(given)]
    for device in devices:
        if device.device_type == "gpu" and device.device_id >= num_gpus():
            raise RequirementError(f"{device} is not available")
    return devices
