"""Classic operators that pick elements."""

from __future__ import annotations

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import BOOL, as_axis, with_axis
from opgraft._frontend import indexing
from opgraft._frontend.classic.reductions import never_0d
from opgraft._frontend.numeric.selection import bounded
from opgraft._frontend.table import Nested, classic
from opgraft._ops import gather
from opgraft._ops.elementwise import astype
from opgraft._ops.shape import reshape


@classic("_getitem")
def getitem(data: Array, key: Nested) -> Array:
    """`data[key]`."""
    result = indexing.getitem(data, key)
    whole = never_0d(result)
    return whole if whole is result or result.window is None else whole.share(result, 0)


@classic("_contrib_boolean_mask", "_npi_boolean_mask", also="np._internal.boolean_mask")
def boolean_mask(data: Array, index: Array, axis: int = 0) -> Array:
    """The slices along `axis` for which the vector `index` is not zero."""
    axis = as_axis(axis, data.ndim)
    if index.ndim != 1:
        raise ArgumentError("the index must be a vector")
    kept = gather.mask_positions(astype(index, BOOL), shape=(data.shape[axis],))
    return gather.take(data, kept, axis=axis)


@classic(also="npx.pick")
def pick(
    data: Array, index: Array, axis: int | None = -1, keepdims: bool = False, mode: str = "clip"
) -> Array:
    """One element from each line along `axis`. An index outside it is clipped or wrapped."""
    axis = as_axis(-1 if axis is None else axis, data.ndim)
    shape, actual = data.shape, data.actual_shape
    if index.actual_shape not in (
        with_axis(actual, axis),
        with_axis(actual, axis, 1),
        (1,) * (data.ndim == 1),
    ):
        raise ArgumentError(
            f"the index needs one element for each line, shape {with_axis(actual, axis)}"
        )
    positions = reshape(bounded(index, shape[axis], mode), shape=with_axis(shape, axis, 1))
    picked = gather.take_along_axis(data, positions, axis=axis)
    return picked if keepdims else never_0d(reshape(picked, shape=with_axis(shape, axis)))
