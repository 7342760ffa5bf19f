"""MXNet's NumPy mode, which each thread sets for itself."""

from __future__ import annotations

import functools
import inspect
import threading
from contextlib import AbstractContextManager
from typing import Any

from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.op import Function
from opgraft._core.types import FLOAT32, FLOAT64, DType


class _Mode(threading.local):
    shape = False  # Classic operators may give 0-d results, and 0 is a real length.
    array = False  # Arrays that come from nowhere else, such as parameters, are `mx.np` ones.
    floats: DType = FLOAT32  # The default dtype of `mx.np`.
    is_numpys = False  # Dtypes meet as in NumPy, for code that was given NumPy's arrays.


mode = _Mode()


class numpys_rules:
    """A scope in which dtypes are chosen as NumPy does."""

    def __enter__(self) -> None:
        self._before = mode.floats, mode.is_numpys
        mode.floats, mode.is_numpys = FLOAT64, True

    def __exit__(self, *_exception: object) -> None:
        mode.floats, mode.is_numpys = self._before


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Turn on NumPy mode in this thread: parameters and loaded arrays become `mx.np` arrays.

    With `dtype`, the default dtype is float64.
    """
    if array and not shape:
        raise ArgumentError("NumPy arrays need NumPy shapes, so array=True needs shape=True")
    mode.shape, mode.array = bool(shape), bool(array)
    set_np_default_dtype(dtype)


def set_default_mode(is_numpy: bool) -> None:
    """Choose the mode of this thread, and of every thread that has not set its own."""
    _Mode.shape = _Mode.array = mode.shape = mode.array = is_numpy


def reset_np() -> None:
    """Turn off NumPy mode in this thread."""
    set_np(shape=False, array=False)


def is_np_shape() -> bool:
    return mode.shape


def is_np_array() -> bool:
    return mode.array


def is_np_default_dtype() -> bool:
    """Whether the default dtype is NumPy's float64."""
    return mode.floats is FLOAT64


def set_np_default_dtype(is_np_default_dtype: bool = True) -> bool:
    """Make float64 or float32 the default dtype in this thread, and say whether it was float64."""
    before, mode.floats = mode.floats, FLOAT64 if is_np_default_dtype else FLOAT32
    return before is FLOAT64


def set_np_shape(active: bool) -> bool:
    """Turn NumPy's shapes on or off in this thread, and say whether they were on."""
    if mode.array and not active:
        raise ArgumentError("NumPy arrays need NumPy shapes; turn both off with reset_np()")
    before, mode.shape = mode.shape, bool(active)
    return before


class _Scope:
    """Sets fields of the mode for the length of a `with` block, as often as it is entered."""

    def __init__(self, **fields: object) -> None:
        self._fields, self._outer = fields, list[dict[str, object]]()

    def __enter__(self) -> None:
        self._outer.append({name: getattr(mode, name) for name in self._fields})
        vars(mode).update(self._fields)

    def __exit__(self, *_exception: object) -> None:
        vars(mode).update(self._outer.pop())


def np_shape(active: bool = True) -> AbstractContextManager[None]:
    """A scope with NumPy's shapes on or off."""
    return _Scope(shape=bool(active))


def np_array(active: bool = True) -> AbstractContextManager[None]:
    """A scope in which parameters, loaded arrays and the like are `mx.np` arrays, or are not."""
    return _Scope(array=bool(active))


def np_default_dtype(active: bool = True) -> AbstractContextManager[None]:
    """A scope in which the default dtype is float64, or else float32."""
    return _Scope(floats=FLOAT64 if active else FLOAT32)


def _using(target: Any, **fields: object) -> Any:
    """A function that runs in a mode, or a class whose methods, inherited ones included, do."""
    if not callable(target):
        raise KindError(f"only a function or a class can be decorated, not {target!r}")
    if not isinstance(target, type):

        @functools.wraps(target)
        def function(*args: object, **kwargs: object) -> object:
            with _Scope(**fields):
                return target(*args, **kwargs)

        return function
    # A subclass's methods come later, and so win.
    members = {name: each for cls in target.__mro__[::-1] for name, each in vars(cls).items()}
    for name, member in members.items():
        is_special = name.startswith("__") and name not in ("__init__", "__call__")
        if is_special or (name not in vars(target) and name in _TOLD_BY_IDENTITY):
            continue
        if isinstance(member, staticmethod | classmethod):
            setattr(target, name, type(member)(_using(member.__func__, **fields)))
        elif inspect.isfunction(member):
            setattr(target, name, _using(member, **fields))
    if fields.get("array"):
        target._uses_np_array = True  # type: ignore[attr-defined]
    return target


# Which of these a class defines decides how it is run, so inherited ones must stay inherited.
_TOLD_BY_IDENTITY = ("forward", "hybrid_forward", "backward", "infer_shape", "infer_type")


def use_np_shape(func: Function) -> Function:
    """Run a function, or the methods of a class, with NumPy's shapes."""
    return _using(func, shape=True)


def use_np_array(func: Function) -> Function:
    """Run a function, or the methods of a class, with `mx.np` arrays."""
    return _using(func, array=True)


def use_np_default_dtype(func: Function) -> Function:
    """Run a function, or the methods of a class, with float64 as the default dtype."""
    return _using(func, floats=FLOAT64)


def use_np(func: Function) -> Function:
    """Run a function, or the methods of a class, in NumPy mode."""
    return _using(func, shape=True, array=True)
