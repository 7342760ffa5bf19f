"""Comparing a gradient with finite differences."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy

from opgraft._core.types import DType

_ELEMENTS = 48  # Of a larger input, this many are moved alone, and then all are moved together.
_DIRECTIONS = 4


def disagreement(
    loss: Callable[[numpy.ndarray], float],
    at: numpy.ndarray,
    grad: numpy.ndarray,
    movable: numpy.ndarray,
    precision: DType,
    slack: float,
) -> str | None:
    """Where `grad` is not the slope of `loss` at `at`, if anywhere among the `movable` elements.

    At a kink or a jump, anything between the slopes on the two sides is right.
    """
    step = float(numpy.finfo(precision).eps) ** (1 / 3)
    here, scale = loss(at), float(numpy.abs(grad[numpy.isfinite(grad)]).max(initial=0))
    rounding = 4 * float(numpy.finfo(precision).eps) * (1 + abs(here)) / step
    for where, direction in _directions(at, movable):
        ahead, behind = ((at + sign * step * direction).astype(at.dtype) for sign in (1, -1))
        slopes = sorted([(loss(ahead) - here) / step, (here - loss(behind)) / step])
        if not numpy.isfinite(slopes).all():
            continue
        claimed = float(numpy.vdot(direction[direction != 0], grad[direction != 0]).real)
        margin = slack * (abs(claimed) + scale) + rounding
        if not slopes[0] - margin <= claimed <= slopes[1] + margin:
            length = float(numpy.linalg.norm(direction))
            found = sum(slopes) / 2
            return (
                f"{where} it is {claimed / length:.6g}, and finite differences give "
                f"{found / length:.6g}"
            )
    return None


def _directions(at: numpy.ndarray, movable: numpy.ndarray) -> Iterator[tuple[str, numpy.ndarray]]:
    generator, lengths = numpy.random.default_rng(0), numpy.maximum(abs(at), 1) * movable
    places = numpy.argwhere(movable)
    for unit in (1, 1j) if at.dtype.kind == "c" else (1,):
        for place in map(tuple, generator.permutation(places)[:_ELEMENTS].tolist()):
            direction = numpy.zeros_like(at)
            direction[place] = unit * lengths[place]
            yield f"at {list(place)}", direction
        for _ in range(_DIRECTIONS * (len(places) > _ELEMENTS)):
            yield "along a random direction", unit * lengths * generator.uniform(-1, 1, at.shape)
