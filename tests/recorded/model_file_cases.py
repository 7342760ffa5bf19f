"""Calls of `mx.np` as each release of MXNet exports them, with their results.

Run this file with MXNet 1.9.1 and with 2.0.0b1 to record model_file_results.json.gz again. Its
argument is a Python that has opgraft.
"""

import gzip
import json
import tempfile
from pathlib import Path

import numpy

RESULTS = Path(__file__).with_name("model_file_results.json.gz")
X = numpy.sin(numpy.arange(48, dtype="float32")).reshape(2, 4, 6) + 1.5
WIDTHS = (0, 0), (1, 1), (0, 2)

# MXNet can load these from opgraft, too.
BOTH_WAYS = {
    "sum": lambda np, x: x.sum(axis=1),
    "transpose": lambda np, x: x.T,
    "concatenate": lambda np, x: np.concatenate([x, x], axis=2),
    "integer index": lambda np, x: x[:, 1],
    "repeat": lambda np, x: np.repeat(x, 2, axis=1),
    "roll": lambda np, x: np.roll(x, (1, 2), axis=(1, 2)),
    "array_split": lambda np, x: np.array_split(x, 3, axis=1)[1],
    "hsplit": lambda np, x: np.hsplit(x, 2)[1],
    "dsplit": lambda np, x: np.dsplit(x, [2])[1],
    "where": lambda np, x: np.where(x > 1, 2.0, 3.0),
    "clip": lambda np, x: np.clip(x, None, 1.5),
    "pad": lambda np, x: np.pad(x, WIDTHS, mode="constant"),
    "reflect": lambda np, x: np.pad(x, WIDTHS, mode="reflect"),
    "norm": lambda np, x: np.linalg.norm(x),
    "1-norm": lambda np, x: np.linalg.norm(x, 1, axis=1, keepdims=True),
    "Frobenius norm": lambda np, x: np.linalg.norm(x, "fro", axis=(1, 2)),
    "average": lambda np, x: np.average(x, axis=1),
    "around": lambda np, x: np.around(x, 1),
    "sort": lambda np, x: np.sort(x),
    "full": lambda np, x: x + np.full((6,), 2.5),
    "diagonal": lambda np, x: np.diagonal(x, 0, 1, 2),
    "diag": lambda np, x: np.diag(x.sum(axis=0), 1),
}
CASES = BOTH_WAYS | {
    "nuclear norm": lambda np, x: np.linalg.norm(x, "nuc", axis=(1, 2)),
    "spectral norm": lambda np, x: np.linalg.norm(x, 2, axis=(1, 2)),
    "linspace": lambda np, x: x + np.linspace(0, 1, 6, endpoint=False),
    "hanning": lambda np, x: x * np.hanning(6),
    "identity": lambda np, x: np.dot(x, np.identity(6)),
    "quantile": lambda np, x: np.quantile(x, 0.25, axis=1),
}


def exported(mx, case, prefix, traces_symbols):
    """The block for a case, which has been exported, and the text of its symbol."""

    class Symbolic(mx.gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return case(F.np, x)

    class Imperative(mx.gluon.HybridBlock):
        def forward(self, x):
            return case(mx.np, x)

    block = Symbolic() if traces_symbols else Imperative()
    block.hybridize()
    block(mx.np.array(X))
    block.export(prefix)
    return block, Path(f"{prefix}-symbol.json").read_text()


def wording(symbol):
    """The operators of a symbol's JSON, each with the names of its attributes."""
    nodes = json.loads(symbol)["nodes"]
    return [[n["op"], sorted(n.get("attrs", ()))] for n in nodes if n["op"] != "null"]


def load():
    return json.loads(gzip.decompress(RESULTS.read_bytes())) if RESULTS.exists() else {}


def record(opgraft_python):
    """Also has opgraft export each case, and keeps its wording if MXNet then agrees."""
    import subprocess

    import mxnet as mx

    mx.npx.set_np()
    release, results = mx.__version__[:3], {}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([opgraft_python, __file__, release, folder], check=True)
        for name, case in CASES.items():
            block, symbol = exported(mx, case, f"{folder}/theirs", release == "1.9")
            output = block(mx.np.array(X)).asnumpy()
            results[name] = {"symbol": json.loads(symbol), "output": output.tolist()}
            if name in BOTH_WAYS:
                path = f"{folder}/{name}-symbol.json"
                constants = f"{folder}/{name}-0000.params" if name == "full" else None
                loaded = mx.gluon.SymbolBlock.imports(path, ["data"], constants)
                numpy.testing.assert_allclose(loaded(mx.np.array(X)).asnumpy(), output, 1e-5)
                results[name]["accepted"] = wording(Path(path).read_text())
    text = json.dumps(load() | {release: results}, sort_keys=True)
    RESULTS.write_bytes(gzip.compress(text.encode(), mtime=0))


def export_with_opgraft(release, folder):
    import opgraft

    opgraft.set_dialect(release)
    opgraft.npx.set_np()
    for name, case in BOTH_WAYS.items():
        exported(opgraft, case, f"{folder}/{name}", traces_symbols=False)


if __name__ == "__main__":
    import sys

    (record if len(sys.argv) == 2 else export_with_opgraft)(*sys.argv[1:])
