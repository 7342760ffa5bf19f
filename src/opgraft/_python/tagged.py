"""A routine's numbers whose class only running it gives, as that of `max(0.0, x[i])`."""

from __future__ import annotations

from enum import Enum, auto
from typing import Any

import numpy

from opgraft._core.array import Array
from opgraft._ops.elementwise import astype, real_part
from opgraft._ops.index import getitem
from opgraft._python.lifted import Lifted, LiftedNumber, scalar

PYTHONS = (bool, int, float, complex)
# The widest first, so that most loops only ever lower a tag, which they can do in any order.
CLASSES = (*(numpy.dtype(code).type for code in "DFdfeqlQLiIhHbB?"), *PYTHONS[::-1])
tag_of = CLASSES.index


class Taker(Enum):
    """What gets a function's result."""

    CODE = auto()  # More of the user's, whose graph then holds for one class.
    ARITHMETIC = auto()  # A transformation, to which `float` is as good as NumPy's.
    CALLER = auto()  # That of `jit`, who gets each call's own class.


class Tagged(Lifted):
    """A value and then its tag, on their way out of a graph."""

    __slots__ = ()


def of_class(array: Array, cls: type) -> Any:
    if array.dtype.kind == "c" != numpy.dtype(cls).kind:
        array = real_part(array)
    return scalar(astype(array, numpy.dtype(cls)), LiftedNumber if cls in PYTHONS else Lifted)


def untagged(pair: Array) -> Any:
    return of_class(getitem(pair, key=(0,)), _class_in(pair.data))


def number_in(pair: numpy.ndarray) -> Any:
    cls, value = _class_in(pair), pair[0].item()
    return cls(value if issubclass(cls, complex | numpy.complexfloating) else value.real)


def _class_in(pair: Any) -> Any:
    return CLASSES[int(pair[1].real)]
