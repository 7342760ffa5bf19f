"""Check many functions. Findings are shortened and printed, and do not stop the run."""

import argparse
import sys

from fuzz.campaign import report, run
from fuzz.whole.check import check, shortened
from fuzz.whole.generate import program_for, source_of

WAYS = [("gradients",), ("forward",), ("gradients", "second"), ("gradients", "batches")]


def judge(seed, options):
    lines, ways = program_for(seed), () if options.values else WAYS[seed % len(WAYS)]
    try:
        return check(lines, ways)
    except Exception as error:
        lines, error = shortened(lines, error, ways)
        report(f"seed {seed}\n{source_of(lines).partition('picks * 2')[2]}", error)
        return ["findings"]


def main():
    parser = argparse.ArgumentParser("fuzz.whole", description=__doc__)
    parser.add_argument("--values", action="store_true", help="leave out the transformations")
    return run(parser, judge)


if __name__ == "__main__":
    sys.exit(main())
