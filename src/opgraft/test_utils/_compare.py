"""Comparing arrays, with MXNet's tolerances for each dtype."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy
from numpy.typing import ArrayLike, DTypeLike

from opgraft._core.types import FLOAT16, FLOAT32, FLOAT64, DType
from opgraft._interface.base_array import BaseArray

Tolerance = float | dict[DType, float] | None
_EXACT = {numpy.dtype(code): 0 for code in "?bBhHiIqQ"}


def default_rtols() -> dict[DType, float]:
    """The relative tolerance for each dtype."""
    return {FLOAT16: 1e-2, FLOAT32: 1e-4, FLOAT64: 1e-5, **_EXACT}


def default_atols() -> dict[DType, float]:
    """The absolute tolerance for each dtype."""
    return {FLOAT16: 1e-1, FLOAT32: 1e-3, FLOAT64: 1e-20, **_EXACT}


def default_numeric_eps() -> dict[DType, float]:
    """The step of a finite difference for each dtype."""
    return {FLOAT16: 2**-6, FLOAT32: 2**-9, FLOAT64: 2**-14}


def effective_dtype(dat: ArrayLike) -> DType:
    """The dtype whose tolerances apply to an array; of a complex one, that of its parts."""
    dtype = numpy.dtype(dat.dtype) if hasattr(dat, "dtype") else numpy.asarray(dat).dtype
    return numpy.finfo(dtype).dtype if dtype.kind == "c" else dtype


def get_tolerance(dat: ArrayLike, tol: Tolerance, default_tol: dict[DType, float]) -> float:
    """`tol` if it is a number; otherwise the array's entry in it, or else in `default_tol`."""
    if tol is not None and not isinstance(tol, dict):
        return tol
    return (default_tol | (tol or {}))[effective_dtype(dat)]


def get_tols(x: ArrayLike, y: ArrayLike, rtol: Tolerance, atol: Tolerance) -> tuple[float, float]:
    """The relative and absolute tolerances for two arrays: those of the less precise."""
    return (
        max(get_tolerance(each, rtol, default_rtols()) for each in (x, y)),
        max(get_tolerance(each, atol, default_atols()) for each in (x, y)),
    )


def get_rtol(rtol: float | None = None, dtype: DTypeLike = FLOAT64) -> float:
    """`rtol`, or the default for `dtype`."""
    return default_rtols()[numpy.dtype(dtype)] if rtol is None else rtol


def get_atol(atol: float | None = None, dtype: DTypeLike = FLOAT64) -> float:
    """`atol`, or the default for `dtype`."""
    return default_atols()[numpy.dtype(dtype)] if atol is None else atol


def get_etol(etol: float | None = None) -> float:
    """The share of elements that may mismatch: `etol`, or none."""
    return etol or 0


def on_host(array: ArrayLike) -> numpy.ndarray:
    """Any array, number or nested list as a NumPy array."""
    return array.asnumpy() if hasattr(array, "asnumpy") else numpy.asarray(array)


def same(a: ArrayLike, b: ArrayLike) -> bool:
    """Whether two arrays have exactly the same shape and values."""
    return numpy.array_equal(on_host(a), on_host(b))


def same_array(array1: BaseArray, array2: BaseArray) -> bool:
    """Whether two opgraft arrays are the same memory, so that a write to one shows in the other."""
    first, second = array1._array, array2._array
    places = [(x.buffer, x.stype != "default" or x.place[:4]) for x in (first, second)]
    return places[0] == places[1]


def almost_equal(
    a: ArrayLike,
    b: ArrayLike,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    equal_nan: bool = False,
    use_broadcast: bool = True,
) -> bool:
    """Whether `|a - b| <= atol + rtol * |b|` everywhere."""
    a, b = _comparable(a, b, use_broadcast)
    return bool(numpy.allclose(a, b, *get_tols(a, b, rtol, atol), equal_nan=equal_nan))


def assert_almost_equal(
    a: ArrayLike,
    b: ArrayLike,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    use_broadcast: bool = True,
    mismatches: tuple[int, int] = (10, 10),
) -> None:
    """Assert `almost_equal`. The error lists so many of the first and of the worst mismatches."""
    a, b = _comparable(a, b, use_broadcast)
    assert_almost_equal_with_err(a, b, rtol, atol, 0, names, equal_nan, mismatches)


def assert_almost_equal_with_err(
    a: ArrayLike,
    b: ArrayLike,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    etol: float | None = None,
    names: Sequence[str] = ("a", "b"),
    equal_nan: bool = False,
    mismatches: tuple[int, int] = (10, 10),
) -> None:
    """Assert `almost_equal` for all but a share `etol` of the elements."""
    a, b = _comparable(a, b, use_broadcast=True)
    rtol, atol = get_tols(a, b, rtol, atol)
    is_wrong = ~numpy.isclose(a, b, rtol, atol, equal_nan)
    if not is_wrong.any() or is_wrong.mean() <= get_etol(etol):
        return
    places, a, b = numpy.argwhere(is_wrong), a[is_wrong], b[is_wrong]
    with numpy.errstate(all="ignore"):
        excess = abs(a * 1.0 - b) / (atol + rtol * abs(b * 1.0))
    worst = numpy.argsort(-numpy.nan_to_num(excess, nan=numpy.inf), kind="stable")
    listed = dict.fromkeys([*worst[: mismatches[1]], *range(min(len(a), mismatches[0]))])
    lines = [f"  at {places[i].tolist()}: {names[0]}={a[i]}, {names[1]}={b[i]}" for i in listed]
    summary = (
        f"Items are not equal: {len(a)} of {is_wrong.size} elements exceed the tolerance "
        f"rtol={rtol:g}, atol={atol:g}, by a factor of up to {excess[worst[0]]:.4g}"
    )
    raise AssertionError("\n".join([summary, *lines]))


def assert_almost_equal_ignore_nan(
    a: ArrayLike,
    b: ArrayLike,
    rtol: Tolerance = None,
    atol: Tolerance = None,
    names: Sequence[str] = ("a", "b"),
) -> None:
    """Assert `almost_equal` wherever neither array is NaN."""
    a, b = _comparable(a, b, use_broadcast=True)
    is_number = ~(numpy.isnan(a) | numpy.isnan(b))
    assert_almost_equal(
        numpy.where(is_number, a, 0), numpy.where(is_number, b, 0), rtol, atol, names
    )


def assert_allclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-7, atol: float = 0, equal_nan: bool = True
) -> None:
    """`assert_almost_equal` with NumPy's defaults."""
    assert_almost_equal(a, b, rtol, atol, equal_nan=equal_nan)


def compare_ndarray_tuple(t1: Any, t2: Any, rtol: Tolerance = None, atol: Tolerance = None) -> None:
    """Assert `almost_equal` of two arrays, or of two nested tuples of them. None is skipped."""
    if isinstance(t1, tuple | list):
        for one, other in zip(t1, t2, strict=True):
            compare_ndarray_tuple(one, other, rtol, atol)
    elif t1 is not None and t2 is not None:
        assert_almost_equal(t1, t2, rtol, atol)


def assert_exception(
    f: Callable[..., object],
    exception_type: type[BaseException] | tuple[type[BaseException], ...],
    *args: object,
    **kwargs: object,
) -> None:
    """Assert that `f(*args, **kwargs)` raises `exception_type`."""
    try:
        f(*args, **kwargs)
    except exception_type:
        return
    raise AssertionError(f"{getattr(f, '__name__', f)} did not raise {exception_type}")


def checkShapes(a: numpy.ndarray | BaseArray, b: numpy.ndarray | BaseArray) -> None:
    """Assert that two arrays have one shape."""
    if a.shape != b.shape:
        raise AssertionError(f"the shapes differ: {a.shape} and {b.shape}")


def locationError(
    a: numpy.ndarray | BaseArray,
    b: numpy.ndarray | BaseArray,
    index: int | tuple[int, ...],
    names: Sequence[str],
    maxError: bool = False,
) -> str:
    """A line that gives both arrays' values at `index`."""
    kind = "maximum error" if maxError else "error"
    return f"Location of {kind}: {index}, {names[0]}={a[index]:.8f}, {names[1]}={b[index]:.8f}"


def _comparable(a: ArrayLike, b: ArrayLike, use_broadcast: bool) -> Sequence[numpy.ndarray]:
    a, b = on_host(a), on_host(b)
    if a.shape == b.shape or use_broadcast:
        with suppress(ValueError):
            return numpy.broadcast_arrays(a, b)
    raise AssertionError(f"Items are not equal: their shapes are {a.shape} and {b.shape}")
