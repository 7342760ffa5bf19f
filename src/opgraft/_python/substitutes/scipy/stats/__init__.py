"""Substitutes for the methods of the distributions in `scipy.stats`."""

from opgraft._python.substitutes.scipy.stats import multivariate, univariate  # noqa: F401
