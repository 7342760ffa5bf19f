"""Run a Python program in which `import mxnet` gives opgraft."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys

from opgraft._core.errors import ArgumentError
from opgraft.compat._children import inherit_redirect


def describe(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--dialect D] (script.py | -m module | -c code) [argument ...]"
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module")
    parser.add_argument("-c", dest="code", nargs=argparse.REMAINDER, help="run a line of code")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="a script and its arguments")


def carry_out(options: argparse.Namespace) -> int:
    """Become a new interpreter, so that the program finds everything as `python` leaves it."""
    program = options.script
    if options.module is not None:
        program = ["-m", *options.module, *program]
    elif options.code is not None:
        program = ["-c", *options.code, *program]
    if not program:
        raise ArgumentError("name a script, or a module after -m")
    inherit_redirect()
    command = [sys.executable, *program]
    if os.name == "posix":
        os.execv(sys.executable, command)
    return subprocess.call(command)
