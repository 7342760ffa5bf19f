"""Recurrent networks. Run with MXNet 1.9's Python, this records their results beside itself."""

import json
import multiprocessing
import os
from pathlib import Path

import numpy

RESULTS = Path(__file__).with_name("rnn_results.json")
LAYERS = [
    "RNN(3, 2, 'tanh', 'NTC')",
    "GRU(3, bidirectional=True)",
    "LSTM(3, 2, bidirectional=True)",
    "LSTM(3, projection_size=2)",
]
CELLS = [
    "RNNCell(3, 'relu')",
    "LSTMCell(3, recurrent_activation='softsign')",
    "GRUCell(3)",
    "LSTMPCell(3, 2)",
    "ResidualCell(BidirectionalCell(GRUCell(2), LSTMCell(2)))",
    "ZoneoutCell(GRUCell(3), 0.5, 0.5)",
    "VariationalDropoutCell(LSTMCell(3), 0.5, 0.5, 0.5)",
    "stack(GRUCell(3), DropoutCell(0.5), LSTMCell(2))",
]
CONVOLUTIONAL = [f"Conv1D{kind}Cell((2, 4), 2, 2, 3)" for kind in ("RNN", "LSTM", "GRU")]


def build(mx, case):
    rnn = mx.gluon.rnn

    def stack(*cells):
        stacked = rnn.HybridSequentialRNNCell()
        for cell in cells:
            stacked.add(cell)
        return stacked

    class Network(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.body = eval(case, {**vars(mx.gluon.contrib.rnn), **vars(rnn), "stack": stack})

        def hybrid_forward(self, F, x, lengths):
            if case in LAYERS:
                return F.broadcast_add(self.body(x), F.sum(lengths))
            outputs, states = self.body.unroll(3, x, None, "TNC", True, lengths)
            return F.concat(*(F.reshape(each, (-1,)) for each in (outputs, *states)), dim=0)

    return Network()


def wave(shape, phase):
    return numpy.sin(numpy.arange(numpy.prod(shape)) * 0.7 + phase).reshape(shape) * 0.6


def inputs(mx, case, batch=2):
    shape = (3, batch, 2, 4) if case in CONVOLUTIONAL else (3, batch, 4)
    return mx.nd.array(wave(shape, 0)), mx.nd.array([2, 3, 1][:batch])


def fill(mx, net, case):
    net.initialize()
    net(*inputs(mx, case))
    for phase, (_, parameter) in enumerate(sorted(net._collect_params_with_prefix().items())):
        parameter.set_data(mx.nd.array(wave(parameter.shape, phase)))


def results(mx, net, case):
    x, lengths = inputs(mx, case)
    found = {"output": net(x, lengths)}
    if "projection" not in case and case not in CONVOLUTIONAL:  # MXNet fails to derive those.
        x.attach_grad()
        with mx.autograd.record(train_mode=case in LAYERS):
            output = net(x, lengths)
        output.backward(mx.nd.array(wave(output.shape, 1)), train_mode=case in LAYERS)
        found["gradient"] = x.grad
    rounded = {k: v.asnumpy().astype(float).round(6).ravel().tolist() for k, v in found.items()}
    return {**rounded, "paths": list(net._collect_params_with_prefix())}


def record(group):
    # The fused operator crashes without MKL-DNN, and convolutional cells with it.
    os.environ["MXNET_MKLDNN_ENABLED"] = str(int(group != CONVOLUTIONAL))
    import mxnet

    lines = []
    for case in group:
        net = build(mxnet, case)
        fill(mxnet, net, case)
        lines.append(f"{json.dumps(case)}: {json.dumps(results(mxnet, net, case))}")
    return ",\n".join(lines)


if __name__ == "__main__":
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        groups = pool.map(record, [LAYERS + CELLS, CONVOLUTIONAL], chunksize=1)
    RESULTS.write_text("{\n" + ",\n".join(groups) + "\n}\n")
