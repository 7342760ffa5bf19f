"""Filling public modules from the table of operators."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy

from opgraft._graft.numpy.operators import (
    UFUNC_METHODS,
    is_indexer,
    official_constant,
    official_names,
    operator_for,
)
from opgraft._interface.manual.page import document
from opgraft._operators.gate import public
from opgraft._operators.lookup import OFFERED, find, function_at
from opgraft._operators.table import NAMESPACES


def publish(module_name: str, namespace: str, *, symbolic: bool = False) -> None:
    """Offer a namespace's operators from a module, those registered later included.

    Type checkers do not see the `__getattr__` that this adds, and go by `opgraft._stubs`.
    """
    OFFERED[namespace].append(contents := vars(sys.modules[module_name]))

    def names() -> list[str]:
        return sorted({*contents, *NAMESPACES[namespace], *official_names(namespace)})

    def attribute(name: str) -> Any:
        if name == "__all__":
            return [each for each in names() if not each.startswith("_") and each != "annotations"]
        if find(namespace, name) is None:
            if (constant := official_constant(namespace, name)) is not NotImplemented:
                return constant
            nearest = "" if name.startswith("__") else _suggestion(name, names())
            raise AttributeError(f"{module_name} does not provide {name!r}{nearest}")
        function = contents[name] = function_at(f"{namespace}.{name}", symbolic=symbolic)
        function.__module__ = module_name
        document(function, namespace, symbolic=symbolic)
        if is_indexer(namespace, name):
            contents[name] = _Indexer(function)
        elif namespace == "np" and isinstance(ufunc := vars(numpy).get(name), numpy.ufunc):
            vars(function).update(nin=ufunc.nin, nout=ufunc.nout, identity=ufunc.identity)
            for method in UFUNC_METHODS:
                operator, label = operator_for(getattr(ufunc, method)), f"{name}.{method}"
                vars(function)[method] = public(operator, label, is_numpy=True, symbolic=symbolic)
        return contents[name]

    contents.update(__getattr__=attribute, __dir__=names)


class _Indexer:
    """A function that is called with square brackets, as `np.r_` and `np.mgrid` are."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __getitem__(self, key: Any) -> Any:
        return self._function(key)


def submodule(parent: str, name: str, namespace: str, *, symbolic: bool = False) -> Any:
    """A module that holds nothing but a namespace's operators."""
    module = sys.modules[f"{parent}.{name}"] = ModuleType(f"{parent}.{name}")
    module.__doc__, module.__path__ = f"The operators of `{namespace}`.", []
    publish(module.__name__, namespace, symbolic=symbolic)
    setattr(sys.modules[parent], name, module)
    return module


def _suggestion(name: str, names: list[str]) -> str:
    nearest = difflib.get_close_matches(name, names)
    return f"; the nearest names are {', '.join(nearest)}" if nearest else ""
