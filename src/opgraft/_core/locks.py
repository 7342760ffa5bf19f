"""Locks that a forked process finds free, although the thread that held them is not there."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any


class Lock:
    """A reentrant lock. What it guards must be sound when it is left half done."""

    __slots__ = ("_by_process",)

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}

    def here(self) -> threading.RLock:
        """This process's lock. `with` on it runs no Python, so Ctrl-C cannot leave it held."""
        process = os.getpid()
        locks = self._by_process
        return locks.get(process) or locks.setdefault(process, threading.RLock())


if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """Python 3.12's. In 3.11 it holds one lock for all objects while it computes."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, owner: Any, _class: Any = None) -> Any:
            if owner is None:
                return self
            return vars(owner).setdefault(self._compute.__name__, self._compute(owner))


compiling = threading.RLock()  # A child must not inherit LLVM in the middle of a compilation.


def _before_fork() -> None:
    """Let other threads finish compiling, and loading our modules, which a child could not."""
    compiling.acquire()
    # A module is locked before it is in `sys.modules`, and only this private table shows that.
    loading = getattr(sys.modules.get("importlib._bootstrap"), "_module_locks", sys.modules)
    awaited: set[str] = set()
    while rest := {name for name in list(loading) if name.startswith("opgraft.")} - awaited:
        awaited.add(outermost := min(rest))
        with contextlib.suppress(ImportError):
            importlib.import_module(outermost)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=compiling.release, after_in_child=compiling.release
    )
