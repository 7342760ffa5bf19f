"""Judging the programs of many seeds, and printing the findings and the counts."""

import gc
import os
import tempfile
import traceback
from collections import Counter

from fuzz.check import Disagreement

_PROGRESS = 1000  # Programs.


def report(program, error):
    lines = traceback.format_exception(error, limit=-3, chain=False)
    text = str(error) if isinstance(error, Disagreement) else "".join(lines)
    print(f"\n--- finding\n{program}\n{text}", flush=True)


def run(parser, judge):
    """`judge(seed, options)` names what it judged, or "findings". The result is an exit status."""
    parser.add_argument("--programs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first")
    options, tally = parser.parse_args(), Counter()
    gc.freeze()  # Collections take a twentieth of the time otherwise.
    gc.set_threshold(50_000)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("OPGRAFT_CACHE_DIR", folder)  # This code is of no later use.
        for seed in range(options.seed, options.seed + options.programs):
            tally.update(["programs", *judge(seed, options)])
            if tally["programs"] % _PROGRESS == 0:
                print(f"so far: {dict(sorted(tally.items()))}", flush=True)
    print(*(f"{number:7}  {name}" for name, number in sorted(tally.items())), sep="\n")
    return bool(tally["findings"])
