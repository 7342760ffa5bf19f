"""The private paths that stored pickles name, where no module has that path."""

from __future__ import annotations

import sys
from types import ModuleType


def _of_symbols(name: str) -> object:
    if name != "_restored":
        raise AttributeError(name)
    from opgraft._interface.symbol import restored

    return restored


for _path in "opgraft._frontend", "opgraft._frontend.symbol":  # From 0.1.0.
    vars(sys.modules.setdefault(_path, ModuleType(_path))).update(__getattr__=_of_symbols)
