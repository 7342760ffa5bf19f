"""Making a store by name."""

from __future__ import annotations

from typing import Any

from opgraft._core.errors import ArgumentError, KindError, UnsupportedError
from opgraft.kvstore._base import KVStoreBase
from opgraft.kvstore._local import KVStore

# Within each group the kinds differ in where MXNet sums, never in the result.
_LOCAL = ("local", "device", "nccl")
_DISTRIBUTED = ("dist_sync", "dist_device_sync", "dist_sync_device", "dist", "horovod")


def create(name: str = "local") -> Any:
    """A "local" store, a "dist_sync" one over the ranks of an MPI job, or a registered class's.

    "device" and "nccl" are like the first, and "dist_device_sync" and "horovod" like the second.
    """
    if not isinstance(name, str):
        raise KindError(f"a store's kind is a string, not {name!r}")
    kind = name.lower()
    if kind in KVStoreBase.kv_registry:
        return KVStoreBase.kv_registry[kind]()
    if kind in _DISTRIBUTED:
        from opgraft.kvstore._distributed import DistributedStore

        return DistributedStore(kind)
    if "async" in kind or kind == "byteps":
        raise UnsupportedError(
            f"a {name!r} store needs parameter servers, and there are none. Use 'dist_sync', in "
            "which the workers take each step together"
        )
    if not kind.startswith(_LOCAL):
        kinds = ", ".join(_LOCAL + _DISTRIBUTED)
        raise ArgumentError(f"no store is named {name!r}; there are {kinds}")
    return KVStore(kind)
