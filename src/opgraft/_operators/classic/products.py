"""Classic products."""

from __future__ import annotations

import functools

from opgraft._arrays.promotion import promoted
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.storage import DENSE, stored_as
from opgraft._operators.classic.reductions import never_0d
from opgraft._operators.numpy.products import tensordot
from opgraft._operators.table import classic
from opgraft._ops.linalg.products import matmul
from opgraft._ops.shape import expand_dims, move_axis, reshape, swap_axes
from opgraft._ops.sparse.products import csr_dot, csr_transposed_dot


@classic()
def dot(
    lhs: Array,
    rhs: Array,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
) -> Array:
    """The sum over the last axis of `lhs` and the first of `rhs`; if transposed, the other end.

    `dot(csr.T, dense)` is row-sparse and `dot(dense, csr)` is CSR, unless `forward_stype` says not.
    """
    if rhs.ndim and lhs.stype == "csr" != rhs.stype:
        a, b = promoted(lhs, move_axis(rhs, -1, 0) if transpose_b else rhs)
        product = csr_transposed_dot(a, b) if transpose_a else csr_dot(a, b)
    elif lhs.ndim == 2 and rhs.stype == "csr" != lhs.stype:
        # The transpose is a product with the CSR matrix first, which touches only its columns.
        flipped = dot(rhs, lhs, not transpose_b, not transpose_a)
        product = swap_axes(stored_as(flipped, DENSE if forward_stype == DENSE else "csr"))
    else:
        product = tensordot(lhs, rhs, (0 if transpose_a else -1, -1 if transpose_b else 0))
    return never_0d(stored_as(product, forward_stype or product.stype))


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
