"""The `opgraft` command."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Sequence

import opgraft
from opgraft._arrays.dialect import VERSIONS
from opgraft._formats.text import printable

__all__ = ["main"]

_COMMANDS = "run", "inspect", "predict", "export", "im2rec"


def main(arguments: Sequence[str] | None = None) -> int:
    """Carry out a command line, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # Most commands load the whole engine, which `run` would do for nothing.
    names = arguments[:1] if arguments and arguments[0] in _COMMANDS else _COMMANDS
    options = _parser(names).parse_args(arguments)
    try:
        if options.dialect is not None:
            opgraft.set_dialect(options.dialect)
        return options.carry_out(options)
    except (opgraft.MXNetError, OSError) as error:
        print(f"opgraft {options.command}: {printable(str(error))}", file=sys.stderr)
        return 1


def _parser(names: Sequence[str] = _COMMANDS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("opgraft", description="Run MXNet's programs and models.")
    parser.add_argument("--version", action="version", version=f"opgraft {opgraft.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name in names:
        module = importlib.import_module(f"{__name__}._{name}")
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        command.add_argument(
            "--dialect",
            choices=list(VERSIONS),
            help="the release of MXNet to follow (default: OPGRAFT_DIALECT, or else 1.9)",
        )
        command.set_defaults(carry_out=module.carry_out)
        module.describe(command)
    return parser
