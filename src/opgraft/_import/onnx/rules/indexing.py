"""Gathering, scattering and choosing elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from opgraft._core.errors import ArgumentError
from opgraft._core.types import INT64, as_axis, leaves, with_axis
from opgraft._import.onnx.lengths import Size, expected_of
from opgraft._import.onnx.table import rule
from opgraft._import.onnx.tensors import Kind, Tensor, call, nd, np, positions

Reduction = Literal["none", "add"]


@rule("Gather")
def _gather(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return np.take(x, indices, as_axis(axis, x.ndim))


def _along(x: Tensor, indices: Tensor, axis: int) -> tuple[Tensor, ...]:
    """The key in which `indices` gives the position on one axis, and its own place the others."""
    if indices.ndim != x.ndim:
        raise ArgumentError("the data and the indices must have equally many axes")
    places = tuple(positions(n, each, x.ndim) for each, n in enumerate(indices.shape))
    return with_axis(places, as_axis(axis, x.ndim), indices)


def _by_rows(x: Tensor, indices: Tensor, batch_dims: int = 0) -> tuple[Tensor, ...]:
    """The key in which each row of `indices` is the coordinates of a part."""
    if not 0 <= batch_dims < indices.ndim or not 0 < indices.fixed(-1) <= x.ndim - batch_dims:
        raise ArgumentError("each row of the indices must name some of the data's axes")
    batches = [positions(indices.shape[n], n, indices.ndim - 1) for n in range(batch_dims)]
    return (*batches, *(indices[..., n] for n in range(indices.fixed(-1))))


def _scattered(x: Tensor, key: Sequence[Tensor], updates: Tensor, reduction: Reduction) -> Tensor:
    if reduction == "none":
        return call("nd._internal._setitem", x, tuple(key), updates, gives=[x.kind])
    shape = updates.shape[: key[0].ndim]
    rows = np.stack([np.broadcast_to(each.astype(INT64), shape) for each in key])
    return call("npx.index_add", x, rows, updates, gives=[x.kind])


@rule("GatherElements")
def _gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return x[_along(x, indices, axis)]


@rule("GatherND")
def _gather_parts(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    return x[_by_rows(x, indices, batch_dims)]


@rule("ScatterElements", "Scatter")
def _scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: Reduction = "none"
) -> Tensor:
    return _scattered(x, _along(x, indices, axis), updates, reduction)


@rule("ScatterND")
def _scatter_parts(
    x: Tensor, indices: Tensor, updates: Tensor, *, reduction: Reduction = "none"
) -> Tensor:
    return _scattered(x, _by_rows(x, indices), updates, reduction)


@rule("OneHot")
def _one_hot(indices: Tensor, depth: Size, values: Tensor, *, axis: int, opset: int) -> Tensor:
    axis, indices = as_axis(axis, indices.ndim + 1), indices.astype(INT64)
    indices = np.expand_dims(
        indices if opset < 11 else np.where(indices < 0, indices + depth, indices), axis
    )
    return np.where(np.equal(indices, positions(depth, axis, indices.ndim)), values[1], values[0])


@rule("Trilu")
def _triangle(x: Tensor, k: Tensor | None = None, *, upper: bool) -> Tensor:
    *_, rows, columns = x.shape
    diagonals = positions(columns) - positions(rows, 0, 2)
    limit = 0 if k is None else np.reshape(k, ())
    is_kept = diagonals >= limit if upper else diagonals <= limit
    return np.where(is_kept, x, np.zeros((), x.dtype.name))


def nonzero(x: Tensor) -> list[Tensor]:
    return leaves(call("np.nonzero", x, gives=[Kind((None,), INT64)] * x.ndim))


@rule("NonZero")
def _nonzero(x: Tensor) -> Tensor:
    if not x.ndim:
        raise ArgumentError("it needs an array with at least one axis")
    return np.stack(nonzero(x))


@rule("Compress")
def _compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    (chosen,) = nonzero(condition)
    return np.take(x, chosen, axis)


@rule("TopK")
def _top(
    x: Tensor, k: Size, *, axis: int, largest: bool = True, sorted: bool = True
) -> list[Tensor]:
    """The result is sorted even where it need not be."""
    axis, count = as_axis(axis, x.ndim), expected_of(k) or 0
    if not 0 <= count <= (x.known[axis] or count):
        raise ArgumentError(f"there are no {count} elements to choose")
    best = np.take(np.argsort(x, axis, descending=largest), positions(k), axis)
    return [x[_along(x, best, axis)], best]


@rule("ReverseSequence")
def _reverse_sequence(
    x: Tensor, lengths: Tensor, *, batch_axis: Literal[0, 1], time_axis: Literal[0, 1]
) -> Tensor:
    if batch_axis == time_axis:
        raise ArgumentError("batch_axis and time_axis must differ")
    return np.swapaxes(reversed_in_time(np.swapaxes(x, 0, time_axis), lengths), 0, time_axis)


def reversed_in_time(x: Tensor, lengths: Tensor | None) -> Tensor:
    if lengths is None:
        return np.flip(x, 0)
    return nd.SequenceReverse(x, lengths, use_sequence_length=True, gives=[x.kind])
