"""Every case by name, with its sizes and the contestants that can run it."""

import importlib
from typing import NamedTuple


class Entry(NamedTuple):
    group: str  # With a framework's name, the module in `cases`.
    function: str
    options: dict
    tiny: dict  # What changes in a run that only checks that everything works.
    contestants: tuple

    def shrunk(self):
        return self._replace(options=self.options | self.tiny)

    def build(self, framework="gluon"):
        module = importlib.import_module(f"benchmarks.cases.{framework}_{self.group}")
        return getattr(module, self.function)(**self.options)


def _model(function, tiny, contestants=("opgraft", "mxnet1.9", "torch"), **options):
    return Entry("models", function, options, tiny, contestants)


def _both_ways(function, batches, tiny, **options):
    return {
        f"{function}_{way}": _model(function, tiny, train=way == "train", batch=batch, **options)
        for way, batch in zip(("infer", "train"), batches, strict=True)
    }


def checkpoint(prefix, shape):
    gluons = ("opgraft", "mxnet1.9")
    return _both_ways("checkpoint", (1, 16), {}, contestants=gluons, prefix=prefix, shape=shape)


_SHORT = {"length": 5, "width": 16}
MODELS = {
    **_both_ways("resnet18", (1, 4), {"side": 64}, side=224),
    **_both_ways("mobilenet_v2", (1, 4), {"side": 64}, side=224),
    **_both_ways("transformer", (8, 8), _SHORT, length=128, width=256, heads=4, layers=4),
    **_both_ways("lstm", (32, 32), _SHORT, length=50, width=256, layers=2),
    "eager_convolution": _model("eager_convolution", {"side": 8}, batch=8, channels=64, side=56),
    "eager_pooling": _model("eager_pooling", {"side": 8}, batch=8, channels=64, side=112),
    "eager_lstm": _model("eager_lstm", _SHORT, batch=32, length=50, width=256, layers=2),
}


def build(name, **options):
    """A case on opgraft, in this process. Options replace its sizes."""
    entry = (MODELS | checkpoint(None, (3, 112, 112)))[name]
    return entry._replace(options=entry.options | options).build()
