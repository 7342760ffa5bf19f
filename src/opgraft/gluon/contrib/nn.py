"""Layers of `gluon.nn`, under their names in MXNet 1.9."""

from opgraft.gluon.nn import Concatenate, HybridConcatenate, Identity

__all__ = ["Concurrent", "HybridConcurrent", "Identity"]


class Concurrent(Concatenate):
    """Runs blocks on the same input, and joins their results along `axis`."""


class HybridConcurrent(HybridConcatenate):
    """`Concurrent`, as one graph once it is hybridized."""
