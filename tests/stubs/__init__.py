"""Writes the stubs of the operators, from their table: `make stubs`."""
