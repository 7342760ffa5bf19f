"""Rearranging elements."""

from __future__ import annotations

from collections.abc import Sequence

from opgraft import numpy as np
from opgraft._arrays.likes import AxisLike, ShapeLike
from opgraft._interface.arrays import ndarray

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "concat",
    "expand_dims",
    "flip",
    "moveaxis",
    "permute_dims",
    "repeat",
    "reshape",
    "roll",
    "squeeze",
    "stack",
    "tile",
    "unstack",
]


def broadcast_arrays(*arrays: ndarray) -> tuple[ndarray, ...]:
    """The arrays in their common shape."""
    return tuple(np.broadcast_arrays(*arrays))


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The common shape of arrays with these shapes."""
    return np.broadcast_shapes(*shapes)


def broadcast_to(x: ndarray, /, shape: ShapeLike) -> ndarray:
    """`x` repeated to fill `shape`."""
    return np.broadcast_to(x, shape)


def concat(arrays: Sequence[ndarray], /, *, axis: int | None = 0) -> ndarray:
    """The arrays joined along an axis, or flattened and joined."""
    return np.concat(arrays, axis)


def expand_dims(x: ndarray, /, axis: ShapeLike = 0) -> ndarray:
    """`x` with new axes of length 1, at these positions in the result."""
    return np.expand_dims(x, axis)


def flip(x: ndarray, /, *, axis: AxisLike = None) -> ndarray:
    """`x` reversed along some axes, by default all."""
    return np.flip(x, axis)


def moveaxis(x: ndarray, source: ShapeLike, destination: ShapeLike, /) -> ndarray:
    """`x` with some axes in new places, and the others in their old order."""
    return np.moveaxis(x, source, destination)


def permute_dims(x: ndarray, /, axes: Sequence[int]) -> ndarray:
    """`x` with its axes in the given order."""
    return np.permute_dims(x, axes)


def repeat(x: ndarray, repeats: int | ndarray, /, *, axis: int | None = None) -> ndarray:
    """Each element repeated along an axis, or in the flattened array."""
    return np.repeat(x, repeats, axis)


def reshape(x: ndarray, /, shape: ShapeLike, *, copy: bool | None = None) -> ndarray:
    """The same elements in another shape, as a view if possible."""
    return np.reshape(x, shape, copy=copy)


def roll(x: ndarray, /, shift: ShapeLike, *, axis: AxisLike = None) -> ndarray:
    """`x` shifted in a circle along some axes, or as a flat array."""
    return np.roll(x, shift, axis)


def squeeze(x: ndarray, /, axis: ShapeLike) -> ndarray:
    """`x` without these axes, which have length 1."""
    return np.squeeze(x, axis)


def stack(arrays: Sequence[ndarray], /, *, axis: int = 0) -> ndarray:
    """The arrays joined along a new axis."""
    return np.stack(arrays, axis)


def tile(x: ndarray, repetitions: Sequence[int], /) -> ndarray:
    """The whole of `x` repeated along each axis."""
    return np.tile(x, repetitions)


def unstack(x: ndarray, /, *, axis: int = 0) -> tuple[ndarray, ...]:
    """The slices of `x` along an axis."""
    return tuple(np.unstack(x, axis=axis))
