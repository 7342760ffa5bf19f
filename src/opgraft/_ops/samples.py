"""Descriptions of example operands, from which the operator tests draw arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy

from opgraft._core.op import BUILT_IN
from opgraft._core.sparse import CSR, RowSparse

Draw = Callable[[Any, Any], Any]  # From a random generator and a float dtype to an array.


def real(*shape: int, low: float = -2.0, high: float = 2.0) -> Draw:
    """Floats that are well apart, so that a finite difference crosses no tie."""

    def draw(generator: Any, dtype: Any) -> Any:
        size = math.prod(shape)
        cells = generator.permutation(size) + generator.uniform(0.2, 0.8, size)
        return (low + (high - low) * cells / max(size, 1)).reshape(shape).astype(dtype)

    return draw


def positive(*shape: int) -> Draw:
    return real(*shape, low=0.5, high=3.0)


def unit(*shape: int) -> Draw:
    return real(*shape, low=-0.9, high=0.9)


def complexes(*shape: int) -> Draw:
    part = real(*shape)
    return lambda generator, dtype: part(generator, dtype) + 1j * part(generator, dtype)


def integers(*shape: int, low: int = 0, high: int = 6, dtype: str = "int64") -> Draw:
    return lambda generator, _dtype: generator.integers(low, high, shape).astype(dtype)


def mask(*shape: int) -> Draw:
    return lambda generator, _dtype: numpy.asarray(generator.random(shape) < 0.5)


def fixed(*values: int) -> Draw:
    return lambda _generator, _dtype: numpy.array(values, "int64")


class Stored(NamedTuple):
    """A sparse operand. Its stored values are drawn, so that a difference moves only those."""

    pattern: Any

    def __call__(self, generator: Any, dtype: Any) -> Any:
        return real(*self.pattern.values.shape)(generator, dtype)

    def holding(self, values: Any) -> Any:
        """The operand, given the drawn values as any kind of tensor."""
        return BUILT_IN["with_values"](self.pattern, values)


def csr(height: int, width: int) -> Stored:
    """A matrix that stores every third element."""
    keys = numpy.arange(1, height * width, 3)
    return Stored(CSR.from_keys((height, width), keys, numpy.zeros(len(keys))))


def row_sparse(*shape: int) -> Stored:
    """An array that stores every second row."""
    rows = numpy.arange(0, shape[0], 2)
    return Stored(RowSparse(shape, numpy.zeros((len(rows), *shape[1:])), rows))


def matrices(*shape: int, entries: Callable[..., Draw] = real) -> Draw:
    """Well conditioned matrices, whose eigenvalues and singular values lie far apart."""
    diagonal = numpy.eye(shape[-2], shape[-1]) * 2 * numpy.arange(1, shape[-1] + 1)
    noise = entries(*shape)
    return lambda generator, dtype: diagonal.astype(dtype) + noise(generator, dtype) / 8
