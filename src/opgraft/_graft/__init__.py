"""Operators from outside, each kind whole in a folder: as an op, and as an entry in the table."""
