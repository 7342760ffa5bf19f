"""SciPy's functions that are made of ops. All but `special` load when they are first called."""

from opgraft._operators.scipy import special  # noqa: F401  (It fills the table.)
