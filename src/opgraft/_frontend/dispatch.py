"""NumPy's two protocols, by which its functions and ufuncs hand opgraft arrays over to opgraft."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._frontend.gate import Gate
from opgraft._frontend.official import fallback_operator
from opgraft._frontend.table import NAMESPACES


@functools.cache
def _gate(function: Callable[..., Any]) -> Gate:
    name = function.__name__
    for namespace, module in ("np", numpy), ("np.linalg", numpy.linalg), ("np.fft", numpy.fft):
        if getattr(module, name, None) is function and name in NAMESPACES[namespace]:
            return Gate(NAMESPACES[namespace][name], name, is_numpy=True, symbolic=False)
    return Gate(fallback_operator(function), name, is_numpy=True, symbolic=False)


class NumpyProtocols:
    __slots__ = ()

    def __array_function__(self, function: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        return _gate(function)(args, dict(kwargs))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        targets = kwargs.pop("out", ())
        result = _gate(ufunc if method == "__call__" else getattr(ufunc, method))(inputs, kwargs)
        for target in targets:
            target[...] = result
            return target
        return result
