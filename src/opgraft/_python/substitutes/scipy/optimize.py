"""The substitutes for SciPy's root finders are transformations, and so lie in a higher layer."""

from opgraft._core.process.back_ends import back_ends

back_ends.solvers()
