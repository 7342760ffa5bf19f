"""Calls of operators, and the way to run them that MXNet and opgraft share.

Running this file with MXNet 1.9.1 and with 2.0.0b1 records the results for `test_classic.py`:

    python tests/recorded/classic_cases.py
"""

import ast
import gzip
import json
import math
from pathlib import Path

import numpy

CALLS = Path(__file__).with_name("classic_calls.txt")
RESULTS = Path(__file__).with_name("classic_results.json.gz")
DETECTION_CALLS = CALLS.with_name("detection_calls.txt")
DETECTION_RESULTS = CALLS.with_name("detection_results.json.gz")
SECOND_CALLS = CALLS.with_name("second_calls.txt")
SECOND_RESULTS = CALLS.with_name("second_results.json.gz")


def spread(shape, seed, low, high):
    """Floats without ties, the same under every version of NumPy."""
    order = numpy.random.RandomState(seed).permutation(math.prod(shape))
    return (low + (high - low) * (order + 0.37) / len(order)).reshape(shape).astype("float32")


def operand(kind, arguments, seed):
    """The values of an input, and whether its gradient is compared."""
    ranges = {"x": (-2, 2), "positive": (0.5, 3), "unit": (-0.9, 0.9), "state": (0.5, 3)}
    if kind in ranges:
        return spread(arguments, seed, *ranges[kind]), kind != "state"
    if kind == "boxes":  # Any columns before the corners are a class and then a score.
        rows = spread(arguments, seed, 0, 1)
        rows[..., -4:] = rows[..., -4:] / 2 + [0, 0, 0.5, 0.5]
        rows[..., :-4][..., :1] = rows[..., :-4][..., :1].round()
        return rows, True
    dtype = {"values": "float32", "fixed": "float32", "ints": "int32"}[kind]
    return numpy.array(*arguments, dtype), kind == "values"


class Case(ast.NodeTransformer):
    """A line of the table, as a function of `F` and the inputs that the line describes."""

    def __init__(self, line):
        self.line, self.inputs = line, []
        self.is_training = "# training" in line
        self.source = f"lambda F, *inputs: {ast.unparse(self.visit(ast.parse(line)))}"

    def visit_Call(self, node):
        kind = getattr(node.func, "id", None)
        if kind not in ("x", "positive", "unit", "state", "boxes", "values", "fixed", "ints"):
            return self.generic_visit(node)
        arguments = [
            eval(ast.unparse(each), {"nan": math.nan, "inf": math.inf}) for each in node.args
        ]
        self.inputs.append(operand(kind, arguments, len(self.inputs)))
        return ast.parse(f"inputs[{len(self.inputs) - 1}]", mode="eval").body

    def __call__(self, F, *inputs):
        return eval(self.source, {})(F, *inputs)

    def results(self, mx):
        return self.run(mx, lambda *inputs: self(mx.nd, *inputs))

    def run(self, mx, function):
        """The results of `function`, the gradients of the inputs, and the states afterwards."""
        arrays = [mx.nd.array(values, dtype=values.dtype) for values, _ in self.inputs]
        variables = [x for x, (_, wanted) in zip(arrays, self.inputs, strict=True) if wanted]
        for variable in variables:
            variable.attach_grad()
        with mx.autograd.record(self.is_training) if variables else mx.autograd.pause():
            results = function(*arrays)
        results = list(results) if isinstance(results, list | tuple) else [results]
        found = [result.asnumpy() for result in results]
        if variables:
            heads = (
                results[:1] if "output_mean_var" in self.line or "both" in self.line else results
            )
            grads = [mx.nd.array(spread(y.shape, 99, -1, 1), dtype=y.dtype) for y in heads]
            mx.autograd.backward(heads, grads, train_mode=self.is_training)
        states = arrays[3:] if "BatchNorm" in self.line else []
        return found + [x.asnumpy() for x in (*(each.grad for each in variables), *states)]


class BlockCase(Case):
    """A line that makes a block and calls it."""

    def __init__(self, line):
        super().__init__(line)
        self.maker = ast.unparse(ast.parse(line, mode="eval").body.func)

    def results(self, mx, hybridize=False, code=None):
        """As `run`, followed by each parameter's gradient, or its value if it has none."""
        block = eval(code or self.maker, {name: getattr(mx.gluon, name) for name in ("loss", "nn")})
        block.initialize()
        block.hybridize(hybridize)
        self.run(mx, block)
        parameters = list(block.collect_params().values())
        for seed, parameter in enumerate(parameters):
            parameter.set_data(mx.nd.array(spread(parameter.shape, seed, 0.1, 1)))
        found = self.run(mx, block)
        return found + [
            (p.data() if p.grad_req == "null" else p.grad()).asnumpy() for p in parameters
        ]


def cases(calls=CALLS):
    lines = [line for line in calls.read_text().splitlines() if line and not line.startswith("#")]
    return [(BlockCase if line.startswith(("nn.", "loss.")) else Case)(line) for line in lines]


def recorded(results=RESULTS):
    stored = json.loads(gzip.decompress(results.read_bytes()))
    return {
        line: [numpy.array(values, dtype).reshape(shape) for dtype, shape, values in arrays]
        for line, arrays in stored.items()
    }


def record(calls, results):
    import mxnet

    stored = {}
    for case in cases(calls):
        try:
            arrays = case.results(mxnet)
        except mxnet.MXNetError as error:
            print(f"MXNet refuses {case.line}: {str(error).strip().splitlines()[-1]}")
            continue
        stored[case.line] = [
            (x.dtype.name, x.shape, [float(f"{value:.6g}") for value in x.flat]) for x in arrays
        ]
    results.write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))


if __name__ == "__main__":
    from mxnet import __version__ as release

    if release < "2":
        record(CALLS, RESULTS)
        record(DETECTION_CALLS, DETECTION_RESULTS)
    else:
        record(SECOND_CALLS, SECOND_RESULTS)
