"""Lets einops take `mx.np` arrays, without importing it.

It finds a back end among the subclasses of one of its classes, and has no other way in.
"""

from __future__ import annotations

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

    if (base := vars(module).get("NumpyBackend")) is not None:
        members = {"framework_name": "opgraft.numpy", "__init__": __init__}
        _defined.append(type("OpgraftBackend", (base,), members))


class _OnImport:
    """A finder that leaves the search to the others, and acts once the module has run."""

    def find_spec(self, name: str, _path: object, _target: object = None) -> ModuleSpec | None:
        if name != _MODULE:
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        if spec is not None:
            self._loader: Any = spec.loader
            spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _define_back_end(module)


if _MODULE in sys.modules:
    _define_back_end(sys.modules[_MODULE])
else:
    sys.meta_path.insert(0, _OnImport())
