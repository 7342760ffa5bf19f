"""Transformations of a function of public arrays."""
