"""The environment variables that steer opgraft. Each is read when it is needed."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

from opgraft._core.errors import ArgumentError


def jit_mode() -> str:
    mode = os.environ.get("OPGRAFT_JIT") or "auto"
    if mode not in ("auto", "always", "never"):
        raise ArgumentError(f"OPGRAFT_JIT must be auto, always or never, not {mode!r}")
    return mode


def thread_count() -> int:
    for name in "OPGRAFT_NUM_THREADS", "OMP_NUM_THREADS":
        if os.environ.get(name):
            return _number(name, lowest=1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cache_directory() -> Path:
    if chosen := os.environ.get("OPGRAFT_CACHE_DIR"):
        return Path(chosen).expanduser()
    caches = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return Path(caches).expanduser() / "opgraft"


def debug(level: int, text: Callable[[], str]) -> None:
    """Print `text()` if OPGRAFT_DEBUG is at least `level`."""
    if os.environ.get("OPGRAFT_DEBUG") and _number("OPGRAFT_DEBUG", lowest=0) >= level:
        print(f"opgraft: {text()}", file=sys.stderr)


def _number(name: str, lowest: int) -> int:
    text = os.environ[name].split(",")[0].strip()  # OpenMP allows a list, outermost level first.
    if not text.isdecimal() or int(text) < lowest:
        raise ArgumentError(f"{name} must be a whole number from {lowest} up, not {text!r}")
    return int(text)
