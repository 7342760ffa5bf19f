"""Naming the NumPy that a program needs, when it dies of an idiom that cannot be put back."""

from __future__ import annotations

import functools
import sys
from types import TracebackType

# What NumPy says, and its first release that says so.
_LOST = {
    "only 0-dimensional arrays can be converted to Python scalars": "2.4",
    "'numpy.ndarray' object has no attribute 'tostring'": "2.3",
}


@functools.cache
def explain_when_fatal() -> None:
    report = sys.excepthook

    def explain(kind: type[BaseException], error: BaseException, at: TracebackType | None) -> None:
        if release := isinstance(error, TypeError | AttributeError) and _LOST.get(str(error)):
            error.add_note(
                f"opgraft: code of MXNet's time may need a NumPy before {release} for this; "
                f"install one with: pip install 'numpy<{release}'"
            )
        report(kind, error, at)

    sys.excepthook = explain
