"""Scopes that give symbols attributes."""

from opgraft._frontend.naming import AttrScope

__all__ = ["AttrScope"]
