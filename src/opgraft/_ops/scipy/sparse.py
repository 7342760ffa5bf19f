"""Products and systems with one of SciPy's sparse matrices.

The matrix comes as its parts: the stored values, and a *pattern* of two index arrays. Those are
`indices` and `indptr` in the formats "csr" and "csc", and the rows and the columns in "coo".
"""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy
from scipy import sparse
from scipy.sparse import linalg

from opgraft._core.op import ZERO, Call, Gradient, Op
from opgraft._core.process.back_ends import back_ends
from opgraft._core.types import INT64, Shape, Tensor, TensorType
from opgraft._ops.chain import letting_zero_win
from opgraft._ops.elementwise import astype
from opgraft._ops.scipy.kernels import by_scipy
from opgraft._ops.shape import move_axis, reshape
from opgraft._ops.sparse.products import row_products_at

_TURNED = {"csr": "csc", "csc": "csr", "coo": "coo"}


def transposed(format: str, pattern: Sequence[Tensor]) -> tuple[str, Sequence[Tensor]]:
    """How the same values make the transpose."""
    return _TURNED[format], pattern[::-1] if format == "coo" else pattern


@functools.lru_cache(64)
def _blank(format: str, shape: Shape) -> Any:
    return getattr(sparse, f"{format}_array")(shape)


def _assembled(format: str, shape: Shape, data: Tensor, first: Tensor, second: Tensor) -> Any:
    """A constructor would check the parts again, which takes longer than a small product."""
    blank = _blank(format, shape)
    matrix = object.__new__(type(blank))
    parts = {"coords": (first, second)} if format == "coo" else {"indices": first, "indptr": second}
    vars(matrix).update(vars(blank), data=data, **parts)
    return matrix


@by_scipy(lambda _indptr, *, count: TensorType((count,), INT64))
def lines_of_values(indptr: Tensor, *, count: int) -> Tensor:
    """The row of each stored value of a "csr" matrix."""
    return numpy.arange(len(indptr) - 1).repeat(numpy.diff(indptr))


lines_of_values.derive(ZERO)


def _at_pattern(left: Tensor, right: Tensor, format: str, pattern: Sequence[Tensor]) -> Tensor:
    """The elements of `left @ right.T` that the pattern stores."""
    rows, columns = (astype(x, INT64) for x in pattern)
    if format != "coo":
        lines = lines_of_values(pattern[1], count=rows.shape[0])
        rows, columns = (lines, rows) if format == "csr" else (rows, lines)
    return row_products_at(left, right, rows, columns)


def _as_more_columns(op: Op, data: Tensor, x: Tensor, *pattern: Tensor, **how: Any) -> Tensor:
    """The rule for many examples, where they share the matrix."""
    if any(part.shape[0] != 1 for part in (data, *pattern)):
        return NotImplemented
    data, *parts = (reshape(part, shape=part.shape[1:]) for part in (data, *pattern))
    x = move_axis(x, 0, 1)
    out = op(data, reshape(x, shape=(x.shape[0], math.prod(x.shape[1:]))), *parts, **how)
    return move_axis(reshape(out, shape=(out.shape[0], *x.shape[1:])), 1, 0)


@letting_zero_win
def _times(data: Tensor, x: Tensor, *, pattern: Sequence[Tensor], format: str, shape: Shape) -> Any:
    return (_assembled(format, shape, data, *pattern) @ x).reshape(shape[0], *x.shape[1:])


def _product_type(_data: TensorType, x: TensorType, *_pattern: object, **how: Any) -> TensorType:
    return TensorType((how["shape"][0], *x.shape[1:]), x.dtype)


@by_scipy(_product_type, batch=_as_more_columns)
def sparse_product(data: Tensor, x: Tensor, *pattern: Tensor, **how: Any) -> Tensor:
    return _times(data, x, pattern=pattern, **how)


def _product_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    (g,), (data, x, *pattern), format = grads, call.inputs, call.attrs["format"]
    other, parts = transposed(format, pattern)
    how = {"format": other, "shape": call.attrs["shape"][::-1], "zero_wins": True}
    of_data = _at_pattern(g, x, format, pattern) if call.wanted[0] else None
    return [of_data, sparse_product(data, g, *parts, **how) if call.wanted[1] else None, ZERO, ZERO]


def _natively(*operands: TensorType, **how: Any) -> tuple[int, bytes] | None:
    is_supported = operands[0].dtype.kind == "f" and 0 not in operands[1].shape
    return back_ends.cpu().pattern_product(*operands, **how) if is_supported else None


sparse_product.entry = _natively
sparse_product.gradient = Gradient(_product_gradient)


class _Factored(NamedTuple):
    parts: Sequence[numpy.ndarray]
    factors: Any


class Factors:
    """The latest factorization of a "csc" matrix, which serves for as long as that is the same."""

    def __init__(self, ordering: str | None) -> None:
        self.ordering = ordering
        self._latest: _Factored | None = None

    def of(self, *parts: numpy.ndarray) -> Any:
        latest = self._latest
        if latest is None or not all(map(_are_same, parts, latest.parts)):
            factors = linalg.splu(_square("csc", parts), self.ordering)
            latest = self._latest = _Factored([part.copy() for part in parts], factors)
        return latest.factors


_in_use: weakref.WeakValueDictionary[object, Factors] = weakref.WeakValueDictionary()


def shared_factors(order: int, count: int, ordering: str | None) -> Factors:
    """The steps of a loop share one, so that it need not keep a factorization for each."""
    return _in_use.setdefault((order, count, ordering), Factors(ordering))


def _are_same(one: numpy.ndarray, other: numpy.ndarray) -> bool:
    return one.dtype == other.dtype and numpy.array_equal(one, other)


def _square(format: str, parts: Sequence[numpy.ndarray]) -> Any:
    """It has copies, since SciPy's solvers sort the parts in place."""
    return getattr(sparse, f"{format}_array")(tuple(parts), (len(parts[2]) - 1,) * 2, copy=True)


@by_scipy(lambda _data, b, *_pattern, **_how: b, batch=_as_more_columns)
def spsolve(data: Tensor, b: Tensor, *pattern: Tensor, format: str, factors: Factors) -> Tensor:
    try:
        return factors.of(data, *pattern).solve(b, "N" if format == "csc" else "T")
    except RuntimeError:  # It is singular, for which SciPy has a warning and NaNs.
        return linalg.spsolve(_square(format, (data, *pattern)), b).reshape(b.shape)


def _solution_gradient(grads: Sequence[Tensor], call: Call) -> list[Tensor]:
    (data, _, *pattern), (x,), format = call.inputs, call.outputs, call.attrs["format"]
    of_b = spsolve(data, grads[0], *pattern, format=_TURNED[format], factors=call.attrs["factors"])
    return [-_at_pattern(of_b, x, format, pattern) if call.wanted[0] else None, of_b, ZERO, ZERO]


spsolve.gradient = Gradient(_solution_gradient)
