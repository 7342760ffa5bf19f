"""Lets einops take `mx.np` arrays, without importing it.

It finds a back end among the subclasses of one of its classes, and has no other way in.
"""

from __future__ import annotations

import functools
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_MODULE = "einops._backends"
_defined: list[type] = []  # A class refers to its subclasses only weakly.


def _define_back_end(module: ModuleType) -> None:
    def __init__(self: Any) -> None:
        self.np = sys.modules["opgraft.numpy"]

    members = {"framework_name": "opgraft.numpy", "__init__": __init__}
    if (base := vars(module).get("NumpyBackend")) is not None:
        _defined.append(type("OpgraftBackend", (base,), members))


class _OnImport:
    """Leaves the search to the other finders, and adds a step after the module has run."""

    def find_spec(self, name: str, _path: object, _target: object = None) -> ModuleSpec | None:
        if name != _MODULE:
            return None
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        spec = importlib.util.find_spec(name)
        if spec is not None and hasattr(spec.loader, "__dict__"):
            run = functools.partial(type(spec.loader).exec_module, spec.loader)  # type: ignore[union-attr]
            vars(spec.loader)["exec_module"] = functools.partial(_run, run)
        return spec


def _run(run: Any, module: ModuleType) -> None:
    run(module)
    if module.__name__ == _MODULE:  # A loader may serve several modules.
        _define_back_end(module)


if _MODULE in sys.modules:
    _define_back_end(sys.modules[_MODULE])
else:
    sys.meta_path.insert(0, _OnImport())
