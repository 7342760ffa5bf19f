"""Imports damaged ONNX files under the caps of `file_fuzzer`. Only a plain, quick error will do.

python tests/onnx_fuzzer.py COUNT [SEED]
"""

import faulthandler
import random
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy
import onnx
from file_fuzzer import NUMBERS, damaged_bytes, outcome, set_limits
from onnx import AttributeProto, helper, numpy_helper
from onnx_models import MODELS

import opgraft as mx
from opgraft._import.onnx import graphs

INTEGERS = [n for n in NUMBERS if n < 2**63] + [-(2**63), 2**63 - 1] + [0, 1, 1, 2, 2, 3, -1] * 3
FLOATS = [0, 0.5, 1, 2, -1, 1e-40, 1e30, numpy.inf, numpy.nan]
TEXTS = ["", "SAME_UPPER", "linear", "cubic", "reflect", "bidirectional", "...,...->...", "\0", "é"]
PLACES = ["data", "damaged", "", ".", "..", "../data", "missing", "a\0b", "x" * 5000]
OPERATORS = sorted({*graphs.RULES, *graphs.DEFINED})


def integers(rng):
    return [rng.choice(INTEGERS) for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 4, 4, 8, 40]))]


def any_array(rng):
    numbers = numpy.array(integers(rng), "int64")
    if rng.randrange(3) == 0:
        numbers = numpy.array([rng.choice(FLOATS) for _ in numbers], "float32")
    return numbers[0] if numbers.size and rng.randrange(4) == 0 else numbers


def any_attribute(rng, name, kind):
    values = {
        AttributeProto.INT: lambda: rng.choice(INTEGERS),
        AttributeProto.INTS: lambda: integers(rng),
        AttributeProto.FLOAT: lambda: float(rng.choice(FLOATS)),
        AttributeProto.STRING: lambda: rng.choice(TEXTS),
        AttributeProto.TENSOR: lambda: numpy_helper.from_array(numpy.asarray(any_array(rng))),
    }
    kind = kind if kind in values else rng.choice(list(values))
    return helper.make_attribute(name, values[kind](), attr_type=kind)


def with_any_operator(rng, model, node, names):
    """Well formed as far as its schema says, so that the nonsense reaches its rule."""
    node.op_type = rng.choice(OPERATORS)
    schema = onnx.defs.get_schema(node.op_type)
    model.opset_import[0].version = max(model.opset_import[0].version, schema.since_version)
    del model.graph.node[list(model.graph.node).index(node) + 1 :], model.graph.output[1:]
    model.graph.output[0].name = node.output[0]
    del node.attribute[:], node.input[:], node.output[1:]
    for formal in schema.inputs[: rng.randint(schema.min_input, min(schema.max_input, 9))]:
        if "tensor(float)" in formal.types and rng.randrange(4):
            node.input.append(rng.choice(names))
        else:
            node.input.append(f"new{len(model.graph.initializer)}")
            data = numpy.asarray(any_array(rng))
            model.graph.initializer.append(numpy_helper.from_array(data, node.input[-1]))
    for name, declared in sorted(schema.attributes.items()):
        if declared.required or rng.randrange(4) == 0:
            node.attribute.append(any_attribute(rng, name, int(declared.type)))


def damaged_model(rng, whole):
    if rng.randrange(6) == 0:
        return damaged_bytes(rng, whole)
    model = onnx.ModelProto.FromString(whole)
    graph = model.graph
    node, tensor = rng.choice(graph.node), rng.choice(graph.initializer)
    earlier = graph.node[: list(graph.node).index(node)]
    names = [graph.input[0].name, tensor.name, *(each.output[0] for each in earlier)]
    match rng.randrange(12):
        case 0:
            tensor.dims[:] = integers(rng)
        case 1:
            tensor.data_type = rng.randrange(30)
        case 2:
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=rng.choice(PLACES))
            tensor.external_data.add(
                key=rng.choice(["offset", "length"]), value=str(rng.choice(NUMBERS))
            )
        case 3 | 4:
            tensor.CopyFrom(numpy_helper.from_array(numpy.asarray(any_array(rng)), tensor.name))
        case 5:
            for length in graph.input[0].type.tensor_type.shape.dim:
                length.dim_value = rng.choice(INTEGERS)
        case 6:
            node.input[rng.randrange(len(node.input))] = rng.choice([*names, "", node.output[0]])
        case 7 if node.attribute:
            attribute = rng.choice(node.attribute)
            attribute.CopyFrom(any_attribute(rng, attribute.name, attribute.type))
        case 8 if model.functions:
            call = model.functions[0].node[0]
            call.op_type, call.domain, call.attribute[0].name = "Leak", "local", "slope"
        case _:
            with_any_operator(rng, model, node, names)
    return model.SerializeToString()


def load(path):
    mx.onnx.get_model_metadata(path)
    mx.onnx.import_model(path)


def main(count, seed=0):
    faulthandler.enable()
    warnings.simplefilter("ignore")
    wholes, outcomes = [model.SerializeToString() for model in MODELS.values()], Counter()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "damaged"
        (Path(folder) / "data").write_bytes(bytes(512))
        path.write_bytes(wholes[0])
        load(path)
        set_limits()
        for case in range(seed, seed + count):
            rng = random.Random(case)
            path.write_bytes(damaged_model(rng, rng.choice(wholes)))
            result = outcome(load, path)
            if result.startswith("fault") and not outcomes[result]:
                print(f"seed {case}: {result}", flush=True)
            outcomes[result] += 1
    faults = count - outcomes["loaded"] - outcomes["refused"]
    print(f"{outcomes['loaded']} loaded, {outcomes['refused']} refused")
    print(f"{count} files, {faults} faults")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
