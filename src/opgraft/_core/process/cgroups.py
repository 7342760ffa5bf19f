"""The limits of Linux's control groups, which containers, systemd and Slurm set.

A process is bound by its own group and by each above it, in both versions of the interface.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_MEMBERSHIPS, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """In bytes."""
    found = _limits("memory", ["memory.max"], ["memory.limit_in_bytes"])
    return min((size for (size,) in found), default=sys.maxsize)


def core_limit() -> int:
    """How many cores' worth of time is allowed, rounded up."""
    found = _limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min((-(-allowed // period) for allowed, period in found), default=sys.maxsize)


def _limits(controller: str, in_v2: list[str], in_v1: list[str]) -> Iterator[list[int]]:
    """The numbers in the named files, for each group that has a limit there."""
    for controllers, group in _memberships():
        if controllers and controller not in controllers.split(","):
            continue
        mount, names = (_MOUNT / controller, in_v1) if controllers else (_MOUNT, in_v2)
        # A container may have its own group at the mount, and none of the folders on its path.
        for folder in group, *group.parents:
            with contextlib.suppress(OSError, ValueError):  # No limit is "max", or else -1.
                text = " ".join((mount / folder / name).read_text() for name in names)
                if min(numbers := list(map(int, text.split()))) > 0:
                    yield numbers


def _memberships() -> Iterator[tuple[str, PurePosixPath]]:
    """The controllers of each hierarchy, which version 2 leaves empty, and this process's group."""
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIPS.read_text(errors="surrogateescape").splitlines():
            _, controllers, group = line.split(":", 2)
            yield controllers, PurePosixPath(group.lstrip("/"))
