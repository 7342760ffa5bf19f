"""Substitutes for SciPy, in a module for each of its subpackages."""
