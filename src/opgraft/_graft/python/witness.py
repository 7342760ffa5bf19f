"""Telling whether a backward that a user wrote can be differentiated in its turn.

It can if all that it takes from the inputs reaches it as arrays that the tape knows. A number that
forward put aside, wherever that is, would pass for a constant and give a wrong second derivative.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy

from opgraft._core.array import Array
from opgraft._core.device_data import on_host
from opgraft._core.state import call_unobserved, state
from opgraft._core.types import Tensor, leaves
from opgraft._graph.capture import Capture
from opgraft._graph.ir import Value, schedule

Run = TypeVar("Run")
_NUDGE = 1 / 32  # Even float16 shows it.


class Witness:
    """Watches a backward, which is known to depend on the arrays that it has been `given`."""

    def __init__(self, given: Sequence[Array]) -> None:
        self.capture = Capture(state.tracer)
        self._given: set[Value] = set()
        self.give(given)

    def give(self, arrays: Sequence[Array]) -> None:
        self._given.update(map(self.capture.value, arrays))

    def other_arrays(self, results: Sequence[Array]) -> list[Array]:
        """Those that `results` were computed from, besides the given ones."""
        nodes = set(schedule(map(self.capture.value, results), self._given))
        return [array for array, value in self.capture.inputs.items() if value.node in nodes]

    def numbers(self, results: Sequence[Array]) -> list[bytes]:
        """The constants that `results` were computed from. Integers are steps, and do not count."""
        nodes = schedule(map(self.capture.value, results), self._given)
        constants = leaves([node.attrs for node in nodes])
        return [bits for constant in constants for bits in bits_of(constant)]


def bits_of(constant: object) -> list[bytes]:
    if isinstance(constant, float | complex):
        constant = numpy.asarray(constant)
    if not hasattr(constant, "nbytes") or constant.dtype.kind not in "fc":  # type: ignore[attr-defined]
        return []
    data = on_host(constant)
    return [part.tobytes() for part in getattr(data, "parts", [data])]


def follows_the_inputs(
    constants: list[bytes],
    inputs: Sequence[Tensor],
    forward: Callable[..., Run],
    constants_after: Callable[[Run], list[bytes]],
) -> bool:
    """Whether the `constants` of a backward are others after a `forward` on slightly other inputs.

    Forward then runs once more on the real inputs, to put back whatever it keeps.
    """
    try:
        return constants != constants_after(call_unobserved(forward, *map(_nudged, inputs)))
    except Exception:  # It takes only special inputs, so there is no telling.
        return True
    finally:
        call_unobserved(forward, *inputs)


def _nudged(data: Tensor) -> Tensor:
    """Each float a little nearer to 1 / e, so that a probability or a class stays one."""
    if data.dtype.kind not in "fc":
        return data
    if type(data) is not numpy.ndarray:
        return data * (1 - _NUDGE)
    shares = numpy.random.default_rng(0).uniform(_NUDGE / 2, _NUDGE, data.shape)
    return numpy.asarray(data * (1 - shares) + shares / math.e, data.dtype)
