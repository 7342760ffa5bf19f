"""Converting to ONNX, and running the file."""

import numpy
import onnx
import onnxruntime

import opgraft as mx


def session_of(path):
    onnx.checker.check_model(str(path), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    names = [given.name for given in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, map(on_host, arrays), strict=True)))


def on_host(x):
    return x.asnumpy() if hasattr(x, "asnumpy") else numpy.asarray(x)


def kinds_in(path):
    return [node.op_type for node in onnx.load(str(path), load_external_data=False).graph.node]


def assert_agree(theirs, ours):
    ours = list(map(on_host, ours if isinstance(ours, list | tuple) else [ours]))
    assert [(x.shape, x.dtype) for x in theirs] == [(x.shape, x.dtype) for x in ours]
    for got, expected in zip(theirs, ours, strict=True):
        if expected.dtype.kind == "f":
            margin = {2: 4e-3, 4: 2e-5, 8: 1e-12}[expected.dtype.itemsize]
            numpy.testing.assert_allclose(got, expected, rtol=margin, atol=margin)
        else:
            numpy.testing.assert_array_equal(got, expected)


def assert_converts(model, folder, *calls, **options):
    """The model, converted on the first call's arrays, agrees on all. Gives its kinds of node."""
    path = mx.onnx.export(model, tuple(calls[0]), folder / "model.onnx", **options)
    run = session_of(path)
    for arrays in calls:
        with numpy.errstate(all="ignore"):
            assert_agree(run(*arrays), model(*arrays))
    return kinds_in(path)
