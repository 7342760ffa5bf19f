"""Run a model on arrays from files, and save its outputs by name."""

from __future__ import annotations

import argparse
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.errors import describe as describe_array
from opgraft._core.pullback import array_of
from opgraft._core.types import FLOAT32, DType
from opgraft._export.onnx import require_onnx
from opgraft._formats import archive, arrays
from opgraft._formats.files import reading, replacing
from opgraft._formats.text import printable
from opgraft._ops.elementwise import astype
from opgraft._symbol.composition import ordered, symbol_of
from opgraft._symbol.evaluation import evaluate
from opgraft._symbol.inference.dtypes import declared_dtype
from opgraft.cli._model import Model, describe_model, load_model
from opgraft.gluon._network import Network
from opgraft.gluon._weights import listed


def describe(parser: argparse.ArgumentParser) -> None:
    describe_model(parser, also=", or a file MODEL.onnx")
    parser.add_argument(
        "inputs",
        metavar="INPUT",
        nargs="+",
        help="a .npy file for each input, in the order that inspect shows, or a .npz of them",
    )
    parser.add_argument("-o", "--output", metavar="OUT.npz", help="where to save the outputs")


def carry_out(options: argparse.Namespace) -> int:
    if options.model.lower().endswith(".onnx"):
        outputs = _onnx_outputs(options)
    else:
        model = load_model(options)
        outputs = _outputs(model, given_inputs(model, options.inputs))
    if options.output is not None:
        with replacing(options.output) as file:
            archive.write_npz(file, {name: array.data for name, array in outputs.items()})
    for name, array in outputs.items():
        values = "" if options.output else f"\n{array.data}"
        print(f"{printable(name)}: {describe_array(array)}{values}")
    return 0


def given_inputs(model: Model, paths: Sequence[str]) -> dict[str, Array]:
    cause = "" if model.params_file else f"; no .params file is beside {model.symbol_file}"
    return _inputs(paths, model.inputs, model.labels, cause)


def _inputs(
    paths: Sequence[str], wanted: Sequence[str], optional: Sequence[str] = (), cause: str = ""
) -> dict[str, Array]:
    named: dict[str, Any] = {}
    unnamed: list[Any] = []
    for path in paths:
        with reading(path) as file:
            found = arrays.read(file)
        if isinstance(found, dict):
            named.update(found)
        else:
            unnamed += found if isinstance(found, list) else [found]
    free = [name for name in wanted if name not in named]
    if strays := named.keys() - {*wanted, *optional}:
        raise ArgumentError(f"the model has no input {min(strays)!r}; it takes {listed(wanted)}")
    if len(unnamed) != len(free):
        raise ArgumentError(
            f"the model takes {listed(wanted)}, but {len(named) + len(unnamed)} arrays were "
            f"given{cause}"
        )
    named.update(zip(free, unnamed, strict=True))
    return {name: array_of(data) for name, data in named.items()}


def _onnx_outputs(options: argparse.Namespace) -> dict[str, Array]:
    if options.epoch is not None or options.library:
        raise ArgumentError("an ONNX model takes neither --epoch nor --library")
    require_onnx()
    from opgraft._import.onnx.model import load

    model = load(options.model)
    values = {name: array_of(data) for name, data in model.stored.items()}
    for name, array in _inputs(options.inputs, list(model.inputs)).items():
        values[name] = astype(array, model.inputs[name])
    results = evaluate(symbol_of(model.ports, False), values)
    return dict(zip(model.output_names, results, strict=True))


def _outputs(model: Model, inputs: Mapping[str, Array]) -> dict[str, Array]:
    network, values = Network.load(model.symbol_file, model.arrays), {}
    for name, dtype in declared_dtypes(network).items():
        if name in inputs:
            values[name] = astype(inputs[name], dtype or usual_dtype(model, inputs[name]))
    return network(values)


def declared_dtypes(network: Network) -> dict[str, DType | None]:
    variables = (node for node in ordered(network.symbol._ports) if node.operator is None)
    return {node.name: declared_dtype(node) for node in variables}


def usual_dtype(model: Model, array: Array) -> DType:
    """A model takes floats like its weights, even for tokens, unless that would round one."""
    sizes = Counter[DType]()
    for weight in model.arrays.values():
        sizes[weight.dtype] += math.prod(weight.shape)
    floats = next((dtype for dtype, _ in sizes.most_common() if dtype.kind == "f"), FLOAT32)
    is_kept = array.dtype.kind != "f" and (astype(array, floats).data != array.data).any()
    return array.dtype if is_kept else floats
