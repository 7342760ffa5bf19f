"""Functions that several public modules offer and that are not operators."""

from __future__ import annotations

import operator

from opgraft._core.device import accelerators
from opgraft._core.errors import ArgumentError
from opgraft._core.state import state
from opgraft._ops import random


def seed(
    seed_state: int | None = None,
    ctx: object = "all",
    *,
    seed: int | None = None,
    device: object = "all",
) -> None:
    """Make the random numbers that follow repeatable. All devices share one stream."""
    number: object = seed if seed_state is None else seed_state
    if not hasattr(number, "__index__"):
        raise ArgumentError(f"the seed must be an integer, not {number!r}")
    if state.tracer is not None:
        state.tracer.abandon("it seeds the random numbers")
    random.seed(operator.index(number))


def waitall() -> None:
    """Wait for the GPUs. On the CPU every operation has finished by the time that it returns."""
    for gpu in list(accelerators.values()):
        gpu.wait()
