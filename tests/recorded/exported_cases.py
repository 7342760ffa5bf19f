"""The graph that each release of MXNet exports for a line of exported_calls.txt, and its results.

Run this file with MXNet 1.9.1 and with 2.0.0b1 to record exported_results.json.gz again. A line
that a release cannot export, load again and run is left out.
"""

import gzip
import json
import tempfile
from pathlib import Path

import numpy

CALLS = Path(__file__).with_name("exported_calls.txt")
RESULTS = Path(__file__).with_name("exported_results.json.gz")


def spread(shape, seed):
    return numpy.random.RandomState(seed).uniform(-1, 1, shape).astype("float32")


INPUTS = {
    "x": spread((2, 4, 6), 0),
    "m": spread((3, 5), 1),
    "s": spread((3, 3), 2) @ spread((3, 3), 2).T + numpy.eye(3, dtype="float32"),
    "v": numpy.sort(spread(6, 3)),
    "i": numpy.array([2, 0, 3, 2], "int64"),
}
NAMES = [f"data{position}" for position in range(len(INPUTS))]  # As an export calls them.


def lines():
    return [line for line in CALLS.read_text().splitlines() if line and not line.startswith("#")]


def load():
    return json.loads(gzip.decompress(RESULTS.read_bytes())) if RESULTS.exists() else {}


def imported(mx, path):
    """The model in a file, and the inputs that it uses."""
    variables = {node["name"] for node in json.loads(Path(path).read_text())["nodes"]}
    used = {name: x for name, x in zip(NAMES, INPUTS.values()) if name in variables}  # noqa: B905
    model = mx.gluon.SymbolBlock.imports(str(path), list(used))
    return model, [mx.np.array(x, dtype=x.dtype) for x in used.values()]


def outputs(model, inputs):
    results = model(*inputs)
    return list(results) if isinstance(results, (list, tuple)) else [results]


def gradients(mx, model, inputs):
    floats = [x for x in inputs if x.dtype == "float32"]
    for x in floats:
        x.attach_grad()
    with mx.autograd.record(train_mode=False):
        heads = [y for y in outputs(model, inputs) if y.dtype == "float32"]
    seeds = [mx.np.array(spread(y.shape, 9)) for y in heads]
    mx.autograd.backward(heads, seeds, train_mode=False)
    return [x.grad for x in floats]


def _stored(arrays):
    arrays = [x.asnumpy() for x in arrays]
    return [(x.dtype.name, x.shape, [float(f"{value:.7g}") for value in x.flat]) for x in arrays]


def _record_one(line, folder):
    import mxnet as mx

    def call(F, inputs):
        return eval(line, {"np": F.np, "npx": F.npx, **dict(zip(INPUTS, inputs))})  # noqa: B905

    class Symbolic(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, *inputs):
            return call(F, inputs)

    class Imperative(mx.gluon.HybridBlock):
        def forward(self, *inputs):
            return call(mx, inputs)

    mx.npx.set_np()
    block = Symbolic() if mx.__version__ < "2" else Imperative()
    block.hybridize()
    block(*(mx.np.array(x, dtype=x.dtype) for x in INPUTS.values()))
    block.export(f"{folder}/model")
    path, saved = Path(folder, "model-symbol.json"), Path(folder, "result.json")
    model, inputs = imported(mx, path)
    result = {"symbol": json.loads(path.read_text()), "outputs": _stored(outputs(model, inputs))}
    saved.write_text(json.dumps(result))
    if "#" not in line:  # If there is no gradient, the outputs are kept all the same.
        saved.write_text(json.dumps({**result, "gradients": _stored(gradients(mx, model, inputs))}))


def record():
    """Each line has a process of its own, since MXNet crashes on some."""
    import multiprocessing

    import mxnet as mx

    results = {}
    for line in lines():
        with tempfile.TemporaryDirectory() as folder:
            process = multiprocessing.Process(target=_record_one, args=(line, folder))
            process.start()
            process.join()
            if (saved := Path(folder, "result.json")).exists():
                results[line] = json.loads(saved.read_text())
            else:
                print(f"MXNet fails on {line}")
    text = json.dumps(load() | {mx.__version__[:3]: results}, sort_keys=True)
    RESULTS.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    record()
