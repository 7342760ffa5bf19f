"""Saved models beside the runtimes that they can be converted for: speed, start-up and memory."""

import tempfile
from pathlib import Path

import numpy

from benchmarks.cases.case import normal
from benchmarks.table import Table, figure, ratio

RUNTIMES = ("opgraft", "onnxruntime", "openvino")
# Each with the shape of its input.
MODELS = {
    "resnet50_v1": (1, 3, 224, 224),
    "resnet34_v1": (3, 3, 224, 224),
    "mobilenetv2_1.0": (1, 3, 224, 224),
    "squeezenet1.1": (8, 3, 224, 224),
    "transformer": (1, 128, 512),
    "lstm": (64, 1, 320),
}
FIGURES = {"steady": ("An answer, ms", 1e3), "start": ("Ten, s", 1), "peak": ("Peak, MiB", 1)}
TOLERANCE = 1e-3  # Of the largest answer.


def _save(name, shape, folder):
    from benchmarks.cases.gluon_models import EncoderLayer, mx, nn

    net, x = nn.HybridSequential(), mx.nd.array(normal(0, *shape))
    if name == "transformer":
        net.add(*(EncoderLayer(shape[-1], heads=8) for _ in range(4)))
    elif name == "lstm":
        net.add(mx.gluon.rnn.LSTM(shape[-1], 2, input_size=shape[-1]))
    else:
        net.add(mx.gluon.model_zoo.vision.get_model(name))
    net.initialize(mx.init.Xavier(factor_type="in"))
    numpy.save(folder / "input.npy", x.asnumpy())
    numpy.save(folder / "answer.npy", net(x).asnumpy())
    files = net.export(folder / "model", inputs=(x,))
    mx.onnx.export_model(*files, [shape], "float32", folder / "model.onnx")


def _least_figures(session, name, folder):
    """By runtime. The first round fills opgraft's cache, so there is one more than usual."""
    best = {}
    for runtime in RUNTIMES * (session.rounds + 1):
        arguments = ["benchmarks/whole/serving.py", runtime, folder, str(session.seconds)]
        if result := session.output(runtime, arguments, folder / "cache"):
            if not result["error"] < TOLERANCE:
                session.fail(f"{name} on {runtime} is off by {result['error']}")
            earlier = best.get(runtime, result)
            best[runtime] = {key: min(result[key], earlier[key]) for key in FIGURES}
    return best


def measure(session):
    columns = (each for title, _ in FIGURES.values() for each in (title, "Better peer", "Ratio"))
    table = Table("Serving a saved model, with a warm cache", "Model", *columns)
    for name in filter(session.wants, MODELS):
        with tempfile.TemporaryDirectory() as folder:
            _save(name, MODELS[name], Path(folder))
            peers = _least_figures(session, name, Path(folder))
        ours, cells = peers.pop("opgraft", {}), []
        for key, (_, scale) in FIGURES.items():
            own, theirs = ours.get(key), min((each[key] for each in peers.values()), default=None)
            cells += figure(own, scale), figure(theirs, scale), figure(ratio(theirs, own), unit="x")
        table.add(f"`{name}`, batch {MODELS[name][name == 'lstm']}", *cells)
