"""The names that NumPy had when MXNet's programs were written, and has dropped since."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def _asscalar(a: numpy.ndarray) -> Any:
    return a.item()


def _asfarray(a: ArrayLike, dtype: DTypeLike = float) -> numpy.ndarray:
    return numpy.asarray(a, dtype if numpy.issubdtype(dtype, numpy.inexact) else float)


def _in1d(ar1: ArrayLike, *args: Any, **kwargs: Any) -> numpy.ndarray:
    return numpy.isin(ar1, *args, **kwargs).ravel()


_ALIASES: dict[str, object] = {
    **{kind.__name__: kind for kind in (int, float, complex, object, str)},
    "unicode": str,
    "bool8": numpy.bool_,
    "float_": numpy.float64,
    "complex_": numpy.complex128,
    "int0": numpy.intp,
    "uint0": numpy.uintp,
    "string_": numpy.bytes_,
    "unicode_": numpy.str_,
    **dict.fromkeys(["Inf", "Infinity", "infty", "PINF"], math.inf),
    **dict.fromkeys(["NaN", "NAN"], math.nan),
    "NINF": -math.inf,
    "PZERO": 0.0,
    "NZERO": -0.0,
    "alltrue": numpy.all,
    "sometrue": numpy.any,
    "product": numpy.prod,
    "cumproduct": numpy.cumprod,
    "round_": numpy.round,
    "row_stack": numpy.vstack,
    "trapz": numpy.trapezoid,
    "mat": numpy.asmatrix,
    "asscalar": _asscalar,
    "asfarray": _asfarray,
    "in1d": _in1d,
    "math": math,
    "warnings": warnings,
    **{
        name: getattr(numpy.exceptions, name)
        for name in ("AxisError", "ComplexWarning", "RankWarning", "VisibleDeprecationWarning")
    },
}


def restore() -> None:
    """Put back each name that this NumPy lacks. Those that it has keep their meaning."""
    for name, value in _ALIASES.items():
        vars(numpy).setdefault(name, value)
