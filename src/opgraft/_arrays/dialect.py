"""Which release of MXNet to follow where 1.9 and 2.0 contradict each other."""

from __future__ import annotations

import os

from opgraft._arrays.mode import set_default_mode
from opgraft._core.errors import ArgumentError

VERSIONS = {"1.9": "1.9.1", "2.0": "2.0.0"}
_VARIABLE = "OPGRAFT_DIALECT"


class _Dialect:
    name = "1.9"
    is_2 = False


dialect = _Dialect()


def set_dialect(name: str) -> None:
    """Follow MXNet "1.9" or "2.0", in this process and those that it starts.

    Call it before making any block. It also turns NumPy mode on for 2.0, and off for 1.9.
    """
    _adopt(name, "the dialect")
    os.environ[_VARIABLE] = name


def get_dialect() -> str:
    """The release of MXNet that is followed: "1.9" or "2.0"."""
    return dialect.name


def _adopt(name: str, origin: str) -> None:
    if not isinstance(name, str) or name not in VERSIONS:
        raise ArgumentError(f"{origin} must be {' or '.join(map(repr, VERSIONS))}, not {name!r}")
    dialect.name, dialect.is_2 = name, name == "2.0"
    set_default_mode(dialect.is_2)


_adopt(os.environ.get(_VARIABLE) or dialect.name, _VARIABLE)
