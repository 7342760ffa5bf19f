"""Loops and branches on arrays: run as they are, or staged as graphs."""
