"""NumPy's functions that reshape, reorder, join and split."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, TypeVar

from opgraft._arrays.checks import require_as_numpy
from opgraft._arrays.handle import Handle, unwrap_all
from opgraft._arrays.indexing import as_bound
from opgraft._arrays.likes import AxisLike, DTypeLike, ShapeLike
from opgraft._arrays.promotion import as_positions, as_shape, converted, filled, result_type
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.size import TracedSize
from opgraft._core.types import INT64, as_axes, as_axis, as_dtype, with_axis
from opgraft._operators.numpy.viewing import viewing
from opgraft._operators.table import Arguments, numeric
from opgraft._ops import index
from opgraft._ops import shape as ops

_Axis = TypeVar("_Axis", bound=AxisLike)


def reshape(a: Array, shape: ShapeLike | None, order: str = "C") -> Array:
    lengths = as_shape(shape, lowest=-1)
    varying: list[Any] = [n for n in lengths if type(n) is TracedSize]
    if varying and any(type(n) is int and n == -1 for n in lengths):
        error = ArgumentError("a length of -1 is ambiguous beside one of 0")
        require_as_numpy(lambda: filled((), math.prod(varying), INT64) > 0, error)
    if order == "F":
        return transpose(ops.reshape(transpose(a), shape=lengths[::-1]))
    return ops.reshape(a, shape=lengths)


def ravel(a: Array) -> Array:
    return ops.reshape(a, shape=(math.prod(a.shape),))


@viewing("transpose", "permute_dims")
def transpose(a: Array, axes: AxisLike = None) -> Array:
    """`a` with its axes in the given order, by default reversed."""
    order = as_axes(range(a.ndim)[::-1] if axes is None else axes, a.ndim)
    if len(order) != a.ndim:
        raise ArgumentError(f"axes {axes} must name each of the {a.ndim} axes once")
    return ops.transpose(a, axes=order)


@viewing()
def swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    """`a` with two axes exchanged."""
    return ops.swap_axes(a, as_axis(axis1, a.ndim), as_axis(axis2, a.ndim))


@viewing()
def moveaxis(a: Array, source: AxisLike, destination: AxisLike) -> Array:
    """`a` with some axes moved, and the others kept in order."""
    sources, destinations = as_axes(source, a.ndim), as_axes(destination, a.ndim)
    if len(sources) != len(destinations):
        raise ArgumentError("source and destination must name equally many axes")
    order = [axis for axis in range(a.ndim) if axis not in sources]
    for place, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(place, axis)
    return transpose(a, order)


@viewing()
def expand_dims(a: Array, axis: ShapeLike) -> Array:
    """`a` with axes of length 1 at the given positions of the result."""
    ndim = a.ndim + (len(axis) if isinstance(axis, tuple | list) else 1)
    new, lengths = as_axes(axis, ndim), iter(a.shape)
    return ops.reshape(a, shape=tuple(1 if i in new else next(lengths) for i in range(ndim)))


@viewing()
def squeeze(a: Array, axis: AxisLike = None) -> Array:
    """`a` without the given axes of length 1, by default all of them."""
    shape, axis = a.shape, axis_for(a, axis)
    axes = [i for i in as_axes(axis, a.ndim) if axis is not None or shape[i] == 1]
    if any(a.actual_shape[i] != 1 for i in axes):
        raise ArgumentError(f"only an axis of length 1 can be squeezed out, not axis {axis}")
    return ops.reshape(a, shape=tuple(n for i, n in enumerate(shape) if i not in axes))


@viewing()
def broadcast_to(array: Array, shape: ShapeLike, subok: bool = False) -> Array:
    """A read-only view that repeats `array` to fill `shape`. A length of -2 keeps its own."""
    lengths = as_shape(shape, lowest=-2)
    own = (*[-2] * (len(lengths) - array.ndim), *array.shape)
    kept = [own[axis] if type(n) is int and n == -2 else n for axis, n in enumerate(lengths)]
    return ops.broadcast_to(array, shape=as_shape(kept))


@viewing()
def flip(m: Array, axis: AxisLike = None) -> Array:
    """`m` reversed along some axes, by default all."""
    return index.flip(m, *as_axes(axis, m.ndim))


@numeric("tile")
def tile(A: Array, reps: ShapeLike) -> Array:
    """`A` repeated as a whole along each axis."""
    counts = as_shape(reps)
    ndim = max(A.ndim, len(counts))
    lengths, counts = ((1,) * (ndim - len(each)) + each for each in (A.shape, counts))
    pairs = list(zip(counts, lengths, strict=True))
    spread = ops.reshape(A, shape=tuple(itertools.chain(*((1, n) for n in lengths))))
    spread = ops.broadcast_to(spread, shape=tuple(itertools.chain(*pairs)))
    return ops.reshape(spread, shape=tuple(count * n for count, n in pairs))


@numeric()
def repeat(a: Array, repeats: ShapeLike, axis: int | None = None) -> Array:
    """Each element repeated along an axis, or along the flattened array."""
    if (
        isinstance(repeats, Handle)
        or not hasattr(repeats, "__index__")
        or getattr(repeats, "ndim", 0) > 0
    ):
        return NotImplemented
    (count,) = as_shape(repeats)
    a, axis = lines_along(a, axis)
    shape, length = a.shape, a.shape[axis]
    spread = ops.broadcast_to(
        ops.expand_dims(a, axis + 1), shape=with_axis(shape, axis, length, count)
    )
    return ops.reshape(spread, shape=with_axis(shape, axis, length * count))


def lines_along(a: Array, axis: int | None) -> tuple[Array, int]:
    """`a` and `axis` counted from the front or, without an axis, the flat `a` and 0."""
    return (ravel(a), 0) if axis is None else (a, as_axis(axis, a.ndim))


def axis_for(a: Array, axis: _Axis) -> _Axis | None:
    """NumPy lets a reduction or a squeeze of a 0-d array name the axis 0 or -1."""
    return None if a.ndim == 0 and type(axis) is int and axis in (0, -1) else axis


def at_least(a: Array, ndim: int) -> Array:
    """NumPy's `atleast_1d`, `atleast_2d` and `atleast_3d`."""
    shape = (1,) * (min(ndim, 2) - a.ndim) + a.shape
    return a if a.ndim >= ndim else ops.reshape(a, shape=shape + (1,) * (ndim - len(shape)))


@numeric("concatenate", "concat")
def concatenate(arrays: Sequence[Array], axis: int | None = 0, *, dtype: DTypeLike = None) -> Array:
    """The arrays joined along an axis, or flattened and joined."""
    if not arrays:
        raise ArgumentError("there must be at least one array to join")
    if axis is None:
        arrays, axis = [ravel(array) for array in arrays], 0
    parts = converted(arrays, result_type(*arrays) if dtype is None else as_dtype(dtype))
    return ops.concatenate(*parts, axis=as_axis(axis, parts[0].ndim))


@numeric()
def stack(arrays: Sequence[Array], axis: int = 0, *, dtype: DTypeLike = None) -> Array:
    """The arrays, which have one shape, joined along a new axis."""
    return concatenate([expand_dims(array, axis) for array in arrays], axis, dtype=dtype)


@numeric("vstack", "row_stack")
def vstack(tup: Sequence[Array], *, dtype: DTypeLike = None) -> Array:
    """The arrays joined as rows."""
    return concatenate([at_least(array, 2) for array in tup], 0, dtype=dtype)


@numeric()
def hstack(tup: Sequence[Array], *, dtype: DTypeLike = None) -> Array:
    """The arrays joined as columns, or vectors end to end."""
    parts = [at_least(array, 1) for array in tup]
    return concatenate(parts, int(bool(parts) and parts[0].ndim > 1), dtype=dtype)


@numeric()
def dstack(tup: Sequence[Array]) -> Array:
    """The arrays joined along the third axis."""
    return concatenate([at_least(array, 3) for array in tup], 2)


def _are_cuts(indices_or_sections: object) -> bool:
    return getattr(indices_or_sections, "ndim", 0) > 0 or isinstance(indices_or_sections, Sequence)


def pieces(arguments: Arguments) -> int:
    cuts = arguments["indices_or_sections"]
    return len(cuts) + 1 if isinstance(cuts, Sequence) else int(cuts)


@viewing(outputs=pieces)
def array_split(ary: Array, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """`ary` cut at the given positions, or into that many nearly equal pieces."""
    axis = as_axis(axis, ary.ndim)
    if _are_cuts(given := unwrap_all(indices_or_sections)):
        if type(given) is Array:
            given = index.unstack(as_positions(given), axis=0, count=int(given.shape[0]))
        cuts = [None, *map(as_bound, given), None]
    elif (count := int(indices_or_sections)) <= 0:
        raise ArgumentError(f"cannot split into {count} pieces")
    else:
        length = ary.shape[axis]
        each, extra = length // count, int(length % count)
        cuts = [i * each + min(i, extra) for i in range(count + 1)]
    return [index.slice_axis(ary, axis, slice(*ends)) for ends in itertools.pairwise(cuts)]


@viewing(outputs=pieces)
def split(ary: Array, indices_or_sections: ShapeLike, axis: int = 0) -> list[Array]:
    """`ary` cut at the given positions, or into that many equal pieces."""
    parts = array_split(ary, indices_or_sections, axis)
    if not _are_cuts(indices_or_sections) and ary.shape[axis] % len(parts):
        raise ArgumentError(f"axis {axis} has no {len(parts)} equal pieces; use array_split")
    return parts
