"""A plain Python function as an op, which is what `custom_op` makes of it."""
