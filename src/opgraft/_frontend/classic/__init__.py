"""The operators of `mx.nd` and `mx.sym`, with MXNet's own conventions. `mx.npx` shares many."""

from opgraft._frontend.classic import (  # noqa: F401  (They fill the table.)
    creation,
    custom,
    elementwise,
    layers,
    products,
    random,
    reductions,
    selection,
    shapes,
    slicing,
    sparse,
    updates,
)
