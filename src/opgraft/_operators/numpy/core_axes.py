"""The keywords of NumPy's generalized ufuncs, which say where the vectors and matrices lie."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy

from opgraft._arrays.likes import DTypeLike
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.types import as_axes, as_dtype
from opgraft._operators.numpy.shapes import moveaxis
from opgraft._ops.elementwise import astype

CoreAxes = Sequence[int | Sequence[int]]


def generalized(
    product: Callable[[Array, Array], Array],
    operands: tuple[Array, Array],
    ranks: tuple[int, int, int],
    axes: CoreAxes | None,
    dtype: DTypeLike,
) -> Array:
    """Call `product`, which works on last axes: `ranks` of them in each operand and the result."""
    if dtype is not None:
        operands = _converted(operands[0], dtype), _converted(operands[1], dtype)
    if axes is None:
        return product(*operands)
    if len(axes) != 3 and (len(axes) != 2 or ranks[2]):
        raise ArgumentError("axes must have an item for each operand, and one for the result")
    x1, x2 = (
        moveaxis(x, _named(own, rank, x), _last(rank))
        for x, own, rank in zip(operands, axes, ranks, strict=False)
    )
    result = product(x1, x2)
    return moveaxis(result, _last(ranks[2]), _named((*axes, ())[2], ranks[2], result))


def _converted(x: Array, dtype: DTypeLike) -> Array:
    if not numpy.can_cast(x.dtype, as_dtype(dtype), "same_kind"):
        raise KindError(f"{x.dtype} cannot become {as_dtype(dtype)}; convert it with astype()")
    return astype(x, as_dtype(dtype))


def _last(count: int) -> tuple[int, ...]:
    return tuple(range(-count, 0))


def _named(axes: int | Sequence[int], rank: int, x: Array) -> tuple[int, ...]:
    named = as_axes(axes, x.ndim)
    if len(named) != rank:
        raise ArgumentError("axes must name two axes of each matrix, and one of a vector")
    return named
