"""Handing raw data to NumPy and SciPy code, and taking its results back."""

from __future__ import annotations

import math
from typing import Any

import numpy

from opgraft._arrays.host import read_only
from opgraft._arrays.likes import Raw
from opgraft._core.buffer import Buffer
from opgraft._core.errors import KindError, UnsupportedError, describe
from opgraft._core.namespace import is_on_gpu, namespace_of
from opgraft._core.sparse import CSR, RowSparse, SparseData, offsets, widened
from opgraft._core.types import as_dtype


def lent(data: Any) -> Any:
    """A read-only NumPy array or SciPy matrix on the memory of `data`.

    CuPy has no read-only arrays, so its are copies.
    """
    if is_on_gpu(getattr(data, "values", data)):
        if isinstance(data, RowSparse):
            raise UnsupportedError(
                "a GPU kernel takes no row-sparse array; convert it with tostype()"
            )
        return (data.scipy if isinstance(data, CSR) else data).copy()
    if not isinstance(data, SparseData):
        return read_only(data)
    from scipy.sparse import csr_matrix

    rows = data.usable() if isinstance(data, CSR) else _as_csr(data.usable())
    # The constructor would copy the indices into int32.
    matrix = csr_matrix(data.shape, dtype=widened(rows.values[:0]).dtype)
    matrix.data, matrix.indices = lent(widened(rows.values)), lent(rows.indices)
    matrix.indptr, matrix.has_canonical_format = lent(rows.parts[2]), True
    return matrix


def _as_csr(data: SparseData) -> CSR:
    """A row-sparse matrix in the one format that SciPy has, on the same values."""
    if data.ndim != 2:
        raise UnsupportedError(
            f"SciPy has no matrix like {describe(data)}; convert it with tostype('default')"
        )
    (height, width), counts = data.shape, numpy.zeros(data.shape[0], "int64")
    counts[data.indices] = width
    columns = numpy.tile(numpy.arange(width), len(data.indices))
    values = data.values.reshape(math.prod(data.values.shape))
    return CSR((height, width), values, columns, offsets(counts))


def listed(result: object) -> list[Any]:
    """The arrays in a function's result. A list of plain numbers is one array."""
    if isinstance(result, list) and result and not any(hasattr(x, "shape") for x in result):
        return [result]
    return [] if result is None else list(result) if isinstance(result, tuple | list) else [result]


def taken(results: list[object]) -> list[Any]:
    """Raw data for each of `results`, which is emptied. None stays None.

    An array is copied only if the user's code could still change it.
    """
    buffers = [Buffer(_as_data(result)) for result in results]
    results.clear()
    return [
        each.data if each.data is None or each.is_sole_owner() else each.data.copy()
        for each in buffers
    ]


def _as_data(result: object) -> Raw | None:
    if result is None:
        return None
    if hasattr(result, "tocsr"):
        return CSR.from_scipy(result)
    if isinstance(result, numpy.ma.MaskedArray):
        raise KindError("an array has no mask; return the masked array's filled() or compressed()")
    data = namespace_of(result).asarray(result, order="C")
    if data.dtype.kind not in "biufc":
        raise KindError(f"it must return arrays of numbers, not {type(result).__name__}")
    return data.astype(as_dtype(data.dtype), copy=False)
