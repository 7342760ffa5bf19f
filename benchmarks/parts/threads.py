"""opgraft on two cores: with one thread and two, beside a busy process, and with nothing to do."""

import contextlib
import os
import subprocess
import sys

from benchmarks.catalogue import WORKLOADS
from benchmarks.contestants import THREAD_LIMITS
from benchmarks.table import Table, figure, ratio

# It stops by itself if this process is killed.
BUSY_LOOP = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10000))"


@contextlib.contextmanager
def _on_cores(cores):
    """Processes that start meanwhile inherit the restriction."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextlib.contextmanager
def _busy_neighbour():
    with subprocess.Popen([sys.executable, "-c", BUSY_LOOP]) as process:
        try:
            yield
        finally:
            process.kill()


def _limits(threads):
    return dict.fromkeys(THREAD_LIMITS, str(threads))


def _scaling(session, entries):
    def step_time(entry, threads):
        probe = ("opgraft", "pace", entry, _limits(threads))
        return session.least("mean", *probe, seconds=session.seconds)

    columns = "One thread", "Two", "Gain", "Two, beside a busy process", "Slowdown"
    table = Table("Threads on two cores, mean ms a step", "Case", *columns)
    for name, entry in entries.items():
        one, two = step_time(entry, 1), step_time(entry, 2)
        with _busy_neighbour():
            crowded = step_time(entry, 2)
        gain, slowdown = (figure(ratio(each, two), unit="x") for each in (one, crowded))
        table.add(
            f"`{name}`", figure(one, 1e3), figure(two, 1e3), gain, figure(crowded, 1e3), slowdown
        )


def _idling(session, entries):
    table = Table("CPU time once the steps stop, ms", "Case", "First half second", "Next second")
    for name in sorted(entries.keys() & {"mlp", "conv_train"}):
        if used := session.run(
            "opgraft", "idle", entries[name], _limits(2), seconds=session.seconds
        ):
            table.add(f"`{name}`", *(f"{seconds * 1e3:.1f}" for seconds in used))


def measure(session):
    cores, entries = sorted(os.sched_getaffinity(0))[:2], session.chosen(WORKLOADS)
    if len(cores) < 2:
        print("Left out the threads: this process may use only one core.", file=sys.stderr)
        return
    with _on_cores(cores):
        _scaling(session, entries)
        _idling(session, entries)
