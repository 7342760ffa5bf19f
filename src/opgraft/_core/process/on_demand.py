"""Submodules that are imported when they are first named, so that `import opgraft` stays quick."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import ModuleType

from opgraft._core.process.forks import no_fork


def on_demand(package: str, *submodules: str) -> Callable[[str], ModuleType]:
    """A `__getattr__` for `package`, which says of any other name that it is not provided."""

    def attribute(name: str) -> ModuleType:
        if name not in submodules:
            raise AttributeError(f"{package} does not provide {name!r}")
        with no_fork():
            return importlib.import_module(f"{package}.{name}")

    return attribute
