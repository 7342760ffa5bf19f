"""Making sparse arrays, converting them and taking them apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy

from opgraft._core.errors import ArgumentError, OutOfRangeError
from opgraft._core.namespace import namespace_of
from opgraft._core.op import ZERO, Call, Gradient, primitive
from opgraft._core.sparse import CSR, FORMATS, RowSparse, SparseData
from opgraft._core.storage import DENSE, any_storage, stype_of
from opgraft._core.types import DYNAMIC, FLOAT32, INT64, DType, Shape, Tensor, TensorType
from opgraft._ops.elementwise import detach, identity, overwrite, stop_gradient
from opgraft._ops.samples import csr, fixed, integers, real, row_sparse

for _op in identity, detach, stop_gradient, overwrite:
    _op.sparse = any_storage


def typed(shape: Shape, dtype: DType, stype: str) -> TensorType:
    """A type, if that storage can have that shape."""
    if stype != DENSE:
        format_of(stype).check_shape(shape)
    return TensorType(shape, dtype, stype)


def format_of(stype: str) -> Any:
    if stype not in FORMATS:
        raise ArgumentError(f"a storage type is 'default', 'csr' or 'row_sparse', not {stype!r}")
    return FORMATS[stype]


@primitive(infer=lambda *, shape, dtype, stype: typed(shape, dtype, stype), gpu_kernel=None)
def sparse_zeros(*, shape: Shape, dtype: DType, stype: str) -> Tensor:
    return format_of(stype).zeros(shape, dtype)


sparse_zeros.sample(shape=(3, 4), dtype=FLOAT32, stype="csr")
sparse_zeros.sample(shape=(3, 4, 2), dtype=FLOAT32, stype="row_sparse")


@primitive(infer=lambda x, *, stype: typed(x.shape, x.dtype, stype), sparse=any_storage)
def cast_storage(x: Tensor, *, stype: str) -> Tensor:
    if stype_of(x) == stype:
        return x
    if stype == DENSE:
        return x.dense()
    target = format_of(stype)
    if not isinstance(x, SparseData):
        return target.from_dense(namespace_of(x).asarray(x))
    target.check_shape(x.shape)
    return _rows_of(x) if isinstance(x, CSR) else _elements_of(x)


def _rows_of(x: CSR) -> RowSparse:
    rows = numpy.flatnonzero(numpy.diff(x.indptr))
    indptr = numpy.append(x.indptr[rows], len(x.values))
    values = CSR((len(rows), x.shape[1]), x.values, x.indices, indptr).dense()
    return RowSparse(x.shape, values, rows)


def _elements_of(x: SparseData) -> CSR:
    stored, columns = x.values.nonzero()
    keys = x.indices[stored] * x.shape[1] + columns
    return CSR.from_keys(x.shape, keys, x.values[stored, columns])


# A gradient is stored in whatever way it arises; only its final delivery converts it.
cast_storage.derive(lambda g, _out, _x, *, stype: g)
cast_storage.sample(real(3, 4), stype="csr")
cast_storage.sample(real(3, 4, 2), stype="row_sparse")


def _stored_shape(x: TensorType, count: Any = DYNAMIC) -> Shape:
    return (count,) if x.stype == "csr" else (count, *x.shape[1:])


@primitive(infer=lambda x: TensorType(_stored_shape(x), x.dtype), sparse=any_storage)
def stored_values(x: Tensor) -> Tensor:
    return x.values


stored_values.derive(lambda g, _out, x: with_values(x, g))


@primitive(sparse=any_storage)
def stored_indices(x: Tensor, *, part: str) -> Tensor:
    """The `part` named "indices" or "indptr", or the "rows" of a CSR matrix's values."""
    return getattr(x, part)


stored_indices.infer = lambda x, *, part: TensorType(
    (x.shape[0] + 1 if part == "indptr" else DYNAMIC,), INT64
)
stored_indices.derive(ZERO)


@primitive(infer=lambda x, values: x._replace(dtype=values.dtype), sparse=any_storage)
def with_values(x: Tensor, values: Tensor) -> Tensor:
    """An array that stores `values` at the places of `x`."""
    return x.holding(values)


with_values.derive(ZERO, lambda g, _out, x, _values: values_at(x, g))


@primitive(infer=lambda x, source: TensorType(_stored_shape(x), source.dtype), sparse=any_storage)
def values_at(x: Tensor, source: Tensor) -> Tensor:
    """The adjoint of `with_values`: what `source` holds at the places of `x`."""
    if isinstance(source, SparseData):
        source = cast_storage.kernel(source, stype=x.stype)
    return x.gather(source)


values_at.derive(ZERO, lambda g, _out, x, _source: with_values(x, g))


@primitive(infer=lambda values, *_indices, shape, stype: typed(shape, values.dtype, stype))
def from_parts(values: Tensor, *indices: Tensor, shape: Shape, stype: str) -> Tensor:
    """A sparse array from its values, its indices and, for CSR, its indptr."""
    return format_of(stype).from_parts(shape, values, *indices)


@primitive(sparse=any_storage)
def pick_parts(source: Tensor, *indices: Tensor, stype: str) -> Tensor:
    """The adjoint of `from_parts`: what `source` holds at the places that the indices give."""
    pattern = format_of(stype)(source.shape, None, *indices)
    if not isinstance(source, SparseData):
        return pattern.gather(source)
    return cast_storage.kernel(source, stype=stype).lookup(pattern.keys)


@pick_parts.infers
def _(source: TensorType, indices: TensorType, *_indptr: TensorType, stype: str) -> TensorType:
    return TensorType(_stored_shape(source._replace(stype=stype), *indices.shape), source.dtype)


class _OfValues(Gradient):
    """The gradient of an op that is linear in its first operand; the others are indices."""

    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        return position > 0


def _from_parts_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    indices = call.inputs[1:]
    return [pick_parts(grads[0], *indices, stype=call.attrs["stype"]), *[ZERO] * len(indices)]


def _pick_parts_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    source, *indices = call.inputs
    return [
        from_parts(grads[0], *indices, shape=source.shape, **call.attrs),
        *[ZERO] * len(indices),
    ]


from_parts.gradient = _OfValues(_from_parts_gradient)
pick_parts.gradient = _OfValues(_pick_parts_gradient)


@primitive()
def from_coordinates(values: Tensor, rows: Tensor, columns: Tensor, *, shape: Shape) -> Tensor:
    """A CSR matrix from elements in any order. Those at one place are added."""
    CSR.check_shape(shape)
    if values.ndim != 1 or not values.shape == rows.shape == columns.shape:
        raise ArgumentError("the data, the rows and the columns must be vectors of one length")
    return CSR.summing(shape, _keys(rows, columns, shape), values)


def _keys(rows: Tensor, columns: Tensor, shape: Shape) -> Tensor:
    for positions, length in (rows, shape[0]), (columns, shape[1]):
        if positions.size and not 0 <= positions.min() <= positions.max() < length:
            raise ArgumentError(f"a coordinate lies outside a matrix of shape {shape}")
    return rows * shape[1] + columns


@primitive(sparse=any_storage)
def pick_coordinates(source: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """The adjoint of `from_coordinates`."""
    if not isinstance(source, SparseData):
        return source[rows, columns]
    return cast_storage.kernel(source, stype="csr").lookup(_keys(rows, columns, source.shape))


from_coordinates.infer = lambda values, _rows, _columns, *, shape: typed(shape, values.dtype, "csr")
from_coordinates.derive(
    lambda g, _out, _values, rows, columns, *, shape: pick_coordinates(g, rows, columns), ZERO, ZERO
)
pick_coordinates.infer = lambda source, rows, _columns: TensorType(rows.shape, source.dtype)
pick_coordinates.derive(
    lambda g, _out, _source, rows, columns: from_coordinates(g, rows, columns, shape=_source.shape),
    ZERO,
    ZERO,
)

# A CSR matrix of shape (3, 4) with four elements, and two of its rows.
_COLUMNS, _INDPTR, _ROWS = fixed(1, 3, 0, 2), fixed(0, 2, 2, 4), fixed(0, 2)
for _x, _count in (csr(3, 4), (4,)), (row_sparse(3, 4), (2, 4)):
    stored_values.sample(_x)
    stored_indices.sample(_x, part="indices")
    with_values.sample(_x, real(*_count))
    values_at.sample(_x, real(3, 4))
from_parts.sample(real(4), _COLUMNS, _INDPTR, shape=(3, 4), stype="csr")
from_parts.sample(real(2, 4), _ROWS, shape=(3, 4), stype="row_sparse")
pick_parts.sample(real(3, 4), _COLUMNS, _INDPTR, stype="csr")
pick_parts.sample(real(3, 4), _ROWS, stype="row_sparse")
from_coordinates.sample(real(9), integers(9, high=3), integers(9, high=2), shape=(3, 4))
pick_coordinates.sample(real(3, 4), integers(9, high=3), integers(9, high=2))


@primitive(infer=lambda x, _rows: typed(x.shape, x.dtype, "row_sparse"), sparse=any_storage)
def retain(x: Tensor, rows: Tensor) -> Tensor:
    """A row-sparse array with only the given rows of `x`."""
    RowSparse.check_shape(x.shape)
    rows = numpy.unique(rows)
    if rows.size and not 0 <= rows[0] <= rows[-1] < x.shape[0]:
        raise OutOfRangeError(f"a row to retain is not in [0, {x.shape[0]})")
    if not isinstance(x, SparseData):
        return RowSparse(x.shape, x[rows], rows)
    # As in MXNet, every row that is asked for is stored, even one that `x` does not store.
    return RowSparse(x.shape, cast_storage.kernel(x, stype="row_sparse").lookup(rows), rows)


retain.derive(lambda g, _out, _x, rows: retain(g, rows), ZERO)
retain.sample(row_sparse(6, 2), integers(4))
retain.sample(real(6, 2), integers(4))
