"""Products of matrices."""

from __future__ import annotations

import math

from opgraft._core.dim import is_at_least
from opgraft._core.types import FLOAT32, TensorType
from opgraft._export.onnx.nodes import onnx, rule
from opgraft._export.onnx.rules.arithmetic import wrapping
from opgraft._graph.ir import Value
from opgraft._ops.elementwise import astype
from opgraft._ops.linalg.products import linear, matmul
from opgraft._ops.linalg.solvers import det
from opgraft._ops.shape import reshape
from opgraft._ops.sparse.products import csr_dot


@rule(matmul)
def _(out: TensorType, a: Value, b: Value, *, zero_wins: bool = False) -> Value:
    a, b = wrapping(a), wrapping(b)
    return astype(onnx("MatMul", a, b, out=out._replace(dtype=a.dtype)), out.dtype)


@rule(linear)
def gemm(out: TensorType, x: Value, weight: Value, *bias: Value) -> Value | None:
    if x.dtype.kind != "f" or (x.ndim, weight.ndim) != (2, 2):
        return None
    return onnx("Gemm", x, weight, *bias, out=out, transB=1)


@rule(csr_dot)
def _(out: TensorType, a: Value, b: Value, *, zero_wins: bool = False) -> Value:
    columns = reshape(b, shape=(b.shape[0], math.prod(b.shape[1:])))
    return reshape(matmul(a, columns), shape=out.shape)


@rule(det)
def _(out: TensorType, x: Value) -> Value | None:
    return onnx("Det", x, out=out) if x.dtype == FLOAT32 and is_at_least(x.shape[-1], 1) else None
