"""MXNet's experimental names."""

from opgraft import amp
from opgraft import ndarray as _ndarray
from opgraft import symbol as _symbol

__all__ = ["amp", "nd", "ndarray", "sym", "symbol"]

nd = ndarray = _ndarray.contrib
sym = symbol = _symbol.contrib
