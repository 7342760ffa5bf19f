"""The nodes behind `mx.np` in MXNet's files that no function of `mx.np` computes as they do."""

from __future__ import annotations

import math
from collections.abc import Sequence

from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.promotion import Numeric, as_array
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.op import Function
from opgraft._core.types import BOOL
from opgraft._operators.classic.writes import with_item
from opgraft._operators.numpy import multivariate
from opgraft._operators.table import Operator, register
from opgraft._ops.create import iota
from opgraft._ops.elementwise import astype, equal, floor_divide, remainder, where
from opgraft._ops.gather import take
from opgraft._ops.shape import broadcast_to, reshape


def _node(function: Function) -> Function:
    register(Operator(f"_npi_{function.__name__}", function), paths=())
    return function


@_node
def choice(
    *inputs: Array,
    a: int | None = None,
    size: ShapeLike | None = None,
    replace: bool = True,
    weighted: bool = False,
) -> Array:
    """Positions below `a`, or among the rows of the first input. Any weights come last."""
    if len(inputs) != (a is None) + weighted:
        raise ArgumentError("it takes an array unless it has `a`, and weights if it is `weighted`")
    length = inputs[0].shape[0] if a is None else a
    return multivariate.choice(length, size, replace, inputs[-1] if weighted else None)


@_node
def diag_indices_from(data: Array) -> Array:
    """The coordinates of the main diagonal, with a row for each axis."""
    _require_equal_axes(data)
    return broadcast_to(iota.beside(data, length=data.shape[0]), shape=(data.ndim, data.shape[0]))


@_node
def fill_diagonal(a: Array, val: Sequence[float], wrap: bool = False) -> Array:
    """A copy of `a` with the numbers `val` along its main diagonal, repeated as needed."""
    if a.ndim != 2:
        _require_equal_axes(a)
    places = reshape(iota.beside(a, length=math.prod(a.shape)), shape=a.shape)
    step = sum(a.shape[1] ** axis for axis in range(a.ndim))
    is_diagonal = equal(remainder(places, step), 0)
    steps = floor_divide(places, step)
    if not wrap:
        is_diagonal = is_diagonal & (steps < a.shape[1])
    values = as_array(val, a.dtype, a.buffer.device)
    return where(is_diagonal, take(values, remainder(steps, len(val)), axis=0), a)


@_node
def boolean_mask_assign(data: Array, mask: Array, value: Numeric, start_axis: int = 0) -> Array:
    """A copy of `data` with `value` wherever a mask over the axes from `start_axis` says so."""
    return with_item(data, (*[slice(None)] * start_axis, astype(mask, BOOL)), value)


def _require_equal_axes(x: Array) -> None:
    if x.ndim < 2 or len(set(x.actual_shape)) > 1:
        raise ArgumentError("the array needs two axes or more, all of one length")
