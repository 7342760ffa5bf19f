"""SciPy's sparse matrices with arrays of ours for parts, and making new ones from them.

SciPy works out each new pattern, once, on matrices that hold ones or the positions of the values.
The values then follow by ops. So a graph that makes a matrix is tied to the patterns that it came
from, and a value stays stored even where it is zero.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy

from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array
from opgraft._core.types import FLOAT64, INT64, DType, Shape, map_leaves
from opgraft._operators.scipy.table import settled, settled_shape
from opgraft._ops.elementwise import astype, identity
from opgraft._ops.fourier import with_zeros
from opgraft._ops.gather import scatter_add, take
from opgraft._ops.shape import concatenate, reshape


class Entries(NamedTuple):
    """Where each stored value lies in a matrix, and which of the values it is."""

    rows: numpy.ndarray
    columns: numpy.ndarray
    slots: numpy.ndarray

    @staticmethod
    def of(matrix: Any) -> Entries:
        coo = _holding(matrix, _positions(matrix.data.shape, 1)).tocoo()
        return Entries(*(x.astype(INT64) for x in (coo.row, coo.col, coo.data - 1)))


def _positions(shape: Shape, first: int) -> numpy.ndarray:
    return numpy.arange(first, first + math.prod(shape), dtype=float).reshape(shape)


def _holding(matrix: Any, data: object) -> Any:
    clone = copy.copy(matrix)
    clone.data = data
    return clone


def _with_pattern(matrix: Any, data: object, change: Callable[[Array], object]) -> Any:
    def changed(x: object) -> object:
        return change(x) if type(x) is Array else x.copy() if type(x) is numpy.ndarray else x

    clone = _holding(matrix, None)
    vars(clone).update(map_leaves(changed, vars(clone)), data=data)
    return clone


class Matrix:
    """`parts` is one of SciPy's matrices, in which any array may be one of ours."""

    def __init__(self, parts: Any) -> None:
        self.parts, self.format, self.shape = parts, parts.format, parts.shape
        self.data = as_array(parts.data)

    @property
    def pattern(self) -> list[Array]:
        parts = self.parts
        return list(
            map(as_array, parts.coords if self.format == "coo" else (parts.indices, parts.indptr))
        )

    def holding(self, data: Array) -> Matrix:
        """Another matrix, with a copy of the pattern."""
        return Matrix(_with_pattern(self.parts, data, identity))

    def filled(self, first: int | None = None) -> Any:
        """SciPy's matrix of this pattern, holding ones, or positions from `first` on."""
        shape = settled_shape(self.data)
        data = numpy.ones(shape) if first is None else _positions(shape, first)
        return _with_pattern(self.parts, data, lambda x: settled(x).copy())

    def triples(self) -> tuple[numpy.ndarray, numpy.ndarray, Array]:
        """The row, the column and the value of each entry."""
        rows, columns, slots = Entries.of(self.filled())
        return rows, columns, picked(self.data, slots)

    def without_repeats(self) -> Matrix:
        template = self.filled()
        count = template.nnz
        if self.format != "dia":
            template.sum_duplicates()
        return self if template.nnz == count else assembled(template, *self.triples())


def picked(values: Array, positions: numpy.ndarray) -> Array:
    """The elements at flat positions."""
    flat = reshape(values, shape=(math.prod(settled_shape(values)),))
    is_all = numpy.array_equal(positions, numpy.arange(flat.shape[0]))
    return flat if is_all else take(flat, as_array(positions.astype(INT64)), axis=0)


def assembled(template: Any, rows: numpy.ndarray, columns: numpy.ndarray, terms: Array) -> Matrix:
    """The matrix with the pattern of `template`, in which each term is added at its place."""
    own, width = Entries.of(template), template.shape[1]
    keys = own.rows * width + own.columns
    order = keys.argsort(kind="stable")
    slots = own.slots[order[keys.searchsorted(rows * width + columns, sorter=order)]]
    data = scatter_add(terms, as_array(slots), axis=0, length=template.data.size)
    return Matrix(_holding(template, reshape(data, shape=template.data.shape)))


def moved(function: Callable[[Any], Any], values: Any, dtype: DType) -> Matrix | Array:
    """`function(values)`, which only moves the values of matrices, arrays and numbers."""
    sources: list[Array] = []
    numbered: list[numpy.ndarray] = []

    def positions(x: Any) -> Any:
        if x is None:
            return None
        first = 1 + sum(each.size for each in numbered)
        if type(x) is Matrix:
            sources.append((x := x.without_repeats()).data)
            numbered.append((matrix := x.filled(first)).data)
            return matrix
        sources.append(x if type(x) is Array else as_array(x, dtype))
        numbered.append(_positions(settled_shape(sources[-1]), first))
        return numbered[-1][()]

    result = function(map_leaves(positions, values))
    is_dense = isinstance(result, numpy.ndarray | numpy.generic)
    places = numpy.asarray(result if is_dense else result.data)
    if places.dtype != FLOAT64:  # It could not hold every position.
        return NotImplemented
    if _is_view(places, numbered[0]) and sources[0].dtype == dtype:
        data = sources[0]
    else:
        pairs = zip(sources, numbered, strict=True)
        flat = concatenate(*(reshape(astype(x, dtype), shape=(n.size,)) for x, n in pairs), axis=0)
        data = take(with_zeros(flat, 0, 1, 0), as_array(places.astype(INT64)), axis=0)
    return data if is_dense else Matrix(_holding(result, data))


def _is_view(one: numpy.ndarray, other: numpy.ndarray) -> bool:
    """Whether it is all of `other`, so that a write to either would show in both."""
    return numpy.may_share_memory(one, other) and numpy.array_equal(one, other)
