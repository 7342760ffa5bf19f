"""Telling callbacks how training goes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from opgraft.metric._base import EvalMetric


class BatchEndParam(NamedTuple):
    """What a callback is given after a batch."""

    epoch: int
    nbatch: int
    eval_metric: EvalMetric | None
    locals: Any


BatchEndParam.__module__ = "opgraft.model"


def call_each(callbacks: Any, *args: object, **kwargs: object) -> None:
    """Call a function, or each in a list; None is none."""
    for callback in callbacks if isinstance(callbacks, list | tuple) else [callbacks]:
        if callback is not None:
            callback(*args, **kwargs)
