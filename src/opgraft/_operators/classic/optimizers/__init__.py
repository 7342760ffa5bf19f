"""The updates of weights: each optimizer's rule, and MXNet's operators for it."""

from opgraft._operators.classic.optimizers import (  # noqa: F401  (They fill the table.)
    updates,
    variants,
)
