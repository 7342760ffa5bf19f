"""Scopes that give symbols attributes."""

from opgraft._symbol.naming import AttrScope

__all__ = ["AttrScope", "current"]


def current() -> AttrScope:
    """The innermost scope of this thread."""
    return AttrScope.current
