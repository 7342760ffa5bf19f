"""Loads a saved model and predicts with it, as a server does. It prints its figures as JSON.

serving.py RUNTIME FOLDER SECONDS
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
EARLY_ANSWERS = 10


def opgraft(folder):
    import opgraft as mx

    files = folder / "model-symbol.json", "data", folder / "model-0000.params"
    net = mx.gluon.SymbolBlock.imports(*files)
    return lambda x: net(mx.nd.array(x)).asnumpy()


def onnxruntime(folder):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    return lambda x: session.run(None, {"data": x})[0]


def openvino(folder):
    sys.modules["openvino_telemetry"] = None  # It would report to its maker.
    import openvino

    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": CORES}
    options["ENABLE_HYPER_THREADING"] = True
    model = openvino.Core().compile_model(folder / "model.onnx", "CPU", options)
    request = model.create_infer_request()
    return lambda x: request.infer([x])[0]


def main(runtime, folder, seconds):
    start = time.perf_counter()
    import numpy

    x, predict = numpy.load(folder / "input.npy"), globals()[runtime](folder)
    ends = []
    while len(ends) < 2 * EARLY_ANSWERS or ends[-1] < ends[EARLY_ANSWERS] + seconds:
        answer = predict(x)
        ends.append(time.perf_counter())
    expected, lines = numpy.load(folder / "answer.npy"), Path("/proc/self/status").read_text()
    return {
        "steady": statistics.median(numpy.diff(ends[EARLY_ANSWERS:])),
        "start": ends[EARLY_ANSWERS - 1] - start,
        "peak": int(lines.partition("VmHWM:")[2].split()[0]) / 1024,
        "error": float(abs(answer - expected).max() / abs(expected).max()),
    }


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))))
