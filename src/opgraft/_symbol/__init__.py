"""Symbols: composing them, evaluating them, inferring their types, and executors."""
