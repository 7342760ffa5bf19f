"""Writes the stubs of the operators, from their table: `PYTHONPATH=tests python -m stubs`."""
