"""The layers of neural networks, and their losses."""

from opgraft._operators.classic.nn import (  # noqa: F401  (They fill the table.)
    attention,
    convolution,
    ctc,
    layers,
    losses,
    normalization,
    recurrent,
    sequences,
)
