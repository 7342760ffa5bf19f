"""Convert a model to ONNX, and compare the two on ONNX Runtime if that is installed."""

from __future__ import annotations

import argparse
import importlib.util
import re
from collections.abc import Mapping, Sequence

from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import FLOAT64, DType, as_dtype
from opgraft._export.onnx import require_onnx
from opgraft._export.onnx.examples import batched, doubled, largest_difference, made_up
from opgraft._export.onnx.tracing import Pattern, traced
from opgraft._export.onnx.writing import save
from opgraft._formats.text import printable
from opgraft._ops.elementwise import astype
from opgraft.cli._guessing import Guess, guessed
from opgraft.cli._model import Model, describe_model, load_model
from opgraft.cli._predict import declared_dtypes, given_inputs, usual_dtype
from opgraft.gluon._network import Network
from opgraft.gluon._weights import listed
from opgraft.onnx._sources import of_network


def describe(parser: argparse.ArgumentParser) -> None:
    describe_model(parser)
    parser.add_argument(
        "inputs", metavar="INPUT", nargs="*", help="example inputs, as predict takes them"
    )
    parser.add_argument("-o", "--output", metavar="OUT.onnx", default="model.onnx")
    parser.add_argument(
        "--shape",
        action="append",
        type=_shape,
        default=[],
        help="for each input: 1,3,224,224, or to say which lengths vary, n=1,3,h=224,w=224",
    )
    parser.add_argument("--dtype", action="append", default=[], help="for each input, or for all")
    parser.add_argument(
        "--fixed", action="store_true", help="let no length vary, not even the first"
    )


def _shape(text: str) -> Guess:
    matches = [re.fullmatch(r"(?:(\w+)=)?(\d+)", part.strip()) for part in text.split(",")]
    lengths = list(filter(None, matches))
    if len(lengths) < len(matches):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 1,3,224,224 or n=1,3,h=224,w=224")
    return tuple(int(x[2]) for x in lengths), tuple(x[1] or int(x[2]) for x in lengths)


def carry_out(options: argparse.Namespace) -> int:
    require_onnx()
    model = load_model(options)
    if model.params_file is None and not (options.shape or options.inputs):
        raise ArgumentError(f"no .params file is beside {model.symbol_file}")
    network = Network.load(model.symbol_file, model.arrays)
    examples, patterns = _examples(model, network, options)
    insists = any(isinstance(n, str) for pattern in patterns.values() for n in pattern)
    if options.fixed:
        patterns = {name: x.actual_shape for name, x in examples.items()}
    source = of_network(network)
    converted = traced(source, examples, patterns, insists=insists)
    save(converted, options.output)
    for name, pattern in converted.inputs.items():
        print(printable(f"{name}: {examples[name].dtype}[{', '.join(map(str, pattern))}]"))
    print(printable(f"wrote {options.output}, which gives {', '.join(converted.outputs)}"))
    if importlib.util.find_spec("onnxruntime") is None:
        print("not checked, since onnxruntime is not installed")
        return 0
    others = doubled(examples, converted.inputs)
    if not options.inputs:  # As tokens and lengths, made-up values are all 0.
        others = {name: x + 1 for name, x in others.items()}
    difference = largest_difference(options.output, source, examples, others)
    caveat = " (the model draws random numbers)" * converted.is_random
    print(f"largest difference on ONNX Runtime: {difference:.2g}{caveat}")
    return 0


def _examples(
    model: Model, network: Network, options: argparse.Namespace
) -> tuple[dict[str, Array], dict[str, Pattern]]:
    names, dtypes = model.inputs, _dtypes(model, network, options.dtype)
    if options.shape and len(options.shape) != len(names):
        raise ArgumentError(f"give a --shape for each input: {listed(names)}")
    shapes: Mapping[str, Guess] = dict(zip(names, options.shape, strict=False))
    if options.inputs:
        arrays = given_inputs(model, options.inputs)
    else:
        shapes = shapes or guessed(network)
        arrays = {name: made_up(shapes[name][0], FLOAT64) for name in names}
    examples = {n: astype(arrays[n], dtypes[n] or usual_dtype(model, arrays[n])) for n in names}
    patterns = {name: shapes[name][1] for name in shapes}
    is_plain = all(type(n) is int for pattern in patterns.values() for n in pattern)
    return examples, batched(examples) if is_plain else patterns


def _dtypes(model: Model, network: Network, given: Sequence[str]) -> dict[str, DType | None]:
    names = model.inputs
    if not given:
        return declared_dtypes(network)
    if len(given) not in (1, len(names)):
        raise ArgumentError(f"give one --dtype, or one for each input: {listed(names)}")
    return {name: as_dtype(given[i % len(given)]) for i, name in enumerate(names)}
