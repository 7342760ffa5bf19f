"""Classic operators that cut arrays. Each result is a new array."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from opgraft._arrays.likes import AxisLike, ShapeLike
from opgraft._arrays.promotion import as_size
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, OutOfRangeError
from opgraft._core.size import example_of
from opgraft._core.types import as_axes, as_axis
from opgraft._operators.classic.declarations import named_operands
from opgraft._operators.classic.reductions import never_0d
from opgraft._operators.numpy import shapes
from opgraft._operators.table import classic
from opgraft._ops import index, shape
from opgraft._ops.create import full
from opgraft._ops.elementwise import astype

Bounds = int | Sequence[int | None] | None


def _bounds(given: Bounds) -> list[int | None]:
    items = given if isinstance(given, Sequence) else [given]
    return [None if item is None else as_size(item) for item in items]


def _key(data: Array, begin: Bounds, end: Bounds, step: Bounds) -> index.Key:
    starts, stops = _bounds(begin), _bounds(end)
    steps = _bounds(step or [None] * len(starts))
    if not len(starts) == len(stops) == len(steps) <= data.ndim:
        raise ArgumentError("begin, end and step must be equally long, with at most one per axis")
    key = [
        slice(start, stop, None if by == 1 else by)
        for start, stop, by in zip(starts, stops, steps, strict=True)
    ]
    return (*key, *[index.ALL] * (data.ndim - len(key)))


@classic("slice", "crop", also="npx.slice")
def slice_(data: Array, begin: Bounds, end: Bounds, step: Bounds | None = None) -> Array:
    """`data[begin[0]:end[0]:step[0], ...]` over the leading axes."""
    return index.getitem(data, key=_key(data, begin, end, step))


@classic("_slice_assign", "_crop_assign")
def slice_assign(
    lhs: Array, rhs: Array, begin: Bounds, end: Bounds, step: Bounds | None = None
) -> Array:
    """A copy of `lhs` with `rhs` in place of a `slice`."""
    return index.setitem(lhs, astype(rhs, lhs.dtype), key=_key(lhs, begin, end, step))


@classic("_slice_assign_scalar", "_crop_assign_scalar")
def slice_assign_scalar(
    data: Array,
    scalar: float = 0.0,
    begin: Bounds = (),
    end: Bounds = (),
    step: Bounds | None = None,
) -> Array:
    """A copy of `data` with `scalar` throughout a `slice`."""
    filler = full.beside(data, shape=(), value=scalar, dtype=data.dtype)
    return slice_assign(data, filler, begin, end, step)


@classic()
def slice_axis(data: Array, axis: int, begin: int, end: int | None = None) -> Array:
    """The range from `begin` to `end` of one axis, which it must lie inside."""
    axis = as_axis(axis, data.ndim)
    length, bounds = data.actual_shape[axis], _bounds((begin, end))
    if any(bound is not None and abs(example_of(bound)) > length for bound in bounds):
        shown = ":".join(str(example_of(bound)) for bound in bounds)
        raise OutOfRangeError(f"the range {shown} lies outside an axis of length {length}")
    return index.slice_axis(data, axis, slice(*bounds))


@classic(also="npx.slice_like")
def slice_like(data: Array, shape_like: Array, axes: AxisLike = ()) -> Array:
    """The start of `data`, as long as `shape_like` on the given axes, by default all."""
    if axes is None or axes in ((), []):
        if data.ndim != shape_like.ndim:
            raise ArgumentError("without axes, the arrays must have the same number of dimensions")
        axes = None
    for axis in as_axes(axes, data.ndim):
        if shape_like.actual_shape[as_axis(axis, shape_like.ndim)] > data.actual_shape[axis]:
            raise ArgumentError(f"shape_like is longer than the data on axis {axis}")
        data = index.slice_axis(data, axis, slice(shape_like.shape[axis]))
    return data


def _numbered(count: int) -> list[str]:
    return [f"output{number}" for number in range(count)]


def _pieces(pieces: list[Array], axis: int, squeeze_axis: bool) -> Array | list[Array]:
    if squeeze_axis:
        pieces = [never_0d(shapes.squeeze(piece, axis)) for piece in pieces]
    return pieces[0] if len(pieces) == 1 else pieces


@classic(
    "SliceChannel",
    "split",
    also="npx.slice_channel",
    outputs=lambda arguments: _numbered(arguments["num_outputs"]),
)
def split(
    data: Array, num_outputs: int, axis: int = 1, squeeze_axis: bool = False
) -> Array | list[Array]:
    """`data` cut into equal pieces along `axis`, which `squeeze_axis` then removes."""
    axis = as_axis(axis, data.ndim)
    if num_outputs < 1 or data.actual_shape[axis] % num_outputs:
        raise ArgumentError(f"axis {axis} cannot be cut into {num_outputs} equal pieces")
    return _pieces(shape.split(data, axis=axis, count=num_outputs), axis, squeeze_axis)


@classic(outputs=lambda arguments: _numbered(shapes.pieces(arguments)))
def split_v2(
    ary: Array, indices_or_sections: ShapeLike, axis: int = 0, squeeze_axis: bool = False
) -> Array | list[Array]:
    """`ary` cut at the given positions, or into that many equal pieces."""
    return _pieces(shapes.split(ary, indices_or_sections, axis), axis, squeeze_axis)


@classic(
    "_split_v2",
    outputs=lambda arguments: _numbered(arguments["sections"] or len(arguments["indices"])),
)
def split_from(
    data: Array,
    indices: Sequence[int] = (),
    axis: int = 1,
    squeeze_axis: bool = False,
    sections: int = 0,
) -> Array | list[Array]:
    """`split_v2` as model files hold it: `indices` are where the pieces start."""
    if sections:  # MXNet saves `np.array_split` in this way too.
        return _pieces(shapes.array_split(data, sections, axis), axis, squeeze_axis)
    axis, ends = as_axis(axis, data.ndim), itertools.pairwise([*indices, None])
    return _pieces([index.slice_axis(data, axis, slice(*end)) for end in ends], axis, squeeze_axis)


@classic("Crop", restate=named_operands)
def crop(
    *data: Array,
    offset: Sequence[int] = (0, 0),
    h_w: Sequence[int] = (0, 0),
    center_crop: bool = False,
    num_args: int | None = None,
) -> Array:
    """A window of a batch of images, of size `h_w` or as large as a second input's."""
    if len(data) not in (1, 2) or any(x.ndim != 4 for x in data):
        raise ArgumentError("give one or two arrays of shape (batch, channels, height, width)")
    images, size = data[0], data[1].shape[2:] if len(data) == 2 else h_w
    for axis, start, length in zip((2, 3), offset, size, strict=True):
        start = (images.shape[axis] - length) // 2 if center_crop else start
        first, count = example_of(start), example_of(length)
        if first < 0 or count < 1 or first + count > images.actual_shape[axis]:
            raise ArgumentError(f"{count} elements from {first} on do not fit in axis {axis}")
        images = index.slice_axis(images, axis, slice(start, start + length))
    return images
