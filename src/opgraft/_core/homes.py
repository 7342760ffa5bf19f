"""Public addresses for the classes and functions that private modules define."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType, ModuleType

namespaces: dict[str, Callable[[], ModuleType]] = {}
"""How to load the public module of a front end. `opgraft._wiring` says."""


def adopt(module_name: str) -> None:
    """Make a module the home of the classes and functions in its `__all__` that have none yet.

    A pickle names each by its home, so that must be a path which later releases keep.
    """
    module = sys.modules[module_name]
    for name in module.__all__:
        found = vars(module).get(name)
        if not isinstance(found, type | FunctionType):
            continue
        if "._" in found.__module__ and found.__qualname__ == name:
            found.__module__ = module_name


def shelter(module_name: str, *hidden: type | Callable[..., object]) -> None:
    """The same, under a leading underscore, for what only the pickle of a public object names."""
    for each in hidden:
        each.__module__, each.__qualname__ = module_name, f"_{each.__name__.lstrip('_')}"
        setattr(sys.modules[module_name], each.__qualname__, each)
