"""The measurements that are made inside a contestant's process."""

import itertools
import json
import os
import statistics
import sys
import time
from pathlib import Path

import numpy

from benchmarks.agreement import fingerprint
from benchmarks.catalogue import Entry

FIRST_STEPS = 5
NEARLY = 1.25
SETTLING = 0.5  # Seconds.


def _durations(case, steps, seconds=0):
    """Of at least so many steps, which take at least so long together."""
    durations, deadline = [], time.perf_counter() + seconds
    for number in itertools.count():
        start = time.perf_counter()
        if number >= steps and start >= deadline:
            break
        case.step(number)
        durations.append(time.perf_counter() - start)
    return durations


def _warm_durations(case, seconds):
    _durations(case, FIRST_STEPS)
    _durations(case, 0, seconds)
    return _durations(case, 3, seconds)


def pace(case, seconds):
    """A median would hide the steps in which a thread waited for a core."""
    return {"mean": statistics.fmean(_warm_durations(case, seconds))}


def speed(case, seconds):
    weights = case.read()
    median = statistics.median(_warm_durations(case, seconds))
    if not all(numpy.isfinite(weight).all() for weight in case.read()):
        raise FloatingPointError("the training diverged")
    # Taken last, so that it comes from the code that was timed and not from a first, slower tier.
    return {"median": median, "fingerprint": fingerprint(case, weights)}


def start(case, seconds):
    """How long the first steps take, and how long until a step is nearly as fast as it gets."""
    first = _durations(case, FIRST_STEPS)
    durations = first + _durations(case, FIRST_STEPS, seconds)
    settled = statistics.median(durations[-FIRST_STEPS:])
    slow = itertools.takewhile(lambda duration: duration > NEARLY * settled, durations)
    return {"first": sum(first), "until_fast": sum(slow)}


def _bytes(field):
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].removesuffix("kB")) * 1024


def peak(case):
    before = _bytes("VmRSS")
    _durations(case, 2 * FIRST_STEPS)
    return {"before": before, "peak": _bytes("VmHWM")}


def growth(case, seconds):
    # The warm-up is as long as the loop, so the list of durations finds its memory waiting.
    _durations(case, FIRST_STEPS)
    _durations(case, FIRST_STEPS, seconds)
    before = _bytes("VmRSS")
    steps = len(_durations(case, FIRST_STEPS, seconds))
    return {"steps": steps, "growth": _bytes("VmRSS") - before}


def idle(case, seconds):
    """The CPU time used in the first moments after the last step, and in the second after those."""
    _durations(case, 2 * FIRST_STEPS, seconds)
    used = []
    for pause in SETTLING, 1:
        before = time.process_time()
        time.sleep(pause)
        used.append(time.process_time() - before)
    return used


def main():
    probe, framework, entry, arguments = json.loads(sys.argv[1])
    result = globals()[probe](Entry(*entry).build(framework), **arguments)
    print(f"\n{json.dumps(result)}", flush=True)
    os._exit(0)  # MXNet's threads may never finish once they have run a Python operator.


if __name__ == "__main__":
    main()
