"""Dividing a batch among devices."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from opgraft._core.errors import ArgumentError

__all__ = ["_split_input_slice"]


def _split_input_slice(batch_size: int, work_load_list: Sequence[float]) -> list[slice]:
    """Each device's rows, in proportion to its load. The last takes up the rounding."""
    shares = [round(load * batch_size / sum(work_load_list)) for load in work_load_list]
    bounds = [0, *itertools.accumulate(shares[:-1]), batch_size]
    slices = [slice(start, stop) for start, stop in itertools.pairwise(bounds)]
    if any(each.start >= each.stop for each in slices):
        raise ArgumentError(f"a batch of {batch_size} is too small for {len(slices)} devices")
    return slices
