"""Symbols bound to arrays."""

from opgraft._frontend.executor import Executor

__all__ = ["Executor"]
