"""The functions and methods of `scipy.sparse`, by their names alone.

Each takes the `Call` and then SciPy's own arguments, and may return NotImplemented.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy
from scipy import sparse

from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array
from opgraft._core.op import Function
from opgraft._core.types import FLOAT32, FLOAT64, INT64, DType, map_leaves
from opgraft._core.write import write
from opgraft._graph.script import NUMBERS, plain
from opgraft._operators.scipy.matrices import Entries, Matrix, assembled, moved, picked
from opgraft._operators.scipy.table import is_empty, settled, settled_shape
from opgraft._ops.elementwise import absolute, astype, identity
from opgraft._ops.fourier import with_zeros
from opgraft._ops.gather import scatter_add
from opgraft._ops.index import ALL, getitem
from opgraft._ops.linalg.matrices import as_column, conj
from opgraft._ops.reduce import sum_
from opgraft._ops.scipy import sparse as ops
from opgraft._ops.shape import broadcast_to, concatenate, reshape, swap_axes

_MOST_DIAGONALS = 16  # Each is a few ops.


class Call(NamedTuple):
    function: Callable[..., Any]
    example: Callable[[], Any]  # Gives SciPy's result for the present values, or raises its error.

    def dtype(self) -> DType:
        return self.example().dtype


RULES: dict[str, Callable[..., Any]] = {}


def _rule(names: str) -> Callable[[Function], Function]:
    def define(function: Function) -> Function:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return define


def _fixed(options: Any) -> Any:
    """Indices, offsets and the like, for SciPy."""
    return map_leaves(lambda x: settled(x)[()] if type(x) is Array else plain(x), options)


def _is_scalar(x: object) -> bool:
    return x.ndim == 0 if type(x) is Array else isinstance(x, NUMBERS)


def _is_array_class(a: Matrix) -> bool:
    """The older classes multiply as matrices do, and give `numpy.matrix` for dense results."""
    return isinstance(a.parts, sparse.sparray)


# Products.


def _compressed(a: Matrix, *formats: str) -> Matrix:
    return a if a.format in formats else assembled(a.filled().tocsr(), *a.triples())


def _by_diagonals(a: Matrix, x: Array, is_transposed: bool) -> Array:
    """Shifted copies of `x`, which are fused into one loop."""
    (height, width), data, terms = a.shape, astype(a.data, x.dtype), []
    for number, offset in enumerate(_fixed(a.parts.offsets).tolist()):
        first, last = max(offset, 0), min(height + offset, width, int(data.shape[1]))
        if first < last:
            columns, rows = slice(first, last), slice(first - offset, last - offset)
            given, made = (rows, columns) if is_transposed else (columns, rows)
            line = getitem(data, key=(number, columns, *[None] * (x.ndim - 1)))
            part = line * getitem(x, key=(given, *[ALL] * (x.ndim - 1)))
            terms.append(with_zeros(part, 0, made.start, a.shape[is_transposed] - made.stop))
    return functools.reduce(operator.add, terms) if terms else NotImplemented


def _times_dense(a: Matrix, x: Array, is_transposed: bool = False) -> Array:
    shape = a.shape[::-1] if is_transposed else a.shape
    if x.ndim not in (1, 2) or x.shape[0] != shape[1] or is_empty(x, a.data):
        return NotImplemented
    x = astype(x, numpy.result_type(a.data.dtype, x.dtype))
    if x.dtype.kind not in "iufc" or x.dtype.char == "e":
        return NotImplemented
    if a.format == "dia" and a.data.shape[0] <= _MOST_DIAGONALS:
        return _by_diagonals(a, x, is_transposed)
    a = _compressed(a, "csr", "csc", "coo")
    format, pattern = (
        ops.transposed(a.format, a.pattern) if is_transposed else (a.format, a.pattern)
    )
    return ops.sparse_product(astype(a.data, x.dtype), x, *pattern, format=format, shape=shape)


def _times_sparse(a: Matrix, b: Matrix) -> Matrix:
    """Each entry of `a` meets all in the row of `b` that its column names."""
    template, dtype = a.filled() @ b.filled(), numpy.result_type(a.data.dtype, b.data.dtype)
    left, right = Entries.of(a.filled()), Entries.of(b.filled())
    order = right.rows.argsort(kind="stable")
    starts, stops = (
        right.rows.searchsorted(left.columns, side, order) for side in ("left", "right")
    )
    counts = stops - starts
    i = numpy.arange(len(counts)).repeat(counts)
    j = order[numpy.arange(len(i)) + (stops - counts.cumsum()).repeat(counts)]
    terms = picked(astype(a.data, dtype), left.slots[i]) * picked(
        astype(b.data, dtype), right.slots[j]
    )
    return assembled(template, left.rows[i], right.columns[j], terms)


@_rule("__matmul__")
def _matmul(_: Call, a: Matrix, other: Any) -> Matrix | Array:
    return (
        _times_sparse(a, other)
        if type(other) is Matrix
        else _times_dense(a, as_array(other, floats=FLOAT64))
    )


@_rule("__rmatmul__")
def _rmatmul(_: Call, a: Matrix, other: Any) -> Matrix | Array:
    if type(other) is Matrix:
        return _times_sparse(other, a)
    x = as_array(other, floats=FLOAT64)
    product = _times_dense(a, swap_axes(x) if x.ndim == 2 else x, is_transposed=True)
    return swap_axes(product) if product is not NotImplemented and x.ndim == 2 else product


@_rule("multiply")
def _multiply(call: Call, a: Matrix, other: Any) -> Matrix:
    if _is_scalar(other):
        return a.holding(astype(a.data, dtype := call.dtype()) * as_array(other, dtype))
    if type(other) is not Array or (example := call.example()).shape != a.shape:
        return NotImplemented
    shape = settled_shape(other)
    template = a.filled().multiply(numpy.ones(shape))
    rows, columns, values = a.triples()
    positions = numpy.arange(math.prod(shape)).reshape(shape)
    factors = picked(other, numpy.broadcast_to(positions, a.shape)[rows, columns])
    return assembled(
        template, rows, columns, astype(values, example.dtype) * astype(factors, example.dtype)
    )


@_rule("__mul__ __rmul__ dot")
def _mul(call: Call, a: Matrix, other: Any) -> Matrix | Array:
    name = call.function.__name__
    if _is_scalar(other) or (name != "dot" and _is_array_class(a)):
        return _multiply(call, a, other)
    return (_rmatmul if name == "__rmul__" else _matmul)(call, a, other)


@_rule("spsolve")
def _spsolve(
    _: Call, A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True
) -> Array:
    if type(A) is not Matrix or type(b) is Matrix or A.shape[0] != A.shape[1]:
        return NotImplemented
    a, b = _compressed(A, "csr", "csc"), as_array(b, floats=FLOAT64)
    if b.ndim not in (1, 2) or b.shape[0] != a.shape[0] or is_empty(b, a.data):
        return NotImplemented
    b = reshape(b, shape=b.shape[:1]) if b.shape[1:] == (1,) else b
    dtype = numpy.result_type(a.data.dtype, b.dtype, FLOAT32)
    factors = ops.shared_factors(a.shape[0], a.data.actual_shape[0], permc_spec)
    return ops.spsolve(
        astype(a.data, dtype), astype(b, dtype), *a.pattern, format=a.format, factors=factors
    )


# Arithmetic.


@_rule("__add__ __radd__ __sub__ __rsub__")
def _sum_of_two(call: Call, a: Matrix, other: Any) -> Matrix:
    name = call.function.__name__
    if type(other) is int and other == 0:  # What Python's `sum` starts from.
        return a.holding(-a.data if name == "__rsub__" else identity(a.data))
    if type(other) is not Matrix or name.startswith("__r") or (dtype := call.dtype()).kind == "b":
        return NotImplemented
    (*places, first), (*others, second) = a.triples(), other.triples()
    rows, columns = numpy.concatenate([places, others], axis=1)
    terms = astype(first, dtype), astype(second, dtype) * (-1 if name == "__sub__" else 1)
    template = a.filled() + other.filled()
    return assembled(template, rows, columns, concatenate(*terms, axis=0))


@_rule("__truediv__")
def _divide(call: Call, a: Matrix, other: Any) -> Matrix:
    if not _is_scalar(other):
        return NotImplemented
    return a.holding(astype(a.data, dtype := call.dtype()) / as_array(other, dtype))


@_rule("__imul__ __itruediv__")
def _scale_in_place(call: Call, a: Matrix, other: Any) -> Matrix:
    if not _is_scalar(other):
        return NotImplemented
    combine = operator.mul if call.function.__name__ == "__imul__" else operator.truediv
    dtype = numpy.result_type(call.dtype(), other.dtype if type(other) is Array else 0)
    write(a.data, astype(combine(astype(a.data, dtype), as_array(other, dtype)), a.data.dtype))
    return a


_rule("__neg__")(lambda _, a: a.holding(-a.data))
_rule("copy")(lambda _, a: a.holding(identity(a.data)))


@_rule("__abs__")
def _magnitudes(_: Call, a: Matrix) -> Matrix:
    return (a := a.without_repeats()).holding(absolute(a.data))


@_rule("conj conjugate")
def _conjugate(_: Call, a: Matrix, copy: bool = True) -> Matrix:
    return a.holding(identity(conj(a.data))) if copy or a.data.dtype.kind == "c" else a


@_rule("astype")
def _astype(
    call: Call, a: Matrix, dtype: object, casting: str = "unsafe", copy: bool = True
) -> Matrix:
    if (wanted := call.dtype()).kind not in "fc":
        return NotImplemented
    return a.holding(identity(astype(a.data, wanted))) if copy or wanted != a.data.dtype else a


# Dense results.

_rule("nnz size")(lambda _, a: a.filled().nnz)


@_rule("toarray todense")
def _toarray(call: Call, a: Matrix) -> Array:
    if call.function.__name__ == "todense" and not _is_array_class(a):
        return NotImplemented
    rows, columns, values = a.triples()
    places = as_array(rows * a.shape[1] + columns)
    return reshape(scatter_add(values, places, axis=0, length=math.prod(a.shape)), shape=a.shape)


@_rule("sum")
def _sum(call: Call, a: Matrix, axis: int | None = None) -> Array:
    dtype = call.dtype()
    if axis is not None and not (_is_array_class(a) and axis in (0, 1, -1, -2)):
        return NotImplemented
    is_down = axis in (0, -2)
    ones = broadcast_to(as_array(1, dtype), shape=(a.shape[not is_down],))
    sums = _times_dense(a, ones, is_down)
    return (
        sums
        if axis is not None or sums is NotImplemented
        else sum_(sums, axes=(0,), keepdims=False)
    )


# Moving the values.


@_rule("T transpose")
def _transpose(call: Call, a: Matrix) -> Matrix | Array:
    if a.format not in ("csr", "csc", "coo"):
        return _moving(call, a)
    turned, (_, pattern) = call.example(), ops.transposed(a.format, a.pattern)
    turned.data = a.data
    if a.format == "coo":
        turned.coords = tuple(pattern)
    else:
        turned.indices, turned.indptr = pattern
    return Matrix(turned)


@_rule(
    """__getitem__ diagonal reshape tril triu hstack vstack block_diag bmat block_array
    diags diags_array spdiags"""
)
def _moving(call: Call, values: Any, *args: Any, **kwargs: Any) -> Matrix | Array:
    example = call.example()
    if (
        isinstance(example, numpy.matrix)
        or not _can_hold(example)
        or example.dtype.kind not in "fc"
    ):
        return NotImplemented
    args, kwargs = _fixed((args, kwargs))
    kwargs = {name: float if name == "dtype" else value for name, value in kwargs.items()}
    return moved(lambda given: call.function(given, *args, **kwargs), values, example.dtype)


def _can_hold(example: Any) -> bool:
    return not sparse.issparse(example) or (
        example.ndim == 2 and example.format not in ("dok", "lil")
    )


@_rule("tocsr tocsc tocoo todia tobsr asformat")
def _convert(call: Call, a: Matrix, *args: Any, **kwargs: Any) -> Matrix | Array:
    name = call.function.__name__
    is_same = (
        args in ((), (None,), (a.format,))
        if name == "asformat"
        else not args and name == f"to{a.format}"
    )
    return a if is_same and not kwargs else _moving(call, a, *args, **kwargs)


@_rule(
    " ".join(f"{x}_{y}" for x in ("csr", "csc", "coo", "dia", "bsr") for y in ("array", "matrix"))
)
def _construct(
    call: Call,
    arg1: Any,
    shape: Any = None,
    dtype: object = None,
    copy: bool = False,
    **others: Any,
) -> Matrix | Array:
    example, cls = call.example(), call.function
    if example.dtype.kind not in "fc" or example.ndim != 2 or others:
        return NotImplemented
    if type(arg1) is not tuple:
        return moved(lambda given: cls(given, copy=copy), arg1, example.dtype)
    values, *pattern = arg1
    values, pattern = as_array(values, example.dtype), _fixed(pattern)
    if example.format in ("coo", "dia") or len(pattern) == 2:
        return moved(
            lambda given: cls((given, *pattern), example.shape, copy=copy), values, example.dtype
        )
    rows, columns = (numpy.asarray(x, INT64) for x in pattern[0])
    template = cls((numpy.ones(len(rows)), (rows, columns)), example.shape)
    return assembled(template, rows, columns, values)


@_rule("kron")
def _kron(call: Call, A: Any, B: Any, format: str | None = None) -> Matrix:
    if type(A) is not Matrix or type(B) is not Matrix or not _can_hold(example := call.example()):
        return NotImplemented
    (*first, left), (*second, right) = A.triples(), B.triples()
    rows, columns = (
        numpy.add.outer(x * n, y).ravel() for x, n, y in zip(first, B.shape, second, strict=True)
    )
    terms = as_column(astype(left, example.dtype)) * astype(right, example.dtype)
    template = sparse.kron(A.filled(), B.filled(), format)
    return assembled(template, rows, columns, reshape(terms, shape=rows.shape))


OF_ANY_FORMAT = (_matmul, _rmatmul, _mul, _spsolve)  # They do as well with one that is converted.
