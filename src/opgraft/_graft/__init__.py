"""Operators from outside, as ordinary ops: official NumPy and users' Python code."""
