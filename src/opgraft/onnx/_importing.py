"""ONNX files as symbols and blocks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opgraft._arrays.handle import wrap
from opgraft._arrays.mode import mode
from opgraft._core.pullback import array_of
from opgraft._export.onnx import require_onnx
from opgraft._formats.files import Path
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol
from opgraft._symbol.composition import symbol_of, variables
from opgraft._symbol.making import var
from opgraft.gluon import SymbolBlock
from opgraft.gluon._parameter import Devices

if TYPE_CHECKING:
    from opgraft._import.onnx.model import Model

Params = dict[str, BaseArray]


def import_model(model_file: Path) -> tuple[Symbol, Params, Params]:
    """The symbol in an ONNX file, with its `arg_params` and its `aux_params`."""
    model = _load(model_file)
    symbol, arrays = symbol_of(model.ports, False), _arrays(model)
    arguments, states = (
        {node.name: arrays[node.name] for node in nodes if node.name in arrays}
        for nodes in variables(symbol)
    )
    return symbol, arguments, states


def import_to_gluon(model_file: Path, ctx: Devices = None) -> SymbolBlock:
    """An ONNX file as a hybridized block, which takes the inputs in the file's order."""
    model = _load(model_file)
    block = SymbolBlock(symbol_of(model.ports, False), [var(name) for name in model.inputs])
    for name, array in _arrays(model).items():
        block.params[name]._load_init(array, ctx)
    return block


def get_model_metadata(model_file: Path) -> dict[str, list[tuple[object, ...]]]:
    """The inputs of an ONNX file as (name, shape, element type), and its outputs as (name, shape).

    They are under "input_tensor_data" and "output_tensor_data". A variable length is 0.
    """
    require_onnx()
    from opgraft._import.onnx.model import interface

    inputs, outputs = interface(model_file)
    return {
        "input_tensor_data": [tuple(each) for each in inputs],
        "output_tensor_data": [each[:2] for each in outputs],
    }


def _load(path: Path) -> Model:
    require_onnx()
    from opgraft._import.onnx.model import load

    return load(path)


def _arrays(model: Model) -> Params:
    return {name: wrap(array_of(data), mode.array) for name, data in model.stored.items()}
