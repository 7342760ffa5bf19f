"""The bases of all layers and models."""

from opgraft.gluon._block import Block
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._nesting import flatten, regroup
from opgraft.gluon._symbol_block import SymbolBlock

__all__ = ["Block", "HybridBlock", "SymbolBlock"]

_flatten, _regroup = flatten, regroup  # Packages import these.
