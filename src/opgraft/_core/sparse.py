"""Raw sparse data. Like dense raw data it is immutable, except to a `Buffer` that alone holds it.

Both formats are a sorted set of distinct integer keys and a value for each. A CSR matrix's key is
the flat position of an element; a row-sparse array's is the number of a row. Indices are int64.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy

from opgraft._core.buffer import Buffer
from opgraft._core.errors import ArgumentError, describe
from opgraft._core.namespace import is_on_gpu, namespace_of
from opgraft._core.op import Op, Operand
from opgraft._core.process.back_ends import back_ends
from opgraft._core.process.locks import cached_property
from opgraft._core.process.memory import require_room_for_dense
from opgraft._core.storage import run_sparse
from opgraft._core.types import FLOAT16, FLOAT32, INT64, Attrs, DType, Shape, Tensor

Part = Any  # A NumPy array or, inside `DeviceData`, a CuPy array.


class Fault(NamedTuple):
    """What was wrong with the parts that an array was built from.

    MXNet builds such an array and leaves the complaint to `check_format`. Indices that were only
    out of order or repeated have been sorted and summed; any other fault makes it unusable.
    """

    reason: str
    is_repaired: bool = False


class SparseData(Operand):
    """What the formats share. A constructor trusts its arguments; `from_parts` checks them."""

    rank = 1
    stype: ClassVar[str]
    shape: Shape
    values: Part
    indices: Part
    fault: Fault | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def parts(self) -> tuple[Part, ...]:
        """The constructor's arguments after the shape."""
        raise NotImplementedError

    @property
    def keys(self) -> Part:
        raise NotImplementedError

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts)

    @classmethod
    def from_keys(cls, shape: Shape, keys: Part, values: Part) -> Self:
        raise NotImplementedError

    @classmethod
    def from_dense(cls, dense: Part) -> Self:
        raise NotImplementedError

    @classmethod
    def zeros(cls, shape: Shape, dtype: DType) -> Self:
        raise NotImplementedError

    @classmethod
    def check_shape(cls, shape: Shape) -> None:
        raise NotImplementedError

    @classmethod
    def summing(cls, shape: Shape, keys: Part, values: Part) -> Self:
        """An array from keys in any order. The values of equal keys are added."""
        if not _ascends(keys):
            ordered, order = _sorted(keys)
            starts = _run_starts(ordered)
            keys, values = ordered[starts], _sum_runs(values, order, starts)
        return cls.from_keys(shape, keys, values)

    def holding(self, values: Part) -> Self:
        """An array with the same stored places and other values."""
        return type(self)(self.shape, values, *self.parts[1:])  # type: ignore[call-arg]

    def mapped(self, function: Callable[[Part], Part]) -> Self:
        """This array with each part converted."""
        return type(self)(self.shape, *map(function, self.parts))._with_fault(self.fault)  # type: ignore[call-arg]

    def union(self, other: Self) -> Self:
        """An array, of no particular values, that stores every place which either one does."""
        if self._has_places_of(other):
            return self
        keys = numpy.concatenate([self.keys, other.keys])
        keys.sort(kind="stable")  # It merges the two sorted runs in linear time.
        keys = keys[_run_starts(keys)]
        zero = namespace_of(keys).zeros((), self.dtype)
        nothing = numpy.broadcast_to(zero, (len(keys), *self.values.shape[1:]))
        return self.from_keys(self.shape, keys, nothing)

    def gather(self, other: Any) -> Part:
        """The values at this array's places of `other`: dense and broadcast, or of its format."""
        if not isinstance(other, SparseData):
            return self._gather_dense(numpy.broadcast_to(other, self.shape))
        return other.values if self._has_places_of(other) else other.lookup(self.keys)

    def lookup(self, keys: Part) -> Part:
        """The values under any keys, with zeros for those that are not stored."""
        if not len(self.values):
            return namespace_of(keys).zeros((*keys.shape, *self.values.shape[1:]), self.dtype)
        own = self.keys
        places = own[:-1].searchsorted(keys)  # Without the last, none is beyond the end.
        found, is_stored = self.values.take(places, axis=0), own.take(places) == keys
        if is_stored.all():
            return found
        is_stored = is_stored.reshape(keys.shape + (1,) * (self.values.ndim - 1))
        return numpy.where(is_stored, found, self.dtype.type())

    def dense(self) -> Part:
        require_room_for_dense(self.usable())
        dense = namespace_of(self.values).zeros(self.shape, self.dtype)
        self.slots(dense)[self.keys] = self.values
        return dense

    def slots(self, dense: Part) -> Part:
        """A view of a contiguous array of this shape, to be indexed by keys."""
        raise NotImplementedError

    def copy(self) -> Self:
        """Another object on the same arrays, which are copied only when they are to change."""
        return self.holding(self.values)._with_fault(self.fault)

    def usable(self) -> Self:
        """This array, if a kernel can trust its indices."""
        if self.fault is not None and not self.fault.is_repaired:
            self.check()
        return self

    def check(self) -> None:
        if self.fault is not None:
            raise ArgumentError(f"{describe(self)} is malformed: {self.fault.reason}")

    def apply(self, op: Op, operands: Sequence[Tensor], attrs: Attrs) -> Tensor:
        for operand in operands:
            if isinstance(operand, SparseData):
                operand.usable()
            elif isinstance(operand, Operand):  # It is abstract, and knows what to do about that.
                return operand.apply(op, operands, attrs)
        return run_sparse(op, operands, attrs)

    def _gather_dense(self, dense: Part) -> Part:
        raise NotImplementedError

    def _has_places_of(self, other: SparseData) -> bool:
        pairs = zip(self.parts[1:], other.parts[1:], strict=True)
        return all(ours is theirs or numpy.array_equal(ours, theirs) for ours, theirs in pairs)

    def _with_fault(self, fault: Fault | None) -> Self:
        self.fault = fault
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.shape, *self.parts), {"fault": self.fault}

    def __repr__(self) -> str:
        return f"<{describe(self)}, {len(self.values)} stored>"


class RowSparse(SparseData):
    """Row `indices[i]` is `values[i]`, and every other row is zero."""

    stype = "row_sparse"

    def __init__(self, shape: Shape, values: Part, indices: Part) -> None:
        self.shape, self.values, self.indices = shape, values, indices

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.values, self.indices

    @property
    def keys(self) -> Part:
        return self.indices

    @classmethod
    def check_shape(cls, shape: Shape) -> None:
        if not shape:
            raise ArgumentError("a row-sparse array needs at least one dimension")

    @classmethod
    def from_parts(cls, shape: Shape, values: Part, indices: Part) -> Self:
        cls.check_shape(shape)
        given = cls(shape, values, indices.astype(INT64, copy=False))
        if indices.ndim != 1 or values.shape != (len(indices), *shape[1:]):
            reason = (
                f"data of shape {values.shape} is not one row for each of {indices.size} indices"
            )
            return given._with_fault(Fault(reason))
        if not _within(given.indices, shape[0]):
            return given._with_fault(Fault(f"a row index is not in [0, {shape[0]})"))
        if _ascends(given.indices):
            return given
        fault = Fault("the row indices do not strictly ascend", is_repaired=True)
        return cls.summing(shape, given.indices, values)._with_fault(fault)

    @classmethod
    def from_keys(cls, shape: Shape, keys: Part, values: Part) -> Self:
        return cls(shape, values, keys)

    @classmethod
    def from_dense(cls, dense: Part) -> Self:
        cls.check_shape(dense.shape)
        rows = numpy.flatnonzero(dense.any(axis=tuple(range(1, dense.ndim))))
        return cls(dense.shape, dense[rows], rows)

    @classmethod
    def zeros(cls, shape: Shape, dtype: DType) -> Self:
        cls.check_shape(shape)
        return cls(shape, numpy.zeros((0, *shape[1:]), dtype), numpy.zeros(0, INT64))

    def lookup(self, keys: Part) -> Part:
        return self.values.take(keys, axis=0) if self._is_full else super().lookup(keys)

    def places(self, rows: Part) -> Part:
        """Where in `values` some stored rows are."""
        return rows if self._is_full else self.indices.searchsorted(rows)

    def make_room(self, rows: Part) -> None:
        """Prepare a buffer's own copy for a write: `values` gets `rows`, and no other owner."""
        self.fault = None
        if not self._is_full:
            rows = numpy.unique(rows)
            wider = self.union(RowSparse(self.shape, self.values[:0], rows))
            if len(wider.indices) > len(self.indices):
                self.values, self.indices = self.lookup(wider.indices), wider.indices
        holder, self.values = Buffer(self.values), None
        try:
            holder.writable()
        finally:
            self.values = holder.data

    @property
    def _is_full(self) -> bool:
        return bool(len(self.indices) == self.shape[0])

    def slots(self, dense: Part) -> Part:
        return dense

    def _gather_dense(self, dense: Part) -> Part:
        # `take` is quicker, but would first copy an array that is not contiguous.
        return dense.take(self.indices, axis=0) if dense.flags.c_contiguous else dense[self.indices]


class CSR(SparseData):
    """A matrix whose row `i` has `values[k]` in column `indices[k]`, for k in `indptr[i:i + 2]`."""

    stype = "csr"

    def __init__(self, shape: Shape, values: Part, indices: Part, indptr: Part) -> None:
        self.shape, self.values, self.indices, self.indptr = shape, values, indices, indptr

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.values, self.indices, self.indptr

    @property
    def rows(self) -> Part:
        """The row of each stored element."""
        rows = namespace_of(self.indptr).arange(self.shape[0], dtype=INT64)
        return rows.repeat(numpy.diff(self.indptr))

    @property
    def keys(self) -> Part:
        return self.rows * self.shape[1] + self.indices

    @classmethod
    def check_shape(cls, shape: Shape) -> None:
        if len(shape) != 2:
            raise ArgumentError(f"a CSR array has two dimensions, so its shape cannot be {shape}")
        if all(type(length) is int for length in shape) and math.prod(shape) >= 2**63:
            raise ArgumentError(f"a matrix of shape {shape} has too many elements to number")

    @classmethod
    def from_parts(cls, shape: Shape, values: Part, indices: Part, indptr: Part) -> Self:
        cls.check_shape(shape)
        given = cls(shape, values, *(each.astype(INT64, copy=False) for each in (indices, indptr)))
        if (reason := given._malformation()) is not None:
            return given._with_fault(Fault(reason))
        if _ascends(keys := given.keys):
            return given
        fault = Fault("the column indices of a row do not strictly ascend", is_repaired=True)
        return cls.summing(shape, keys, values)._with_fault(fault)

    def _malformation(self) -> str | None:
        (height, width), indptr = self.shape, self.indptr
        if self.values.ndim != 1 or self.values.shape != self.indices.shape:
            return "data and indices must be vectors of one length"
        if indptr.shape != (height + 1,):
            return f"indptr must be a vector of length {height + 1}, one more than the rows"
        if indptr[0] != 0 or indptr[-1] != len(self.values) or (indptr[1:] < indptr[:-1]).any():
            return f"indptr must go from 0 to {len(self.values)} and never fall"
        return None if _within(self.indices, width) else f"a column index is not in [0, {width})"

    @classmethod
    def from_keys(cls, shape: Shape, keys: Part, values: Part) -> Self:
        rows, columns = numpy.divmod(keys, max(shape[1], 1))
        return cls(shape, values, columns, offsets(numpy.bincount(rows, minlength=shape[0])))

    @classmethod
    def from_dense(cls, dense: Part) -> Self:
        cls.check_shape(dense.shape)
        flat = dense.reshape(-1)
        keys = numpy.flatnonzero(flat != 0)
        return cls.from_keys(dense.shape, keys, flat[keys])

    @classmethod
    def zeros(cls, shape: Shape, dtype: DType) -> Self:
        cls.check_shape(shape)
        indptr = numpy.zeros(shape[0] + 1, INT64)
        return cls(shape, numpy.zeros(0, dtype), numpy.zeros(0, INT64), indptr)

    @classmethod
    def from_scipy(cls, matrix: Any, dtype: DType | None = None) -> Self:
        """A copy of a SciPy matrix of any format."""
        cls.check_shape(matrix.shape)
        matrix = matrix.tocsr()
        count = int(matrix.indptr[-1])  # SciPy may keep spare room after the last element.
        values = namespace_of(matrix.data).array(matrix.data[:count], dtype)
        indices, indptr = matrix.indices[:count].astype(INT64), matrix.indptr.astype(INT64)
        shape = tuple(map(int, matrix.shape))
        return cls.from_parts(shape, values, indices, indptr).usable()._with_fault(None)

    @cached_property
    def scipy(self) -> Any:
        """A SciPy array on the same memory, which must not be changed. Halves become float32."""
        if is_on_gpu(self.values):
            return back_ends.gpu().csr_matrix(self)
        from scipy.sparse import csr_array

        values = widened(self.usable().values)
        return csr_array((values, self.indices, self.indptr), shape=self.shape)

    @cached_property
    def used_columns(self) -> tuple[Part, CSR]:
        """The columns that store anything, and a matrix that has just those for its rows."""
        ordered, order = _sorted(self.indices)
        starts = _run_starts(ordered)
        shape, indptr = (len(starts), self.shape[0]), numpy.append(starts, len(order))
        return ordered[starts], CSR(shape, self.values[order], self.rows[order], indptr)

    def slots(self, dense: Part) -> Part:
        return dense.reshape(-1)

    def _gather_dense(self, dense: Part) -> Part:
        return dense[self.rows, self.indices]


FORMATS: dict[str, type[CSR] | type[RowSparse]] = {"csr": CSR, "row_sparse": RowSparse}


def widened(values: Part) -> Part:
    """SciPy has no halves."""
    return values.astype(FLOAT32) if values.dtype == FLOAT16 else values


def offsets(counts: Part) -> Part:
    """Where each of several consecutive runs starts, and then where the last one ends."""
    result = namespace_of(counts).zeros(len(counts) + 1, INT64)
    numpy.cumsum(counts, out=result[1:])
    return result


def _sorted(keys: Part) -> tuple[Part, Part]:
    """The keys in order, and where each was. Equal ones keep their order."""
    bits = len(keys).bit_length()
    if bits and int(keys.max()).bit_length() + bits >= 64:
        order = keys.argsort(kind="stable")
        return keys[order], order
    # A plain sort is vectorised, and many times quicker than a stable `argsort`.
    packed = numpy.sort(keys << bits | namespace_of(keys).arange(len(keys)))
    return packed >> bits, packed & ((1 << bits) - 1)


def _run_starts(ordered: Part) -> Part:
    """The first position of each distinct value of a sorted vector."""
    is_first = namespace_of(ordered).ones(len(ordered), bool)
    numpy.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return numpy.flatnonzero(is_first)


def _sum_runs(values: Part, order: Part, starts: Part) -> Part:
    """The sums of the runs of `values[order]` that begin at `starts`."""
    if len(starts) == len(order):
        return values.take(order, axis=0)
    if values.ndim == 1 and not is_on_gpu(values):  # CuPy would subtract running totals.
        return numpy.add.reduceat(widened(values)[order], starts).astype(values.dtype, copy=False)
    # On rows, a product with a matrix of ones is many times quicker than `reduceat`.
    ones = namespace_of(values).ones(len(order), values.dtype)
    indptr = numpy.append(starts, len(order))
    adder = CSR((len(starts), len(values)), ones, order, indptr).scipy
    sums = adder @ widened(values).reshape(len(values), math.prod(values.shape[1:]))
    return sums.astype(values.dtype, copy=False).reshape(len(starts), *values.shape[1:])


def _ascends(keys: Part) -> bool:
    return bool((keys[1:] > keys[:-1]).all())


def _within(indices: Part, length: int) -> bool:
    return indices.size == 0 or bool(indices.min() >= 0 and indices.max() < length)
