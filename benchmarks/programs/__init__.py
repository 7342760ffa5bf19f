"""NumPy programs as scientists write them. None knows of opgraft.

`PROGRAMS[name](random, scale)` gives a function and its arguments. The work grows with `scale`.
"""

from benchmarks.programs import algebra, discrete, grids, learning, particles
from benchmarks.programs.table import PROGRAMS

__all__ = ["PROGRAMS", "algebra", "discrete", "grids", "learning", "particles"]
