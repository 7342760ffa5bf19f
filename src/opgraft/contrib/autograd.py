"""The forerunner of `autograd`, in which recording and training are one switch."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from opgraft import autograd
from opgraft._interface.base_array import BaseArray
from opgraft.autograd import mark_variables
from opgraft.base import _as_list

__all__ = [
    "backward",
    "compute_gradient",
    "grad",
    "grad_and_loss",
    "mark_variables",
    "set_is_training",
    "test_section",
    "train_section",
]

_Positions = int | Sequence[int] | None


def set_is_training(is_train: bool) -> bool:
    """Turn recording and training on or off, and say whether training was on."""
    autograd.set_recording(is_train)
    return autograd.set_training(is_train)


def train_section() -> AbstractContextManager[None]:
    """`autograd.record()`."""
    return autograd.record()


def test_section() -> AbstractContextManager[None]:
    """`autograd.pause()`."""
    return autograd.pause()


def backward(
    outputs: Sequence[BaseArray],
    out_grads: Sequence[BaseArray | None] | None = None,
    retain_graph: bool = False,
) -> None:
    """`autograd.backward`."""
    autograd.backward(outputs, out_grads, retain_graph)


compute_gradient = backward


def grad_and_loss(func: Callable[..., Any], argnum: _Positions = None) -> Callable[..., Any]:
    """A function that gives the gradients of `func` for the arguments `argnum`, and its result."""

    @functools.wraps(func)
    def differentiated(*args: BaseArray) -> tuple[list[Any], Any]:
        variables = args if argnum is None else [args[i] for i in _as_list(argnum)]
        grads = [x.zeros_like() for x in variables]
        mark_variables(variables, grads)
        with train_section():
            result = func(*args)
        backward(result)
        return grads, result

    return differentiated


def grad(func: Callable[..., Any], argnum: _Positions = None) -> Callable[..., Any]:
    """`grad_and_loss`, without the result."""
    both = grad_and_loss(func, argnum)
    return functools.wraps(func)(lambda *args: both(*args)[0])
