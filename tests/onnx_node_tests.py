"""Imports the node tests of the `onnx` package, and counts what passes and what is refused.

python tests/onnx_node_tests.py [-v] [--variable] [--saved] [--calls N] [PATTERN]

It fails if a model that was imported gives a wrong answer or an error. `--variable` hides the
lengths of each first input, and `--saved` sends each symbol through its JSON.
"""

import argparse
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import opgraft as mx

PASSED, FIXED, RANDOM = "pass", "pass with constant inputs", "random, with the right type"
ROUNDED = "miss the tolerance by less than the dtype's epsilon"
REFUSED, WRONG, ERROR = "refused", "wrong", "error"
VERDICTS = PASSED, FIXED, RANDOM, ROUNDED, REFUSED, WRONG, ERROR


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def imported(model, inputs, path):
    """A block, and the inputs that it takes.

    The tests pass as inputs what a real model stores, such as the axes of a reduction. So if one
    must be a constant, all but the first are stored.
    """
    onnx.save(model, path)
    try:
        return mx.onnx.import_to_gluon(path), inputs
    except NotImplementedError as error:
        if "must be a constant" not in str(error) or len(inputs) < 2:
            raise
    for declared, data in zip(model.graph.input[1:], inputs[1:], strict=True):
        model.graph.initializer.append(numpy_helper.from_array(numpy.asarray(data), declared.name))
    return imported(model, inputs[:1], path)


def compared(result, right, case, is_random):
    assert (result.shape, result.dtype) == (right.shape, right.dtype), result
    if is_random:
        return RANDOM
    if right.dtype.kind != "f":
        numpy.testing.assert_array_equal(result, right)
    elif not numpy.allclose(result, right, case.rtol, case.atol, equal_nan=True):
        numpy.testing.assert_allclose(result, right, 0, numpy.finfo(right.dtype).eps)
        return ROUNDED
    return PASSED


def outcome(case, options, path):
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    inputs, expected = ([*map(as_array, each)] for each in case.data_sets[0])
    if options.variable and inputs:
        for length in model.graph.input[0].type.tensor_type.shape.dim:
            length.dim_param = "any"
    try:
        block, given = imported(model, inputs, path)
    except mx.MXNetError as error:
        return REFUSED, str(error).removeprefix(f"cannot load {path}: ")
    is_random = any(node.op_type.startswith("Random") for node in model.graph.node)
    verdicts = {PASSED if given is inputs else FIXED}
    try:
        if options.saved:
            symbol = mx.sym.load_json(block._symbol.tojson())
            names = [mx.sym.var(name) for name in block._input_names]
            block = mx.gluon.SymbolBlock(symbol, names, block.collect_params())
        for _ in range(options.calls):
            results = block(*(mx.np.array(x, dtype=x.dtype) for x in map(numpy.asarray, given)))
            results = results if isinstance(results, list) else [results]
            for result, right in zip(results, map(numpy.asarray, expected), strict=True):
                verdicts.add(compared(result.asnumpy(), right, case, is_random))
    except Exception as error:
        return WRONG if type(error) is AssertionError else ERROR, " ".join(str(error).split())
    return max(verdicts, key=VERDICTS.index), ""


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("-v", action="store_true", help="say why each refusal was made")
    parser.add_argument("--variable", action="store_true")
    parser.add_argument("--saved", action="store_true")
    parser.add_argument("--calls", type=int, default=2, help="the first traces, later ones replay")
    options, counts = parser.parse_args(), Counter()
    warnings.simplefilter("ignore")
    cases = load_model_tests(kind="node")
    if cases[0].model is None:
        sys.exit("this needs a newer release of onnx, which makes its node tests in memory")
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            if re.search(options.pattern, case.name):
                verdict, reason = outcome(case, options, Path(folder) / "model.onnx")
                counts[verdict] += 1
                if verdict in (WRONG, ERROR) or (verdict in (ROUNDED, REFUSED) and options.v):
                    print(f"{verdict}: {case.name}: {reason[:300]}", flush=True)
    print(f"onnx {onnx.__version__}, {counts.total()} tests")
    for verdict in VERDICTS:
        print(f"{counts[verdict]:6} {verdict}")
    return int(counts[WRONG] + counts[ERROR] > 0)


if __name__ == "__main__":
    sys.exit(main())
