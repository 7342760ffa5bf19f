"""Reductions, running totals and products of matrices."""

from __future__ import annotations

import math
import re
from collections.abc import Callable

import numpy

from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT32, FLOAT64, DType, as_axes, as_axis, with_axis
from opgraft._import.onnx.table import Ints, rule
from opgraft._import.onnx.tensors import Tensor, call, nd, np

Reducer = Callable[..., Tensor]  # Of a tensor, `axis` and `keepdims`.
_MOST_FACTORS = 16  # Of an `Einsum`.


def extremes(dtype: DType) -> tuple[float, float]:
    if dtype.kind in "iu":
        return numpy.iinfo(dtype).min, numpy.iinfo(dtype).max
    return (False, True) if dtype.kind == "b" else (-math.inf, math.inf)


def _real(x: Tensor) -> Tensor:
    return x if x.dtype.kind == "f" else x.astype(FLOAT64)


def _max(x: Tensor, **how: object) -> Tensor:
    return np.max(x, initial=extremes(x.dtype)[0], **how) if 0 in x.known else np.max(x, **how)


def _min(x: Tensor, **how: object) -> Tensor:
    return np.min(x, initial=extremes(x.dtype)[1], **how) if 0 in x.known else np.min(x, **how)


def _log_sum_exp(x: Tensor, *, axis: Ints, keepdims: bool) -> Tensor:
    x = x.astype(numpy.result_type(x.dtype, FLOAT32))
    top = nd.BlockGrad(_max(x, axis=axis, keepdims=True))
    shift = np.where(np.isfinite(top), top, 0)
    result = np.log(np.sum(np.exp(x - shift), axis=axis, keepdims=True)) + shift
    return result if keepdims else np.squeeze(result, axis)


_REDUCERS: dict[str, Reducer] = {
    "ReduceL1": lambda x, **how: np.sum(np.absolute(x), **how),
    "ReduceL2": lambda x, **how: np.sqrt(np.sum(np.square(_real(x)), **how)),
    "ReduceLogSum": lambda x, **how: np.log(np.sum(_real(x), **how)),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": _max,
    "ReduceMean": lambda x, **how: np.mean(_real(x), **how),
    "ReduceMin": _min,
    "ReduceProd": np.prod,
    "ReduceSum": np.sum,
    "ReduceSumSquare": lambda x, **how: np.sum(np.square(x), **how),
}


def _define_reduction(name: str, reducer: Reducer) -> None:
    @rule(name)
    def _(
        x: Tensor, axes: Ints | None = None, *, keepdims: bool, noop_with_empty_axes: bool = False
    ) -> Tensor:
        chosen = as_axes(axes or (() if noop_with_empty_axes else None), x.ndim)
        return reducer(x, axis=chosen, keepdims=keepdims)


def _define_search(name: str, search: Reducer) -> None:
    @rule(name)
    def _(x: Tensor, *, axis: int, keepdims: bool, select_last_index: bool = False) -> Tensor:
        axis = as_axis(axis, x.ndim)
        if not select_last_index:
            return search(x, axis, keepdims=keepdims)
        return (x.shape[axis] - 1) - search(np.flip(x, axis), axis, keepdims=keepdims)


def _define_running(name: str, accumulate: Reducer, neutral: int) -> None:
    @rule(name)
    def _(x: Tensor, axis: int, *, exclusive: bool, reverse: bool) -> Tensor:
        axis = as_axis(axis, x.ndim)
        x = np.flip(x, axis) if reverse else x
        if exclusive:
            first = np.full(with_axis(x.shape, axis, 1), neutral, x.dtype.name)
            x = np.concatenate([first, x], axis).along(axis, slice(-1))
        return np.flip(accumulate(x, axis), axis) if reverse else accumulate(x, axis)


for _name, _reducer in _REDUCERS.items():
    _define_reduction(_name, _reducer)
_define_search("ArgMax", np.argmax)
_define_search("ArgMin", np.argmin)
_define_running("CumSum", np.cumsum, 0)
_define_running("CumProd", np.cumprod, 1)


@rule("MatMul")
def _matmul(x: Tensor, y: Tensor) -> Tensor:
    return x @ y


@rule("Gemm")
def _gemm(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: bool,
    transB: bool,
) -> Tensor:
    x = np.swapaxes(x, -1, -2) if transA and x.ndim > 1 else x
    is_layer = transB and alpha == beta == 1 and x.ndim == y.ndim == 2 and y.is_rigid
    if is_layer and bias is not None and bias.is_rigid and bias.known == y.known[:1]:
        return nd.FullyConnected(x.assuming(1, y.fixed(1)), y, bias, num_hidden=y.fixed(0))
    result = _scaled(x @ (np.transpose(y, (1, 0)) if transB else y), alpha)
    return result if bias is None or beta == 0 else result + _scaled(bias, beta)


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else _real(x) * factor


@rule("Einsum")
def _einsum(*operands: Tensor, equation: str) -> Tensor:
    if len(operands) > _MOST_FACTORS or not re.fullmatch(r"[A-Za-z.,>\- ]*", equation):
        raise ArgumentError(f"equation={equation[:80]!r} is not valid, or has too many operands")
    return np.einsum(equation.replace(" ", ""), *operands)


@rule("Det")
def _determinant(x: Tensor) -> Tensor:
    return call("np.linalg.det", x)
