"""Locks that a forked process finds free, although the thread that held them is not there."""

from __future__ import annotations

import os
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
