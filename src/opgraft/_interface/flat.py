"""`ndarray.flat`."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._arrays.handle import Flat
from opgraft._arrays.likes import ArrayLike, DTypeLike
from opgraft._arrays.promotion import as_size
from opgraft._core.errors import OutOfRangeError
from opgraft._interface.base_array import BaseArray
from opgraft._operators.lookup import function_at


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[flatiter, object], Any]:
    return lambda self, other: compare(self.copy(), other)


class flatiter(Flat):
    """The elements of an array in C order, to walk through, to read and to write."""

    __module__ = "opgraft.numpy"

    def __init__(self, base: BaseArray) -> None:
        self.base, self.index = base, 0

    @property
    def coords(self) -> tuple[int, ...]:
        """Where in the array the next element is."""
        return _coordinates(self.index, self.base.shape) if self.base.ndim else ()

    def copy(self) -> BaseArray:
        """The elements as a new vector."""
        return self.base.flatten()

    def __len__(self) -> int:
        return operator.index(self.base.size)

    def __iter__(self) -> flatiter:
        return self

    def __next__(self) -> BaseArray:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def __getitem__(self, key: object) -> BaseArray:
        array, place = self._place(key)
        return array[place]

    def __setitem__(self, key: object, value: ArrayLike) -> None:
        """Too few values are repeated, and too many cut short."""
        array, place = self._place(key)
        values, shape = _asarray(value, array.dtype), numpy.shape(place[0])
        if values.size:
            array[place] = values if values.ndim == 0 or not shape else _resize(values, shape)

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> numpy.ndarray:
        return self.copy().__array__(dtype, copy)

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def _place(self, key: Any) -> tuple[BaseArray, tuple[Any, ...]]:
        """An array on the same memory, and the key that selects those elements of it."""
        array = self.base if self.base.ndim else self.base[None]
        (key,), size = key if isinstance(key, tuple) else (key,), math.prod(array.shape)
        if key is Ellipsis or isinstance(key, slice):
            chosen = range(size)[slice(None) if key is Ellipsis else key]
            key = _arange(chosen.start, chosen.stop, chosen.step, "int64", array.device)
        elif not isinstance(key, int | numpy.integer):
            if hasattr(key, "__index__") and not hasattr(key, "dtype"):
                return array, _coordinates(as_size(key), array.shape)
            key = _asarray(numpy.asarray(key) if isinstance(key, list) else key)
            if key.dtype == bool and key.shape != (size,):
                raise OutOfRangeError(f"a mask of shape {key.shape} cannot select from {size}")
            key = key.nonzero()[0] if key.dtype == bool else key.astype("int64")
        return array, _coordinates(key, array.shape)


def _coordinates(position: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """Those of a position that is out of range are too."""
    inner = []
    for length in reversed(shape[1:]):
        position, coordinate = divmod(position, length or 1)
        inner.append(coordinate)
    return (position, *reversed(inner))


_arange, _asarray, _resize = map(function_at, ("np.arange", "np.asarray", "np.resize"))
