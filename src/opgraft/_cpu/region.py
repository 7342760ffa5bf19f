"""A static region as one native call."""

from typing import Any

import llvmlite  # noqa: F401

Region: Any = None


def is_native(_node: object) -> bool:
    return False
