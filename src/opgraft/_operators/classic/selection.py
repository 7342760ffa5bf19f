"""Classic operators that pick elements."""

from __future__ import annotations

import math

from opgraft._arrays import indexing
from opgraft._arrays.likes import AxisLike, DTypeLike, ShapeLike
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import as_positions, as_shape, promoted
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import BOOL, INT64, Shape, as_axes, as_axis, with_axis
from opgraft._operators.classic.positions import exactly
from opgraft._operators.classic.reductions import never_0d
from opgraft._operators.numpy import selection
from opgraft._operators.numpy.creation import dtype_or
from opgraft._operators.numpy.selection import bounded
from opgraft._operators.table import Arguments, Nested, classic
from opgraft._ops import gather
from opgraft._ops import index as index_ops
from opgraft._ops.create import full, iota, zeros
from opgraft._ops.elementwise import astype, equal, where
from opgraft._ops.shape import along, broadcast_to, expand_dims, reshape, stack, transpose


@classic("_getitem")
def getitem(data: Array, key: Nested) -> Array:
    """`data[key]`."""
    return indexing.classic_getitem(data, key, 0 if mode.shape else 1)


@classic("_contrib_boolean_mask", "_npi_boolean_mask", also="np._internal.boolean_mask")
def boolean_mask(data: Array, index: Array, axis: int = 0) -> Array:
    """The slices along `axis` for which the vector `index` is not zero."""
    axis = as_axis(axis, data.ndim)
    if index.ndim != 1:
        raise ArgumentError("the index must be a vector")
    kept = gather.mask_positions(astype(index, BOOL), shape=(data.shape[axis],))
    return gather.take(data, kept, axis=axis)


def _index_shape(arguments: Arguments) -> dict[str, Shape]:
    data, axis = arguments["data"], -1 if arguments["axis"] is None else arguments["axis"]
    if not hasattr(data, "shape"):
        return {}
    return {"index": with_axis(data.shape, as_axis(axis, data.ndim)) or (1,)}


@classic("pick", "choose_element_0index", also="npx.pick", refine=_index_shape)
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
    return selection.take(a, indices, axis, mode=mode)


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


@classic(also="npx.one_hot")
def one_hot(
    indices: Array,
    depth: int,
    on_value: float = 1.0,
    off_value: float = 0.0,
    dtype: DTypeLike = None,
) -> Array:
    """A new last axis of length `depth`, with `on_value` at each index that lies inside it."""
    classes = iota.beside(indices, length=as_shape(depth)[0])
    is_on = equal(expand_dims(as_positions(indices), indices.ndim), classes)
    on, off = (
        full.beside(indices, shape=(), value=value, dtype=dtype_or(dtype))
        for value in (on_value, off_value)
    )
    return where(is_on, on, off)


def _coordinates(indices: Array, ndim: int) -> tuple[list[Array], index_ops.Key]:
    """The rows of `indices`, and the key that uses each on one of the leading axes."""
    if indices.ndim == 0 or not 1 <= indices.actual_shape[0] <= ndim:
        raise ArgumentError(f"the indices need a first axis of length 1 to {ndim}, one per axis")
    count, positions = int(indices.shape[0]), as_positions(indices)
    rows = [index_ops.slice_axis(positions, 0, row) for row in range(count)]
    return rows, (*[index_ops.ARRAY] * count, *[index_ops.ALL] * (ndim - count))


@classic(also="npx.gather_nd")
def gather_nd(data: Array, indices: Array) -> Array:
    """`data[indices[0], indices[1], ...]`."""
    rows, key = _coordinates(indices, data.ndim)
    return never_0d(index_ops.getitem(data, *rows, key=key))


@classic("_npx_index_update", also="npx.index_update")
def index_update(a: Array, ind: Array, val: Array) -> Array:
    """A copy of `a` with `val` at `[ind[0], ind[1], ...]`."""
    rows, key = _coordinates(ind, a.ndim)
    return index_ops.setitem(a, astype(val, a.dtype), *rows, key=key)


@classic("_npx_index_add", also="npx.index_add")
def index_add(a: Array, ind: Array, val: Array) -> Array:
    """A copy of `a` with `val` added at `[ind[0], ind[1], ...]`, once for each mention."""
    rows, key = _coordinates(ind, a.ndim)
    part = broadcast_to(astype(val, a.dtype), shape=(*ind.shape[1:], *a.shape[len(rows) :]))
    return a + index_ops.embed(part, *rows, key=key, shape=a.shape)


@classic()
def scatter_nd(data: Array, indices: Array, shape: ShapeLike) -> Array:
    """Zeros of `shape`, with `data` at `[indices[0], indices[1], ...]`."""
    return index_update(zeros(as_shape(shape), data), indices, data)


@classic("_backward_gather_nd")
def scatter_add_nd(data: Array, indices: Array, shape: ShapeLike) -> Array:
    """`scatter_nd`, with the sum of the elements that go to one place."""
    return index_add(zeros(as_shape(shape), data), indices, data)


@classic("_scatter_set_nd")
def scatter_set_nd(lhs: Array, rhs: Array, indices: Array, shape: ShapeLike | None = None) -> Array:
    """`scatter_nd` of `rhs` into a copy of `lhs`, which has `shape`."""
    if shape is not None and as_shape(shape) != lhs.actual_shape:
        raise ArgumentError(f"lhs does not have the shape {shape}")
    return index_update(lhs, indices, rhs)


@classic()
def fill_element_0index(lhs: Array, mhs: Array, rhs: Array) -> Array:
    """A copy of the matrix `lhs` with `mhs[i]` at `[i, rhs[i]]`."""
    if lhs.ndim != 2 or not mhs.actual_shape == rhs.actual_shape == lhs.actual_shape[:1]:
        raise ArgumentError("give a matrix, and then a value and a position for each of its rows")
    rows = iota.beside(lhs, length=lhs.shape[0])
    return index_update(lhs, stack([rows, as_positions(rhs)], 0), mhs)


@classic("_contrib_index_copy")
def index_copy(old_tensor: Array, index_vector: Array, new_tensor: Array) -> Array:
    """A copy of `old_tensor` with the rows of `new_tensor` in the given places."""
    return index_update(old_tensor, expand_dims(index_vector, 0), new_tensor)


@classic("_contrib_index_array")
def index_array(data: Array, axes: AxisLike = None) -> Array:
    """The position of each element on the given axes, by default all, along a new last axis."""
    named = range(data.ndim) if axes is None else as_shape(axes, lowest=-data.ndim)
    if not (chosen := [as_axis(axis, data.ndim) for axis in named]):
        return full.beside(data, shape=(*data.shape, 0), value=0, dtype=INT64)
    ramps = (along(iota.beside(data, length=data.shape[i]), i, data.ndim) for i in chosen)
    return stack([broadcast_to(ramp, shape=data.shape) for ramp in ramps], data.ndim)


@classic("_npx_nonzero", also="npx.nonzero")
def nonzero(a: Array) -> Array:
    """The positions of the values that are not zero, one to a row."""
    x = a if a.ndim else reshape(a, shape=(1,))
    return stack(indexing.nonzero(astype(x, BOOL), x.shape), 1)


@classic("_ravel_multi_index", "ravel_multi_index")
def ravel_multi_index(data: Array, shape: ShapeLike) -> Array:
    """The flat position in `shape` of each column of coordinates. The first length may be -1."""
    lengths = as_shape(shape, lowest=-1)
    flat, *others = _coordinates(data, len(lengths))[0]
    for row, length in zip(others, lengths[1:], strict=True):
        flat = flat * length + row
    return exactly(flat, abs(math.prod(lengths)), data.dtype, may_widen=True)


@classic("_unravel_index", "unravel_index")
def unravel_index(data: Array, shape: ShapeLike) -> Array:
    """The coordinates in `shape` of flat positions, on a new first axis."""
    rows = indexing.coordinates(as_positions(data), as_shape(shape, lowest=-1))
    return astype(stack(rows, 0), data.dtype)


def _diagonal_key(shape: Shape, k: int) -> slice:
    """Where the `k`th diagonal is in a flattened matrix."""
    rows, columns = map(int, shape)
    if (count := min(rows + min(k, 0), columns - max(k, 0))) < 0:
        raise ArgumentError(f"a matrix of shape {rows, columns} has no diagonal {k}")
    start = k if k >= 0 else -k * columns
    return slice(start, start + count * (columns + 1), columns + 1)


def on_diagonal(vectors: Array, k: int) -> Array:
    """For each vector along the last axis, a matrix with it on the `k`th diagonal."""
    batch, side = vectors.shape[:-1], int(vectors.shape[-1]) + abs(k)
    key = (*[index_ops.ALL] * len(batch), _diagonal_key((side, side), k))
    flat = index_ops.embed(vectors, key=key, shape=(*batch, side * side))
    return reshape(flat, shape=(*batch, side, side))


@classic()
def diag(data: Array, k: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """The `k`th diagonal of two axes, as the last axis; or a matrix with a vector on it."""
    if data.ndim == 1:
        return on_diagonal(data, k)
    pair = as_axes((axis1, axis2), data.ndim)
    x = transpose(data, axes=(*(axis for axis in range(data.ndim) if axis not in pair), *pair))
    flat = reshape(x, shape=(*x.shape[:-2], math.prod(x.shape[-2:])))
    return index_ops.slice_axis(flat, flat.ndim - 1, _diagonal_key(x.shape[-2:], k))
