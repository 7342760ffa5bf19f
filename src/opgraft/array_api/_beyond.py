"""Passing what the standard lacks on to `mx.np`, with float64 as the default dtype.

Libraries are tested on namespaces that offer more than the standard, and lean on that: scikit-learn
looks for `median`, and calls `where` with one argument.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from opgraft._arrays.mode import use_np_default_dtype


def extend(module_name: str, source: ModuleType) -> Callable[[str], Any]:
    """Give `source` the calls that do not fit a module's functions, and the names that it lacks.

    The result is the module's `__getattr__`.
    """

    def attribute(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        found = getattr(source, name)
        return use_np_default_dtype(found) if inspect.isfunction(found) else found

    contents = vars(sys.modules[module_name])
    for name in contents["__all__"]:
        if inspect.isfunction(contents[name]) and not name.startswith("_"):
            contents[name] = _lenient(contents[name], functools.partial(attribute, name))
            contents[name].__module__ = module_name
    return attribute


def _lenient(function: Callable[..., object], other: Callable[[], Any]) -> Callable[..., object]:
    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> object:
        try:
            return function(*args, **kwargs)
        except TypeError:
            if _fits(function, args, kwargs):
                raise
        return other()(*args, **kwargs)

    return call


def _fits(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> bool:
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    return True
