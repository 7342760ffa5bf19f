"""`@custom_op`: a plain function as an operator."""
