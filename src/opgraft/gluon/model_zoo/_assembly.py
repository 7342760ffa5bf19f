"""Containers that add nothing to the names of the parameters in them."""

from __future__ import annotations

from opgraft.gluon import nn


def chain(*blocks: nn.Block) -> nn.HybridSequential:
    """The blocks, one after another."""
    container = nn.HybridSequential(prefix="")
    container.add(*blocks)
    return container


def branches(*blocks: nn.Block) -> nn.HybridConcatenate:
    """The blocks side by side, with their outputs' channels joined."""
    container = nn.HybridConcatenate(axis=1, prefix="")
    container.add(*blocks)
    return container
