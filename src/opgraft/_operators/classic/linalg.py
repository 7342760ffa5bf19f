"""`mx.nd.linalg`, which is named after BLAS and LAPACK. A matrix is the last two axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._arrays.promotion import as_float, promoted, result_type
from opgraft._core.array import Array, from_host
from opgraft._core.errors import ArgumentError
from opgraft._core.op import Function
from opgraft._core.types import FLOAT16, as_axis
from opgraft._operators.classic.reductions import never_0d
from opgraft._operators.classic.selection import diag, on_diagonal
from opgraft._operators.numpy import linalg
from opgraft._operators.table import classic
from opgraft._ops import reduce
from opgraft._ops.elementwise import absolute, astype, log, overwrite, where
from opgraft._ops.gather import scatter_add, take, take_along_axis
from opgraft._ops.linalg.matrices import lower_triangle
from opgraft._ops.linalg.products import matmul
from opgraft._ops.shape import expand_dims, move_axis, reshape, swap_axes
from opgraft._ops.widening import widened, widening


def _routine(**fields: Any) -> Callable[[Function], Function]:
    return lambda f: classic(f"_linalg_{f.__name__}", f"linalg_{f.__name__}", **fields)(f)


def _matrices(x: Array, transpose: bool = False) -> Array:
    if x.ndim < 2:
        raise ArgumentError("a matrix needs two axes")
    return swap_axes(x) if transpose else x


def _triangle(A: Array, lower: bool, transpose: bool = False) -> Array:
    """One triangle of square matrices, with zeros in place of the other."""
    linalg.check_square(A)
    return _matrices(lower_triangle(_matrices(A, not lower)), bool(transpose) == bool(lower))


def _symmetric(A: Array) -> Array:
    """`A`, with its gradient shared between both triangles although only one is read."""
    linalg.check_square(A)
    x = as_float(A)
    return overwrite((x + swap_axes(x)) / 2, x)


def _scaled(x: Array, factor: float) -> Array:
    return x if factor == 1 else x * factor


@widening
def _scaled_product(a: Array, b: Array, factor: float) -> Array:
    return _scaled(matmul(a, b), factor)


@_routine()
def gemm2(
    A: Array,
    B: Array,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    axis: int = -2,
) -> Array:
    """`alpha * A @ B`, where the rows of each matrix are on `axis`."""
    if A.ndim != B.ndim or as_axis(axis, A.ndim) == A.ndim - 1:
        raise ArgumentError("A and B need equally many axes, and `axis` cannot be the last")
    a, b = (move_axis(x, axis, -2) for x in promoted(A, B))
    product = _scaled_product(_matrices(a, transpose_a), _matrices(b, transpose_b), alpha)
    return move_axis(product, -2, axis)


@_routine()
def gemm(
    A: Array,
    B: Array,
    C: Array,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
    axis: int = -2,
) -> Array:
    """`alpha * A @ B + beta * C`; see `gemm2`."""
    product = gemm2(widened(A), widened(B), transpose_a, transpose_b, alpha, axis)
    product, offset = promoted(product, C)
    if offset.actual_shape != product.actual_shape:
        raise ArgumentError(f"C must have the shape of the product, {product.actual_shape}")
    total = product + _scaled(offset, beta)
    return astype(total, FLOAT16) if result_type(A, B, C) == FLOAT16 else total


@_routine()
def syrk(A: Array, transpose: bool = False, alpha: float = 1.0) -> Array:
    """`alpha * A @ A.T`, or with `transpose`, `alpha * A.T @ A`."""
    return gemm2(A, A, transpose, not transpose, alpha)


@_routine()
def trmm(
    A: Array,
    B: Array,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
) -> Array:
    """`alpha * A @ B` for a triangular `A`, or with `rightside`, `alpha * B @ A`."""
    a = _triangle(A, lower, transpose)
    return gemm2(B, a, alpha=alpha) if rightside else gemm2(a, B, alpha=alpha)


@_routine()
def trsm(
    A: Array,
    B: Array,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
) -> Array:
    """The `X` of `A @ X = alpha * B` for a triangular `A`, or with `rightside`, of `X @ A`."""
    a = _matrices(_triangle(A, lower, transpose), rightside)
    return _scaled(_matrices(linalg.solve(a, _matrices(B, rightside)), rightside), alpha)


@_routine()
def potrf(A: Array, lower: bool = True) -> Array:
    """The Cholesky factor of a symmetric, positive definite matrix."""
    return linalg.cholesky(_symmetric(A), upper=not lower)


@_routine()
def potri(A: Array, lower: bool = True) -> Array:
    """The inverse of the matrix whose Cholesky factor is `A`."""
    return syrk(linalg.inv(_triangle(A, lower)), transpose=lower)


@_routine(outputs=lambda _arguments: 2)
def gelqf(A: Array) -> list[Array]:
    """Orthonormal rows `Q` and a lower triangle `L` such that `A = L @ Q`."""
    if _matrices(A).actual_shape[-2] > A.actual_shape[-1]:
        raise ArgumentError("a matrix cannot have more rows than columns")
    return [swap_axes(factor) for factor in linalg.qr(swap_axes(A))]


@_routine(outputs=lambda _arguments: 2)
def syevd(A: Array) -> list[Array]:
    """The eigenvectors of a symmetric matrix as rows, and its ascending eigenvalues.

    The element of each vector that is largest in size is positive.
    """
    values, columns = linalg.eigh(_symmetric(A))
    rows, last = swap_axes(columns), A.ndim - 1
    largest = expand_dims(reduce.argmax(absolute(rows), axis=last), last)
    return [where(take_along_axis(rows, largest, axis=last) < 0, -rows, rows), values]


@_routine()
def inverse(A: Array) -> Array:
    """The inverse of each matrix."""
    return linalg.inv(A)


@_routine()
def det(A: Array) -> Array:
    """The determinant of each matrix."""
    return never_0d(linalg.det(A))


@_routine(outputs=lambda _arguments: 2)
def slogdet(A: Array) -> list[Array]:
    """The sign of each determinant, and the logarithm of its absolute value."""
    return [never_0d(each) for each in linalg.slogdet(A)]


@_routine()
def extractdiag(A: Array, offset: int = 0) -> Array:
    """A diagonal of each matrix."""
    return diag(_matrices(A), offset, -2, -1)


@_routine()
def makediag(A: Array, offset: int = 0) -> Array:
    """For each vector along the last axis, a matrix with it on a diagonal."""
    return on_diagonal(A, offset)


def _triangle_positions(side: int, offset: int, lower: bool, beside: Array) -> Array:
    """Where a triangle is in a flattened matrix. An `offset` other than 0 says which one it is."""
    rows, columns = numpy.tril_indices(side, -abs(offset))
    if offset > 0 or (offset == 0 and not lower):
        rows, columns = columns, rows
    return from_host(rows * side + columns, device=beside.buffer.device)


@_routine()
def extracttrian(A: Array, offset: int = 0, lower: bool = True) -> Array:
    """The triangle of each matrix that ends at a diagonal, as a vector.

    A lower one is read by rows, and an upper one by columns.
    """
    linalg.check_square(A)
    if abs(offset) >= (side := int(A.shape[-1])):
        raise ArgumentError(f"a matrix of side {side} has no diagonal {offset}")
    flat = reshape(A, shape=(*A.shape[:-2], side * side))
    return take(flat, _triangle_positions(side, offset, lower, A), axis=A.ndim - 2)


@_routine()
def maketrian(A: Array, offset: int = 0, lower: bool = True) -> Array:
    """The inverse of `extracttrian`, with zeros outside the triangle."""
    count = int(A.shape[as_axis(-1, A.ndim)])
    rows = math.isqrt(2 * count)
    if rows * (rows + 1) != 2 * count:
        raise ArgumentError(f"{count} elements do not make a triangle")
    side = rows + abs(offset)
    positions = _triangle_positions(side, offset, lower, A)
    flat = scatter_add(A, positions, axis=A.ndim - 1, length=side * side)
    return reshape(flat, shape=(*A.shape[:-1], side, side))


@_routine()
def sumlogdiag(A: Array) -> Array:
    """The sum of the logarithms on the diagonal of each matrix."""
    return never_0d(reduce.sum_(log(as_float(extractdiag(A))), axes=(A.ndim - 2,), keepdims=False))
