"""`custom_op`: a plain Python function as a public operator."""
