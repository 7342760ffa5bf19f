"""NumPy's diagonals, triangles and traces."""

from __future__ import annotations

from opgraft._arrays.likes import DTypeLike
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import INT64, as_axes
from opgraft._core.views import viewed
from opgraft._operators.numpy.creation import arange
from opgraft._operators.numpy.reductions import sum_
from opgraft._operators.numpy.shapes import concatenate, ravel
from opgraft._operators.numpy.viewing import viewing
from opgraft._operators.table import numeric
from opgraft._ops.create import zeros
from opgraft._ops.elementwise import equal, where
from opgraft._ops.index import slice_axis
from opgraft._ops.linalg import matrices
from opgraft._ops.shape import expand_dims, narrow, transpose


@viewing("linalg.diagonal", is_read_only=True)
def diagonal_of_matrices(x: Array, /, *, offset: int = 0) -> Array:
    """A diagonal of each matrix, `offset` places above the main one."""
    rows, columns = as_axes((-2, -1), x.ndim)
    if offset := int(offset):
        x = slice_axis(x, columns if offset > 0 else rows, slice(abs(offset), None))
    x = slice_axis(x, rows, slice(x.shape[columns]))
    return matrices.diagonal(narrow(x, axis=columns, start=0, length=x.shape[rows]))


@viewing(is_read_only=True)
def diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """A diagonal of the matrices that two axes make, as the last axis."""
    axes = as_axes((axis1, axis2), a.ndim)
    order = (*(axis for axis in range(a.ndim) if axis not in axes), *axes)
    a = a if list(order) == sorted(order) else transpose(a, axes=order)
    return diagonal_of_matrices(a, offset=offset)


@numeric(gives_views=True)
def diag(v: Array, k: int = 0) -> Array:
    """The `k`th diagonal of a matrix, or a matrix with a vector on it."""
    if v.ndim not in (1, 2):
        raise ArgumentError("expected a vector or a matrix")
    return diagflat(v, k) if v.ndim == 1 else viewed(diagonal, v, k).protected()


@numeric()
def diagflat(v: Array, k: int = 0) -> Array:
    """A matrix with the elements of `v` on its `k`th diagonal."""
    row = ravel(v)
    if k := int(k):
        margin = zeros((abs(k),), row)
        row = concatenate([margin, row] if k > 0 else [row, margin])
    return where(equal(_diagonal_numbers(row), k), row, zeros((), row))


def _diagonal_numbers(m: Array) -> Array:
    """Which diagonal each element is on. A vector stands for every row of a square matrix."""
    if m.ndim == 0:
        raise ArgumentError("a 0-d array has no diagonals")
    rows, columns = (arange(n, dtype=INT64) for n in (m.shape * 2)[-2:])
    return columns - expand_dims(rows, 1)


@numeric()
def tril(m: Array, k: int = 0) -> Array:
    """`m` with zeros above its `k`th diagonal."""
    return where(_diagonal_numbers(m) <= int(k), m, zeros((), m))


@numeric()
def triu(m: Array, k: int = 0) -> Array:
    """`m` with zeros below its `k`th diagonal."""
    return where(_diagonal_numbers(m) >= int(k), m, zeros((), m))


@numeric()
def trace(
    a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DTypeLike = None
) -> Array:
    """The sum along a diagonal of the matrices that two axes make."""
    return sum_(diagonal(a, offset, axis1, axis2), -1, dtype)


@numeric("linalg.trace")
def trace_of_matrices(x: Array, /, *, offset: int = 0, dtype: DTypeLike = None) -> Array:
    """The sum along a diagonal of each matrix."""
    return trace(x, offset, -2, -1, dtype)
