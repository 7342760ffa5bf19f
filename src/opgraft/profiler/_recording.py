"""The events of the one profile, and starting and stopping it."""

from __future__ import annotations

import functools
import os
import threading
from typing import Any

from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.process.timing import now, profilers
from opgraft._formats.files import Path

_FLAGS = {
    *(f"profile_{part}" for part in ("all", "api", "imperative", "memory", "process", "symbolic")),
    *("aggregate_stats", "continuous_dump", "dump_period", "gpu_memory_profile_filename_prefix"),
}


class _Profile:
    def __init__(self) -> None:
        self.filename: Path = "profile.json"
        self.is_running = False
        self.events: list[dict[str, Any]] = []
        self.first_counted = 0  # `dumps(reset=True)` keeps earlier events for the trace.

    def add(self, phase: str, category: str, name: str, **fields: object) -> None:
        if self.is_running:
            where = {"pid": os.getpid(), "tid": threading.get_native_id(), "ts": now()}
            self.events.append({"ph": phase, "cat": category, "name": name, **where, **fields})

    def add_span(self, category: str, name: str, start: float) -> None:
        self.add("X", category, name, ts=start, dur=now() - start)


profile = _Profile()


def set_config(*, filename: Path = "profile.json", **flags: object) -> None:
    """Choose the file that `dump` writes. Whatever MXNet's flags say, all times are kept."""
    if unknown := flags.keys() - _FLAGS:
        raise KindError(f"the profiler has no setting {min(unknown)!r}")
    profile.filename = filename


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """With "run", time the calls of every thread. With "stop", stop."""
    if state not in ("run", "stop"):
        raise ArgumentError(f"the state must be 'run' or 'stop', not {state!r}")
    profile.is_running = state == "run"
    profilers[:] = [functools.partial(profile.add_span, "operator")] if profile.is_running else []


def pause(profile_process: str = "worker") -> None:
    set_state("stop")


def resume(profile_process: str = "worker") -> None:
    set_state("run")
