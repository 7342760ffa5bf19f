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


back_ends.cpu, back_ends.gpu = _cpu, _gpu
