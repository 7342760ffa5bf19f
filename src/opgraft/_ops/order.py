"""Sorting, and finding the distinct values."""

from __future__ import annotations

import numpy

from opgraft._core.errors import OutOfRangeError
from opgraft._core.op import ZERO, ZERO_GRADIENT, primitive
from opgraft._core.types import DYNAMIC, INT64, Tensor, TensorType
from opgraft._ops.gather import scatter_along_axis
from opgraft._ops.samples import integers, real


@primitive(infer=lambda x, *, axis: TensorType(x.shape, INT64))
def argsort(x: Tensor, *, axis: int) -> Tensor:
    return numpy.argsort(x, axis, kind="stable")


argsort.derive(ZERO)
argsort.sample(real(3, 7), axis=1)


@primitive(infer=lambda x, *, axis: x)
def in_order(x: Tensor, *, axis: int) -> Tensor:
    """The sorted values. NumPy finds them many times faster than their positions."""
    return numpy.sort(x, axis)


in_order.derive(
    lambda g, _out, x, *, axis: scatter_along_axis(
        g, argsort(x, axis=axis), axis=axis, length=x.shape[axis]
    )
)
in_order.sample(real(3, 7), axis=1)


def sort(x: Tensor, axis: int) -> Tensor:
    return in_order(x, axis=axis)


@primitive(multiple=True, gradient=ZERO_GRADIENT)
def distinct(x: Tensor, *, equal_nan: bool) -> list[Tensor]:
    """Of the distinct rows of `x` in order: where each first is, which each row is, and counts."""
    axis = None if x.ndim == 1 else 0
    _, first, inverse, counts = numpy.unique(x, True, True, True, axis, equal_nan=equal_nan)
    return [first, inverse.reshape(-1), counts]


@distinct.infers
def _(x: TensorType, *, equal_nan: bool) -> list[TensorType]:
    return [TensorType((length,), INT64) for length in (DYNAMIC, x.shape[0], DYNAMIC)]


distinct.sample(integers(9), equal_nan=True)


@primitive(infer=lambda _edges, x: TensorType(x.shape, INT64), gradient=ZERO_GRADIENT)
def edges_reached(edges: Tensor, x: Tensor) -> Tensor:
    """How many of the ascending `edges` are at most each element."""
    return numpy.searchsorted(edges, x, "right")


edges_reached.sample(real(1), real(3, 7))


@primitive(infer=lambda positions, *, count: positions)
def within_precision(positions: Tensor, *, count: int) -> Tensor:
    """Positions that are about to be stored in a dtype that holds only `count` of them."""
    if positions.size and (highest := int(positions.max())) >= count:
        raise OutOfRangeError(
            f"position {highest} is too large for the dtype that this graph was traced with; use "
            "mx.np or an integer dtype, or hybridize() again and call it on this length first"
        )
    return positions


within_precision.derive(ZERO)
within_precision.sample(integers(21), count=6)
