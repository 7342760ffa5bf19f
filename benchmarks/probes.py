"""The measurements that are made inside a contestant's process."""

import itertools
import json
import os
import statistics
import sys
import time

import numpy

from benchmarks.agreement import fingerprint
from benchmarks.catalogue import Entry

FIRST_STEPS = 5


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


def speed(case, seconds):
    weights = case.read()
    _durations(case, FIRST_STEPS)
    _durations(case, 0, seconds)
    median = statistics.median(_durations(case, 3, seconds))
    if not all(numpy.isfinite(weight).all() for weight in case.read()):
        raise FloatingPointError("the training diverged")
    # Taken last, so that it comes from the code that was timed and not from a first, slower tier.
    return {"median": median, "fingerprint": fingerprint(case, weights)}


def main():
    probe, framework, entry, arguments = json.loads(sys.argv[1])
    result = globals()[probe](Entry(*entry).build(framework), **arguments)
    print(f"\n{json.dumps(result)}", flush=True)
    os._exit(0)  # MXNet's threads may never finish once they have run a Python operator.


if __name__ == "__main__":
    main()
