"""The one place that names the back ends, which lie above the code that calls them."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import TYPE_CHECKING

from opgraft._core.process.back_ends import back_ends

if TYPE_CHECKING:
    from opgraft._runtime.recurring_tapes import RecurringTapes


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


@functools.cache
def _tapes() -> RecurringTapes:
    from opgraft._runtime.recurring_tapes import RecurringTapes

    return RecurringTapes()


back_ends.solvers, back_ends.tapes = _solvers, _tapes
back_ends.cpu, back_ends.gpu, back_ends.numpy_code = _cpu, _gpu, _numpy_code
