"""`autograd.Function`."""
