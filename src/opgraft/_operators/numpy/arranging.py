"""NumPy's rearrangements that come to slices, joins and masks, which the compiler fuses."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy

from opgraft._arrays.indexing import as_bound
from opgraft._arrays.likes import AxisLike, ShapeLike
from opgraft._arrays.promotion import as_shape
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.state import state
from opgraft._core.types import (
    BOOL,
    INT64,
    Shape,
    as_axes,
    as_axis,
    broadcast_shapes,
    leaves,
    with_axis,
)
from opgraft._core.views import share, view
from opgraft._operators.numpy import shapes
from opgraft._operators.numpy.creation import copied, full
from opgraft._operators.numpy.viewing import viewing
from opgraft._operators.table import Nested, numeric
from opgraft._ops import index
from opgraft._ops import shape as ops
from opgraft._ops.elementwise import astype, equal
from opgraft._ops.reduce import cumsum, sum_


def _require_ndim(x: Array, ndim: int) -> None:
    if x.ndim < ndim:
        raise ArgumentError(f"the array must have {ndim} or more dimensions")


def _are_integers(values: object) -> bool:
    return all(type(leaf) is int or isinstance(leaf, numpy.integer) for leaf in leaves(values))


@numeric()
def shape(a: Array) -> Shape:
    """The lengths of the axes."""
    return a.shape


@numeric()
def ndim(a: Array) -> int:
    """The number of axes."""
    return a.ndim


@numeric()
def size(a: Array, axis: AxisLike = None) -> int:
    """The number of elements, along some axes or in all."""
    return math.prod(a.shape[each] for each in as_axes(axis, a.ndim))


def _define_at_least(ndim: int) -> None:
    def function(*arys: Array) -> Array | tuple[Array, ...]:
        results = tuple(shapes.at_least(each, ndim) for each in arys)
        return results[0] if len(results) == 1 else results

    function.__doc__ = f"Each array with axes of length 1 added until it has {ndim}."
    viewing(f"atleast_{ndim}d", outputs=lambda arguments: len(arguments["arys"]))(function)


def _define_split(name: str, ndim: int, axis_of: Callable[[Array], int]) -> None:
    def function(ary: Array, indices_or_sections: ShapeLike) -> list[Array]:
        _require_ndim(ary, ndim)
        return shapes.split(ary, indices_or_sections, axis_of(ary))

    function.__doc__ = f"`split` along the axis that `{name[0]}stack` joins."
    viewing(name, outputs=shapes.pieces)(function)


for _ndim in 1, 2, 3:
    _define_at_least(_ndim)
_define_split("vsplit", 2, lambda _: 0)
_define_split("hsplit", 1, lambda x: int(x.ndim > 1))
_define_split("dsplit", 3, lambda _: 2)


@numeric(gives_views=True)
def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices of `x` along an axis."""
    axis = as_axis(axis, x.ndim)
    count = int(x.shape[axis])
    keys = (with_axis((index.ALL,) * x.ndim, axis, position) for position in range(count))
    if x.ndim > 1 and not (state.recording or state.tracer):
        return tuple(view(x, index.getitem, key=key) for key in keys)
    parts = index.unstack(x, axis=axis, count=count) if count else []  # They share one gradient.
    pairs = zip(parts, keys, strict=True)
    return tuple(share(y, x, index.getitem, key=key) if y.ndim else y for y, key in pairs)


@numeric(gives_views=True)
def trim_zeros(filt: Nested, trim: str = "fb", axis: AxisLike = None) -> Array:
    """A view without the zeros at the front, at the back, or at both ends of some axes."""
    if type(filt) is not Array or not filt.ndim or trim.lower() not in ("f", "b", "fb", "bf"):
        return NotImplemented
    key, is_set = [index.ALL] * filt.ndim, astype(filt, BOOL)
    for each in as_axes(axis, filt.ndim):
        others = tuple(other for other in range(filt.ndim) if other != each)
        line = sum_(astype(is_set, INT64), axes=others, keepdims=False)
        front, back = (
            sum_(astype(equal(cumsum(x, axis=0), 0), INT64), axes=(0,), keepdims=False)
            for x in (line, index.flip(line, 0))
        )
        start = as_bound(front) if "f" in trim.lower() else None
        key[each] = slice(start, as_bound(line.shape[0] - back) if "b" in trim.lower() else None)
    return view(filt, index.getitem, key=tuple(key))


@numeric()
def column_stack(tup: Sequence[Array]) -> Array:
    """Vectors and matrices side by side."""
    columns = [x if x.ndim > 1 else shapes.transpose(shapes.at_least(x, 2)) for x in tup]
    return shapes.concatenate(columns, 1)


@numeric()
def append(arr: Array, values: Array, axis: int | None = None) -> Array:
    """`arr` followed by `values`, along an axis or flattened."""
    return shapes.concatenate([arr, values], axis)


@viewing(outputs=lambda arguments: len(arguments["args"]))
def broadcast_arrays(*args: Array, subok: bool = False) -> tuple[Array, ...]:
    """The arrays, each in the shape that they all broadcast to."""
    common = broadcast_shapes(*(tuple(map(int, x.shape)) for x in args))
    return tuple(x if x.actual_shape == common else ops.broadcast_to(x, shape=common) for x in args)


@viewing("matrix_transpose", "linalg.matrix_transpose")
def matrix_transpose(x: Array, /) -> Array:
    """`x` with its last two axes exchanged."""
    return shapes.swapaxes(x, -2, -1)


@viewing()
def rollaxis(a: Array, axis: int, start: int = 0) -> Array:
    """`a` with an axis moved to lie before the axis `start`."""
    axis, before = as_axis(axis, a.ndim), a.ndim if start == a.ndim else as_axis(start, a.ndim)
    return shapes.moveaxis(a, axis, before - (axis < before))


@viewing()
def fliplr(m: Array) -> Array:
    """`m` reversed along its second axis."""
    return shapes.flip(m, 1)


@viewing()
def flipud(m: Array) -> Array:
    """`m` reversed along its first axis."""
    return shapes.flip(m, 0)


@viewing()
def rot90(m: Array, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    """`m` turned by `k` right angles, from the first of two axes towards the second."""
    first, second = as_axes(axes, m.ndim)
    m = index.flip(m, *[(), (second,), (first, second), (first,)][k % 4])
    return ops.swap_axes(m, first, second) if k % 2 else m


@numeric()
def roll(a: Array, shift: Nested, axis: AxisLike = None) -> Array:
    """`a` moved along some axes, or flattened, with what leaves one end entering at the other."""
    if not _are_integers(shift) or 0 in a.actual_shape:
        return NotImplemented
    if axis is None:
        return ops.reshape(roll(shapes.ravel(a), shift, 0), shape=a.shape)
    for steps, each in numpy.broadcast(shift, axis):
        along = as_axis(each, a.ndim)
        length = a.shape[along]
        at_least_one = length + 1 // (length + 1)  # A comparison would read a variable length.
        cut = -int(steps) % at_least_one
        head = ops.narrow(a, axis=along, start=0, length=cut)
        tail = ops.narrow(a, axis=along, start=cut, length=length - cut)
        a = ops.concatenate(tail, head, axis=along)
    return copied(a)


@numeric()
def resize(a: Array, new_shape: ShapeLike) -> Array:
    """The elements of `a`, repeated as often as it takes to fill `new_shape`."""
    lengths, flat = as_shape(new_shape), shapes.ravel(a)
    if flat.shape[0] == 0:
        return full(lengths, 0, a.dtype)
    count = math.prod(lengths)
    repeated = shapes.tile(flat, count // flat.shape[0] + 1)
    return ops.reshape(ops.narrow(repeated, axis=0, start=0, length=count), shape=lengths)


@numeric()
def pad(
    array: Array,
    pad_width: Nested,
    mode: str | Callable[..., object] = "constant",
    *,
    constant_values: Nested = 0,
) -> Array:
    """`array` with margins, which are given as for `numpy.pad` in any of its modes."""
    is_simple = mode == "constant" and type(constant_values) in (int, float)
    if not is_simple or isinstance(pad_width, dict) or not _are_integers(pad_width):
        return NotImplemented
    for axis, widths in enumerate(numpy.broadcast_to(pad_width, (array.ndim, 2)).tolist()):
        if any(widths):
            before, after = (
                full(with_axis(array.shape, axis, n), constant_values, array.dtype) for n in widths
            )
            array = ops.concatenate(before, array, after, axis=axis)
    return copied(array)
