"""The errors that NumPy raises for certain values, where MXNet's functions raise none."""

from __future__ import annotations

from collections.abc import Callable

import numpy

from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.state import state
from opgraft._ops.reduce import all_true


def require_as_numpy(conditions: Callable[[], Array], error: Exception) -> None:
    """In code that was given NumPy's arrays all must hold. A graph leaves other calls to Python."""
    if not mode.is_numpys:
        return
    every = all_true(conditions())
    if type(every.data) is numpy.ndarray and not every.data:
        raise error
    if state.tracer is not None:
        state.tracer.expect(every)
