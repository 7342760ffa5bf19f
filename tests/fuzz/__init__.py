"""Random programs, which every tier must run alike, and as NumPy does.

`generate` draws a `program`, by a `builder` that applies `moves`. Its source runs on `engine` and
on `oracle`. `check` compares what `observe` sees in each, allowing for `rounding`, and `shorten`
cuts down a program that fails. `python -m fuzz` runs many.
"""
