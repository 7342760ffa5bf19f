"""Classic operators that reshape, reorder, repeat and join arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from opgraft._arrays.likes import AxisLike, ShapeLike
from opgraft._arrays.mode import mode
from opgraft._arrays.promotion import as_shape, as_size
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import Shape, as_axes, as_axis
from opgraft._operators.classic.declarations import named_operands
from opgraft._operators.classic.reductions import never_0d
from opgraft._operators.numpy import shapes
from opgraft._operators.table import classic
from opgraft._ops import shape as ops

_CLASSIC_CODES = {0: "keep", -2: "rest", -3: "merge", -4: "split"}
_NUMPY_CODES = {-2: "keep", -3: "drop", -4: "rest", -5: "merge", -6: "split"}
_AXES_USED = {"keep": 1, "drop": 1, "merge": 2, "split": 1}


def decoded_shape(codes: Shape, source: Shape, meanings: dict[int, str] = _CLASSIC_CODES) -> Shape:
    """The shape that a reshape's codes describe; a -1 that they contain may stay."""
    result: list[Any] = []
    pending, lengths = list(codes), list(source)
    while pending:
        code = pending.pop(0)
        action = meanings.get(code, "") if type(code) is int else ""
        if len(lengths) < _AXES_USED.get(action, 0) or (action == "split" and len(pending) < 2):
            raise ArgumentError(f"the codes {codes} ask for more axes than there are")
        if action == "rest":
            result += lengths
            lengths = []
        elif action == "merge":
            result.append(lengths.pop(0) * lengths.pop(0))
        elif action == "split":
            whole, parts = lengths.pop(0), (pending.pop(0), pending.pop(0))
            result += [whole // -math.prod(parts) if part == -1 else part for part in parts]
        elif action == "drop":
            if lengths.pop(0) != 1:
                raise ArgumentError("only an axis of length 1 can be dropped")
        else:
            result.append(lengths[0] if action == "keep" else code)
            del lengths[:1]
    if _count(result, -1) == 1 and _count(result, 0) == _count(source, 0) > 0:
        # An empty batch that is kept has no say in what fits.
        whole, known = (math.prod(n or 1 for n in shape) for shape in (source, result))
        result[result.index(-1)] = whole // -known
    return tuple(result)


def _count(lengths: Sequence[int], wanted: int) -> int:
    return sum(type(n) is int and n == wanted for n in lengths)


@classic("Reshape", "reshape")
def reshape(
    data: Array,
    shape: ShapeLike | None = None,
    reverse: bool = False,
    target_shape: Sequence[int] | None = None,
    keep_highest: bool = False,
) -> Array:
    """The same elements in another shape, in which some lengths are codes.

    0 keeps an axis, -1 is whatever fits, -2 keeps all remaining axes, -3 merges two, and -4 splits
    one into the next two lengths. With `reverse` the codes are read from the right.
    """
    if target_shape and not shape:  # The oldest model files have this, with 0 for whatever fits.
        shape = [0 if keep_highest and i == 0 else n or -1 for i, n in enumerate(target_shape)]
    step = -1 if reverse else 1
    codes = as_shape(shape, lowest=-4)
    return ops.reshape(data, shape=decoded_shape(codes[::step], data.shape[::step])[::step])


@classic("_contrib_dynamic_reshape")
def dynamic_reshape(data: Array, shape: Array) -> Array:
    """`reshape` to the lengths and codes that an array holds."""
    if shape.ndim != 1:
        raise ArgumentError("the shape must be a vector")
    return reshape(data, tuple(map(int, shape.dense("the shape for dynamic_reshape"))))


@classic("Flatten", "flatten", also="npx.batch_flatten")
def flatten(data: Array) -> Array:
    """`data` with all axes but the first merged."""
    return ops.reshape(data, shape=(math.prod(data.shape[:1]), math.prod(data.shape[1:])))


@classic()
def transpose(data: Array, axes: AxisLike = None) -> Array:
    """`data` with its axes in the given order, by default reversed."""
    return shapes.transpose(data, axes or None)


@classic("Concat", "concat", "_rnn_param_concat", restate=named_operands)
def concat(*data: Array, dim: int = 1, num_args: int | None = None) -> Array:
    """The arrays joined along axis `dim`."""
    return shapes.concatenate(data, dim)


@classic(also="npx.reshape_like")
def reshape_like(
    lhs: Array,
    rhs: Array,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
) -> Array:
    """`lhs` in the shape of `rhs`, or with one range of its axes replaced by a range of those."""
    shape = list(lhs.shape)
    shape[lhs_begin:lhs_end] = rhs.shape[rhs_begin:rhs_end]
    return ops.reshape(lhs, shape=tuple(shape))


@classic()
def expand_dims(data: Array, axis: int) -> Array:
    """`data` with a new axis of length 1."""
    return shapes.expand_dims(data, axis)


@classic()
def squeeze(data: Array, axis: AxisLike = None) -> Array:
    """`data` without the given axes of length 1, by default all of them."""
    return never_0d(shapes.squeeze(data, axis))


@classic()
def stack(*data: Array, axis: int = 0, num_args: int | None = None) -> Array:
    """The arrays, which have one shape, joined along a new axis."""
    return shapes.stack(data, axis)


@classic()
def concatenate(arrays: Sequence[Array], axis: int = 0, always_copy: bool = True) -> Array:
    """A list of arrays joined along an axis."""
    return shapes.concatenate(arrays, axis)


@classic("_npx_reshape", also="npx.reshape")
def reshape_with_codes(
    a: Array, newshape: ShapeLike, reverse: bool = False, order: str = "C"
) -> Array:
    """The same elements in another shape, in which some lengths are codes.

    -1 is whatever fits, -2 keeps an axis, -3 drops one of length 1, -4 keeps all remaining axes,
    -5 merges two, and -6 splits one into the next two lengths. With `reverse` the codes are read
    from the right.
    """
    if order != "C":
        raise ArgumentError(f"order={order!r} is not available here; use np.reshape")
    step = -1 if reverse else 1
    codes = as_shape(newshape, lowest=-6)[::step]
    return ops.reshape(a, shape=decoded_shape(codes, a.shape[::step], _NUMPY_CODES)[::step])


@classic("SwapAxis", "swapaxes")
def swapaxes(data: Array, dim1: int = 0, dim2: int = 0) -> Array:
    """`data` with two axes exchanged."""
    return shapes.swapaxes(data, dim1, dim2)


@classic()
def moveaxis(tensor: Array, source: AxisLike, destination: AxisLike) -> Array:
    """`tensor` with some axes moved, and the others kept in order."""
    return shapes.moveaxis(tensor, source, destination)


@classic("reverse", "flip")
def flip(data: Array, axis: AxisLike) -> Array:
    """`data` reversed along one axis or several."""
    return shapes.flip(data, axis)


@classic()
def tile(data: Array, reps: ShapeLike) -> Array:
    """`data` repeated as a whole along each axis."""
    return shapes.tile(data, as_shape(reps, lowest=0 if mode.shape else 1))


@classic()
def repeat(data: Array, repeats: int, axis: int | None = None) -> Array:
    """Each element repeated along an axis, or along the flattened array."""
    return shapes.repeat(data, as_size(repeats), axis)


@classic()
def broadcast_to(data: Array, shape: ShapeLike) -> Array:
    """`data` repeated to fill `shape`, in which 0 keeps a length. In NumPy mode it empties a 1."""
    goal = as_shape(shape)
    present = ((1,) * len(goal) + data.shape)[data.ndim :]
    lengths = (
        old if type(new) is int and new == 0 and not (mode.shape and old == 1) else new
        for new, old in zip(goal, present, strict=True)
    )
    return ops.broadcast_to(data, shape=tuple(lengths))


def _grown(data: Array, axes: AxisLike, lengths: Sequence[int]) -> Array:
    chosen, shape = as_axes(axes, data.ndim), list(data.shape)
    if len(chosen) != len(lengths):
        raise ArgumentError(f"there are {len(chosen)} axes to broadcast and {len(lengths)} lengths")
    for axis, length in zip(chosen, lengths, strict=True):
        shape[axis] = length
    return ops.broadcast_to(data, shape=tuple(shape))


@classic("broadcast_axis", "broadcast_axes")
def broadcast_axis(data: Array, axis: AxisLike = (), size: ShapeLike = ()) -> Array:
    """`data` with some axes of length 1 grown to the given sizes."""
    return _grown(data, axis, as_shape(size))


@classic(also="npx.broadcast_like")
def broadcast_like(
    lhs: Array, rhs: Array, lhs_axes: AxisLike = None, rhs_axes: AxisLike = None
) -> Array:
    """`lhs` repeated to the shape of `rhs`, or some of its axes to the lengths of some of those."""
    if (lhs_axes is None) != (rhs_axes is None):
        raise ArgumentError("give both lhs_axes and rhs_axes, or neither")
    if lhs_axes is None:
        return ops.broadcast_to(lhs, shape=rhs.shape)
    if not (sources := as_shape(rhs_axes, lowest=-rhs.ndim)):
        raise ArgumentError("name at least one axis, or leave out lhs_axes and rhs_axes")
    return _grown(lhs, lhs_axes, [rhs.shape[as_axis(axis, rhs.ndim)] for axis in sources])
