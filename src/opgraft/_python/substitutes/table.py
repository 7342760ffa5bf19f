"""Finding the substitute for a function, by the public path that it has."""

from __future__ import annotations

import functools
import importlib
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

# The module of substitutes for each package, which loads when one of its functions is called.
_HOMES = {
    "math": "standard",
    "statistics": "standard",
    "numpy": "numpy_classes",
}
_BY_NAME: defaultdict[str, list[tuple[str, Callable[..., Any]]]] = defaultdict(list)


def substitutes(*paths: str) -> Callable[[Function], Function]:
    """Decorate what stands for the functions, or the methods of classes, at `paths`."""

    def enter(function: Function) -> Function:
        for path in paths:
            _BY_NAME[path.rpartition(".")[2]].append((path, function))
        return function

    return enter


def substitute_for(function: object) -> Callable[..., Any] | None:
    _load(str(getattr(function, "__module__", "")))
    name = getattr(function, "__name__", None)
    candidates = _BY_NAME.get(name, ()) if isinstance(name, str) else ()
    return next((own for path, own in candidates if _found_at(path) is function), None)


@functools.lru_cache(1024)
def _load(module: str) -> None:
    if module in _HOMES:
        importlib.import_module(f"{__package__}.{_HOMES[module]}")
    elif "." in module:
        _load(module.rpartition(".")[0])


def _found_at(path: str) -> object:
    """Nothing is imported for it: what has not been cannot be what is being called."""
    if path in sys.modules or "." not in path:
        return sys.modules.get(path)
    owner, _, name = path.rpartition(".")
    home = _found_at(owner)
    return (
        getattr(home, name, None)
        if isinstance(home, type)
        else getattr(home, "__dict__", {}).get(name)
    )
