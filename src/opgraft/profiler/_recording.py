"""The events of the one profile, and starting and stopping it."""

from __future__ import annotations

import os
import sys
import threading
import time
from types import FrameType
from typing import Any

from opgraft._core import array, backward, shortcuts, write
from opgraft._core.errors import ArgumentError, KindError
from opgraft._formats.files import Path

_SHORTCUTS = shortcuts.run_unary, shortcuts.run_binary, shortcuts.run_graph
_WATCHED = {each.__code__ for each in (array.run, *_SHORTCUTS, write.update, backward.backward)}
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
        self.starts: dict[FrameType, float] = {}

    def add(self, phase: str, category: str, name: str, **fields: Any) -> None:
        if self.is_running:
            where = {"pid": os.getpid(), "tid": threading.get_native_id(), "ts": now()}
            self.events.append({"ph": phase, "cat": category, "name": name, **where, **fields})

    def add_span(self, category: str, name: str, start: float) -> None:
        self.add("X", category, name, ts=start, dur=now() - start)

    def watch(self, frame: FrameType, event: str, result: Any) -> None:
        if frame.f_code not in _WATCHED:
            return
        if not self.is_running:  # Only a thread itself can remove its hook.
            sys.setprofile(None)
        elif event == "call":
            self.starts[frame] = now()
        elif event == "return" and (start := self.starts.pop(frame, None)) is not None:
            op = frame.f_locals.get("op")
            if result is not NotImplemented:
                self.add_span("operator", frame.f_code.co_name if op is None else op.name, start)


profile = _Profile()


def now() -> float:
    return time.perf_counter_ns() / 1000


def set_config(*, filename: Path = "profile.json", **flags: Any) -> None:
    """Choose the file that `dump` writes. Whatever MXNet's flags say, all times are kept."""
    if unknown := flags.keys() - _FLAGS:
        raise KindError(f"the profiler has no setting {min(unknown)!r}")
    profile.filename = filename


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """With "run", watch this thread and those that start later. With "stop", stop."""
    if state not in ("run", "stop"):
        raise ArgumentError(f"the state must be 'run' or 'stop', not {state!r}")
    if profile.is_running != (state == "run"):
        profile.is_running = state == "run"
        profile.starts.clear()
        hook = profile.watch if profile.is_running else None
        threading.setprofile(hook)
        sys.setprofile(hook)


def pause(profile_process: str = "worker") -> None:
    set_state("stop")


def resume(profile_process: str = "worker") -> None:
    set_state("run")
