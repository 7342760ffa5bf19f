"""Making a fork wait for work that it must not find half done.

A child would inherit LLVM in the middle of a compilation, or a module that is locked for ever. And
OpenBLAS ends its threads before a fork, which hangs the parent if one of them has work to do.

Each thread has a lock that it holds for such work, so threads never wait for each other. A fork
takes them all.
"""

from __future__ import annotations

import functools
import importlib
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_GIVING_WAY, _FIRST_PATIENCE = 0.001, 0.1  # Seconds.
_forking = threading.Lock()  # It also keeps new threads out of `_locks`.
_locks: weakref.WeakSet[threading.RLock] = weakref.WeakSet()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.lock, self.taken_for_fork = threading.RLock(), ExitStack()
        with _forking:
            _locks.add(self.lock)


_thread = _Thread()


def no_fork() -> threading.RLock:
    """A scope that forks wait for. Its ends run no Python, so Ctrl-C cannot leave it open."""
    if _forking.locked():  # Locks are not fair, and a busy thread would get its own back for ever.
        time.sleep(_GIVING_WAY)
    return _thread.lock


def uses_blas(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorate a function that may reach BLAS or LAPACK, to run it under `no_fork`."""

    @functools.wraps(function)
    def guarded(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        with no_fork():
            return function(*args, **kwargs)

    return guarded


def _before_fork() -> None:
    """A thread may need one that is already stopped, so a fork that waits long starts again."""
    taken, patience = _thread.taken_for_fork, _FIRST_PATIENCE
    while True:
        loaded = _our_modules()
        for name in loaded:  # This waits for the import statements of other threads.
            with suppress(ImportError):
                importlib.import_module(name)
        taken.enter_context(_forking)
        for lock in list(_locks):
            if not lock.acquire(timeout=patience):
                patience *= 2
                break
            taken.callback(lock.release)
        else:
            if _our_modules() == loaded:
                return
        taken.close()
        time.sleep(_GIVING_WAY)


def _our_modules() -> list[str]:
    return sorted(name for name in list(sys.modules) if name.startswith("opgraft."))


def _after_fork() -> None:
    _thread.taken_for_fork.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
