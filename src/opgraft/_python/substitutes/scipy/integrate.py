"""Substitutes for SciPy's rules that integrate samples. `_transforms/solvers` has the others."""

from __future__ import annotations

import numpy
from numpy.typing import ArrayLike

from opgraft._arrays.host import Values
from opgraft._core.process.back_ends import back_ends
from opgraft._python.substitutes.table import substitutes

back_ends.solvers()


def _samples(
    y: ArrayLike, x: ArrayLike | None, dx: ArrayLike, axis: int
) -> tuple[Values, Values | None]:
    """`y` and the steps between its samples, both along the last axis. None if they do not fit."""
    y = numpy.asarray(y)
    if not -y.ndim <= axis < y.ndim:
        return y, None
    y = numpy.moveaxis(y, axis, -1)
    if x is None:
        return y, None if numpy.ndim(dx) else dx  # type: ignore[return-value]
    x = numpy.asarray(x)
    if x.ndim not in (1, y.ndim):
        return y, None
    x = x if x.ndim == 1 else numpy.moveaxis(x, axis, -1)
    return y, x[..., 1:] - x[..., :-1] if x.shape[-1] == y.shape[-1] else None


def _trapezoids(y: Values, steps: Values) -> Values:
    return steps * (y[..., 1:] + y[..., :-1]) / 2.0


@substitutes("scipy.integrate.trapezoid")
def trapezoid(
    y: ArrayLike, x: ArrayLike | None = None, dx: ArrayLike = 1.0, axis: int = -1
) -> Values:
    y, steps = _samples(y, x, dx, axis)
    return NotImplemented if steps is None else numpy.sum(_trapezoids(y, steps), axis=-1)


@substitutes("scipy.integrate.cumulative_trapezoid")
def cumulative_trapezoid(
    y: ArrayLike,
    x: ArrayLike | None = None,
    dx: ArrayLike = 1.0,
    axis: int = -1,
    initial: float | None = None,
) -> Values:
    y, steps = _samples(y, x, dx, axis)
    if steps is None or y.shape[-1] == 0 or not (initial is None or initial == 0):
        return NotImplemented
    totals = numpy.cumsum(_trapezoids(y, steps), axis=-1)
    if initial is not None:
        totals = numpy.concatenate([numpy.zeros((*totals.shape[:-1], 1), totals.dtype), totals], -1)
    return numpy.moveaxis(totals, -1, axis)


@substitutes("scipy.integrate.simpson")
def simpson(
    y: ArrayLike, x: ArrayLike | None = None, *, dx: ArrayLike = 1.0, axis: int = -1
) -> Values:
    y, steps = _samples(y, x, dx, axis)
    if steps is None or y.shape[-1] == 0:
        return NotImplemented
    count = y.shape[-1]
    if count == 2:
        return _trapezoids(y, steps)[..., 0][()]
    paired = count - 1 - (count - 1) % 2  # The number of steps that parabolas cover two at a time.
    left, middle, right = y[..., 0:paired:2], y[..., 1:paired:2], y[..., 2 : paired + 1 : 2]
    if x is None:
        total = numpy.sum(left + 4.0 * middle + right, axis=-1) * (steps / 3.0)
    else:
        steps = steps.astype(float)
        first, second = steps[..., 0:paired:2], steps[..., 1:paired:2]
        width, ratio = first + second, _ratio(first, second)
        heights = (
            left * (2.0 - _ratio(1.0, ratio))
            + middle * (width * _ratio(width, first * second))
            + right * (2.0 - ratio)
        )
        total = numpy.sum(width / 6.0 * heights, axis=-1)
    if count % 2:
        return total
    before, last = [numpy.asarray(steps if x is None else steps[..., i], float) for i in (-2, -1)]
    whole = total + _last_step(y, before, last)
    return whole.astype(total.dtype) if whole.ndim else whole


def _last_step(y: Values, before: Values, last: Values) -> Values:
    """The area over the last step, under the parabola through the last three samples."""
    width = before + last
    return (
        _ratio(last * (2 * last + 3 * before), 6 * width) * y[..., -1]
        + _ratio(last * (last + 3 * before), 6 * before) * y[..., -2]
        - _ratio(last**3, 6 * before * width) * y[..., -3]
    )


def _ratio(x: Values | float, y: Values) -> Values:
    """0 where two samples are at the same place."""
    return numpy.where(y == 0, 0, x / y)
