"""Making Ctrl-C wait for short work that could be neither undone nor done again."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A scope at whose end a Ctrl-C takes effect. A second one does not wait."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    postponed: list[tuple[int, Any]] = []

    def postpone(number: int, frame: Any) -> None:
        postponed.append((number, frame))
        signal.signal(signal.SIGINT, handler)

    signal.signal(signal.SIGINT, postpone)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        for arguments in postponed:
            handler(*arguments)
