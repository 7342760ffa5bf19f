"""Measures opgraft beside its peers, and prints Markdown.

    python -m benchmarks models resnet18 lstm_train --only opgraft,torch --quick

The exit status is 1 if a contestant fails, or if two of them compute different things.
"""

import argparse
import os
import sys
from pathlib import Path

from benchmarks import catalogue, chart, setting
from benchmarks.contestants import CONTESTANTS
from benchmarks.parts import jobs, memory, programs, serving, speed, startup, threads
from benchmarks.session import Session

PARTS = (
    "workloads",
    "odd",
    "models",
    "programs",
    "jobs",
    "serving",
    "startup",
    "memory",
    "threads",
)


def _contestants(text):
    if unknown := set(text.split(",")) - CONTESTANTS.keys():
        raise argparse.ArgumentTypeError(f"{min(unknown)} is not one of {', '.join(CONTESTANTS)}")
    return [name for name in CONTESTANTS if name in text.split(",")]


def _shape(text):
    return [int(length) for length in text.split(",")]


def _parser():
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("part", nargs="?", default="all", choices=("all", *PARTS))
    add("names", nargs="*", metavar="NAME", help="only the cases whose name contains one of these")
    add("--only", type=_contestants, default=list(CONTESTANTS), help="contestants, with commas")
    add("--quick", action="store_true", help="one short round in place of three")
    add("--tiny", action="store_true", help="tiny sizes, to check that everything runs")
    add("--checkpoint", metavar="PREFIX", type=os.path.abspath, help="also measure a saved model")
    add("--input", type=_shape, default="3,112,112", help="one sample's shape (%(default)s)")
    add("--chart", metavar="FILE", type=Path, help="draw the workloads and models, as SVG")
    return parser


def _installed(names):
    missing = [name for name in names if not CONTESTANTS[name].python.exists()]
    for name in missing:
        place = CONTESTANTS[name].python
        print(f"Left out {name}: there is no {place}; see `make peers`.", file=sys.stderr)
    return [name for name in names if name not in missing]


def main():
    parser = _parser()
    options = parser.parse_intermixed_args()
    rounds, seconds = (1, 0) if options.tiny else (1, 0.3) if options.quick else (3, 0.4)
    session = Session(options.names, _installed(options.only), rounds, seconds, options.tiny)
    saved = catalogue.checkpoint(options.checkpoint, options.input) if options.checkpoint else {}
    known = [*catalogue.WORKLOADS, *catalogue.ODD_WORKLOADS, *catalogue.MODELS, *saved]
    known += [*startup.OTHER_NAMES, *programs.PROGRAMS, *jobs.JOBS, *serving.MODELS]
    for wanted in options.names:
        if not any(wanted in name for name in known):
            parser.error(f"{wanted!r} is not in any of: {', '.join(known)}")
    parts = {
        "workloads": lambda: speed.compare(session, "Workloads", catalogue.WORKLOADS),
        "odd": lambda: speed.compare(session, "Sizes that fit no tile", catalogue.ODD_WORKLOADS),
        "models": lambda: speed.compare(session, "Models", catalogue.MODELS | saved),
        "programs": lambda: programs.measure(session),
        "jobs": lambda: jobs.measure(session),
        "serving": lambda: serving.measure(session),
        "startup": lambda: startup.measure(session),
        "memory": lambda: memory.measure(session),
        "threads": lambda: threads.measure(session),
    }
    print(setting.describe(session.contestants))
    results = {name: part() for name, part in parts.items() if options.part in (name, "all")}
    if options.chart:
        groups = {name: results[name] for name in ("workloads", "models") if results.get(name)}
        if groups:
            options.chart.write_text(chart.draw(groups))
        else:
            session.fail(f"{options.chart} was not written: nothing was measured beside a peer")
    return 1 if session.faults else 0


if __name__ == "__main__":
    sys.exit(main())
