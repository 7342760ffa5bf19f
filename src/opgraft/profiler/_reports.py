"""The profile as a Chrome trace, or as a table of statistics."""

from __future__ import annotations

import json
from collections import defaultdict

from opgraft._core.errors import RequirementError
from opgraft._formats.files import replacing
from opgraft.profiler._recording import profile, set_state

_COLUMNS = {"count": "Count", "total": "Total", "min": "Min", "max": "Max", "avg": "Avg"}


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Write what has been seen as a Chrome trace. If `finished`, also stop."""
    if finished:
        set_state("stop")
    with replacing(profile.filename) as file:
        file.write(json.dumps({"traceEvents": profile.events, "displayTimeUnit": "ms"}).encode())


def dumps(
    reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False
) -> str:
    """The count and times in milliseconds under each name, as a "table" or as "json"."""
    if format not in ("table", "json") or sort_by not in _COLUMNS:
        raise RequirementError(f"format is table or json, and sort_by one of {', '.join(_COLUMNS)}")
    spans = defaultdict[tuple[str, str], list[float]](list)
    for event in profile.events[profile.first_counted :]:
        if "dur" in event:
            spans[event["cat"], event["name"]].append(event["dur"] / 1000)
    if reset:
        profile.first_counted = len(profile.events)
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
