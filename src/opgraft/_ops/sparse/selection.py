"""Sparse kernels that select and rearrange, and the table lookup whose gradient is row-sparse."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy

from opgraft._core.namespace import is_on_gpu, namespace_of
from opgraft._core.op import ZERO, composite, primitive
from opgraft._core.sparse import CSR, RowSparse, offsets
from opgraft._core.storage import DENSE, SparseKernel, is_sparse, stype_of
from opgraft._core.types import INT64, Shape, Tensor, TensorType, type_of
from opgraft._ops.gather import take, wrap_positions
from opgraft._ops.index import ALL, ARRAY, Key, getitem, selected_shape, setitem, store_rows
from opgraft._ops.samples import csr, fixed, integers, real, row_sparse
from opgraft._ops.shape import concatenate, narrow, reshape, transpose


@composite()
def take_rows(table: Tensor, positions: Tensor) -> Tensor:
    """`take` along the first axis, with a row-sparse gradient."""
    return take(table, positions, axis=0)


@primitive()
def scatter_rows(updates: Tensor, positions: Tensor, *, length: int) -> Tensor:
    """The adjoint of `take_rows`."""
    rows, row_shape = wrap_positions(positions, length=length), updates.shape[positions.ndim :]
    values = updates.reshape(rows.size, *row_shape)
    return RowSparse.summing((length, *row_shape), rows.reshape(-1), values)


@scatter_rows.infers
def _(updates: TensorType, positions: TensorType, *, length: Any) -> TensorType:
    return TensorType((length, *updates.shape[positions.ndim :]), updates.dtype, "row_sparse")


take_rows.derive(
    lambda g, _out, _table, positions: scatter_rows(g, positions, length=_table.shape[0]), ZERO
)
scatter_rows.derive(lambda g, _out, _updates, positions, *, length: take_rows(g, positions), ZERO)
take_rows.sample(real(6, 3), integers(2, 4, low=-6))
take_rows.sample(row_sparse(6, 3), integers(5))
scatter_rows.sample(real(2, 4, 3), integers(2, 4, low=-6), length=6)
scatter_rows.sample(real(9), integers(9), length=6)


def _transposed(x: CSR) -> CSR:
    if is_on_gpu(x.values):
        return CSR.summing(x.shape[::-1], x.indices * x.shape[0] + x.rows, x.values)
    # SciPy's counting sort takes linear time. It moves positions, since it lacks some dtypes.
    moved = x.holding(numpy.arange(len(x.values))).scipy.tocsc()
    indices, indptr = (part.astype(INT64, copy=False) for part in (moved.indices, moved.indptr))
    return CSR(x.shape[::-1], x.values[moved.data], indices, indptr)


def _sparse_transpose(x: Tensor, *, axes: tuple[int, ...]) -> SparseKernel | None:
    if x.stype == "csr" and axes == (1, 0):
        return SparseKernel(lambda x, axes: _transposed(x), "csr")
    return None


def _sparse_reshape(x: Tensor, *, shape: Shape) -> SparseKernel | None:
    if shape == x.shape:
        return SparseKernel(lambda x, shape: x, x.stype)
    if x.stype == "row_sparse" and shape[:1] == x.shape[:1] and -1 not in shape:
        return SparseKernel(_with_row_shape, "row_sparse")
    return None


def _with_row_shape(x: RowSparse, *, shape: Shape) -> RowSparse:
    reshape.infer(type_of(x), shape=shape)  # type: ignore[misc]
    return RowSparse(shape, x.values.reshape(len(x.values), *shape[1:]), x.indices)


transpose.sparse, reshape.sparse = _sparse_transpose, _sparse_reshape
transpose.sample(csr(3, 5), axes=(1, 0))
reshape.sample(row_sparse(3, 4), shape=(3, 2, 2))


def _csr_rows(x: CSR, rows: Tensor) -> CSR:
    starts = x.indptr[rows]
    counts = x.indptr[rows + 1] - starts
    indptr = offsets(counts)
    places = namespace_of(rows).arange(int(indptr[-1])) + (starts - indptr[:-1]).repeat(counts)
    return CSR((len(rows), x.shape[1]), x.values[places], x.indices[places], indptr)


def _take(x: Tensor, positions: Tensor, *, axis: int = 0) -> Tensor:
    positions = wrap_positions(positions, length=x.shape[axis])
    if isinstance(x, RowSparse):
        return x.lookup(positions)
    return _transposed(_csr_rows(_transposed(x), positions)) if axis else _csr_rows(x, positions)


def _sparse_take(x: Tensor, positions: Tensor, *, axis: int = 0) -> SparseKernel | None:
    if is_sparse(positions):
        return None
    if x.stype == "csr":
        return SparseKernel(_take, "csr") if positions.ndim == 1 else None
    return SparseKernel(_take) if axis == 0 else None


take.sparse = take_rows.sparse = _sparse_take
take.sample(csr(6, 4), integers(5, low=-6), axis=0)
take.sample(csr(4, 6), integers(5), axis=1)


def _renumbered(indices: Tensor, chosen: range) -> tuple[Tensor, Tensor]:
    """Which indices are in a range, and where in it those are."""
    positions, misses = numpy.divmod(indices - chosen.start, chosen.step)
    is_kept = (misses == 0) & (positions >= 0) & (positions < len(chosen))
    return is_kept, positions[is_kept]


def _sliced(x: Tensor, *, key: Key) -> Tensor:
    shape, rows = selected_shape(x.shape, key), range(*key[0].indices(x.shape[0]))
    if isinstance(x, RowSparse):
        is_kept, kept = _renumbered(x.indices, rows)
        return RowSparse.summing(shape, kept, x.values[(is_kept, *key[1:])])
    if key[0] != ALL:
        x = _csr_rows(x, namespace_of(x.values).arange(rows.start, rows.stop, rows.step))
    if key[1] == ALL:
        return x
    is_kept, kept = _renumbered(x.indices, range(*key[1].indices(x.shape[1])))
    return CSR.summing(shape, x.rows[is_kept] * shape[1] + kept, x.values[is_kept])


def _indexed(x: Tensor, *, key: Key) -> Tensor:
    """With an integer in the key the result is dense, but only the selection is made so."""
    shape = selected_shape(x.shape, key)
    slices = [item if isinstance(item, slice) else slice(item, item + 1 or None) for item in key]
    return _sliced(x, key=tuple(slices)).dense().reshape(shape)


def _sparse_getitem(x: Tensor, *arrays: Tensor, key: Key) -> SparseKernel | None:
    if arrays or any(item is None for item in key):
        return None
    if all(isinstance(item, slice) for item in key):
        return SparseKernel(_sliced, x.stype)
    return SparseKernel(_indexed)


def _narrowed(x: Tensor, *, axis: int, start: int, length: int) -> Tensor:
    stretch = slice(start, start + length)
    return _sliced(x, key=tuple(stretch if each == axis else ALL for each in range(x.ndim)))


getitem.sparse = _sparse_getitem
narrow.sparse = lambda x, **_attrs: SparseKernel(_narrowed, x.stype)
for _x in csr(6, 5), row_sparse(6, 5):
    getitem.sample(_x, key=(slice(4, 0, -2), slice(1, None)))
    getitem.sample(_x, key=(-2, slice(None, None, -1)))
    narrow.sample(_x, axis=0, start=1, length=4)


def _set_rows(x: RowSparse, part: Tensor, rows: Tensor, *, key: Key) -> None:
    rows = wrap_positions(rows, length=x.shape[0])
    x.make_room(rows)
    store_rows(x.values, x.places(rows), part)


def _with_rows(x: RowSparse, part: Tensor, rows: Tensor, *, key: Key) -> RowSparse:
    if is_on_gpu(rows) and numpy.unique(rows % x.shape[0]).size < rows.size:
        return NotImplemented  # There, any of several writes to one row might win.
    x = x.copy()
    _set_rows(x, part, rows, key=key)
    return x


def _sparse_setitem(x: Tensor, *others: Tensor, key: Key) -> SparseKernel | None:
    is_whole_rows = key == (ARRAY, *[ALL] * (x.ndim - 1))
    if is_whole_rows and all(stype_of(each) == DENSE for each in others) and x.stype != "csr":
        return SparseKernel(_with_rows, "row_sparse", _set_rows)
    return None


setitem.sparse = _sparse_setitem
setitem.sample(row_sparse(6, 3), real(2, 3), fixed(3, -4), key=(ARRAY, ALL))


def _joined(*parts: Tensor, axis: int) -> Tensor:
    shape = concatenate.infer(*map(type_of, parts), axis=axis).shape  # type: ignore[misc]
    starts = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
    pairs = zip(parts, starts, strict=False)
    if axis == 1:
        keys = [part.rows * shape[1] + part.indices + start for part, start in pairs]
    else:
        keys_per_row = math.prod(shape[1:]) if isinstance(parts[0], CSR) else 1
        keys = [part.keys + start * keys_per_row for part, start in pairs]
    values = numpy.concatenate([part.values for part in parts])
    return parts[0].summing(shape, numpy.concatenate(keys), values)


def _sparse_concatenate(*parts: Tensor, axis: int) -> SparseKernel | None:
    stypes = {stype_of(part) for part in parts}
    is_possible = stypes == {"csr"} or (stypes == {"row_sparse"} and axis == 0)
    return SparseKernel(_joined, parts[0].stype) if is_possible else None


concatenate.sparse = _sparse_concatenate
concatenate.sample(csr(2, 4), csr(3, 4), axis=0)
concatenate.sample(csr(3, 2), csr(3, 4), axis=1)
concatenate.sample(row_sparse(3, 2), row_sparse(4, 2), axis=0)
