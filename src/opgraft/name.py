"""Scopes that name symbols."""

from opgraft._symbol.naming import NameManager, Prefix

__all__ = ["NameManager", "Prefix", "current"]


def current() -> NameManager:
    """The innermost scope of this thread."""
    return NameManager.current
