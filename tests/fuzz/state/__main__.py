"""Check many stateful functions. Findings are shortened and printed, and do not stop the run."""

import argparse
import sys

from fuzz.campaign import report, run
from fuzz.state.check import check, shortened
from fuzz.state.generate import program_for


def judge(seed, _options):
    try:
        return check(program := program_for(seed))
    except SyntaxError:  # As for `:=` in what a comprehension iterates over.
        return ["not Python"]
    except Exception as error:
        program, error = shortened(program, error)
        report(f"seed {seed}\n{program}", error)
        return ["findings"]


if __name__ == "__main__":
    sys.exit(run(argparse.ArgumentParser("fuzz.state", description=__doc__), judge))
