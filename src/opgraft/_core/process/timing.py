"""Timing the core's calls for a profiler.

A function that can be timed begins with `if profilers and is_untimed()`, and then calls itself
through `timed`. While no profiler runs, it pays only for finding that list empty.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

profilers: list[Callable[[str, float], None]] = []
"""As a call ends, each is told its name and when it began."""


class _Thread(threading.local):
    is_timing = False  # The call that begins next comes from `timed`.


_thread = _Thread()


def now() -> float:
    """In microseconds, as Chrome's traces have it."""
    return time.perf_counter_ns() / 1000


def is_untimed() -> bool:
    was_timing, _thread.is_timing = _thread.is_timing, False
    return not was_timing


def timed(name: str, function: Callable[..., Result], /, *args: object, **kwargs: object) -> Result:
    """Call `function`, and report the call unless it declines with NotImplemented."""
    result, start, _thread.is_timing = None, now(), True
    try:
        result = function(*args, **kwargs)
        return result
    finally:
        _thread.is_timing = False
        for report in profilers if result is not NotImplemented else ():
            report(name, start)
