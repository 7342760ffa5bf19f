"""The operators of `mx.nd` and `mx.sym`, with MXNet's own conventions. `mx.npx` shares many."""

from opgraft._frontend.classic import custom, elementwise, layers, reductions, selection, shapes

__all__ = ["custom", "elementwise", "layers", "reductions", "selection", "shapes"]
