"""Counting tokens, numbering them, and looking up their vectors."""

from opgraft.contrib.text import embedding, utils, vocab

__all__ = ["embedding", "utils", "vocab"]
