"""Plain Python that does what a library's function does, in a way that can be followed.

A substitute is rewritten like a user's code, and so is differentiated and compiled with it. It runs
only where an argument is being followed, and may return `NotImplemented` before it does anything.
"""
