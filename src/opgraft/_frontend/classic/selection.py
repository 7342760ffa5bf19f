"""Classic operators that pick elements."""

from __future__ import annotations

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import BOOL, as_axis, with_axis
from opgraft._frontend import indexing
from opgraft._frontend.classic.reductions import never_0d
from opgraft._frontend.numeric.selection import bounded
from opgraft._frontend.promotion import promoted
from opgraft._frontend.table import Nested, classic
from opgraft._ops import gather
from opgraft._ops.elementwise import astype, where
from opgraft._ops.shape import along, reshape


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


@classic("pick", "choose_element_0index", also="npx.pick")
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


@classic()
def take(a: Array, indices: Array, axis: int = 0, mode: str = "clip") -> Array:
    """The slices at `indices` along an axis. One outside it is clipped, wrapped or an error."""
    axis = as_axis(axis, a.ndim)
    return gather.take(a, bounded(indices, a.shape[axis], mode), axis=axis)


@classic()
def batch_take(a: Array, indices: Array) -> Array:
    """One element from each row of a matrix."""
    return pick(a, indices)


@classic("where")
def choose(condition: Array, x: Array, y: Array) -> Array:
    """`x` where the condition is not zero and `y` elsewhere. A vector chooses whole rows."""
    shape = x.actual_shape
    if y.actual_shape != shape or condition.actual_shape not in (shape, shape[:1]):
        raise ArgumentError(
            "x and y need one shape, and the condition that shape or one element for each row; "
            "np.where broadcasts"
        )
    chosen = astype(condition, BOOL)
    return where(chosen if chosen.ndim == x.ndim else along(chosen, 0, x.ndim), *promoted(x, y))
