"""Classic sorting. Equal values keep their order, in either direction."""

from __future__ import annotations

from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import as_axis
from opgraft._frontend.numeric.creation import dtype_or
from opgraft._frontend.numeric.shapes import ravel
from opgraft._frontend.table import Arguments, classic
from opgraft._ops import order
from opgraft._ops.create import full_like
from opgraft._ops.elementwise import astype
from opgraft._ops.gather import scatter_along_axis, take_along_axis
from opgraft._ops.index import slice_axis
from opgraft._ops.shape import reshape


def _lines(data: Array, axis: int | None) -> tuple[Array, int]:
    return (ravel(data), 0) if axis is None else (data, as_axis(axis, data.ndim))


def _ranking(x: Array, axis: int, is_ascend: bool) -> Array:
    if not is_ascend:
        x = -x if x.dtype.kind == "f" else ~x  # Negating an integer can overflow.
    return order.argsort(x, axis=axis)


@classic()
def sort(data: Array, axis: int | None = -1, is_ascend: bool = True) -> Array:
    """The values in order along an axis, or of the flattened array."""
    x, axis = _lines(data, axis)
    return take_along_axis(x, _ranking(x, axis, is_ascend), axis=axis)


@classic()
def argsort(data: Array, axis: int | None = -1, is_ascend: bool = True, dtype: Any = None) -> Array:
    """The positions that would sort `data`, by default as float32."""
    return astype(_ranking(*_lines(data, axis), is_ascend), dtype_or(dtype))


def _topk_outputs(arguments: Arguments) -> int:
    return 2 if arguments["ret_typ"] == "both" else 1


@classic(also="npx.topk", outputs=_topk_outputs)
def topk(
    data: Array,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: str = "indices",
    is_ascend: bool = False,
    dtype: Any = None,
) -> Any:
    """The `k` largest along an axis: their "indices", their "value", "both", or a "mask" of them.

    With `is_ascend` they are the smallest. A `k` below 1 asks for all.
    """
    if ret_typ not in ("indices", "value", "both", "mask"):
        raise ArgumentError(
            f"ret_typ must be 'indices', 'value', 'both' or 'mask', not {ret_typ!r}"
        )
    x, axis = _lines(data, axis)
    if k > x.actual_shape[axis]:
        raise ArgumentError(f"there are not {k} elements to choose from")
    best = slice_axis(_ranking(x, axis, is_ascend), axis, slice(k if k > 0 else None))
    if ret_typ == "mask":
        marks = scatter_along_axis(
            full_like(best, 1, x.dtype), best, axis=axis, length=x.shape[axis]
        )
        return reshape(marks, shape=data.shape)
    if ret_typ == "indices":
        return astype(best, dtype_or(dtype))
    values = take_along_axis(x, best, axis=axis)
    return values if ret_typ == "value" else [values, astype(best, dtype_or(dtype))]
