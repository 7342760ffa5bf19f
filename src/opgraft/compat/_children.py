"""Passing the redirect on to the Python processes that this one starts."""

from __future__ import annotations

import os
import sys
from pathlib import Path

_STARTUP = str(Path(__file__).with_name("_startup"))


def inherit_redirect() -> None:
    """Have later interpreters run `_startup/sitecustomize.py` before their program.

    A spawned worker imports the main script before it runs any code that it is sent, so the
    environment is the only way to get there first.
    """
    paths = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([_STARTUP, *paths]))
    os.environ["_OPGRAFT_REDIRECT"] = sys.prefix
