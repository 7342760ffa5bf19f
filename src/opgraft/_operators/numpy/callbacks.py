"""NumPy's functions that call the user's.

They are written in public calls, as the user's own function is, so that the whole is recorded,
traced and exported step by step.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._arrays.handle import Handle, wrap, wrap_all
from opgraft._arrays.likes import ShapeLike
from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.state import state
from opgraft._core.types import as_axis
from opgraft._operators.table import Nested, numeric


def _public(value: object, like: Array | None = None) -> Any:
    """Anything numeric as an `mx.np` array. A Python float is as precise as `like`."""
    if isinstance(value, list | tuple) and any(isinstance(item, Handle) for item in value):
        return numpy.stack([_public(item, like) for item in value])
    if type(value) is float and like is not None and like.dtype.kind == "f":
        return wrap(as_array(value, like.dtype), True)
    return wrap(as_array(value), True)


@numeric(calls_back=True)
def apply_along_axis(
    func1d: Callable[..., object], axis: int, arr: Array, *args: Nested, **kwargs: Nested
) -> Array:
    """`func1d` of each line along an axis. The axes of its results take that axis's place."""
    axis, (args, kwargs) = as_axis(axis, arr.ndim), wrap_all((args, kwargs), True)
    moved = numpy.moveaxis(_public(arr), axis, -1)
    *outer, length = moved.shape
    lines = numpy.unstack(moved.reshape(math.prod(outer), length))
    if not lines:
        raise ArgumentError("there is no line to apply the function to")
    results = numpy.stack([_public(func1d(line, *args, **kwargs), arr) for line in lines])
    results = results.reshape((*outer, *results.shape[1:]))
    own = list(range(len(outer), results.ndim))
    return as_array(numpy.moveaxis(results, own, [axis + i for i in range(len(own))]))


@numeric(calls_back=True)
def apply_over_axes(func: Callable[..., object], a: Array, axes: ShapeLike) -> Array:
    """`func(a, axis)` for each axis in turn, with a reduced axis kept at length 1."""
    result = _public(a)
    for each in axes if isinstance(axes, Sequence) else [axes]:
        axis = as_axis(each, a.ndim)
        result = _public(func(result, axis))
        if result.ndim not in (a.ndim, a.ndim - 1):
            raise ArgumentError("the function must keep every axis but the one that it is given")
        result = result if result.ndim == a.ndim else numpy.expand_dims(result, axis)
    return as_array(result)


@numeric(calls_back=True)
def piecewise(x: Array, condlist: Nested, funclist: Nested, *args: Nested, **kw: Nested) -> Array:
    """Each function or number where its condition holds. One more is for where none does."""
    condlist, funclist, args, kw = wrap_all((condlist, funclist, args, kw), True)
    masks = _public(condlist).astype(bool)
    if x.ndim == 0:
        inner = piecewise(as_array(_public(x)[None]), masks[..., None], funclist, *args, **kw)
        return as_array(_public(inner).reshape(()))
    conditions = list(numpy.unstack(masks)) if masks.ndim > x.ndim else [masks]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~functools.reduce(numpy.logical_or, conditions))
    if len(funclist) != len(conditions):
        raise ArgumentError("there must be one function for each condition, or one more")
    points = _public(x)
    result = numpy.zeros_like(points)
    for condition, piece in zip(conditions, funclist, strict=True):
        if not callable(piece):
            result[condition] = piece
        elif state.tracer is not None or condition.any():  # As in NumPy, where that can be known.
            result[condition] = piece(points[condition], *args, **kw)
    return as_array(result)
