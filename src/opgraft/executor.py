"""Symbols bound to arrays."""

from opgraft._symbol.executor import Executor

__all__ = ["Executor"]
