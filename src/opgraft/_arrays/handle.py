"""The bases of the two kinds of thing that operators accept from users."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Self

from numpy import ndarray

from opgraft._arrays.mode import mode
from opgraft._core.array import Array, device_of
from opgraft._core.device import Device
from opgraft._core.errors import blame
from opgraft._core.state import changed
from opgraft._core.types import map_leaves

# The array class for (is it `mx.np`, storage type). Each class enters itself.
ARRAY_CLASSES: dict[tuple[bool, str], type[Handle]] = {}
# The symbol class, likewise.
SYMBOL_CLASSES: dict[bool, type[Symbolic]] = {}


class Handle:
    """A public array: one front end's view of a core `Array`."""

    __slots__ = ("__weakref__", "_array")
    _array: Array
    _is_numpy: ClassVar[bool] = False
    _is_lifted: ClassVar[bool] = False  # It stands for one of NumPy's arrays,
    _is_weak: ClassVar[bool] = False  # or for one of Python's numbers.

    @classmethod
    def _of(cls, array: Array) -> Self:
        handle = object.__new__(cls)
        handle._array = array
        return handle

    def _own(self) -> None:
        """Let views of this array name it as their `base`."""
        if self._is_numpy and self._array.base is None:
            self._array.owner = weakref.ref(self)


class Flat:
    """`ndarray.flat`, which operators take as the vector that it stands for."""

    def copy(self) -> Handle:
        raise NotImplementedError


class Symbolic:
    """A public symbol, as the table of operators needs to know it."""

    __slots__ = ()
    _is_numpy: ClassVar[bool] = False
    _is_lifted = _is_weak = False
    _values: Sequence[Any] | None  # The arrays that it carries while it is being evaluated.

    @staticmethod
    def _of_call(gate: Any, args: Sequence[Any], kwargs: dict[str, Any], is_numpy: bool) -> Any:
        """The symbol for a call that came to a `Gate`."""
        raise NotImplementedError


def wrap(array: Array, is_numpy: bool | None = None) -> Any:
    """`array` in its public class; NumPy mode decides which if `is_numpy` does not."""
    data = array.buffer.data
    stype = "default" if type(data) is ndarray else array.stype
    handle = object.__new__(ARRAY_CLASSES[mode.array if is_numpy is None else is_numpy, stype])
    handle._array = array
    return handle


def device_among(arguments: Iterable[Any]) -> Device:
    """`device_of` the arrays among a call's arguments, and in the lists among those."""
    items = (x for each in arguments for x in (each if type(each) in (list, tuple) else (each,)))
    arrays = (x._array if isinstance(x, Handle) else x for x in items)
    return device_of(x for x in arrays if type(x) is Array)


def wrap_all(tree: object, is_numpy: bool) -> Any:
    return map_leaves(lambda leaf: wrap(leaf, is_numpy) if type(leaf) is Array else leaf, tree)


def unwrap_all(tree: object) -> Any:
    return map_leaves(lambda leaf: leaf._array if isinstance(leaf, Handle) else leaf, tree)


def blame_call(error: Exception, operator: str, operands: Iterable[object]) -> Exception:
    """`blame` for public arrays. A trace must not take the message for a use of their shapes."""
    with changed(tracer=None):
        return blame(error, operator, operands)
