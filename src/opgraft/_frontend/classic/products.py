"""Classic products."""

from __future__ import annotations

import functools

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._frontend.classic.reductions import never_0d
from opgraft._frontend.numeric.products import tensordot
from opgraft._frontend.promotion import promoted
from opgraft._frontend.table import classic
from opgraft._ops.linalg import matmul
from opgraft._ops.shape import expand_dims, reshape, swap_axes


@classic()
def dot(
    lhs: Array,
    rhs: Array,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
) -> Array:
    """The sum over the last axis of `lhs` and the first of `rhs`; if transposed, the other end."""
    return never_0d(tensordot(lhs, rhs, (0 if transpose_a else -1, -1 if transpose_b else 0)))


@classic(also="npx.batch_dot")
def batch_dot(
    lhs: Array,
    rhs: Array,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
) -> Array:
    """The products of two equally shaped stacks of matrices."""
    if lhs.ndim < 3 or lhs.actual_shape[:-2] != rhs.actual_shape[:-2]:
        raise ArgumentError("both operands need the same batch axes, then two for a matrix")
    a, b = promoted(lhs, rhs)
    return matmul(swap_axes(a) if transpose_a else a, swap_axes(b) if transpose_b else b)


@classic()
def khatri_rao(*args: Array, num_args: int | None = None) -> Array:
    """The Kronecker product of each column of the matrices."""
    if not args or any(x.ndim != 2 or x.actual_shape[1] != args[0].actual_shape[1] for x in args):
        raise ArgumentError("the operands must be matrices with equally many columns")

    def product(a: Array, b: Array) -> Array:
        return reshape(expand_dims(a, 1) * b, shape=(a.shape[0] * b.shape[0], b.shape[1]))

    return functools.reduce(product, promoted(*args))
