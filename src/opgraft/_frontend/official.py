"""Official NumPy's functions as operators, and their calls on opgraft arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._frontend.table import Nested, Operator
from opgraft._graft.fallback import call_official

_MODULES = {"np": numpy}


def official_names(namespace: str) -> list[str]:
    module = _MODULES.get(namespace)
    return [name for name in getattr(module, "__all__", ()) if _is_function(getattr(module, name))]


def official_operator(namespace: str, name: str) -> Operator | None:
    function = None if name.startswith("_") else getattr(_MODULES.get(namespace), name, None)
    return fallback_operator(function) if _is_function(function) else None


@functools.cache
def fallback_operator(function: Callable[..., Any]) -> Operator:
    name = f"{getattr(function, '__module__', 'numpy')}.{function.__name__}"

    def call(*args: Nested, **kwargs: Nested) -> Any:
        return call_official(function, name, args, kwargs)

    call.__doc__ = function.__doc__
    return Operator(name, call)


def _is_function(candidate: Any) -> bool:
    return callable(candidate) and not isinstance(candidate, type)
