"""The module that an `mx.np` array names as its namespace, which lies above the array's class."""

from __future__ import annotations

from types import ModuleType

from opgraft._core.homes import namespaces


def _numpy() -> ModuleType:
    import opgraft.numpy as module

    return module


namespaces["np"] = _numpy
