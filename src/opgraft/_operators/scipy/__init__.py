"""SciPy's functions that are made of built-in ops."""

from opgraft._operators.scipy import special  # noqa: F401  (It fills the table.)
