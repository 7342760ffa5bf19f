"""Reductions and running totals."""

from __future__ import annotations

from collections.abc import Callable

from opgraft._core.dim import is_at_least
from opgraft._core.types import INT32, INT64, TensorType, with_axis
from opgraft._export.onnx.nodes import RULES, Rule, filled, integers, onnx, rule
from opgraft._export.onnx.rules.arithmetic import UINT64, lowest, usual, wrapping
from opgraft._export.onnx.rules.control import scanned
from opgraft._graph.ir import Value
from opgraft._ops import reduce
from opgraft._ops.chain import times
from opgraft._ops.elementwise import astype, isnan, where
from opgraft._ops.gather import take, take_along_axis
from opgraft._ops.reduce import Axes, count, reduced_shape
from opgraft._ops.shape import concatenate, expand_dims, move_axis, narrow, reshape, transpose
from opgraft._ops.widening import widened


def _reduced(kind: str, x: Value, axes: Axes, keepdims: bool) -> Value:
    out = TensorType(reduced_shape(x.shape, axes, keepdims), x.dtype)
    return onnx(kind, x, integers(*axes), out=out, keepdims=int(keepdims)) if axes else x


def _as_lines(x: Value, axes: Axes, identity: float | None = None) -> Value:
    """`x` with the axes made one, which is the last. Each line may end in one more number."""
    kept = [axis for axis in range(x.ndim) if axis not in axes]
    shape = tuple(x.shape[axis] for axis in kept)
    lines = reshape(transpose(x, axes=(*kept, *axes)), shape=(*shape, count(x.shape, axes)))
    if identity is None:
        return lines
    return concatenate(lines, filled((*shape, 1), identity, x.dtype), axis=len(kept))


def _total(kind: str, running: Callable[..., Value], identity: int) -> Rule:
    """ONNX Runtime reduces integers as doubles, so theirs is the last of a running total."""

    def convert(out: TensorType, x: Value, *, axes: Axes, keepdims: bool) -> Value:
        if x.dtype.kind == "f":
            return astype(_reduced(kind, widened(x), axes, keepdims), out.dtype)
        last = (lines := _as_lines(x, axes, identity)).ndim - 1
        totals = take(running(lines, axis=last), filled((), -1, INT64), axis=last)
        return reshape(totals, shape=out.shape)

    return convert


@rule(reduce.mean)
def _(out: TensorType, x: Value, *, axes: Axes, keepdims: bool) -> Value | None:
    if x.dtype.kind != "f" or not is_at_least(count(x.shape, axes), 1):  # Of nothing it is NaN.
        return None
    return astype(_reduced("ReduceMean", widened(x), axes, keepdims), out.dtype)


def _has_nan(x: Value, axes: Axes, keepdims: bool) -> Value:
    return _reduced("ReduceMax", astype(isnan(x), INT32), axes, keepdims) > 0


def _extreme(kind: str, identity: Callable[..., float] | None = None) -> Rule:
    def convert(out: TensorType, x: Value, *, axes: Axes, keepdims: bool) -> Value:
        if x.dtype.kind == "f":  # ONNX leaves open what becomes of a NaN.
            extreme = _reduced(f"Reduce{kind}", x, axes, keepdims)
            return where(_has_nan(x, axes, keepdims), float("nan"), extreme)
        last = (lines := _as_lines(x, axes, identity and identity(x.dtype))).ndim - 1
        places = expand_dims(_position(f"Arg{kind}", lines, last), last)
        return reshape(take_along_axis(lines, places, axis=last), shape=out.shape)

    return convert


def ordered(x: Value) -> Value:
    """Numbers of a `usual` dtype with a sign, in the same order."""
    return astype(x ^ 1 << 63, INT64) if x.dtype == UINT64 else usual(x)


def _position(kind: str, x: Value, axis: int) -> Value:
    out = TensorType(with_axis(x.shape, axis), INT64)
    found = onnx(kind, ordered(x), out=out, axis=axis, keepdims=0)
    if x.dtype.kind != "f":
        return found
    return where(_has_nan(x, (axis,), False), _position("ArgMax", isnan(x), axis), found)


@rule(reduce.cumsum)
def _(out: TensorType, x: Value, *, axis: int) -> Value:
    x = wrapping(widened(x))
    return astype(onnx("CumSum", x, filled((), axis, INT64), out=x.type), out.dtype)


def _running(step: Callable[..., Value], start: int, axis: int, *inputs: Value) -> Value:
    """Each `step(total, *elements)` along an axis."""
    rows = [move_axis(widened(x), axis, 0) for x in inputs]
    first = filled(rows[0].shape[1:], start, rows[0].dtype)
    lines = [concatenate(x, expand_dims(first, 0), axis=0) for x in rows]  # `Scan` needs a turn.
    totals, _ = scanned(lambda *given: [step(*given)] * 2, [first], lines, [], [lines[0].type])
    totals = narrow(totals, axis=0, start=0, length=rows[0].shape[0])
    return astype(move_axis(totals, 0, axis), inputs[0].dtype)


RULES |= {
    reduce.sum_: _total("ReduceSum", reduce.cumsum, 0),
    reduce.prod: _total("ReduceProd", reduce.cumprod, 1),
    reduce.max_: _extreme("Max"),
    reduce.min_: _extreme("Min"),
    reduce.peak: _extreme("Max", lowest),
    reduce.argmax: lambda _out, x, *, axis: _position("ArgMax", x, axis),
    reduce.argmin: lambda _out, x, *, axis: _position("ArgMin", x, axis),
    reduce.cumprod: lambda _out, x, *, axis: _running(lambda total, x: total * x, 1, axis, x),
    reduce.recurrence: lambda _out, factors, terms, *, axis: _running(
        lambda total, factor, term: times(factor, total) + term, 0, axis, factors, terms
    ),
}
