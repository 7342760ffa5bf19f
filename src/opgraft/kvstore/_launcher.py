"""What a process knows of its job before MPI has started, and ending that job on an error."""

from __future__ import annotations

import os
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO

from opgraft._core.errors import MXNetError
from opgraft._core.process.job import MPI_SIZES, is_several

_OTHER_SIZES = ("SLURM_STEP_NUM_TASKS", "DMLC_NUM_WORKER")  # The second is MXNet's launcher's.
_DELIVERY_TIME = 3  # Seconds.


def require_alone() -> None:
    """Under a launcher that MPI does not recognise, each process would train by itself."""
    for name in filter(is_several, MPI_SIZES + _OTHER_SIZES):
        raise MXNetError(
            f"{name} is {os.environ[name]}, but MPI finds no other process. Start the job with "
            "the mpiexec of the MPI library that mpi4py loads"
        )


def end_job_on_error(end: Callable[[], object]) -> None:
    """Have an uncaught exception call `end` once it is printed. Others would wait for ever."""
    report, owner = getattr(sys.excepthook, "report", sys.excepthook), os.getpid()

    def hook(*error: Any) -> None:
        try:
            report(*error)
        finally:
            if os.getpid() == owner:  # A forked child's error is its parent's to judge.
                for stream in sys.stdout, sys.stderr:
                    with suppress(Exception):
                        _deliver(stream)
                end()

    vars(hook).update(report=report)  # So that a later call replaces this hook.
    sys.excepthook = hook


def terminate() -> None:
    """Die by a signal. MPICH's launcher overlooks any other end of a rank that has not joined."""
    import signal

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)


def _deliver(stream: TextIO) -> None:
    """Wait until the launcher has read what was written, since an abort discards the rest."""
    stream.flush()
    if sys.platform != "win32" and stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode):
        from fcntl import ioctl
        from termios import FIONREAD

        deadline = time.monotonic() + _DELIVERY_TIME
        while any(ioctl(stream, FIONREAD, bytes(4))) and time.monotonic() < deadline:
            time.sleep(0.01)
