"""Finding the substitute for a function, by the public path that it has."""

from __future__ import annotations

import functools
import importlib
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from opgraft._core.op import Function

Target = str | Callable[..., Any]  # A path, or else a method whose class has no public one.

# The module of substitutes for each package, which loads when one of its functions is called.
_HOMES = {
    "math": "standard",
    "statistics": "standard",
    "numpy": "numpy_classes",
    "scipy.integrate": "scipy.integrate",
    "scipy.optimize": "scipy.optimize",
    "scipy.special": "scipy.special",
    "scipy.stats": "scipy.stats",
}
_BY_NAME: defaultdict[str, list[tuple[Target, Callable[..., Any]]]] = defaultdict(list)


def substitutes(*targets: Target) -> Callable[[Function], Function]:
    """Decorate what stands for some functions, or methods of classes."""

    def enter(function: Function) -> Function:
        for target in targets:
            name = target.rpartition(".")[2] if isinstance(target, str) else target.__name__
            _BY_NAME[name].append((target, function))
        return function

    return enter


def substitute_for(function: object) -> Callable[..., Any] | None:
    _load(str(getattr(function, "__module__", "")))
    name = getattr(function, "__name__", None)
    candidates = _BY_NAME.get(name, ()) if isinstance(name, str) else ()
    found = ((found_at(x) if isinstance(x, str) else x, own) for x, own in candidates)
    return next((own for target, own in found if target is function), None)


@functools.lru_cache(1024)
def _load(module: str) -> None:
    if module in _HOMES:
        importlib.import_module(f"{__package__}.{_HOMES[module]}")
    elif "." in module:
        _load(module.rpartition(".")[0])


def found_at(path: str) -> Any:
    """Nothing is imported for it: what has not been cannot be what is being called."""
    if path in sys.modules or "." not in path:
        return sys.modules.get(path)
    owner, _, name = path.rpartition(".")
    home = found_at(owner)
    return (
        getattr(home, name, None)
        if isinstance(home, type)
        else getattr(home, "__dict__", {}).get(name)
    )
