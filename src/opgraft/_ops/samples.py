"""Descriptions of example operands, from which the operator tests draw arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy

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
