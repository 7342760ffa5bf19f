"""Short MXNet programs as whole processes, from an empty cache, beside MXNet 1.9."""

import math
import tempfile
import time

from benchmarks.table import Table, figure, ratio

JOBS = ("classifier", "tower", "sentences", "clicks", "photographs")
LAUNCHERS = {"opgraft": ["-m", "opgraft", "run"], "mxnet1.9": []}
TOLERANCE = 0.03  # Random crops, and rounding over many steps.


def _run(session, contestant, job, folder):
    """Seconds, and the number that the job prints."""
    arguments = "benchmarks/whole/jobs.py", job, folder, str(1 if session.tiny else 20)
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        number = session.output(contestant, [*LAUNCHERS[contestant], *arguments], cache)
        return None if number is None else (time.perf_counter() - start, number)


def measure(session):
    table = Table("Whole jobs from an empty cache, s", "Job", *LAUNCHERS, "MXNet / opgraft")
    for job in filter(session.wants, JOBS):
        with tempfile.TemporaryDirectory() as folder:
            rounds = [
                [_run(session, contestant, job, folder) for contestant in LAUNCHERS]
                for _ in range(session.rounds)
            ]
        (ours, got), (theirs, wanted) = (
            min(filter(None, runs), default=(None, None)) for runs in zip(*rounds, strict=True)
        )
        if ours and theirs and not math.isclose(got, wanted, rel_tol=TOLERANCE):
            session.fail(f"{job} gives {got}, and on MXNet {wanted}")
        table.add(f"`{job}`", figure(ours), figure(theirs), figure(ratio(theirs, ours), unit="x"))
