"""Keeping Python's garbage collector from walking, again and again, objects that will all stay."""

from __future__ import annotations

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: set[object] = set()


@contextmanager
def collector_paused() -> Iterator[None]:
    """A scope for short work of our own. The one that turned the collector off turns it on."""
    if not gc.isenabled():
        yield
        return
    pause = object()
    try:
        _pauses.add(pause)
        gc.disable()
        yield
    finally:
        gc.enable()
        _pauses.discard(pause)


@contextmanager
def loading_for_good() -> Iterator[None]:
    """A scope for imports. What it made joins the oldest generation without being walked."""
    with collector_paused():
        yield
        if not gc.get_freeze_count():  # Else the program keeps objects frozen, and they must stay.
            gc.freeze()
            gc.unfreeze()


def _resume_in_child() -> None:
    """The thread that paused it may not be there."""
    if _pauses:
        _pauses.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_in_child)
