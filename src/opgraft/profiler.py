"""Timing operators, graphs and spans of your own, as a table or as a Chrome trace.

It watches through Python's profiling hook, so that operators pay nothing while it is off. While
it is on, the Python code between operators is slower, and no other profiler can run.
"""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, Self

from opgraft._core import array, backward, shortcuts, write
from opgraft._core.errors import ArgumentError, KindError, RequirementError
from opgraft._formats.files import Path, replacing
from opgraft._symbol.naming import AttrScope

__all__ = [
    "Counter",
    "Domain",
    "Event",
    "Frame",
    "Marker",
    "Task",
    "dump",
    "dumps",
    "pause",
    "resume",
    "scope",
    "set_config",
    "set_state",
]

_SHORTCUTS = shortcuts.run_unary, shortcuts.run_binary, shortcuts.run_graph
_WATCHED = {each.__code__ for each in (array.run, *_SHORTCUTS, write.update, backward.backward)}
_FLAGS = {
    *(f"profile_{part}" for part in ("all", "api", "imperative", "memory", "process", "symbolic")),
    *("aggregate_stats", "continuous_dump", "dump_period", "gpu_memory_profile_filename_prefix"),
}
_SCOPE = "__profiler_scope__"
_COLUMNS = {"count": "Count", "total": "Total", "min": "Min", "max": "Max", "avg": "Avg"}


class _Profile:
    def __init__(self) -> None:
        self.filename: Path = "profile.json"
        self.is_running = False
        self.events: list[dict[str, Any]] = []
        self.first_counted = 0  # `dumps(reset=True)` keeps earlier events for the trace.
        self.starts: dict[FrameType, float] = {}

    def add(self, phase: str, category: str, name: str, **fields: Any) -> None:
        if self.is_running:
            where = {"pid": os.getpid(), "tid": threading.get_native_id(), "ts": _now()}
            self.events.append({"ph": phase, "cat": category, "name": name, **where, **fields})

    def add_span(self, category: str, name: str, start: float) -> None:
        self.add("X", category, name, ts=start, dur=_now() - start)

    def watch(self, frame: FrameType, event: str, result: Any) -> None:
        if frame.f_code not in _WATCHED:
            return
        if not self.is_running:  # Only a thread itself can remove its hook.
            sys.setprofile(None)
        elif event == "call":
            self.starts[frame] = _now()
        elif event == "return" and (start := self.starts.pop(frame, None)) is not None:
            op = frame.f_locals.get("op")
            if result is not NotImplemented:
                self.add_span("operator", frame.f_code.co_name if op is None else op.name, start)


_profile = _Profile()


def _now() -> float:
    return time.perf_counter_ns() / 1000


def set_config(*, filename: Path = "profile.json", **flags: Any) -> None:
    """Choose the file that `dump` writes. Whatever MXNet's flags say, all times are kept."""
    if unknown := flags.keys() - _FLAGS:
        raise KindError(f"the profiler has no setting {min(unknown)!r}")
    _profile.filename = filename


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """With "run", watch this thread and those that start later. With "stop", stop."""
    if state not in ("run", "stop"):
        raise ArgumentError(f"the state must be 'run' or 'stop', not {state!r}")
    if _profile.is_running != (state == "run"):
        _profile.is_running = state == "run"
        _profile.starts.clear()
        hook = _profile.watch if _profile.is_running else None
        threading.setprofile(hook)
        sys.setprofile(hook)


def pause(profile_process: str = "worker") -> None:
    set_state("stop")


def resume(profile_process: str = "worker") -> None:
    set_state("run")


@contextmanager
def scope(name: str = "<unk>:", append_mode: bool = True) -> Iterator[None]:
    """Time a span, and name it in the `__profiler_scope__` of the symbols made inside.

    With `append_mode` the name follows those of the scopes around it, as in "outer:inner:".
    """
    outer = AttrScope.current.get(None).get(_SCOPE, "") if append_mode else ""
    whole, start = f"{outer}{name.removesuffix(':')}:", _now()
    try:
        with AttrScope(**{_SCOPE: whole}):
            yield
    finally:
        _profile.add_span("scope", whole, start)


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Write what has been seen as a Chrome trace. If `finished`, also stop."""
    if finished:
        set_state("stop")
    with replacing(_profile.filename) as file:
        file.write(json.dumps({"traceEvents": _profile.events, "displayTimeUnit": "ms"}).encode())


def dumps(
    reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False
) -> str:
    """The count and times in milliseconds under each name, as a "table" or as "json"."""
    if format not in ("table", "json") or sort_by not in _COLUMNS:
        raise RequirementError(f"format is table or json, and sort_by one of {', '.join(_COLUMNS)}")
    spans = defaultdict[tuple[str, str], list[float]](list)
    for event in _profile.events[_profile.first_counted :]:
        if "dur" in event:
            spans[event["cat"], event["name"]].append(event["dur"] / 1000)
    if reset:
        _profile.first_counted = len(_profile.events)
    rows = [(*key, _statistics(times)) for key, times in spans.items()]
    rows.sort(key=lambda row: row[2][_COLUMNS[sort_by]], reverse=not ascending)
    groups = defaultdict[str, dict[str, dict[str, float]]](dict)
    for category, name, statistics in rows:
        groups[category][name] = statistics
    if format == "json":
        return json.dumps({"Time": groups, "Memory": {}, "Unit": {"Time": "ms", "Memory": "kB"}})
    lines = []
    for category, group in groups.items():
        lines.append(f"{category + ' (ms)':40}" + "".join(f"{c:>12}" for c in _COLUMNS.values()))
        for name, statistics in group.items():
            lines.append(f"  {name:38}" + "".join(f"{n:12.6g}" for n in statistics.values()))
    return "\n".join(lines)


def _statistics(times: list[float]) -> dict[str, float]:
    numbers = len(times), sum(times), min(times), max(times), sum(times) / len(times)
    return dict(zip(_COLUMNS.values(), numbers, strict=True))


class _Named:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass
class Domain(_Named):
    """A heading for spans, counters and markers."""

    name: str

    def new_task(self, name: str) -> Task:
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        return Frame(self, name)

    def new_counter(self, name: str, value: int | None = None) -> Counter:
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        return Marker(self, name)


class Task(_Named):
    """A span of time, from `start` to `stop`."""

    def __init__(self, domain: Domain, name: str) -> None:
        self.domain, self.name = domain, name
        self._starts: list[float] = []

    def start(self) -> None:
        self._starts.append(_now())

    def stop(self) -> None:
        if not self._starts:
            raise ArgumentError(f"{self.name} has not been started")
        _profile.add_span(self.domain.name, self.name, self._starts.pop())


class Frame(Task):
    """A span that recurs, such as a training step."""


class Event(Task):
    """A span that belongs to no domain."""

    def __init__(self, name: str) -> None:
        super().__init__(Domain("event"), name)


class Counter(_Named):
    """A number that the trace plots over time."""

    def __init__(self, domain: Domain, name: str, value: int | None = None) -> None:
        self.domain, self.name, self._value = domain, name, 0
        if value is not None:
            self.set_value(value)

    def set_value(self, value: int) -> None:
        self._value = int(value)
        _profile.add("C", self.domain.name, self.name, args={self.name: self._value})

    def increment(self, delta: int = 1) -> None:
        self.set_value(self._value + delta)

    def decrement(self, delta: int = 1) -> None:
        self.set_value(self._value - delta)

    def __iadd__(self, delta: int) -> Self:
        self.increment(delta)
        return self

    def __isub__(self, delta: int) -> Self:
        self.decrement(delta)
        return self


@dataclass
class Marker:
    """An instant."""

    domain: Domain
    name: str

    def mark(self, scope: str = "process") -> None:
        """Mark now, across the "thread", the "process" or the whole trace, "global"."""
        _profile.add("i", self.domain.name, self.name, s=scope[0] if scope[0] in "gp" else "t")
