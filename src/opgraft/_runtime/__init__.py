"""Running graphs: as ops, in tiers, and from a cache of traces."""

from opgraft._runtime import sparse_tiers  # noqa: F401  (It installs kernels.)
