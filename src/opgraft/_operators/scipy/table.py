"""The operators for SciPy's functions of whole arrays, and what they are written with.

An operator has the names of SciPy's parameters. It returns NotImplemented, before it has done
anything, for a call that is unusual or wrong: SciPy itself then computes it or says what is wrong.
SciPy also checks the options in the first call, and decides the classes and dtypes of the results.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from opgraft._arrays.likes import DTypeLike
from opgraft._core.array import Array, from_host
from opgraft._core.op import Function
from opgraft._core.state import state
from opgraft._core.types import FLOAT32, DType
from opgraft._operators.table import Operator
from opgraft._ops.elementwise import astype, equal
from opgraft._ops.reduce import all_true

# The module of operators for each of SciPy's.
HOMES = {
    "scipy.fft": "fft",
    "scipy.linalg": "linalg",
    "scipy.ndimage": "ndimage",
    "scipy.signal": "signal",
    "scipy.spatial.distance": "distance",
}
FUNCTIONS: dict[str, Operator] = {}


def functions_of(package: str) -> Callable[..., Callable[[Function], Function]]:
    """A decorator that defines functions of `package`, by default under their own names."""

    def named(*names: str) -> Callable[[Function], Function]:
        def define(function: Function) -> Function:
            for name in names or [function.__name__]:
                FUNCTIONS[f"{package}.{name}"] = Operator(f"{package}.{name}", function)
            return function

        return define

    return named


def as_floats(*arrays: Array, at_least: DType = FLOAT32) -> list[Array]:
    """The arrays in the one dtype of floats that holds them all."""
    dtype = numpy.result_type(*(x.dtype for x in arrays), at_least)
    return [astype(x, dtype) for x in arrays]


def as_image(x: Array, output: DTypeLike) -> Array | None:
    """An image in the dtype to filter it in, unless it is empty or the result is to be integers."""
    wanted = numpy.dtype(x.dtype if output is None else output)
    if wanted.kind not in "fc" or is_empty(x) or not x.ndim:
        return None
    return as_floats(x, at_least=numpy.finfo(wanted).dtype)[0]


def is_empty(*arrays: Array) -> bool:
    return any(0 in x.actual_shape for x in arrays)


def settled_shape(x: Array) -> tuple[int, ...]:
    """Its lengths as numbers. A graph serves only the calls that have these."""
    return tuple(map(int, x.shape))


def settled(x: Array) -> numpy.ndarray:
    """Values that seldom change, such as a pattern. A graph serves only the calls with these."""
    values = x.data if type(x.data) is numpy.ndarray else x.data.dense()
    if state.tracer is not None and not state.tracer.knows(x):
        settled_shape(x)
        state.tracer.expect(all_true(equal(x, from_host(values.copy()))))
    return values


def settled_option(value: Any) -> Any:
    """An argument that may have come as an array, as NumPy's array or scalar if so."""
    return settled(value)[()] if type(value) is Array else value
