"""The names that NumPy had when MXNet's programs were written, and has dropped since."""

from __future__ import annotations

import functools
import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy

from opgraft._core.process import numpy_release
from opgraft.compat._ragged import let_numpy_save_them

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def _asscalar(a: numpy.ndarray) -> Any:
    return a.item()


def _asfarray(a: ArrayLike, dtype: DTypeLike = float) -> numpy.ndarray:
    return numpy.asarray(a, dtype if numpy.issubdtype(dtype, numpy.inexact) else float)


def _in1d(ar1: ArrayLike, *args: Any, **kwargs: Any) -> numpy.ndarray:
    return numpy.isin(ar1, *args, **kwargs).ravel()


def _msort(a: ArrayLike) -> numpy.ndarray:
    return numpy.sort(a, axis=0)


_from_text = numpy.fromstring


@functools.wraps(_from_text)
def _fromstring(
    string: str | bytes, dtype: Any = float, count: int = -1, sep: str = "", **options: Any
) -> numpy.ndarray:
    if sep:
        return _from_text(string, dtype, count, sep=sep, **options)
    raw = string.encode() if isinstance(string, str) else string
    return numpy.frombuffer(raw, dtype, count, **options).copy()


_ALIASES: dict[str, object] = {
    **{kind.__name__: kind for kind in (int, float, complex, object, str)},
    "unicode": str,
    "bool8": numpy.bool_,
    "float_": numpy.float64,
    "complex_": numpy.complex128,
    "cfloat": numpy.complex128,
    "singlecomplex": numpy.complex64,
    "longfloat": numpy.longdouble,
    **dict.fromkeys(["clongfloat", "longcomplex"], numpy.clongdouble),
    "object0": numpy.object_,
    "str0": numpy.str_,
    "bytes0": numpy.bytes_,
    "void0": numpy.void,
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
    "msort": _msort,
    "byte_bounds": numpy.lib.array_utils.byte_bounds,
    "sctypes": {
        "int": [numpy.int8, numpy.int16, numpy.int32, numpy.int64],
        "uint": [numpy.uint8, numpy.uint16, numpy.uint32, numpy.uint64],
        "float": [numpy.float16, numpy.float32, numpy.float64, numpy.longdouble],
        "complex": [numpy.complex64, numpy.complex128, numpy.clongdouble],
        "others": [bool, object, bytes, str, numpy.void],
    },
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
    vars(numpy.lib).setdefault("pad", numpy.pad)
    let_numpy_save_them()
    if numpy_release.RELEASE >= (2, 3):  # Its own reads text alone, and raises for raw bytes.
        vars(numpy)["fromstring"] = _fromstring
