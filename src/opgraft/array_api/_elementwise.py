"""Elementwise functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from opgraft import numpy as np
from opgraft._interface.arrays import ndarray
from opgraft.array_api._operands import Operand, floating, promoted

__all__ = ["clip", "sign"]


def _define(count: int, prepared: Callable[..., list[Any]], names: str) -> None:
    for name in names.split():
        globals()[name] = _function(name, count, prepared)
        __all__.append(name)


def _function(name: str, count: int, prepared: Callable[..., list[Any]]) -> Callable[..., ndarray]:
    compute = getattr(np, name)

    def unary(x: ndarray, /) -> ndarray:
        return compute(*prepared(x))

    def binary(x1: Operand, x2: Operand, /) -> ndarray:
        return compute(*prepared(x1, x2))

    function: Callable[..., ndarray] = unary if count == 1 else binary
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`numpy.{name}` of each element."
    return function


_define(1, floating, "exp expm1 log log10 log1p log2 reciprocal sqrt")
_define(1, floating, "acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh")
_define(1, promoted, "abs conj imag negative positive real square")
_define(1, promoted, "ceil floor round trunc isfinite isinf isnan signbit")
_define(1, promoted, "bitwise_invert logical_not")
_define(2, floating, "atan2 copysign divide hypot logaddexp nextafter")
_define(2, promoted, "add floor_divide maximum minimum multiply pow remainder subtract")
_define(2, promoted, "equal greater greater_equal less less_equal not_equal")
_define(2, promoted, "bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor")
_define(2, promoted, "logical_and logical_or logical_xor")


def clip(x: ndarray, /, min: Operand | None = None, max: Operand | None = None) -> ndarray:
    """`x` limited to an interval, of which either end may be None. The dtype stays that of `x`."""
    return np.clip(x, min, max).astype(x.dtype, copy=False)


def sign(x: ndarray, /) -> ndarray:
    """`x / abs(x)`, or 0. So unlike NumPy it gives an infinite complex number no direction."""
    signs = np.sign(x)
    if signs.dtype.kind != "c":
        return signs
    return np.where(np.isfinite(x), signs, complex(math.nan, math.nan))
