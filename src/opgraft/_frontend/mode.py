"""MXNet's NumPy mode, which each thread sets for itself."""

from __future__ import annotations

import threading

from opgraft._core.errors import ArgumentError, UnsupportedError


class _Mode(threading.local):
    shape = False  # Classic operators may give 0-d results, and 0 is a real length.
    array = False  # Arrays that come from nowhere else, such as parameters, are `mx.np` ones.


mode = _Mode()


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Turn on NumPy mode in this thread: parameters and loaded arrays become `mx.np` arrays."""
    if array and not shape:
        raise ArgumentError("NumPy arrays need NumPy shapes, so array=True needs shape=True")
    if dtype:
        raise UnsupportedError("the default dtype is always float32; pass dtype='float64' instead")
    mode.shape, mode.array = bool(shape), bool(array)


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
