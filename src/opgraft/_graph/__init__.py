"""The graph: its immutable form, capturing one from running code, and interpreting it."""
