"""MXNet's calls for mixed-precision training. Here they leave a model in full precision."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from opgraft._core.errors import warn_once

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

__all__ = ["init", "init_trainer", "scale_loss", "unscale"]

_Loss = TypeVar("_Loss")

_amp_initialized = False  # GluonNLP asks this to learn whether its masks must fit in float16.


def init(target_dtype: DTypeLike = "float16", *op_lists: object, **named_op_lists: object) -> None:
    """Warn that no operator is narrowed."""
    warn_once(f"opgraft has no automatic mixed precision; nothing is cast to {target_dtype}")


def init_trainer(optimizer_or_trainer: object) -> None:
    """Fix the trainer's loss scale at 1, which is right for full precision."""


@contextmanager
def scale_loss(loss: _Loss, optimizer_or_trainer: object) -> Iterator[_Loss]:
    """The loss, or the list of losses, under a scale of 1."""
    yield loss


def unscale(optimizer_or_trainer: object) -> None:
    """Undo the loss scale, which is 1, in the gradients."""
