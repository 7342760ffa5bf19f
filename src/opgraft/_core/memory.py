"""Refusing an allocation that could only end with the process being killed."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import sys
from pathlib import Path

from opgraft._core.errors import OutOfMemoryError, describe
from opgraft._core.types import Tensor

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def require_room_for_dense(x: Tensor) -> None:
    """NumPy cannot be left to tell: the system grants zeroed pages that it does not have."""
    needed = math.prod(x.shape) * x.dtype.itemsize
    if needed > memory_size():
        raise OutOfMemoryError(
            f"a dense copy of {describe(x)} would take {needed / 2**30:,.1f} GiB, and there are "
            f"{memory_size() / 2**30:,.1f} GiB of memory; use operators that have sparse kernels, "
            "or work on a slice of the rows at a time"
        )


@functools.cache
def memory_size() -> int:
    """The bytes of memory that this process could have."""
    limits = [sys.maxsize]
    with contextlib.suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)
