"""Sparse kernels for arithmetic between storage types, and for sums."""

from __future__ import annotations

import functools
from typing import Any

import numpy

from opgraft._core.dim import may_equal
from opgraft._core.namespace import namespace_of
from opgraft._core.op import Op, primitive
from opgraft._core.process.back_ends import back_ends
from opgraft._core.sparse import CSR
from opgraft._core.storage import (
    DENSE,
    SparseKernel,
    any_storage,
    is_sparse,
    may_be_alike,
    on_dense_copies,
    stored_as,
    stype_of,
)
from opgraft._core.types import FLOAT64, Shape, Tensor, broadcasts_to, may_broadcast_to
from opgraft._ops.chain import over, times
from opgraft._ops.elementwise import add, divide, multiply, subtract, where
from opgraft._ops.index import store_rows
from opgraft._ops.nn import relu
from opgraft._ops.reduce import Axes, mean, reduced_shape, sum_, sum_to
from opgraft._ops.samples import csr, positive, real, row_sparse
from opgraft._ops.sparse.tier import is_native


def _with_dense_result(op: Op, in_place: Any = None) -> SparseKernel:
    """The general path without its warning, for when no result could be sparse."""
    return SparseKernel(functools.partial(on_dense_copies, op), DENSE, in_place)


def _additive(op: Op) -> None:
    def in_place(x: Tensor, y: Tensor) -> None:
        if x.shape != y.shape:
            op.kernel(x, y.dense(), out=x)
        else:
            slots, keys = y.slots(x), y.keys
            slots[keys] = op.kernel(slots[keys], y.values)

    kernels = {
        (True, False): _with_dense_result(op, in_place),
        (False, True): _with_dense_result(op),
    }
    op.sparse = lambda x, y: kernels.get((stype_of(x) == DENSE, stype_of(y) == DENSE))


_additive(add)
_additive(subtract)


@primitive(infer=lambda x, _y, *, scale: x, sparse=any_storage)
def add_scaled(x: Tensor, y: Tensor, *, scale: float) -> Tensor:
    """Dense `x` plus a multiple of row-sparse `y`. In place it is a single pass over the rows."""
    total = namespace_of(x).array(x, order="C")
    add_scaled.in_place(total, y, scale=scale)  # type: ignore[misc]
    return total


@add_scaled.updates
def _(x: Tensor, y: Tensor, *, scale: float) -> None:
    if x.shape == y.shape and x.flags.c_contiguous and is_native(x, y):
        back_ends.cpu().add_scaled(x, y, scale)
    else:
        store_rows(x, y.indices, y.gather(x) + scale * y.values)


add_scaled.derive(lambda g, _out, _x, _y, *, scale: g, lambda g, _out, _x, _y, *, scale: g * scale)
add_scaled.sample(real(5, 19), row_sparse(5, 19), scale=-0.5)


def _within_pattern(op: Op, position: int, operands: tuple[Tensor, ...]) -> SparseKernel | None:
    """The kernel of an op that gives zero wherever one sparse operand stores nothing."""
    leader = operands[position]
    arrays = [x for x in operands if stype_of(x) != "scalar"]
    if not is_sparse(leader) or not all(_may_line_up(x, leader) for x in arrays):
        return None

    def run(*data: Tensor) -> Tensor:
        pattern = data[position]
        if not all(_lines_up(x, pattern) for x in data if stype_of(x) != "scalar"):
            return pattern.from_dense(on_dense_copies(op, *data))
        values = [x if stype_of(x) == "scalar" else pattern.gather(x) for x in data]
        return pattern.holding(op.kernel(*values))

    return SparseKernel(run, leader.stype)


def _may_line_up(x: Tensor, leader: Tensor) -> bool:
    return may_be_alike(x, leader) if is_sparse(x) else may_broadcast_to(x.shape, leader.shape)


def _lines_up(x: Tensor, leader: Tensor) -> bool:
    """`_may_line_up`, once variable lengths are known."""
    return x.shape == leader.shape if is_sparse(x) else broadcasts_to(x.shape, leader.shape)


def _sparse_multiply(op: Op, x: Tensor, y: Tensor) -> SparseKernel | None:
    if DENSE not in (stype_of(x), stype_of(y)):
        return None
    return _within_pattern(op, int(is_sparse(y)), (x, y))


def _sparse_divide(op: Op, x: Tensor, y: Tensor) -> SparseKernel | None:
    """A whole dense divisor may well have zeros, so only a broadcast one keeps `x` sparse."""
    if stype_of(y) != DENSE or (y.ndim == x.ndim and all(map(may_equal, x.shape, y.shape))):
        return None
    return _within_pattern(op, 0, (x, y))


def _sparse_where(condition: Tensor, x: Tensor, y: Tensor) -> SparseKernel | None:
    if stype_of(y) == "scalar" and y == 0:
        operands = condition, x, y
        return _within_pattern(where, int(is_sparse(x)), operands)
    return _with_dense_result(where) if stype_of(y) == DENSE else None


for _op in multiply, times:
    _op.sparse = functools.partial(_sparse_multiply, _op)
for _op in divide, over:
    _op.sparse = functools.partial(_sparse_divide, _op)
where.sparse = _sparse_where
relu.sparse = lambda x: SparseKernel(relu.kernel, x.stype)


def _sum(x: Tensor, *, axes: Axes, keepdims: bool) -> Tensor:
    if isinstance(x, CSR):
        total = _sum_of_elements(x, axes)
    else:
        total = sum_.kernel(x.values, axes=axes, keepdims=True)
        if 0 not in axes:
            total = type(x)(reduced_shape(x.shape, axes, True), total, x.indices).dense()
    return total.reshape(reduced_shape(x.shape, axes, keepdims))


def _sum_of_elements(x: CSR, axes: Axes) -> Tensor:
    if len(axes) == 2:
        return sum_.kernel(x.values, axes=(0,), keepdims=True)
    lines = x.indices if axes == (0,) else x.rows
    wide = numpy.promote_types(x.dtype, FLOAT64) if x.dtype.kind in "fc" else x.dtype
    total = namespace_of(lines).zeros(x.shape[1 - axes[0]], wide)
    numpy.add.at(total, lines, x.values.astype(wide, copy=False))
    return total.astype(x.dtype, copy=False)


def _sparse_sum_to(x: Tensor, *, shape: Shape) -> SparseKernel:
    may_stay = x.ndim == len(shape) and all(map(may_equal, x.shape, shape))
    stype = x.stype if may_stay else DENSE
    return SparseKernel(lambda x, shape: stored_as(sum_to.kernel(x, shape=shape), stype), stype)


sum_.sparse = lambda _x, *, axes, keepdims: SparseKernel(_sum) if axes else None
mean.sparse = lambda _x, *, axes, keepdims: SparseKernel(mean.kernel) if axes else None
sum_to.sparse = _sparse_sum_to

for _x in csr(3, 4), row_sparse(3, 4):
    add.sample(_x, _x)
    subtract.sample(real(3, 4), _x)
    multiply.sample(real(4), _x)
    divide.sample(_x, positive(3, 1))
    relu.sample(_x)
    mean.sample(_x, axes=(0, 1), keepdims=False)
    sum_.sample(_x, axes=(0,), keepdims=True)
    sum_.sample(_x, axes=(1,), keepdims=False)
    sum_to.sample(_x, shape=(4,))
