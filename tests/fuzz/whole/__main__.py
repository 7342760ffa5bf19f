"""Check many functions. Findings are shortened and printed, and do not stop the run."""

import argparse
import os
import sys
import tempfile
from collections import Counter

from fuzz.__main__ import report
from fuzz.whole.check import check, shortened
from fuzz.whole.generate import program_for, source_of

WAYS = [("gradients",), ("forward",), ("gradients", "second"), ("gradients", "batches")]


def main():
    parser = argparse.ArgumentParser("fuzz.whole", description=__doc__)
    parser.add_argument("--programs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first")
    parser.add_argument("--values", action="store_true", help="leave out the transformations")
    options, tally = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("OPGRAFT_CACHE_DIR", folder)  # This code is of no later use.
        for seed in range(options.seed, options.seed + options.programs):
            lines, ways = program_for(seed), () if options.values else WAYS[seed % len(WAYS)]
            try:
                tally.update(["programs", *check(lines, ways)])
            except Exception as error:
                tally["findings"] += 1
                lines, error = shortened(lines, error, ways)
                report(f"seed {seed}\n{source_of(lines).partition('picks * 2')[2]}", error)
    print(*(f"{number:7}  {name}" for name, number in sorted(tally.items())), sep="\n")
    return bool(tally["findings"])


if __name__ == "__main__":
    sys.exit(main())
