"""Keeping Python's garbage collector from walking, again and again, objects that will all stay."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from opgraft._core.process.forks import no_fork


@contextmanager
def collector_paused() -> Iterator[None]:
    """A scope for short work of our own. A fork waits for it, or the child would never collect."""
    with no_fork():
        was_on = gc.isenabled()
        try:
            gc.disable()
            yield
        finally:
            if was_on:
                gc.enable()
