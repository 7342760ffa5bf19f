"""A function with loops or branches, as one routine.

`interpreter` walks the function's syntax tree. What is known it computes, as Python would, and for
the rest it writes statements. That changes nothing, so whatever it cannot do is left to Python.
"""
