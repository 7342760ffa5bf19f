"""Refusing an allocation that could only end with the process being killed."""

from __future__ import annotations

import contextlib
import functools
import math
import os

from opgraft._core.errors import OutOfMemoryError, describe
from opgraft._core.process import cgroups
from opgraft._core.types import Tensor


def require_room_for_dense(x: Tensor) -> None:
    advice = "use operators that have sparse kernels, or work on a slice of the rows at a time"
    require_room(x, "a dense copy of", advice)


def require_room(x: Tensor, role: str, advice: str = "work on a slice at a time") -> None:
    """NumPy cannot be left to tell: the system grants pages that it does not have."""
    needed = math.prod(x.shape) * x.dtype.itemsize
    if needed > memory_size():
        raise OutOfMemoryError(
            f"{role} {describe(x)} would take {needed / 2**30:,.1f} GiB, and there are "
            f"{memory_size() / 2**30:,.1f} GiB of memory; {advice}"
        )


@functools.cache
def memory_size() -> int:
    """The bytes of memory that this process could have."""
    limits = [cgroups.memory_limit()]
    with contextlib.suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(limit for limit in limits if limit > 0)
