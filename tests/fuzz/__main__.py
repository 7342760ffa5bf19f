"""Check many programs. Findings are shortened and printed, and do not stop the run."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from fuzz.campaign import report
from fuzz.check import check
from fuzz.generate import LARGE, for_each, programs
from fuzz.shorten import shortened

_ROUND = 250  # Programs. Hypothesis remembers all those of a round.
_LARGE_ONES = 3  # In each round.


def run(count, seed, compiled, folder):
    tally, seen = Counter(), set()

    def visit(program):
        if hash(program) in seen or tally["programs"] >= count:
            return
        seen.add(hash(program))
        tally["programs"] += 1
        try:
            tally.update(check(program, folder))
        except Exception as error:
            tally["findings"] += 1
            report(*shortened(program, error, folder))

    while tally["programs"] < count:
        own_seed = f"{seed} {tally['programs']}"
        for_each(programs(compiled=compiled), visit, _ROUND - _LARGE_ONES, own_seed)
        for_each(programs(lengths=LARGE), visit, _LARGE_ONES, own_seed)
        print(f"\nso far: {dict(sorted(tally.items()))}", flush=True)
    return tally


def main():
    parser = argparse.ArgumentParser("fuzz", description=__doc__)
    parser.add_argument("--programs", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--compiled", type=float, default=1, help="the share to compile as well")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("OPGRAFT_CACHE_DIR", folder)  # These kernels are of no later use.
        tally = run(options.programs, options.seed, options.compiled, Path(folder))
    print(*(f"{number:7}  {name}" for name, number in sorted(tally.items())), sep="\n")
    return bool(tally["findings"])


if __name__ == "__main__":
    sys.exit(main())
