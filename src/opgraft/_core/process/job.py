"""Whether a launcher has started this process as one of several. It does not load MPI."""

from __future__ import annotations

import os

from opgraft._core.errors import warn_once

MPI_SIZES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE")


def is_several(variable: str) -> bool:
    return os.environ.get(variable, "") not in ("", "0", "1")


def has_started_several() -> bool:
    return any(map(is_several, MPI_SIZES))


def warn_of_unshared_statistics() -> None:
    if has_started_several():
        warn_once(
            "SyncBatchNorm does not share statistics between MPI ranks: each uses its own part "
            "of the batch, as BatchNorm does"
        )
