"""Operators that users write in Python, and what their three forms share."""
