"""NumPy's functions that call the user's. It gets opgraft arrays, so it is recorded and traced."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.state import state
from opgraft._core.types import BOOL, as_axis
from opgraft._frontend import indexing
from opgraft._frontend.handle import wrap
from opgraft._frontend.numeric import shapes
from opgraft._frontend.numeric.arranging import unstack
from opgraft._frontend.numeric.creation import full_like
from opgraft._frontend.promotion import as_array
from opgraft._frontend.table import Nested, numeric
from opgraft._ops.elementwise import astype
from opgraft._ops.shape import move_axis, reshape


@numeric()
def apply_along_axis(func1d: Any, axis: int, arr: Array, *args: Any, **kwargs: Any) -> Array:
    """`func1d` of each line along an axis. The axes of its results take that axis's place."""
    axis = as_axis(axis, arr.ndim)
    moved = move_axis(arr, axis, -1)
    *outer, length = moved.shape
    lines = unstack(reshape(moved, shape=(math.prod(outer), length)))
    if not lines:
        raise ArgumentError("there is no line to apply the function to")
    results = shapes.stack([_result(func1d(wrap(x, True), *args, **kwargs), arr) for x in lines])
    results = reshape(results, shape=(*outer, *results.shape[1:]))
    own = range(len(outer), results.ndim)
    return shapes.moveaxis(results, own, range(axis, axis + len(own)))


def _result(value: Any, source: Array) -> Array:
    is_pythons = type(value) is float and source.dtype.kind == "f"
    return as_array(value, source.dtype if is_pythons else None)


@numeric()
def apply_over_axes(func: Any, a: Array, axes: Any) -> Array:
    """`func(a, axis)` for each axis in turn, with a reduced axis kept at length 1."""
    for each in axes if isinstance(axes, Sequence) else [axes]:
        axis = as_axis(each, a.ndim)
        result = as_array(func(wrap(a, True), axis))
        if result.ndim not in (a.ndim, a.ndim - 1):
            raise ArgumentError("the function must keep every axis but the one that it is given")
        a = result if result.ndim == a.ndim else shapes.expand_dims(result, axis)
    return a


@numeric()
def piecewise(x: Array, condlist: Nested, funclist: Any, *args: Any, **kw: Any) -> Array:
    """Each function or number where its condition holds. One more is for where none does."""
    masks = astype(as_array(condlist), BOOL)
    conditions = list(unstack(masks)) if masks.ndim > x.ndim else [masks]
    if len(funclist) == len(conditions) + 1:
        conditions.append(~conditions[0])
        for condition in conditions[1:-1]:
            conditions[-1] = conditions[-1] & ~condition
    if len(funclist) != len(conditions):
        raise ArgumentError("there must be one function for each condition, or one more")
    flat = shapes.ravel(x)
    result = full_like(flat, 0)
    for condition, piece in zip(map(shapes.ravel, conditions), funclist, strict=True):
        if callable(piece):
            chosen = indexing.getitem(flat, condition)
            if state.tracer is None and chosen.shape == (0,):
                continue
            piece = piece(wrap(chosen, True), *args, **kw)
        indexing.setitem(result, condition, piece)
    return reshape(result, shape=x.shape)
