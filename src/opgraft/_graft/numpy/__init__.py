"""Official NumPy's functions: NumPy computes the value, and a family of models the gradient."""
