"""Every case by name, with its sizes and the contestants that can run it."""

import importlib
from typing import NamedTuple

from benchmarks.contestants import CONTESTANTS

# The most that a size is in a run that only checks that everything works.
TINY = {"side": 65, "channels": 5, "length": 5, "width": 12, "rows": 50, "features": 1000}
TINY |= {"steps": 3, "operations": 12}


class Entry(NamedTuple):
    group: str  # After a framework's name, the module in `cases`.
    function: str
    options: dict
    contestants: tuple

    def changed(self, **options):
        return self._replace(options=self.options | options)

    def shrunk(self):
        return self.changed(**{k: min(v, TINY[k]) for k, v in self.options.items() if k in TINY})

    def build(self, framework="gluon"):
        module = importlib.import_module(f"benchmarks.cases.{framework}_{self.group}")
        return getattr(module, self.function)(**self.options)


def _workload(function, unable=(), **options):
    able = tuple(
        name for name, each in CONTESTANTS.items() if each.framework and name not in unable
    )
    return Entry("workloads", function, options, able)


WORKLOADS = {
    "eager": _workload(
        "gradient", ["torch.compile"], kind="chain", compiled=False, length=16, operations=100
    ),
    "mlp": _workload("descent", kind="mlp", batch=64, inputs=784, hidden=256, classes=10),
    "fused": _workload("gradient", kind="rowwise", compiled=True, rows=2048, columns=512),
    "recurrent": _workload("descent", kind="recurrent", batch=16, width=64, steps=32),
    "dynamic": _workload("descent", kind="masked", rows=4096, width=64),
    "custom": _workload("descent", kind="opaque", batch=32, width=64, layers=4),
    "sparse": _workload(
        "sparse", ["torch.compile", "jax"], batch=512, features=1_000_000, per_row=40, width=16
    ),
    # MXNet 2.0.0b1 crashes on this one.
    "conv_infer": _workload(
        "prediction", ["mxnet2.0"], kind="residual", batch=1, channels=64, side=112
    ),
    "conv_train": _workload("descent", kind="residual", batch=32, channels=16, side=32),
}
# Sizes that fill no vector and no tile.
_ODD_SIZES = {
    "eager": {"length": 13},
    "mlp": {"batch": 53, "inputs": 769, "hidden": 251, "classes": 11},
    "fused": {"rows": 2039, "columns": 499},
    "recurrent": {"batch": 13, "width": 67, "steps": 31},
    "dynamic": {"rows": 4001, "width": 59},
    "custom": {"batch": 29, "width": 67},
    "sparse": {"batch": 499, "features": 999_983, "per_row": 37, "width": 19},
    "conv_infer": {"channels": 59, "side": 107},
    "conv_train": {"batch": 29, "channels": 17, "side": 31},
}
ODD_WORKLOADS = {f"{name}_odd": WORKLOADS[name].changed(**odd) for name, odd in _ODD_SIZES.items()}


def _model(function, contestants=("opgraft", "mxnet1.9", "torch"), **options):
    return Entry("models", function, options, contestants)


def _both_ways(function, batches, **options):
    return {
        f"{function}_{way}": _model(function, train=way == "train", batch=batch, **options)
        for way, batch in zip(("infer", "train"), batches, strict=True)
    }


MODELS = {
    **_both_ways("resnet18", (1, 4), side=224),
    **_both_ways("mobilenet_v2", (1, 4), side=224),
    **_both_ways("transformer", (8, 8), length=128, width=256, heads=4, layers=4),
    **_both_ways("lstm", (32, 32), length=50, width=256, layers=2),
    "eager_convolution": _model("eager_convolution", batch=8, channels=64, side=56),
    "eager_pooling": _model("eager_pooling", batch=8, channels=64, side=112),
    "eager_lstm": _model("eager_lstm", batch=32, length=50, width=256, layers=2),
}


def checkpoint(prefix, shape):
    gluons = ("opgraft", "mxnet1.9")
    return _both_ways("checkpoint", (1, 16), contestants=gluons, prefix=prefix, shape=shape)


def build(name, **options):
    """A case on opgraft, in this process. Options replace its sizes; a checkpoint needs `prefix`.

    Workloads turn NumPy mode on and models need it off, so a process builds only one kind.
    """
    entries = WORKLOADS | ODD_WORKLOADS | MODELS | checkpoint(None, (3, 112, 112))
    return entries[name].changed(**options).build()
