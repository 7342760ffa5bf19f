"""The ufuncs of `scipy.special`. SciPy is imported on first use."""

from opgraft._ops.special.functions import SPECIAL

__all__ = ["SPECIAL"]
