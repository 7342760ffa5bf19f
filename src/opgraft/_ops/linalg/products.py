"""Matrix products."""

from __future__ import annotations

import functools
import math

import numpy

from opgraft._core.dim import may_equal
from opgraft._core.errors import ArgumentError
from opgraft._core.op import composite, primitive
from opgraft._core.process.forks import no_fork
from opgraft._core.process.memory import memory_size, require_room
from opgraft._core.types import FLOAT16, Tensor, TensorType, broadcast_shapes
from opgraft._ops.chain import letting_zero_win
from opgraft._ops.samples import integers, real
from opgraft._ops.shape import reshape, swap_axes
from opgraft._ops.widening import widened

_TOO_FEW_FOR_THREADS = 4096  # Pairs of elements. OpenBLAS is quickest to thread a complex vector.


@primitive()
@letting_zero_win
def matmul(a: Tensor, b: Tensor) -> Tensor:
    """The product of matrices, or of stacks of them, which broadcast."""
    if a.dtype == FLOAT16:  # NumPy has no fast product of halves.
        return matmul.kernel(widened(a), widened(b)).astype(FLOAT16)
    pairs = a.size * b.size
    if pairs <= _TOO_FEW_FOR_THREADS:
        return numpy.matmul(a, b)
    if pairs * a.itemsize > memory_size() and type(a) is numpy.ndarray:
        require_room(_product_type(a, b), "the result")
    with no_fork():
        return numpy.matmul(a, b)


@matmul.infers
def _product_type(a: Tensor, b: Tensor, *, zero_wins: bool = False) -> TensorType:
    if not may_equal(a.shape[-1], b.shape[-2]):
        raise ArgumentError(
            f"the lengths to sum over differ, {a.shape[-1]} and {b.shape[-2]}; transpose or "
            "reshape an operand"
        )
    stack = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return TensorType((*stack, a.shape[-2], b.shape[-1]), a.dtype)


def chained(*factors: Tensor) -> Tensor:
    """The matrix product for a gradient rule, in which zero times anything is zero."""
    return functools.reduce(functools.partial(matmul, zero_wins=True), factors)


matmul.derive(
    lambda g, _out, _a, b, **_how: chained(g, swap_axes(b)),
    lambda g, _out, a, _b, **_how: chained(swap_axes(a), g),
)
matmul.sample(real(7, 5), real(5, 19))
matmul.sample(real(2, 1, 7, 3), real(3, 3, 4))
matmul.sample(real(1, 5), real(5, 3))
matmul.sample(real(7, 5), real(5, 19), zero_wins=True)
matmul.sample(real(3, 0), real(0, 2))
matmul.sample(integers(3, 4), integers(4, 2))


@composite()
def linear(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight.T`, without copying the weight or its gradient into the other order."""
    return matmul(x, swap_axes(weight))


linear.derive(
    lambda g, _out, _x, weight: chained(g, weight),
    lambda g, _out, x, _weight: chained(swap_axes(g), x),
)
linear.sample(real(7, 21), real(19, 21))


def as_matrix(x: Tensor, columns_from: int) -> Tensor:
    """`x` with the axes before `columns_from` merged into rows, and the others into columns."""
    if x.ndim == 2 and columns_from in (1, -1):
        return x
    shape = x.shape
    return reshape(x, shape=(math.prod(shape[:columns_from]), math.prod(shape[columns_from:])))
