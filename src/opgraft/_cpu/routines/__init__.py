"""A routine as native code. It comes back to Python only for memory, an op, or Ctrl-C."""
