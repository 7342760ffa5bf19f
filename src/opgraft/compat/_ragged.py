"""`numpy.save` of a list of arrays of several lengths, which NumPy took as objects before 1.24.

`numpy.array` stays as it is, since today's libraries count on it to refuse such a list.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy


def _storable(value: object) -> object:
    if not isinstance(value, list | tuple):
        return value
    try:
        return numpy.asanyarray(value)
    except ValueError:
        return numpy.array(value, object)


def _taking_ragged_lists(save: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(save)
    def lenient(file: object, *args: Any, **kwargs: Any) -> None:
        save(file, *map(_storable, args), **{key: _storable(x) for key, x in kwargs.items()})

    return lenient


@functools.cache
def let_numpy_save_them() -> None:
    for name in "save", "savez", "savez_compressed":
        setattr(numpy, name, _taking_ragged_lists(getattr(numpy, name)))
