"""NumPy's answers, in the forms that tests of MXNet's operators need."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy
from numpy.typing import ArrayLike

from opgraft._core.types import Shape, as_axes
from opgraft._ops.reduce import sum_to


def assign_each(the_input: ArrayLike, function: Callable[[float], float] | None) -> numpy.ndarray:
    """A NumPy array of `function` of each element; without a function, of the elements."""
    if function is None:
        return numpy.array(the_input)
    return numpy.vectorize(function, ["float64"])(the_input)


def assign_each2(
    input1: ArrayLike, input2: ArrayLike, function: Callable[[float, float], float] | None
) -> numpy.ndarray:
    """A NumPy array of `function` of each pair of elements; without one, of the first's."""
    if function is None:
        return numpy.array(input1)
    return numpy.vectorize(function, ["float64"])(input1, input2)


def np_reduce(
    dat: numpy.ndarray,
    axis: int | Sequence[int] | None,
    keepdims: bool,
    numpy_reduce_func: Callable[..., numpy.ndarray],
) -> numpy.ndarray:
    """A reduction over any axes, from a function that takes only one."""
    axes, result = as_axes(axis, dat.ndim), dat
    for each in sorted(axes, reverse=True):
        result = numpy_reduce_func(result, axis=each)
    return numpy.expand_dims(result, axes) if keepdims else result


def collapse_sum_like(a: ArrayLike, shape: Shape) -> numpy.ndarray:
    """`a` summed over the axes along which `shape` broadcasts to it."""
    return sum_to(numpy.asarray(a), shape=tuple(shape))
