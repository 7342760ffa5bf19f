"""NumPy's functions that pick, find and order elements."""

from __future__ import annotations

from opgraft._arrays import indexing
from opgraft._arrays.promotion import Numeric, as_array, as_positions, promoted, result_type
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import BOOL, with_axis
from opgraft._operators.numpy.shapes import lines_along, ravel
from opgraft._operators.table import Arguments, Nested, Operator, numeric, register
from opgraft._ops import elementwise, gather, nn, order, shape
from opgraft._ops.elementwise import astype, remainder
from opgraft._ops.index import flip


def _getitem(data: Array, key: Nested) -> Array:
    """`data[key]`."""
    return indexing.getitem(data, key)


register(Operator("_npi_getitem", _getitem, gives_views=True), ["np._internal.getitem"])


@numeric(gives_arrays=True)
def where(
    condition: Array, x: Numeric | None = None, y: Numeric | None = None
) -> Array | tuple[Array, ...]:
    """`x` where the condition holds and `y` elsewhere; without them, `nonzero(condition)`."""
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise ArgumentError("give both x and y, or neither")
    x, y = promoted(x, y)
    dtype = result_type(x, y)
    if dtype.kind in "iu":  # NumPy would wrap a number that does not fit, where arithmetic raises.
        x, y = as_array(x, dtype), as_array(y, dtype)
    elif type(x) is not Array and type(y) is not Array:
        y = as_array(y, dtype)
    return elementwise.where(astype(condition, BOOL), x, y)


@numeric()
def nonzero(a: Array) -> tuple[Array, ...]:
    """For each axis, the positions of the values that are not zero."""
    a = a if a.ndim else ravel(a)  # As in MXNet and NumPy 1.
    return tuple(indexing.nonzero(astype(a, BOOL), a.shape))


@numeric()
def flatnonzero(a: Array) -> Array:
    """The flat positions of the values that are not zero."""
    return gather.mask_positions(astype(a, BOOL), shape=a.shape)


def bounded(indices: Array, length: int, mode: str) -> Array:
    """Indices as positions along an axis; `mode` says what becomes of those outside it."""
    positions = as_positions(indices)
    if mode == "clip":
        return nn.clip(positions, 0, length - 1)
    if mode == "wrap":
        return remainder(positions, length)
    if mode != "raise":
        raise ArgumentError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    return positions


@numeric()
def take(a: Array, indices: Array, axis: int | None = None, *, mode: str = "raise") -> Array:
    """The elements at `indices` along an axis, or of the flattened array."""
    a, axis = lines_along(a, axis)
    positions = bounded(indices, a.shape[axis], mode)
    if mode != "raise" and a.actual_shape.count(0) > 1:  # There is nothing to read, or to clip to.
        return shape.reshape(a, shape=with_axis(a.shape, axis, *positions.shape))
    return gather.take(a, positions, axis=axis)


@numeric()
def take_along_axis(arr: Array, indices: Array, axis: int | None = -1) -> Array:
    """From each line along an axis, the elements at that line's own indices."""
    arr, axis = lines_along(arr, axis)
    return gather.take_along_axis(arr, as_positions(indices), axis=axis)


@numeric()
def argsort(
    a: Array,
    axis: int | None = -1,
    kind: object = None,
    *,
    stable: object = None,
    descending: bool = False,
) -> Array:
    """The positions that would sort `a`. Equal values keep their order."""
    a, axis = lines_along(a, axis)
    if not descending:
        return order.argsort(a, axis=axis)
    return a.shape[axis] - 1 - flip(order.argsort(flip(a, axis), axis=axis), axis)


@numeric()
def sort(
    a: Array,
    axis: int | None = -1,
    kind: object = None,
    *,
    stable: object = None,
    descending: bool = False,
) -> Array:
    """The values in order along an axis."""
    a, axis = lines_along(a, axis)
    return flip(order.sort(a, axis), axis) if descending else order.sort(a, axis)


def _unique_outputs(arguments: Arguments) -> int:
    return 1 + sum(bool(arguments[f"return_{each}"]) for each in ("index", "inverse", "counts"))


@numeric(outputs=_unique_outputs)
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Array | tuple[Array, ...]:
    """The distinct values in order. The gradient of each goes to its first occurrence."""
    x, along = lines_along(ar, axis)
    first, inverse, counts = order.distinct(shape.move_axis(x, along, 0), equal_nan=equal_nan)
    if axis is None:
        inverse = shape.reshape(inverse, shape=ar.shape)
    optional = ((return_index, first), (return_inverse, inverse), (return_counts, counts))
    values, extras = gather.take(x, first, axis=along), [x for asked, x in optional if asked]
    return (values, *extras) if extras else values
