"""Decorators for code that needs NumPy's dispatch protocols. Every supported NumPy has both."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

__all__ = ["with_array_function_protocol", "with_array_ufunc_protocol"]

_Function = TypeVar("_Function", bound=Callable[..., object])


def with_array_function_protocol(func: _Function) -> _Function:
    """`func`, in which NumPy's functions take `mx.np` arrays, as they do everywhere."""
    return func


def with_array_ufunc_protocol(func: _Function) -> _Function:
    """`func`, in which NumPy's ufuncs take `mx.np` arrays, as they do everywhere."""
    return func
