"""Arithmetic on small integers that stand for floats."""

from opgraft._operators.classic.int8 import (  # noqa: F401  (They fill the table.)
    conversions,
    intgemm,
    layers,
)
