"""Checkpoints of a symbol and its parameters, and the estimator that came before `Module`."""

from __future__ import annotations

from opgraft._core.homes import adopt as _adopt
from opgraft._core.process.forks import no_fork as _no_fork
from opgraft._training import reports as _reports
from opgraft._training import stores as _stores
from opgraft._training.checkpoints import load_checkpoint, load_params, save_checkpoint
from opgraft._training.reports import BatchEndParam

__all__ = ["BatchEndParam", "FeedForward", "load_checkpoint", "load_params", "save_checkpoint"]

# Programs written for MXNet import these.
_create_kvstore, _initialize_kvstore = _stores.create_kvstore, _stores.initialize_kvstore
_update_params, _update_params_on_kvstore = _stores.update_params, _stores.update_params_on_kvstore
_multiple_callbacks = _reports.call_each


def __getattr__(name: str) -> type:
    if name != "FeedForward":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _no_fork():  # It needs all of `module`, which loading a checkpoint does not.
        from opgraft.model._feed_forward import FeedForward
    return FeedForward


def __dir__() -> list[str]:
    return sorted({*globals(), "FeedForward"})


_adopt(__name__)
