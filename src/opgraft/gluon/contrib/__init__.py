"""Where MXNet 1.9 keeps some of its layers, and the estimator."""

from opgraft._core.process.on_demand import on_demand as _on_demand
from opgraft.gluon.contrib import cnn, data, nn, rnn

__all__ = ["cnn", "data", "nn", "rnn"]
__getattr__ = _on_demand(__name__, "estimator")
