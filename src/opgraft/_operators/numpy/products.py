"""NumPy's products, as matrix products."""

from __future__ import annotations

from collections.abc import Sequence

from opgraft._arrays.likes import DTypeLike, ShapeLike
from opgraft._arrays.promotion import promoted
from opgraft._core.array import Array
from opgraft._core.dim import may_equal
from opgraft._core.errors import ArgumentError
from opgraft._core.types import as_axes
from opgraft._operators.numpy.core_axes import CoreAxes, generalized
from opgraft._operators.numpy.shapes import ravel
from opgraft._operators.table import numeric
from opgraft._ops.linalg import products
from opgraft._ops.shape import expand_dims, reshape, transpose


@numeric("matmul", "linalg.matmul")
def matmul(
    x1: Array, x2: Array, /, *, axes: CoreAxes | None = None, dtype: DTypeLike = None
) -> Array:
    """The matrix product. Stacks of matrices broadcast, and a vector counts as a row or column.

    `axes` says where the matrices are in each operand and in the result.
    """
    if axes is not None or dtype is not None:
        left, right = min(x1.ndim, 2), min(x2.ndim, 2)
        return generalized(matmul, (x1, x2), (left, right, left + right - 2), axes, dtype)
    if x1.ndim == 0 or x2.ndim == 0:
        raise ArgumentError("a scalar has no matrix product; multiply with * instead")
    if x2.ndim <= 2:
        return dot(x1, x2)
    a, b = promoted(x1, x2)
    if a.ndim > 1:
        return products.matmul(a, b)
    product = products.matmul(expand_dims(a, 0), b)
    return reshape(product, shape=(*product.shape[:-2], product.shape[-1]))


@numeric()
def dot(a: Array, b: Array) -> Array:
    """The sum over the last axis of `a` and the last but one of `b`."""
    if a.ndim == 0 or b.ndim == 0:
        a, b = promoted(a, b)
        return a * b
    return tensordot(a, b, (-1, max(b.ndim - 2, 0)))


@numeric()
def tensordot(a: Array, b: Array, axes: int | Sequence[ShapeLike] = 2) -> Array:
    """The sum of products over pairs of axes: the given ones, or that many last and first."""
    pairs = axes if isinstance(axes, Sequence) else (range(-axes, 0), range(axes))
    left, right = as_axes(pairs[0], a.ndim), as_axes(pairs[1], b.ndim)
    lengths = [a.actual_shape[i] for i in left], [b.actual_shape[i] for i in right]
    if len(left) != len(right) or not all(map(may_equal, *lengths)):
        raise ArgumentError(
            f"the lengths to sum over differ, {lengths[0]} and {lengths[1]}; transpose or reshape "
            "an operand"
        )
    a, b = promoted(a, b)
    rows = [i for i in range(a.ndim) if i not in left]
    columns = [i for i in range(b.ndim) if i not in right]
    product = products.matmul(_matrix(a, rows, left), _matrix(b, right, columns))
    if len(rows) == len(columns) == 1:
        return product
    return reshape(product, shape=(*(a.shape[i] for i in rows), *(b.shape[i] for i in columns)))


def _matrix(x: Array, rows: Sequence[int], columns: Sequence[int]) -> Array:
    order = (*rows, *columns)
    return products.as_matrix(
        x if list(order) == sorted(order) else transpose(x, axes=order), len(rows)
    )


@numeric()
def inner(a: Array, b: Array, /) -> Array:
    """The sum of products over the last axes."""
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else dot(a, b)


@numeric()
def outer(a: Array, b: Array) -> Array:
    """The product of every element of `a` with every element of `b`."""
    a, b = promoted(ravel(a), ravel(b))
    return expand_dims(a, 1) * b
