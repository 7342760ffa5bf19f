"""Neural networks as blocks of Python code, which `hybridize` compiles."""

import typing as _typing

from opgraft._core.homes import shelter as _shelter
from opgraft._core.process.on_demand import on_demand as _on_demand
from opgraft._formats.literal import Slot as _Slot
from opgraft._interface.arrays import NDArray as _NDArray
from opgraft._interface.arrays import ndarray as _ndarray
from opgraft._interface.symbol import Symbol as _Symbol
from opgraft.gluon import block, parameter, trainer
from opgraft.gluon._export import Interface as _Interface
from opgraft.gluon.block import Block, HybridBlock, SymbolBlock
from opgraft.gluon.parameter import Constant, DeferredInitializationError, Parameter, ParameterDict
from opgraft.gluon.trainer import Trainer

if _typing.TYPE_CHECKING:  # For editors; `__getattr__` does the importing.
    from opgraft.gluon import contrib, data, loss, metric, model_zoo, nn, rnn, utils

__all__ = [
    "Block",
    "Constant",
    "DeferredInitializationError",
    "HybridBlock",
    "Parameter",
    "ParameterDict",
    "SymbolBlock",
    "Trainer",
    "block",
    "contrib",
    "data",
    "loss",
    "metric",
    "model_zoo",
    "nn",
    "parameter",
    "rnn",
    "tensor_types",
    "trainer",
    "utils",
]

tensor_types = (_Symbol, _NDArray, _ndarray)
__getattr__ = _on_demand(
    __name__, "contrib", "data", "loss", "metric", "model_zoo", "nn", "probability", "rnn", "utils"
)
_shelter(__name__, _Interface, _Slot)
