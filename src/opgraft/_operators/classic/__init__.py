"""The operators of `mx.nd` and `mx.sym`, with MXNet's own conventions. `mx.npx` shares many."""

from opgraft._operators.classic import (  # noqa: F401  (They fill the table.)
    creation,
    densities,
    elementwise,
    int8,
    linalg,
    nn,
    optimizers,
    ordering,
    products,
    random,
    reductions,
    selection,
    shapes,
    sketches,
    slicing,
    sparse,
    vision,
    writes,
)
