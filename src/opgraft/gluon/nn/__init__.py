"""Layers."""

from opgraft.gluon.block import Block, HybridBlock
from opgraft.gluon.nn._basic import Activation, Dense, Dropout
from opgraft.gluon.nn._containers import HybridSequential, Sequential

__all__ = [
    "Activation",
    "Block",
    "Dense",
    "Dropout",
    "HybridBlock",
    "HybridSequential",
    "Sequential",
]
