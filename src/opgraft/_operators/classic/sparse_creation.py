"""The constructors of sparse arrays."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from opgraft._arrays.handle import wrap
from opgraft._arrays.likes import DTypeLike, ShapeLike
from opgraft._arrays.promotion import as_array, as_shape, is_scipy_sparse
from opgraft._core.array import Array, apply
from opgraft._core.device import Device, usable_device
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.op import Op
from opgraft._core.storage import is_sparse, stored_as
from opgraft._core.transfer import brought_to
from opgraft._core.types import FLOAT32, INT64, Shape, as_dtype
from opgraft._operators.classic.sparse import stored_zeros
from opgraft._operators.numpy.creation import copied, dtype_or
from opgraft._ops.sparse.formats import from_coordinates, from_parts


def csr_matrix(
    arg1: Any,
    shape: ShapeLike | None = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
) -> Any:
    """A CSR matrix, from any of these:

    - `(data, indices, indptr)`
    - `(data, (rows, columns))`, where elements at the same place are added
    - a dense array, a sparse one or a SciPy matrix
    - a shape `(M, N)`, for zeros

    The dtype is that of the data, or float32 for lists. Without `shape` it is as small as can be.
    """
    device = ctx or device
    if not isinstance(arg1, tuple):
        return _converted(arg1, "csr", shape, dtype, device)
    if _is_shape(arg1):
        return zeros("csr", _agreed(arg1, shape), device, dtype)
    if len(arg1) == 3:
        values, indices, indptr = _values(arg1[0], dtype), *map(_indices, arg1[1:])
        shape = (indptr.shape[0] - 1, _extent(indices)) if shape is None else shape
        return _made(from_parts, [values, indices, indptr], shape, device, stype="csr")
    if len(arg1) == 2 and isinstance(arg1[1], Collection) and len(arg1[1]) == 2:
        values, rows, columns = _values(arg1[0], dtype), *map(_indices, arg1[1])
        shape = (_extent(rows), _extent(columns)) if shape is None else shape
        return _made(from_coordinates, [values, rows, columns], shape, device)
    raise ArgumentError(
        "csr_matrix takes (data, indices, indptr), (data, (rows, columns)), an array or a shape"
    )


def row_sparse_array(
    arg1: Any,
    shape: ShapeLike | None = None,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
) -> Any:
    """A row-sparse array, from `(data, indices)`, from another array or, for zeros, from a shape.

    The dtype is that of the data, or float32 for lists. Without `shape` it is as small as can be.
    """
    device = ctx or device
    if not isinstance(arg1, tuple):
        return _converted(arg1, "row_sparse", shape, dtype, device)
    if _is_shape(arg1):
        return zeros("row_sparse", _agreed(arg1, shape), device, dtype)
    if len(arg1) != 2:
        raise ArgumentError("row_sparse_array takes (data, indices), an array or a shape")
    values, indices = _values(arg1[0], dtype), _indices(arg1[1])
    shape = (_extent(indices), *values.shape[1:]) if shape is None else shape
    return _made(from_parts, [values, indices], shape, device, stype="row_sparse")


def array(
    source_array: object,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
) -> Any:
    """A copy of a sparse array or of a SciPy matrix, which becomes CSR."""
    if not is_sparse(source_array) and not is_scipy_sparse(source_array):
        raise KindError(
            f"expected a sparse array, not {type(source_array).__name__}; convert a dense one with "
            "csr_matrix(), row_sparse_array() or tostype()"
        )
    return wrap(copied(_values(source_array, dtype), usable_device(ctx or device)))


def zeros(
    stype: str,
    shape: ShapeLike,
    ctx: Device | None = None,
    dtype: DTypeLike = None,
    *,
    device: Device | None = None,
) -> Any:
    """An array of zeros with the given storage type."""
    return wrap(stored_zeros(stype, as_shape(shape), dtype_or(dtype), usable_device(ctx or device)))


def _converted(
    source: object, stype: str, shape: ShapeLike | None, dtype: DTypeLike, device: Device | None
) -> Any:
    values = _values(source, dtype)
    _agreed(values.actual_shape, shape)
    return wrap(copied(stored_as(values, stype), usable_device(device)))


def _made(op: Op, parts: list[Array], shape: ShapeLike, device: Device | None, **attrs: str) -> Any:
    device = usable_device(device)
    parts = [brought_to(part, device) for part in parts]
    return wrap(apply(op, parts, {"shape": as_shape(shape), **attrs}, device))


def _is_shape(given: tuple[object, ...]) -> bool:
    return all(hasattr(n, "__index__") and not getattr(n, "ndim", 0) for n in given)


def _agreed(actual: Shape, given: ShapeLike | None) -> Shape:
    if given is not None and as_shape(given) != as_shape(actual):
        raise ArgumentError(f"the shape is given as {given}, but the array's is {actual}")
    return actual


def _values(source: object, dtype: DTypeLike) -> Array:
    if dtype is None:
        return as_array(source, None if hasattr(source, "dtype") else FLOAT32)
    return as_array(source, as_dtype(dtype))


def _indices(source: object) -> Array:
    indices = as_array(source, INT64)
    if indices.ndim != 1:
        raise ArgumentError(f"indices must be a vector, not of shape {indices.actual_shape}")
    return indices


def _extent(indices: Array) -> int:
    """The shortest axis that the indices fit."""
    positions = indices.dense("a sparse constructor that is given no shape")
    if positions.size == 0:
        raise ArgumentError("the shape of an array that stores nothing must be given")
    return max(int(positions.max()) + 1, 0)
