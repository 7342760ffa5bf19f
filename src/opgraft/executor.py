"""Symbols bound to arrays."""

from opgraft import _interface  # noqa: F401  (It has the classes of the arrays handed out.)
from opgraft._symbol.executor import Executor

__all__ = ["Executor"]
