"""The operators of `mx.nd` and `mx.sym`, with MXNet's own conventions. `mx.npx` shares many."""

from opgraft._frontend.classic import (  # noqa: F401  (They fill the table.)
    convolution,
    creation,
    custom,
    elementwise,
    images,
    layers,
    losses,
    normalization,
    ordering,
    products,
    random,
    recurrent,
    reductions,
    selection,
    sequences,
    shapes,
    slicing,
    sparse,
    updates,
    writes,
)
