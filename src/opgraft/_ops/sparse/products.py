"""Products with a sparse operand."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy

from opgraft._core.dim import may_equal
from opgraft._core.errors import ArgumentError
from opgraft._core.namespace import is_on_gpu, namespace_of
from opgraft._core.op import ZERO, Call, Gradient, Op, primitive
from opgraft._core.process.back_ends import back_ends
from opgraft._core.process.memory import require_room
from opgraft._core.sparse import CSR, RowSparse, widened
from opgraft._core.storage import DENSE, SparseKernel, any_storage, is_sparse, stored_as, stype_of
from opgraft._core.tape import only_reader
from opgraft._core.types import INT64, Tensor, TensorType
from opgraft._ops.chain import letting_zero_win, times
from opgraft._ops.gather import take
from opgraft._ops.linalg.products import as_matrix, chained, linear, matmul
from opgraft._ops.reduce import sum_
from opgraft._ops.samples import csr, integers, real, row_sparse
from opgraft._ops.shape import swap_axes
from opgraft._ops.sparse.formats import from_coordinates, from_parts, stored_indices, with_values
from opgraft._ops.sparse.tier import is_native

# Their gradients read only the stored elements, and all elements might not fit in memory.
_OF_VALUES = from_parts, from_coordinates, with_values


def _times(matrix: Any, dense: Tensor) -> Tensor:
    """A SciPy matrix times the first axis of a NumPy array."""
    if not (matrix.nnz and dense.size):  # cuSPARSE takes no empty operand.
        return namespace_of(dense).zeros((matrix.shape[0], *dense.shape[1:]), dense.dtype)
    product = matrix @ widened(dense).reshape(len(dense), math.prod(dense.shape[1:]))
    return product.astype(dense.dtype, copy=False).reshape(len(product), *dense.shape[1:])


def _require_equal(left: Any, right: Any) -> None:
    if not may_equal(left, right):
        raise ArgumentError(
            f"the lengths to sum over differ, {left} and {right}; transpose or reshape an operand"
        )


@primitive(sparse=any_storage)
@letting_zero_win
def csr_dot(a: Tensor, b: Tensor) -> Tensor:
    """A CSR matrix times the first axis of `b`, whose gradient is row-sparse."""
    _require_equal(a.shape[1], b.shape[0])
    if not is_sparse(b):
        return back_ends.cpu().csr_dot(a, b) if is_native(b, a) else _times(a.scipy, b)
    columns, used = a.used_columns
    return _times(used.scipy.T, stored_as(b, "row_sparse").lookup(columns))


@csr_dot.infers
def _(a: TensorType, b: TensorType, **_how: bool) -> TensorType:
    _require_equal(a.shape[1], b.shape[0])
    return TensorType((a.shape[0], *b.shape[1:]), b.dtype)


@primitive(sparse=any_storage)
@letting_zero_win
def csr_transposed_dot(a: Tensor, b: Tensor) -> Tensor:
    """`a.T` times the first axis of `b`. It stores a row for each column that `a` uses."""
    _require_equal(a.shape[0], b.shape[0])
    columns, used = a.used_columns
    return RowSparse((a.shape[1], *b.shape[1:]), csr_dot(used, b), columns)


@csr_transposed_dot.infers
def _(a: TensorType, b: TensorType, **_how: bool) -> TensorType:
    _require_equal(a.shape[0], b.shape[0])
    return TensorType((a.shape[1], *b.shape[1:]), b.dtype, "row_sparse")


def _derive(op: Op, adjoint: Op, order: slice) -> None:
    """In the `order` given, the output gradient and `b` have the rows and the columns of `a`."""

    def pull(grads: Sequence[Tensor], call: Call) -> Sequence[Tensor]:
        (g,), (a, b), (wants_a, wants_b) = grads, call.inputs, call.wanted
        of_b, (x, y) = adjoint(a, g, zero_wins=True) if wants_b else None, (g, b)[order]
        if only_reader(wants_a) in _OF_VALUES and not (is_sparse(g) or is_sparse(b)):
            rows, columns = (stored_indices(a, part=part) for part in ("rows", "indices"))
            return with_values(a, row_products_at(x, y, rows, columns)), of_b
        return _row_products(x, y) if wants_a else None, of_b

    op.gradient = _OfProduct(pull)


class _OfProduct(Gradient):
    def saves(self, position: int, wanted: Sequence[Any]) -> bool:
        return position == 0 or (position == 1 and bool(wanted[0]))


def _row_products(x: Tensor, y: Tensor) -> Tensor:
    """The inner product of each row of `x` with each row of `y`."""
    return chained(as_matrix(x, 1), swap_axes(as_matrix(y, 1)))


def row_products_at(x: Tensor, y: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Some elements of `x @ y.T`, for the chain rule."""
    terms = times(take(x, rows, axis=0), take(y, columns, axis=0))
    return sum_(terms, axes=tuple(range(1, terms.ndim)), keepdims=False) if x.ndim > 1 else terms


_derive(csr_dot, csr_transposed_dot, slice(None))
_derive(csr_transposed_dot, csr_dot, slice(None, None, -1))
for _b in real(4, 3), real(4), real(4, 2, 3), row_sparse(4, 3):
    csr_dot.sample(csr(5, 4), _b)
    csr_transposed_dot.sample(csr(4, 5), _b)


@primitive(infer=lambda table, _s, _t, *, length: table._replace(shape=(length, *table.shape[1:])))
def sum_rows(table: Tensor, sources: Tensor, targets: Tensor, *, length: int) -> Tensor:
    """`length` rows of zeros, with row `sources[i]` of `table` added to row `targets[i]`."""
    ones = namespace_of(table).ones(len(sources), table.dtype)
    return _times(from_coordinates(ones, targets, sources, shape=(length, len(table))).scipy, table)


sum_rows.derive(
    lambda g, _out, _table, sources, targets, *, length: sum_rows(
        g, targets, sources, length=_table.shape[0]
    ),
    ZERO,
    ZERO,
)
sum_rows.sample(real(6, 3), integers(9), integers(9), length=7)


def _dense_times_csr(a: Tensor, b: Tensor) -> Tensor:
    _require_equal(a.shape[1], b.shape[0])
    return _times(b.scipy.T, a.T).T


def _dense_times_rows(a: Tensor, b: Tensor) -> Tensor:
    _require_equal(a.shape[1], b.shape[0])
    return matmul(a[:, b.indices], b.values)


def _rows_times_dense(a: Tensor, b: Tensor) -> Tensor:
    return RowSparse((a.shape[0], b.shape[1]), matmul(a.values, b), a.indices).dense()


def _csr_times_csr(a: Tensor, b: Tensor) -> Tensor:
    _require_equal(a.shape[1], b.shape[0])
    if not (len(a.values) and len(b.values)):
        return CSR.from_keys((a.shape[0], b.shape[1]), a.indices[:0], a.values[:0])
    left, right = a.scipy, b.scipy
    if not is_on_gpu(a.values):  # SciPy would count every term before it found no room.
        terms = numpy.diff(right.indptr)[left.indices].sum(dtype=INT64)
        fewest = int(terms // numpy.diff(left.indptr).max())
        require_room(TensorType((fewest,), a.dtype), "the stored values, at least")
    product = (left @ right).tocoo()
    keys = product.row.astype(INT64) * b.shape[1] + product.col
    return CSR.summing((a.shape[0], b.shape[1]), keys, product.data.astype(a.dtype, copy=False))


def _on_matrices(kernels: dict[tuple[str, str], SparseKernel]) -> Any:
    table = {key: each._replace(run=letting_zero_win(each.run)) for key, each in kernels.items()}
    return lambda a, b, **_: (
        table.get((stype_of(a), stype_of(b))) if a.ndim == b.ndim == 2 else None
    )


matmul.sparse = _on_matrices(
    {
        ("csr", DENSE): SparseKernel(csr_dot),
        ("csr", "row_sparse"): SparseKernel(csr_dot),
        (DENSE, "csr"): SparseKernel(_dense_times_csr),
        (DENSE, "row_sparse"): SparseKernel(_dense_times_rows),
        ("row_sparse", DENSE): SparseKernel(_rows_times_dense),
        ("csr", "csr"): SparseKernel(_csr_times_csr, "csr"),
    }
)
linear.sparse = _on_matrices(
    {
        ("csr", DENSE): SparseKernel(linear.kernel),
        (DENSE, "csr"): SparseKernel(lambda x, weight: csr_dot(weight, x.T).T),
        ("csr", "csr"): SparseKernel(linear.kernel, "csr"),
    }
)
for _a, _b in (csr(5, 4), real(4, 4)), (real(5, 4), csr(4, 4)), (csr(5, 4), csr(4, 4)):
    matmul.sample(_a, _b)
    linear.sample(_a, _b)
matmul.sample(real(3, 5), row_sparse(5, 4))
matmul.sample(row_sparse(5, 4), real(4, 3))
