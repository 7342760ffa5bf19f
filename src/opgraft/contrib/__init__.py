"""MXNet's experimental names."""

from opgraft import amp
from opgraft import ndarray as _ndarray
from opgraft import symbol as _symbol
from opgraft._core.process.on_demand import on_demand as _on_demand

__all__ = ["amp", "nd", "ndarray", "sym", "symbol"]
__getattr__ = _on_demand(__name__, "autograd", "io", "onnx", "tensorboard", "text")

nd = ndarray = _ndarray.contrib
sym = symbol = _symbol.contrib
