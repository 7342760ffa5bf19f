"""Scopes that name symbols."""

from opgraft._frontend.naming import NameManager, Prefix

__all__ = ["NameManager", "Prefix"]
