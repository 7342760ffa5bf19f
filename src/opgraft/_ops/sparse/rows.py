"""Ops whose gradients store the rows that MXNet's do, and so steer lazy updates alike."""

from __future__ import annotations

from opgraft._core.op import primitive
from opgraft._core.sparse import RowSparse
from opgraft._core.storage import DENSE, any_storage, stored_as, stype_of
from opgraft._core.types import Tensor, TensorType
from opgraft._ops.chain import over, times
from opgraft._ops.elementwise import divide, square
from opgraft._ops.reduce import Axes, reduced_shape, sum_
from opgraft._ops.samples import positive, real, row_sparse
from opgraft._ops.sparse.formats import from_parts, stored_indices, stored_values
from opgraft._ops.sparse.selection import take_rows


@primitive(infer=lambda x: x, sparse=any_storage)
def without_zero_rows(x: Tensor) -> Tensor:
    kept = RowSparse.from_dense(x.values)
    return RowSparse(x.shape, kept.values, x.indices[kept.indices])


without_zero_rows.derive(lambda g, _out, _x: g)
without_zero_rows.sample(row_sparse(6, 3))


@primitive(infer=lambda x: x, decompose=lambda x: x, elementwise=True, sparse=any_storage)
def pruning_gradient(x: Tensor) -> Tensor:
    """`x`, whose gradient stores no row of zeros, as if it had been dense on its way."""
    return x


pruning_gradient.derive(
    lambda g, _out, _x: without_zero_rows(g) if stype_of(g) == "row_sparse" else g
)
pruning_gradient.sample(row_sparse(6, 3))
pruning_gradient.sample(real(6, 3))


@primitive(sparse=any_storage)
def row_squares(x: Tensor, *, axes: Axes) -> Tensor:
    """The sums of squares within each row of a row-sparse array, with the `axes` kept."""
    totals = sum_(square(x.values), axes=axes, keepdims=True)
    return RowSparse(reduced_shape(x.shape, axes, True), totals, x.indices)


@row_squares.infers
def _(x: TensorType, *, axes: Axes) -> TensorType:
    return x._replace(shape=reduced_shape(x.shape, axes, True))


def _row_squares_rule(g: Tensor, _out: Tensor, x: Tensor, *, axes: Axes) -> Tensor:
    """A row-sparse `g` chooses the rows, so that the rest of a large `x` is not even read."""
    if stype_of(g) != "row_sparse":
        return times(2 * stored_as(g, DENSE), x)
    rows = stored_indices(g, part="indices")
    slopes = times(2 * stored_values(g), take_rows(x, rows))
    return from_parts(slopes, rows, shape=x.shape, stype="row_sparse")


row_squares.derive(_row_squares_rule)
row_squares.sample(row_sparse(6, 3), axes=(1,))


@primitive(infer=lambda x, _y, **_: x, sparse=any_storage)
def divide_rows(x: Tensor, y: Tensor, *, zero_wins: bool = False) -> Tensor:
    """The stored rows of `x` over those of a dense `y`, which may be zero in the other rows."""
    return x.holding((over if zero_wins else divide)(x.values, x.gather(y)))


def _chained(g: Tensor, y: Tensor) -> Tensor:
    if stype_of(g) == "row_sparse":
        return divide_rows(g, y, zero_wins=True)
    return over(stored_as(g, DENSE), y)


divide_rows.derive(
    lambda g, _out, _x, y, **_: _chained(g, y),
    lambda g, out, _x, y, **_: -_chained(times(stored_as(g, DENSE), out), y),
)
divide_rows.sample(row_sparse(6, 3), positive(6, 3))
