"""Making and rearranging arrays."""

from __future__ import annotations

import math

from opgraft._core.dim import Size, is_static
from opgraft._core.types import INT64, Shape, TensorType, broadcast_shapes, broadcasts_to
from opgraft._export.onnx.nodes import RULES, filled, integers, onnx, rule, several
from opgraft._graph.ir import Value
from opgraft._ops.create import full, iota
from opgraft._ops.elementwise import astype
from opgraft._ops.shape import broadcast_to, concatenate, narrow, reshape, split, transpose
from opgraft._ops.sparse.formats import cast_storage

_MOST_STORED = 1024  # Elements. A larger array of one number, or of counting, is made when it runs.


def flat(x: Value) -> Value:
    return reshape(x, shape=(math.prod(x.shape),))


def expanded(x: Value, shape: Shape) -> Value:
    """`x` broadcast against an array of `shape`, which may grow too."""
    if broadcasts_to(shape, x.shape):
        return x
    out = TensorType(broadcast_shapes(x.shape, shape), x.dtype)
    return onnx("Expand", x, integers(*shape), out=out)


def _is_stored(shape: Shape) -> bool:
    return is_static(*shape) and math.prod(shape) <= _MOST_STORED


@rule(full)
def _(out: TensorType, *, shape: Shape, value: Size | float, dtype: object) -> Value | None:
    if is_static(value):
        return None if _is_stored(shape) else expanded(filled((), value, out.dtype), shape)
    return expanded(astype(reshape(integers(value), shape=()), out.dtype), shape)  # type: ignore[arg-type]


@rule(iota)
def _(out: TensorType, *, length: Size) -> Value | None:
    if _is_stored(out.shape):
        return None
    return onnx("Range", *(filled((), n, INT64) for n in (0, length, 1)), out=out)


@rule(reshape)
def _(out: TensorType, x: Value, *, shape: Shape) -> Value:
    """A constant shape lets a runtime fuse more, and it can say one variable length."""
    fixed = [n for n in out.shape if is_static(n)]
    if len(fixed) == out.ndim - 1 and all(fixed) and math.prod(x.shape) == math.prod(out.shape):
        return onnx(
            "Reshape", x, integers(*(n if is_static(n) else -1 for n in out.shape)), out=out
        )
    return onnx("Reshape", x, integers(*out.shape), out=out, allowzero=1)


@rule(narrow)
def _(out: TensorType, x: Value, *, axis: int, start: Size, length: Size) -> Value:
    return onnx("Slice", x, integers(start), integers(start + length), integers(axis), out=out)


@rule(split)
def _(out: TensorType, x: Value, *, axis: int, count: int) -> list[Value]:
    return several("Split", x, integers(*[out.shape[axis]] * count), out=[out] * count, axis=axis)


RULES |= {
    transpose: lambda out, x, *, axes: onnx("Transpose", x, out=out, perm=list(axes)),
    broadcast_to: lambda out, x, *, shape: onnx("Expand", x, integers(*shape), out=out),
    concatenate: lambda out, *parts, axis: onnx("Concat", *parts, out=out, axis=axis),
    cast_storage: lambda _out, x, *, stype: x,  # Everything is dense.
}
