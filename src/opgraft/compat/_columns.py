"""`float(loss.asnumpy())`. NumPy 2.4 refuses it, since a classic array always has an axis.

The type `numpy.ndarray` cannot be changed safely, so `asnumpy` gives a subclass. Code may test for
the exact type, so it does so only if the last axis has length 1: for a number, or for a column
whose rows are taken for numbers.
"""

from __future__ import annotations

import functools
from typing import Any, SupportsIndex

import numpy

from opgraft._interface.base_array import BaseArray


class Column(numpy.ndarray):
    """An array that converts to a number if it has just one. It prints and pickles as any other."""

    def __float__(self) -> float:
        return float(self._squeezed())

    def __int__(self) -> int:
        return int(self._squeezed())

    def __complex__(self) -> complex:
        return complex(self._squeezed())

    def _squeezed(self) -> numpy.ndarray:
        return numpy.asarray(self).squeeze()

    def __array_wrap__(self, array: Any, context: object = None, is_scalar: bool = False, /) -> Any:
        """The results of arithmetic are columns too, if they have that shape."""
        plain = numpy.asarray(array)
        return plain[()] if is_scalar else _convertible(plain)

    def __repr__(self) -> str:
        return repr(numpy.asarray(self))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return numpy.asarray(self).__reduce_ex__(protocol)


def _convertible(values: numpy.ndarray) -> numpy.ndarray:
    return values.view(Column) if values.shape[-1:] == (1,) else values


_plain_asnumpy = BaseArray.asnumpy


@functools.wraps(_plain_asnumpy)
def _asnumpy(self: BaseArray) -> numpy.ndarray:
    return _convertible(_plain_asnumpy(self))


def let_asnumpy_convert() -> None:
    BaseArray.asnumpy = _asnumpy  # type: ignore[method-assign]
