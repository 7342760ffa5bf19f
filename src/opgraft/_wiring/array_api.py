"""The module that an `mx.np` array names as its namespace, which lies above the array's class."""

from __future__ import annotations

from types import ModuleType

from opgraft._core.homes import namespaces


def _array_api() -> ModuleType:
    import opgraft.array_api as module

    return module


namespaces["array_api"] = _array_api
