"""Functions for `fit` to call after each batch or epoch. They report through `logging`."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from opgraft._formats.files import Path
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol
from opgraft._training.checkpoints import save_checkpoint
from opgraft._training.reports import BatchEndParam

__all__ = [
    "LogValidationMetricsCallback",
    "ProgressBar",
    "Speedometer",
    "do_checkpoint",
    "log_train_metric",
    "module_checkpoint",
]


def do_checkpoint(prefix: Path, period: int = 1) -> Callable[..., None]:
    """An epoch's callback that saves a checkpoint after every `period` epochs."""

    def save(
        iter_no: int, sym: Symbol, arg: Mapping[str, BaseArray], aux: Mapping[str, BaseArray]
    ) -> None:
        if _is_due(iter_no, period):
            save_checkpoint(prefix, iter_no + 1, sym, arg, aux)

    return save


def module_checkpoint(
    mod: Any, prefix: Path, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """Like `do_checkpoint`, through a module, which can save its optimizer's states too."""

    def save(iter_no: int, sym: object = None, arg: object = None, aux: object = None) -> None:
        if _is_due(iter_no, period):
            mod.save_checkpoint(prefix, iter_no + 1, save_optimizer_states)

    return save


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[BatchEndParam], None]:
    """A batch's callback that logs the metric every `period` batches."""

    def log(param: BatchEndParam) -> None:
        if param.nbatch % period == 0:
            for name, value in _readings(param):
                logging.info(
                    "Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value
                )
            if auto_reset and param.eval_metric is not None:
                param.eval_metric.reset_local()

    return log


class Speedometer:
    """Logs the examples a second, and the metric, every `frequent` batches."""

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent, self.auto_reset = batch_size, frequent, auto_reset
        self.init, self.tic, self.last_count = False, 0.0, 0

    def __call__(self, param: BatchEndParam) -> None:
        is_first = not self.init or param.nbatch < self.last_count
        self.init, self.last_count = True, param.nbatch
        if is_first:
            self.tic = time.time()
        elif param.nbatch % self.frequent == 0:
            self._log(param, time.time() - self.tic)
            self.tic = time.time()

    def _log(self, param: BatchEndParam, seconds: float) -> None:
        speed = self.frequent * self.batch_size / seconds if seconds > 0 else math.inf
        readings = "".join(f"\t{name}={value:f}" for name, value in _readings(param))
        unit, first = "Iter" if param.eval_metric is None else "Epoch", 0
        if param.eval_metric is not None and self.auto_reset:
            param.eval_metric.reset_local()
            first = param.nbatch - self.frequent
        span = param.nbatch if param.eval_metric is None else f"{first}-{param.nbatch}"
        text = "%s[%d] Batch [%s]\tSpeed: %.2f samples/sec%s"
        logging.info(text, unit, param.epoch, span, speed, readings)


class ProgressBar:
    """Logs a bar of `length` characters that shows how many of `total` batches are done."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.bar_len = total, length

    def __call__(self, param: BatchEndParam) -> None:
        bar = "=" * round(self.bar_len * param.nbatch / self.total)
        percent = math.ceil(100 * param.nbatch / self.total)
        logging.info("[%s] %s%%\r", bar.ljust(self.bar_len, "-"), percent)


class LogValidationMetricsCallback:
    """Logs the metric after an evaluation."""

    def __call__(self, param: BatchEndParam) -> None:
        for name, value in _readings(param):
            logging.info("Epoch[%d] Validation-%s=%f", param.epoch, name, value)


def _is_due(epoch: int, period: int) -> bool:
    return (epoch + 1) % max(int(period), 1) == 0


def _readings(param: BatchEndParam) -> list[tuple[str, float]]:
    return [] if param.eval_metric is None else param.eval_metric.get_name_value()
