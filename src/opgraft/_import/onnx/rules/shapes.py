"""Measuring, rearranging, joining, cutting and padding."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Literal

from opgraft._core.errors import ArgumentError
from opgraft._core.types import as_axes, as_axis, with_axis
from opgraft._import.onnx.lengths import (
    Length,
    Size,
    expected_of,
    is_natural,
    is_same,
    larger,
    smaller,
)
from opgraft._import.onnx.table import Ints, Sizes, rule
from opgraft._import.onnx.tensors import (
    HIGHEST_RANK,
    LONGEST,
    Tensor,
    draft,
    nd,
    np,
    positions,
    product,
    vector,
)

PadMode = Literal["constant", "edge", "reflect", "wrap"]
BlockOrder = Literal["DCR", "CRD"]


@rule("Shape")
def _shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return vector(x.shape[start:end])


@rule("Size")
def _size(x: Tensor) -> Tensor:
    return np.reshape(vector([x.size]), ())


@rule("Reshape")
def _reshape(x: Tensor, shape: Sizes, *, allowzero: bool = False) -> Tensor:
    if len(shape) > HIGHEST_RANK:
        raise ArgumentError(f"no array has {len(shape)} axes")
    if shape and isinstance(shape[0], int) and shape[0] > 0 and not x.is_rigid:
        # That may be the batch size of the export, and a -1 would absorb any other unnoticed.
        draft.get().needs_declared_shapes = True
    if not allowzero:
        shape = tuple(x.shape[axis] if is_same(n, 0) else n for axis, n in enumerate(shape))
    if any(isinstance(n, Length) and n.is_read and not n.is_natural for n in shape):
        shape = _resolved(x, vector(shape), allowzero).sizes()
    return np.reshape(x, shape)


def _resolved(x: Tensor, shape: Tensor, allowzero: bool) -> Tensor:
    """A shape without 0 and -1, for lengths that show only in a run whether they are those."""
    if not allowzero:
        own = [*x.shape, *[0] * HIGHEST_RANK][: shape.fixed(0)]
        shape = np.where(np.equal(shape, 0), vector(own), shape)
    rest = vector([x.size]) // np.maximum(np.absolute(np.prod(shape)), 1)
    return np.where(np.equal(shape, -1), rest, shape)


@rule("Flatten")
def flatten(x: Tensor, *, axis: int) -> Tensor:
    axis = axis if axis == x.ndim else as_axis(axis, x.ndim)
    if axis == 1 and x.ndim > 1:
        return nd.Flatten(x)
    return np.reshape(x, (product(x.shape[:axis]), product(x.shape[axis:])))


@rule("Squeeze")
def _squeeze(x: Tensor, axes: Ints | None = None) -> Tensor:
    if axes is None:
        axes = tuple(axis for axis in range(x.ndim) if x.fixed(axis) == 1)
    for axis in as_axes(axes, x.ndim):
        x = x.assuming(axis, 1)
    return np.squeeze(x, axes) if axes else x


@rule("Unsqueeze")
def _unsqueeze(x: Tensor, axes: Ints) -> Tensor:
    return np.expand_dims(x, axes)


@rule("Transpose")
def _transpose(x: Tensor, *, perm: Ints | None = None) -> Tensor:
    return np.transpose(x, perm)


@rule("Expand")
def _expand(x: Tensor, shape: Sizes) -> Tensor:
    """Unlike `broadcast_to`, a 1 in `shape` gives way too."""
    if any(isinstance(n, Length) for n in shape):
        return np.where(np.ones(shape, "bool"), x, x)
    rank = max(x.ndim, len(shape))
    own, asked = ((1,) * (rank - len(each)) + each for each in (x.shape, shape))
    return np.broadcast_to(x, tuple(m if n == 1 else n for m, n in zip(own, asked, strict=True)))


@rule("Tile")
def _tile(x: Tensor, repeats: Sizes) -> Tensor:
    if len(repeats) != x.ndim:
        raise ArgumentError(f"it needs a count for each of {x.ndim} axes")
    return np.tile(x, repeats)


@rule("Concat")
def _concatenate(*parts: Tensor, axis: int) -> Tensor:
    joined = np.concatenate(list(parts), axis)
    is_shape = joined.dtype == "int64" and joined.ndim == 1 and joined.is_rigid
    is_short = (joined.known[0] or LONGEST) <= HIGHEST_RANK if is_shape else False
    if is_short and joined.value is None and any(part.value is not None for part in parts):
        # The lengths that are known stay so, beside those that are computed as arrays.
        return joined.standing_for([size for part in parts for size in part.sizes()])
    return joined


@rule("Split")
def _split(
    x: Tensor, split: Sizes | None = None, *, axis: int, outputs: int, num_outputs: int = 0
) -> list[Tensor]:
    axis = as_axis(axis, x.ndim)
    if len(split or ()) not in (0, outputs) or num_outputs not in (0, outputs):
        raise ArgumentError(f"it has {outputs} outputs, and asks for another number of parts")
    each = (x.shape[axis] + outputs - 1) // outputs
    cuts = [0, *itertools.accumulate(split)] if split else [each * n for n in range(outputs + 1)]
    if split and len({expected_of(cuts[-1]), x.known[axis]} - {None}) > 1:
        raise ArgumentError(f"the parts do not add up to {x.known[axis]}")
    return [x.along(axis, slice(*ends)) for ends in itertools.pairwise(cuts)]


@rule("Slice")
def _slice(
    x: Tensor, starts: Sizes, ends: Sizes, axes: Ints | None = None, steps: Ints | None = None
) -> Tensor:
    key = [slice(None)] * x.ndim
    chosen = as_axes(range(len(starts)) if axes is None else axes, x.ndim)
    for axis, start, end, step in zip(chosen, starts, ends, steps or [1] * len(ends), strict=True):
        if step < 0 and not is_natural(start) and not is_same(start, -1):
            start = larger(start, -x.shape[axis])  # From before the front, Python takes nothing.
        is_open = isinstance(end, int) and end * (1 if step > 0 else -1) >= LONGEST
        key[axis] = slice(start, None if is_open else end, step)
    return x[tuple(key)]


@rule("Pad")
def _pad(
    x: Tensor, pads: Sizes, value: Tensor | None = None, axes: Ints | None = None, *, mode: PadMode
) -> Tensor:
    chosen = as_axes(axes, x.ndim)
    if len(pads) != 2 * len(chosen):
        raise ArgumentError(f"it needs {2 * len(chosen)} pads, not {len(pads)}")
    fill = np.reshape(value, ()) if isinstance(value, Tensor) else value or 0
    return padded(x, chosen, pads[: len(chosen)], pads[len(chosen) :], mode, fill)


def padded(
    x: Tensor,
    axes: Sequence[int],
    befores: Sequence[Size],
    afters: Sequence[Size],
    mode: PadMode = "constant",
    fill: Tensor | float = 0,
) -> Tensor:
    """`x` with margins. A negative one cuts."""
    for axis, before, after in zip(axes, befores, afters, strict=True):
        margins = larger(before, 0), larger(after, 0)
        if mode == "constant":  # A cut may take away some of the other end's margin too.
            x = _cut(_extended(x, axis, *margins, mode, fill), axis, before, after)
        else:
            x = _extended(_cut(x, axis, before, after), axis, *margins, mode, fill)
    return x


def _cut(x: Tensor, axis: int, before: Size, after: Size) -> Tensor:
    if is_natural(before) and is_natural(after):
        return x
    return x.along(axis, slice(larger(-before, 0), larger(x.shape[axis] + smaller(after, 0), 0)))


def _extended(
    x: Tensor, axis: int, before: Size, after: Size, mode: PadMode, fill: Tensor | float
) -> Tensor:
    length = x.shape[axis]
    if is_same(before, 0) and is_same(after, 0):
        return x
    if mode != "constant":
        return np.take(x, inside(positions(before + length + after) - before, length, mode), axis)
    first, last = (
        np.full(with_axis(x.shape, axis, n), fill, x.dtype.name) for n in (before, after)
    )
    return np.concatenate([first, x, last], axis)


def inside(places: Tensor, length: Size, mode: PadMode) -> Tensor:
    """For positions on an axis that goes on beyond its ends, the elements that lie there."""
    if mode == "wrap":
        return places % length
    if mode == "reflect":
        return np.absolute((places + (length - 1)) % larger(2 * length - 2, 1) - (length - 1))
    return np.minimum(np.maximum(places, 0), length - 1)


@rule("DepthToSpace")
def _depth_to_space(x: Tensor, *, blocksize: int, mode: BlockOrder = "DCR") -> Tensor:
    batch, depth, height, width = x.shape
    channels, block = depth // _area(blocksize), (blocksize, blocksize)
    parts = (*block, channels) if mode == "DCR" else (channels, *block)
    x = np.reshape(x, (batch, *parts, height, width))
    x = np.transpose(x, (0, 3, 4, 1, 5, 2) if mode == "DCR" else (0, 1, 4, 2, 5, 3))
    return np.reshape(x, (batch, channels, height * blocksize, width * blocksize))


@rule("SpaceToDepth")
def _space_to_depth(x: Tensor, *, blocksize: int, mode: BlockOrder = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    depth, rows, columns = channels * _area(blocksize), height // blocksize, width // blocksize
    x = np.reshape(x, (batch, channels, rows, blocksize, columns, blocksize))
    x = np.transpose(x, (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return np.reshape(x, (batch, depth, rows, columns))


def _area(blocksize: int) -> int:
    if blocksize < 1:
        raise ArgumentError(f"blocksize cannot be {blocksize}")
    return blocksize**2
