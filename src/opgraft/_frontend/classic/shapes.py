"""Classic operators that reshape, reorder, repeat and join arrays."""

from __future__ import annotations

import math
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import Shape
from opgraft._frontend.classic.reductions import never_0d
from opgraft._frontend.numeric import shapes
from opgraft._frontend.promotion import as_shape
from opgraft._frontend.table import classic
from opgraft._ops import shape as ops


def decoded_shape(codes: Shape, source: Shape) -> Shape:
    """The shape that `Reshape`'s codes describe; a -1 that they contain stays."""
    result: list[Any] = []
    pending, lengths = list(codes), list(source)
    while pending:
        code = pending.pop(0)
        special = code if type(code) is int else 1
        if len(lengths) < {0: 1, -3: 2, -4: 1}.get(special, 0) or len(pending) < 2 * (
            special == -4
        ):
            raise ArgumentError(f"the codes {codes} ask for more axes than there are")
        if special == -2:
            result += lengths
            lengths = []
        elif special == -3:
            result.append(lengths.pop(0) * lengths.pop(0))
        elif special == -4:
            whole, parts = lengths.pop(0), (pending.pop(0), pending.pop(0))
            result += [whole // -math.prod(parts) if part == -1 else part for part in parts]
        else:
            result.append(lengths[0] if special == 0 else code)
            del lengths[:1]
    return tuple(result)


@classic("Reshape", "reshape")
def reshape(data: Array, shape: Any, reverse: bool = False) -> Array:
    """The same elements in another shape, in which some lengths are codes.

    0 keeps an axis, -1 is whatever fits, -2 keeps all remaining axes, -3 merges two, and -4 splits
    one into the next two lengths. With `reverse` the codes are read from the right.
    """
    step = -1 if reverse else 1
    codes = as_shape(shape, lowest=-4)
    return ops.reshape(data, shape=decoded_shape(codes[::step], data.shape[::step])[::step])


@classic("Flatten", "flatten", also="npx.batch_flatten")
def flatten(data: Array) -> Array:
    """`data` with all axes but the first merged."""
    return ops.reshape(data, shape=(data.shape[0], math.prod(data.shape[1:])))


@classic()
def transpose(data: Array, axes: Any = None) -> Array:
    """`data` with its axes in the given order, by default reversed."""
    return shapes.transpose(data, axes or None)


@classic("Concat", "concat")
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
def squeeze(data: Array, axis: Any = None) -> Array:
    """`data` without the given axes of length 1, by default all of them."""
    return never_0d(shapes.squeeze(data, axis))


@classic()
def stack(*data: Array, axis: int = 0, num_args: int | None = None) -> Array:
    """The arrays, which have one shape, joined along a new axis."""
    return shapes.stack(data, axis)
