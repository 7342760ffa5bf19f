"""The one place that names the back ends, which lie above the code that calls them."""

from __future__ import annotations

from types import ModuleType

from opgraft._core.process.back_ends import back_ends


def _cpu() -> ModuleType:
    from opgraft._cpu import offer

    return offer


def _gpu() -> ModuleType:
    from opgraft._cuda import offer

    return offer


def _numpy_code() -> ModuleType:
    from opgraft._transforms import numpy_code

    return numpy_code


def _solvers() -> ModuleType:
    from opgraft._transforms import solvers

    return solvers


back_ends.solvers = _solvers
back_ends.cpu, back_ends.gpu, back_ends.numpy_code = _cpu, _gpu, _numpy_code
