"""Small networks that each release of MXNet fused for oneDNN or quantized, with their results.

Run this file with MXNet 1.9.1 and with 2.0.0b1 to record checkpoint_results.json.gz again.
"""

import base64
import gzip
import json
import tempfile
from pathlib import Path

import numpy

RESULTS = Path(__file__).with_name("checkpoint_results.json.gz")


def convolutions(mx):
    """Every pattern that is fused around a convolution, and the layers between them."""
    S, x = mx.sym, mx.sym.var("data")

    def conv(x, name, **options):
        return S.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=4, name=name, **options)

    def normalized(x, name):
        return S.BatchNorm(x, fix_gamma=False, name=name)

    a = S.Activation(normalized(conv(x, "a", no_bias=True), "a_norm"), "relu")
    b = S.Activation(S.elemwise_add(a, normalized(conv(a, "b"), "b_norm")), "relu")
    c = S.elemwise_add(conv(b, "c", dilate=(1, 1)), S.clip(conv(b, "d"), 0, 6))
    pooled = [S.Pooling(c, (2, 2), kind, stride=(2, 2)) for kind in ("max", "avg")]
    joined = S.concat(S.elemwise_add(*pooled), S.LeakyReLU(conv(pooled[0], "e")), dim=1)
    last = S.Activation(normalized(joined, "f_norm"), "relu")
    return S.FullyConnected(S.flatten(last), num_hidden=3, name="g"), (4, 3, 4, 4)


def unsigned(mx):
    """Unless it is fused, MXNet 1.9 quantizes only a convolution of values that have no sign."""
    S, x = mx.sym, mx.sym.var("data")
    a = S.Activation(S.Convolution(S.abs(x), kernel=(2, 2), num_filter=4, name="a"), "relu")
    b = S.Convolution(S.Pooling(a, (2, 2)), kernel=(1, 1), num_filter=4, no_bias=True, name="b")
    return S.flatten(S.concat(S.abs(b), S.Pooling(a, (2, 2), "avg"))), (2, 3, 4, 4)


def dense(mx):
    S, x = mx.sym, mx.sym.var("data")
    a = S.Activation(S.FullyConnected(x, num_hidden=6, name="a"), "relu")
    b = S.Activation(S.FullyConnected(a, num_hidden=6, no_bias=True, name="b"), "tanh")
    c = S.elemwise_add(b, S.FullyConnected(b, num_hidden=6, name="c"))
    return S.FullyConnected(S.elemwise_mul(c, b), num_hidden=3, name="d"), (4, 5)


def words(mx):
    S, x = mx.sym, mx.sym.var("data")
    vectors = S.Embedding(S.abs(x) * 4, input_dim=5, output_dim=6, name="table")
    a = S.FullyConnected(vectors, num_hidden=4, flatten=False, name="a")
    turned = S.reshape(S.transpose(a, axes=(0, 2, 1)), shape=(0, -1))
    return S.FullyConnected(turned, num_hidden=3, name="b"), (4, 3)


def recurrent(mx):
    S, x = mx.sym, mx.sym.var("data")
    states = [S.var(name) for name in ("lstm_weight", "first_h", "first_c")]
    outputs = S.RNN(x, *states, state_size=4, num_layers=1, mode="lstm", state_outputs=True)
    return S.FullyConnected(outputs[0], num_hidden=3, flatten=False, name="a"), (3, 2, 4)


def interleaved(mx):
    S, x = mx.sym, mx.sym.var("data")
    parts = S.FullyConnected(x, num_hidden=12, flatten=False, name="a")
    scores = S.contrib.interleaved_matmul_selfatt_qk(parts, heads=2)
    mixed = S.contrib.interleaved_matmul_selfatt_valatt(parts, S.softmax(scores), heads=2)
    return S.FullyConnected(mixed, num_hidden=3, flatten=False, name="b"), (3, 2, 4)


def attention(mx):
    """Written with `mx.np`, as MXNet 2.0 expects of the attention that it fuses."""
    np, npx, nn = mx.np, mx.npx, mx.gluon.nn

    class Attention(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.project, self.merge = nn.Dense(12, flatten=False), nn.Dense(4, flatten=False)
            self.last = nn.Dense(3)

        def forward(self, x):
            parts = np.split(self.project(x), 3, axis=-1)
            q, k, v = (npx.reshape(each, (-2, -2, 2, -1)) for each in parts)
            scores = npx.batch_dot(np.swapaxes(q, 1, 2), np.swapaxes(k, 1, 2), transpose_b=True)
            mixed = npx.batch_dot(npx.softmax(scores), np.swapaxes(v, 1, 2))
            mixed = npx.reshape(np.transpose(mixed, (0, 2, 1, 3)), (-2, -2, -1))
            y = npx.leaky_relu(self.merge(mixed), act_type="gelu") + x
            y = npx.batch_dot(y, x, transpose_b=True)
            return self.last(npx.reshape(np.transpose(y, (0, 2, 1)), (-2, -1)))

    return Attention(), (2, 3, 4)


# A network, whether it is fused, and the arguments of its quantization.
CASES = {
    f"{network.__name__}, {label}": (network, is_fused, options)
    for network in (convolutions, unsigned, dense, words, recurrent, interleaved, attention)
    for label, is_fused, options in [
        ("fused", True, None),
        ("INT8", False, {"calib_mode": "naive", "quantized_dtype": "auto"}),
        ("INT8 without calibration", False, {"calib_mode": "none", "quantized_dtype": "int8"}),
        ("fused INT8", True, {"calib_mode": "naive", "quantized_dtype": "auto"}),
        ("fused INT8 without calibration", True, {"calib_mode": "none", "quantized_dtype": "auto"}),
        ("fused INT8 by entropy", True, {"calib_mode": "entropy", "quantize_mode": "smart"}),
        ("fused INT8 by channel", True,
         {"calib_mode": "naive", "quantize_granularity": "channel-wise"}),
        ("UINT8 by entropy", False, {"calib_mode": "entropy", "quantized_dtype": "uint8"}),
    ]
}  # fmt: skip


def values(shape, seed=0):
    return numpy.random.RandomState(seed).uniform(-1, 1, shape).astype("float32")


def load():
    return json.loads(gzip.decompress(RESULTS.read_bytes())) if RESULTS.exists() else {}


def write_files(recorded, prefix):
    Path(f"{prefix}-symbol.json").write_text(json.dumps(recorded["symbol"]))
    Path(f"{prefix}-0000.params").write_bytes(base64.b64decode(recorded["params"]))


def _initialized(mx, network, prefix):
    """A float model as a symbol, its arguments and its auxiliary states; and its input."""
    symbol, shape = network(mx)
    if network is attention:
        symbol.initialize()
        symbol.hybridize()
        symbol(mx.np.array(values(shape)))
        symbol = mx.sym.load(symbol.export(prefix)[0])
    arguments, _, states = symbol.infer_shape(data=shape)
    args = {
        name: mx.nd.array(values(each, seed) * 0.6)
        for seed, (name, each) in enumerate(zip(symbol.list_arguments(), arguments))  # noqa: B905
        if name != "data"
    }
    aux = {
        name: mx.nd.array(values(each, seed) / 4 + name.endswith("var"))
        for seed, (name, each) in enumerate(zip(symbol.list_auxiliary_states(), states))  # noqa: B905
    }
    return (symbol, args, aux), mx.nd.array(values(shape))


def _predicted(mx, model, x, prefix):
    """Saves a model, and runs what the files then hold."""
    symbol, *arrays = model
    arrays = ({name: x.as_nd_ndarray() for name, x in each.items()} for each in arrays)
    mx.model.save_checkpoint(prefix, 0, symbol, *arrays)
    symbol, args, aux = mx.model.load_checkpoint(prefix, 0)
    bind = symbol.bind if mx.__version__ < "2" else symbol._bind
    return (
        bind(mx.cpu(), {**args, "data": x}, grad_req="null", aux_states=aux).forward()[0].asnumpy()
    )


def _converted(mx, model, x, is_fused, options):
    symbol, args, aux = model
    is_first = mx.__version__ < "2"
    backend = ("MKLDNN" if is_first else "ONEDNN") + ("_QUANTIZE" if options else "")

    def fused(symbol):
        return symbol.get_backend_symbol(backend) if is_first else symbol.optimize_for(backend)

    if not options:
        return fused(symbol), args, aux
    if is_first:
        feed = {"calib_data": mx.io.NDArrayIter(x, batch_size=len(x)), "label_names": ()}
    else:
        batches = mx.gluon.data.DataLoader(x.asnumpy(), batch_size=len(x))
        feed = {"calib_data": batches, "num_calib_batches": 1}
        args, aux = ({name: x.as_np_ndarray() for name, x in d.items()} for d in (args, aux))
    options = {"quantize_mode": "full", "quantized_dtype": "auto", **options}
    symbol, args, aux = mx.contrib.quantization.quantize_model(
        fused(symbol) if is_fused else symbol, args, aux, **feed, **options
    )
    return fused(symbol) if is_fused else symbol, args, aux


def _record_one(name, folder):
    import mxnet as mx

    network, is_fused, options = CASES[name]
    prefix = f"{folder}/model"
    model, x = _initialized(mx, network, prefix)
    exact = _predicted(mx, model, x, prefix)
    output = _predicted(mx, _converted(mx, model, x, is_fused, options), x, prefix)
    result = {
        "symbol": json.loads(Path(f"{prefix}-symbol.json").read_text()),
        "params": base64.b64encode(Path(f"{prefix}-0000.params").read_bytes()).decode(),
        "shape": x.shape,
        "exact": exact.tolist(),
        "output": output.tolist(),
    }
    Path(folder, "result.json").write_text(json.dumps(result))


def record():
    """Each case has a process of its own, since MXNet crashes on some. Those are left out."""
    import multiprocessing
    import os

    os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"  # Or it would fuse the float model too.
    import mxnet as mx

    results = {}
    for name in CASES:
        if CASES[name][0] is attention and mx.__version__ < "2":
            continue
        with tempfile.TemporaryDirectory() as folder:
            process = multiprocessing.Process(target=_record_one, args=(name, folder))
            process.start()
            process.join()
            if process.exitcode == 0:
                results[name] = json.loads(Path(folder, "result.json").read_text())
            else:
                print(f"MXNet fails on {name}")
    text = json.dumps(load() | {mx.__version__[:3]: results}, sort_keys=True)
    RESULTS.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    record()
