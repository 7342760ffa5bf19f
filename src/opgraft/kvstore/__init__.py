"""Stores that sum arrays over devices, and can apply an optimizer to the sums."""

from opgraft.kvstore._base import KVStoreBase
from opgraft.kvstore._local import KVStore, create

__all__ = ["KVStore", "KVStoreBase", "create"]
