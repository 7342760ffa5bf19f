"""Classic sorting and binning. Equal values keep their order, in either direction."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from opgraft._arrays.likes import DTypeLike
from opgraft._arrays.promotion import inexact
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT64, INT64
from opgraft._operators.classic.positions import exactly
from opgraft._operators.numpy.creation import dtype_or
from opgraft._operators.numpy.shapes import lines_along, ravel
from opgraft._operators.table import Arguments, classic
from opgraft._ops import order, reduce
from opgraft._ops.create import full, full_like, iota
from opgraft._ops.elementwise import astype, equal, stop_gradient, where
from opgraft._ops.gather import scatter_add, scatter_along_axis, take_along_axis
from opgraft._ops.index import slice_axis
from opgraft._ops.shape import reshape


def _ranking(x: Array, axis: int, is_ascend: bool) -> Array:
    if not is_ascend:
        x = -x if x.dtype.kind == "f" else ~x  # Negating an integer can overflow.
    return order.argsort(x, axis=axis)


def _typed(positions: Array, length: int, dtype: DTypeLike) -> Array:
    return exactly(positions, length, dtype_or(dtype), may_widen=dtype is None)


@classic()
def sort(data: Array, axis: int | None = -1, is_ascend: bool = True) -> Array:
    """The values in order along an axis, or of the flattened array."""
    x, axis = lines_along(data, axis)
    return take_along_axis(x, _ranking(x, axis, is_ascend), axis=axis)


@classic()
def argsort(
    data: Array, axis: int | None = -1, is_ascend: bool = True, dtype: DTypeLike = None
) -> Array:
    """The positions that would sort `data`, by default as float32 if that holds them all."""
    x, axis = lines_along(data, axis)
    return _typed(_ranking(x, axis, is_ascend), x.shape[axis], dtype)


def _topk_outputs(arguments: Arguments) -> int:
    return 2 if arguments["ret_typ"] == "both" else 1


@classic(also="npx.topk", outputs=_topk_outputs)
def topk(
    data: Array,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: str = "indices",
    is_ascend: bool = False,
    dtype: DTypeLike = None,
) -> Array | list[Array]:
    """The `k` largest along an axis: their "indices", their "value", "both", or a "mask" of them.

    With `is_ascend` they are the smallest. A `k` below 1 asks for all.
    """
    if ret_typ not in ("indices", "value", "both", "mask"):
        raise ArgumentError(
            f"ret_typ must be 'indices', 'value', 'both' or 'mask', not {ret_typ!r}"
        )
    x, axis = lines_along(data, axis)
    if k > x.actual_shape[axis]:
        raise ArgumentError(f"there are not {k} elements to choose from")
    best = slice_axis(_ranking(x, axis, is_ascend), axis, slice(k if k > 0 else None))
    if ret_typ == "mask":
        marks = scatter_along_axis(
            full_like(best, 1, x.dtype), best, axis=axis, length=x.shape[axis]
        )
        return reshape(marks, shape=data.shape)
    if ret_typ == "indices":
        return _typed(best, x.shape[axis], dtype)
    values = take_along_axis(x, best, axis=axis)
    return values if ret_typ == "value" else [values, _typed(best, x.shape[axis], dtype)]


def _even_edges(x: Array, count: int, limits: Sequence[float] | None) -> Array:
    if count < 1 or (limits is not None and (len(limits) != 2 or not limits[0] <= limits[1])):
        raise ArgumentError("there must be at least one bin, and a range from low to high")
    if limits is None:
        ends = (op(x, axes=(0,), keepdims=True) for op in (reduce.min_, reduce.max_))
    else:
        ends = (full.beside(x, shape=(1,), value=end, dtype=FLOAT64) for end in limits)
    low, high = ends
    margin = astype(equal(low, high), FLOAT64) / 2
    low, high, steps = low - margin, high + margin, iota.beside(x, length=count + 1)
    return where(steps < count, low + astype(steps, FLOAT64) * ((high - low) / count), high)


def _histogram_call(
    args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Sequence[object], dict[str, object]]:
    """`histogram(a, bins, range)` as the operator has it, where a number of bins is `bin_cnt`."""
    named = dict(zip(("data", "bins", "range"), args, strict=False)) | kwargs
    if isinstance(named.get("bins"), Integral):
        named["bin_cnt"] = int(named.pop("bins"))
    return (), {"data" if name == "a" else name: value for name, value in named.items()}


@classic(
    "_histogram",
    also="nd.histogram",
    inputs=lambda arguments: ["data", *["bins"] * (arguments["bins"] is not None)],
    outputs=lambda _arguments: 2,
    restate=_histogram_call,
)
def histogram(
    data: Array,
    bins: Array | None = None,
    bin_cnt: int | None = None,
    range: Sequence[float] | None = None,
) -> list[Array]:
    """The int64 count of each bin, and the edges. The last bin includes its upper edge.

    `bins` are the edges, or a number of equal bins over `range`, by default that of the data.
    """
    x = astype(ravel(stop_gradient(data)), FLOAT64)
    if bins is None:
        edges = _even_edges(x, 10 if bin_cnt is None else bin_cnt, range)
        # A value that equals an edge as it is returned belongs above it.
        edges = astype(astype(edges, data.dtype), FLOAT64) if data.dtype.kind == "f" else edges
    elif bins.ndim == 1 and bins.actual_shape[0] > 1 and bin_cnt is None:
        edges = astype(stop_gradient(bins), FLOAT64)
    else:
        raise ArgumentError("bins must be a number, or a vector of at least two edges")
    is_inside = (x >= slice_axis(edges, 0, 0)) & (x <= slice_axis(edges, 0, -1))
    slots = order.edges_reached(slice_axis(edges, 0, slice(1, -1)), x)
    counts = scatter_add(astype(is_inside, INT64), slots, axis=0, length=edges.shape[0] - 1)
    return [counts, astype(edges, inexact(data.dtype) if bins is None else bins.dtype)]
