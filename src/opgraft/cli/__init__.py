"""The `opgraft` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

import opgraft
from opgraft._arrays.dialect import VERSIONS
from opgraft._formats.text import printable
from opgraft.cli import _im2rec, _inspect, _predict, _run

__all__ = ["main"]

_COMMANDS = {"run": _run, "inspect": _inspect, "predict": _predict, "im2rec": _im2rec}


def main(arguments: Sequence[str] | None = None) -> int:
    """Carry out a command line, and return its exit status."""
    options = _parser().parse_args(arguments)
    try:
        if options.dialect is not None:
            opgraft.set_dialect(options.dialect)
        return _COMMANDS[options.command].carry_out(options)
    except (opgraft.MXNetError, OSError) as error:
        print(f"opgraft {options.command}: {printable(str(error))}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("opgraft", description="Run MXNet's programs and models.")
    parser.add_argument("--version", action="version", version=f"opgraft {opgraft.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        command.add_argument(
            "--dialect",
            choices=list(VERSIONS),
            help="the release of MXNet to follow (default: OPGRAFT_DIALECT, or else 1.9)",
        )
        module.describe(command)
    return parser
