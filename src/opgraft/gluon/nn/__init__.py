"""Layers."""

from opgraft.gluon.block import Block, HybridBlock, SymbolBlock
from opgraft.gluon.nn._basic import Activation, Dense, Dropout
from opgraft.gluon.nn._containers import HybridSequential, Sequential
from opgraft.gluon.nn._embedding import Embedding

__all__ = [
    "Activation",
    "Block",
    "Dense",
    "Dropout",
    "Embedding",
    "HybridBlock",
    "HybridSequential",
    "Sequential",
    "SymbolBlock",
]
