"""Telling callbacks how training goes."""

from __future__ import annotations

from typing import Any, NamedTuple


class BatchEndParam(NamedTuple):
    """What a callback is given after a batch."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: Any


BatchEndParam.__module__ = "opgraft.model"


def call_each(callbacks: Any, *args: Any, **kwargs: Any) -> None:
    """Call a function, or each in a list; None is none."""
    for callback in callbacks if isinstance(callbacks, list | tuple) else [callbacks]:
        if callback is not None:
            callback(*args, **kwargs)
