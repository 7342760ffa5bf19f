"""The environment variables that steer opgraft. Each is read when it is needed."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

from opgraft._core.errors import ArgumentError
from opgraft._core.process import cgroups


def jit_mode() -> str:
    mode = os.environ.get("OPGRAFT_JIT") or "auto"
    if mode not in ("auto", "always", "never"):
        raise ArgumentError(f"OPGRAFT_JIT must be auto, always or never, not {mode!r}")
    return mode


def allows_winograd() -> bool:
    return not os.environ.get("OPGRAFT_WINOGRAD") or _number("OPGRAFT_WINOGRAD", lowest=0) > 0


def thread_count() -> int:
    for name in "OPGRAFT_NUM_THREADS", "OMP_NUM_THREADS":
        if os.environ.get(name):
            return _number(name, lowest=1)
    for name in "MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE":
        if os.environ.get(name):  # Ranks share the launcher's cores; it may have bound each too.
            return min(_cores(0), max(_cores(os.getppid()) // _number(name, lowest=1), 1))
    return _cores(0)


def cache_directory() -> Path:
    if chosen := os.environ.get("OPGRAFT_CACHE_DIR"):
        return Path(chosen).expanduser()
    caches = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return Path(caches).expanduser() / "opgraft"


def verifies() -> bool:
    """Whether to check the graph after each pass."""
    return bool(os.environ.get("OPGRAFT_VERIFY") or os.environ.get("OPGRAFT_DEBUG"))


def debug(level: int, text: Callable[[], str]) -> None:
    """Print `text()` if OPGRAFT_DEBUG is at least `level`."""
    if os.environ.get("OPGRAFT_DEBUG") and _number("OPGRAFT_DEBUG", lowest=0) >= level:
        print(f"opgraft: {text()}", file=sys.stderr)


def _cores(pid: int) -> int:
    if hasattr(os, "sched_getaffinity"):
        # More threads than a quota allows would only be throttled.
        return min(len(os.sched_getaffinity(pid)), cgroups.core_limit())
    return os.cpu_count() or 1


def _number(name: str, lowest: int) -> int:
    text = os.environ[name].split(",")[0].strip()  # OpenMP allows a list, outermost level first.
    if not text.isdecimal() or int(text) < lowest:
        raise ArgumentError(f"{name} must be a whole number from {lowest} up, not {text!r}")
    return int(text)
