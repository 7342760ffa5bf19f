"""Official NumPy's functions as operators, and their calls on opgraft arrays."""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

from opgraft._core.errors import KindError
from opgraft._frontend.table import NAMESPACES, Nested, Operator
from opgraft._graft.fallback import call_official

_MODULES = {"np": "numpy", "np.linalg": "numpy.linalg", "np.fft": "numpy.fft"}


def _module(namespace: str) -> Any:
    return importlib.import_module(_MODULES[namespace]) if namespace in _MODULES else None


def fall_back_to_numpy() -> None:
    """Let official NumPy take the calls that the native functions cannot."""
    for namespace in _MODULES:
        for name, operator in NAMESPACES[namespace].items():
            if operator.otherwise is None:
                operator.otherwise = functools.partial(_counterpart, namespace, name)


def _counterpart(namespace: str, name: str) -> Operator:
    operator = official_operator(namespace, name)
    if operator is None:
        raise KindError(f"{name} does not take these arguments")
    return operator


def official_names(namespace: str) -> list[str]:
    module = _module(namespace)
    return [name for name in getattr(module, "__all__", ()) if _is_function(getattr(module, name))]


def official_operator(namespace: str, name: str) -> Operator | None:
    function = None if name.startswith("_") else getattr(_module(namespace), name, None)
    return fallback_operator(function) if _is_function(function) else None


@functools.cache
def fallback_operator(function: Callable[..., Any]) -> Operator:
    name = f"{getattr(function, '__module__', 'numpy')}.{function.__name__}"

    def call(*args: Nested, **kwargs: Nested) -> Any:
        return call_official(function, name, args, kwargs)

    call.__doc__ = function.__doc__
    try:
        return Operator(name, call, documented=inspect.signature(function))
    except ValueError:  # Before 2.4, NumPy's C functions have no signatures.
        return Operator(name, call)


def _is_function(candidate: Any) -> bool:
    return callable(candidate) and not isinstance(candidate, type)
