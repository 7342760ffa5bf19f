"""Transformations of graphs. Each is a pure function, and says what it assumes."""
