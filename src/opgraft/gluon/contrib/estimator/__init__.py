"""A ready-made training loop, which event handlers extend."""

from opgraft._core.homes import adopt as _adopt
from opgraft.gluon.contrib.estimator._checkpoints import CheckpointHandler
from opgraft.gluon.contrib.estimator._estimator import BatchProcessor, Estimator
from opgraft.gluon.contrib.estimator._events import (
    BatchBegin,
    BatchEnd,
    EpochBegin,
    EpochEnd,
    EventHandler,
    TrainBegin,
    TrainEnd,
)
from opgraft.gluon.contrib.estimator._handlers import (
    EarlyStoppingHandler,
    GradientUpdateHandler,
    LoggingHandler,
    MetricHandler,
    StoppingHandler,
    ValidationHandler,
)

__all__ = [
    "BatchBegin",
    "BatchEnd",
    "BatchProcessor",
    "CheckpointHandler",
    "EarlyStoppingHandler",
    "EpochBegin",
    "EpochEnd",
    "Estimator",
    "EventHandler",
    "GradientUpdateHandler",
    "LoggingHandler",
    "MetricHandler",
    "StoppingHandler",
    "TrainBegin",
    "TrainEnd",
    "ValidationHandler",
]
_adopt(__name__)
