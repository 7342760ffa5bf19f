"""Logging metrics for TensorBoard, through the package mxboard."""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING

import numpy

if TYPE_CHECKING:
    from opgraft.model import BatchEndParam

__all__ = ["LogMetricsCallback"]


class LogMetricsCallback:
    """A callback of `Module.fit` that logs each value of the metric, with the epoch as its step."""

    def __init__(self, logging_dir: str | os.PathLike[str], prefix: str | None = None) -> None:
        try:
            mxboard = importlib.import_module("mxboard")
        except ImportError as error:
            raise ImportError(
                f"LogMetricsCallback needs mxboard ({error}); install it with: pip install mxboard "
                "'protobuf<3.21'"
            ) from error
        self.prefix, self.summary_writer = prefix, mxboard.SummaryWriter(os.fspath(logging_dir))

    def __call__(self, param: BatchEndParam) -> None:
        if param.eval_metric is None:
            return
        for name, value in param.eval_metric.get_name_value():
            tag = name if self.prefix is None else f"{self.prefix}-{name}"
            # Of a number mxboard makes a vector, which NumPy 2.4 does not turn back into one.
            self.summary_writer.add_scalar(tag, numpy.asarray(value), global_step=param.epoch)
