"""The decorators that `util` offers to those who write functions in the style of `mx.np`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._arrays.handle import Handle
from opgraft._core.errors import ArgumentError, KindError, UnsupportedError
from opgraft._core.types import leaves, map_leaves
from opgraft._operators.lookup import function_at

Call = Callable[..., Any]

_UFUNC_DEFAULTS = {
    "where": True,
    "casting": "same_kind",
    "order": "K",
    "dtype": None,
    "subok": True,
}
_CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")
_DTYPES = ("int8", "uint8", "int32", "int64", "float16", "float32", "float64")


def np_ufunc_legal_option(key: str, value: object) -> bool:
    """Whether MXNet knows this value for a keyword of NumPy's ufuncs."""
    if key == "dtype":
        return value in _DTYPES or any(value is getattr(numpy, name) for name in _DTYPES)
    if key == "casting":
        return value in _CASTINGS
    return isinstance(value, {"where": object, "order": str, "subok": bool}.get(key, ()))


def _require_defaults(function: Call, options: dict[str, object]) -> None:
    name = function.__name__
    for key, value in options.items():
        if key not in _UFUNC_DEFAULTS:
            raise KindError(f"{key} is an invalid keyword to function {name!r}")
        default = _UFUNC_DEFAULTS[key]
        if type(value) is not type(default) or value != default:
            if np_ufunc_legal_option(key, value):
                raise UnsupportedError(f"{key}={value} is not implemented for {name}")
            raise KindError(f"{key}={value} is not understood by {name}")


def wrap_np_unary_func(func: Call) -> Call:
    """Let `func(x, out)` take the keywords of a ufunc, as long as they have their defaults."""

    @functools.wraps(func)
    def unary(x: object, out: object = None, **options: object) -> object:
        _require_defaults(func, options)
        return func(x, out=out)

    return unary


def wrap_np_binary_func(func: Call) -> Call:
    """`wrap_np_unary_func`, for `func(x1, x2, out)`."""

    @functools.wraps(func)
    def binary(x1: object, x2: object, out: object = None, **options: object) -> object:
        _require_defaults(func, options)
        return func(x1, x2, out=out)

    return binary


def _rewording(func: Call, **rules: Callable[[object], dict[str, object]]) -> Call:
    """`func`, with each keyword that has a rule replaced by what that makes of its value."""

    @functools.wraps(func)
    def reworded(*args: object, **kwargs: object) -> object:
        for key in rules.keys() & kwargs.keys():
            if (value := kwargs.pop(key)) is not None:
                kwargs.update(rules[key](value))
        return func(*args, **kwargs)

    return reworded


def wrap_ctx_to_device_func(func: Call) -> Call:
    """Let `func` take `ctx` for `device`."""
    return _rewording(func, ctx=lambda ctx: {"device": ctx})


def wrap_data_api_statical_func(func: Call) -> Call:
    """Let `func` take `ddof` for `correction`."""
    return _rewording(func, ddof=lambda ddof: {"correction": ddof})


def wrap_data_api_linalg_func(func: Call) -> Call:
    """Let `func` take `UPLO` for `upper`, and `rcond` for `rtol`."""
    return _rewording(func, UPLO=lambda side: {"upper": side == "U"}, rcond=lambda r: {"rtol": r})


def wrap_sort_functions(func: Call) -> Call:
    """Let `func` take NumPy's `kind` for `stable`, and `order=None`."""

    def by_fields(_order: object) -> dict[str, object]:
        raise UnsupportedError("arrays have no fields to sort by; leave out `order`")

    return _rewording(
        func, kind=lambda kind: {"stable": kind in ("stable", "mergesort")}, order=by_fields
    )


def numpy_fallback(func: Call) -> Call:
    """Have `func` get and give official NumPy's arrays for `mx.np`'s. No gradient flows through."""

    @functools.wraps(func)
    def on_host(*args: object, **kwargs: object) -> object:
        devices = {x._array.buffer.device for x in leaves((args, kwargs)) if isinstance(x, Handle)}
        if len(devices) > 1:
            raise ArgumentError(f"the arrays given to {func.__name__} are on several devices")
        device, array = next(iter(devices), None), function_at("np.array")
        args, kwargs = map_leaves(
            lambda x: numpy.asarray(x) if isinstance(x, Handle) else x, (args, kwargs)
        )
        return map_leaves(
            lambda x: array(x, x.dtype, device) if isinstance(x, numpy.ndarray) else x,
            func(*args, **kwargs),
        )

    return on_host
