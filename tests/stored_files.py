"""Writes one small file of each kind that users store, into `files/VERSION`.

    python tests/stored_files.py

Run it once for each release, and never rewrite an older folder: `test_stored_files.py` opens them
all. That test shares the operators and the network below.
"""

import os
import pickle
import sys
import zipfile
from pathlib import Path

import numpy
import scipy.special

import opgraft as mx
from opgraft import autograd, gluon, nd, np, npx, sym
from opgraft.gluon import nn

FILES = Path(__file__).resolve().parent / "files"
DTYPES = [numpy.dtype(code).name for code in "?bhiqBHIQefd"]

NATIVE_SOURCE = """
#include "opgraft/op.h"
using namespace opgraft;

void infer(Infer& types) { types.expect(1, types.input(0).shape); }

void forward(Forward& call) {
  const float *x = call.input(0).data<float>(), *y = call.input(1).data<float>();
  const float gain = call.attr<float>("gain");
  require(gain != 0, "the gain is ", gain);
  for (int64_t i = 0; i < call.input(0).size(); ++i)
    call.output(0).data<float>()[i] = gain * x[i] * y[i];
}

void backward(Backward& call, Engine& engine) {
  const Tensor g = engine.run("np.multiply", {call.output_grad(0), call.attr<double>("gain")});
  for (int i : {0, 1}) call.input_grad(i).assign(engine.run("np.multiply", {g, call.input(1 - i)}));
}

OPGRAFT_OP(NAME).inputs({"x", "y"}).attr("gain", 1.0).infer(infer).forward(forward)
    .backward(backward).pure();
"""


def define_operators():
    @mx.custom_op(numpy=True)
    def stored_shift(x, by: float = 0, axes: tuple[int, ...] = ()):
        return numpy.flip(x, axes) + by

    class Scale(mx.operator.CustomOp):
        def __init__(self, factor):
            self.factor = factor

        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0] * self.factor)

    @mx.operator.register("stored_scale")
    class ScaleProp(mx.operator.CustomOpProp):
        def __init__(self, factor):
            super().__init__()
            self.factor = float(factor)

        def create_operator(self, ctx, in_shapes, in_dtypes):
            return Scale(self.factor)


def network():
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Conv1D(1, 2, in_channels=1), nn.BatchNorm(in_channels=1, epsilon=1))
        net.add(nn.Activation("relu"), nn.Dense(2, in_units=2))
    return net


def trained_network():
    net = network()
    values = {
        "0.weight": [[[1, 2]]],
        "0.bias": [1],
        "1.gamma": [4],
        "1.beta": [-1],
        "1.running_mean": [2],
        "1.running_var": [3],
        "3.weight": [[1, -1], [0.5, 2]],
        "3.bias": [0, 10],
    }
    net.load_dict({name: nd.array(value) for name, value in values.items()})
    return net


class Grafted(gluon.HybridBlock):
    def forward(self, x, *, weights):
        written = x * weights
        written[:, 0] = -1
        return {
            "python": npx.stored_shift(x, by=0.5, axes=(1,)),
            "custom": npx.custom(x, op_type="stored_scale", factor=3),
            "numpy": numpy.median(x, axis=1),
            "scipy": scipy.special.gamma(x),
            "masked": x[x > 2] / x.shape[0],
            "written": written + np.array([100, 200, 300]),
        }


class Looping(gluon.HybridBlock):
    def hybrid_forward(self, F, x):
        sums, _ = F.contrib.foreach(lambda item, total: (item + total,) * 2, x, F.zeros(1))
        _, (doubled,) = F.contrib.while_loop(
            lambda y: y.sum() < 20, lambda y: ([], [y * 2]), [x], max_iterations=8
        )
        return sums, doubled, F.contrib.cond(x.sum() > 4, lambda: -x, lambda: x + 1)


def write_arrays():
    matrix = nd.array([[0, 1.5], [0, 0], [2, 3]])
    nd.save("list.nd", [matrix, nd.array([7], dtype="int32")])
    sparse = {stype: matrix.tostype(stype) for stype in ("csr", "row_sparse")}
    nd.save("sparse.nd", sparse)
    npx.savez("sparse.npz", **sparse)
    typed = {dtype: np.array([0, 1, 1], dtype=dtype) for dtype in DTYPES}
    typed |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3))}
    npx.save("typed.nd", typed)
    npx.savez("typed.npz", np.array([1 + 2j], dtype="complex64"), **typed)
    npx.save("one.npy", matrix.as_np_ndarray())


def write_models(dialect):
    mx.set_dialect(dialect)
    array = np.array if dialect == "2.0" else nd.array
    net = trained_network()
    net.save_parameters(f"paths-{dialect}.params")
    if dialect == "1.9":
        net.collect_params().save("names.params")
    net.hybridize()
    net(array([[[1, 2, 3]]]))
    net.save(f"block-{dialect}")
    net.export(f"export-{dialect}")
    write_pickle(f"block-{dialect}", net)

    layer = gluon.rnn.RNN(1, activation="relu", input_size=1)
    values = {"i2h_weight": [[2]], "h2h_weight": [[3]], "i2h_bias": [1], "h2h_bias": [0.5]}
    layer.load_dict({f"l0_{name}": nd.array(value) for name, value in values.items()})
    layer.save_parameters(f"recurrent-{dialect}.params")
    if dialect == "1.9":
        layer.save_params("recurrent-names.params")

    grafted = Grafted()
    grafted.hybridize()
    grafted(np.ones((4, 3)) * 3, weights=np.ones(3))
    grafted.export(f"grafted-{dialect}")

    layer = nn.Dense(1, in_units=2, use_bias=False, weight_initializer="ones")
    layer.initialize()
    schedule = mx.lr_scheduler.FactorScheduler(step=1, factor=0.5)
    options = {"learning_rate": 0.5, "momentum": 0.5, "lr_scheduler": schedule}
    trainer = gluon.Trainer(layer.collect_params(), "sgd", options)
    for _ in range(2):
        with autograd.record():
            loss = layer(array([[1, 2]]))
        loss.backward()
        trainer.step(1)
    layer.save_parameters(f"trainer-{dialect}.params")
    trainer.save_states(f"trainer-{dialect}.states")
    write_pickle(f"trainer-{dialect}", (layer, trainer))
    mx.set_dialect("1.9")


def write_control_flow():
    block = Looping()
    block.hybridize()
    block(nd.ones((3, 1)))
    block.export("control")


def regression():
    scores = sym.FullyConnected(sym.var("data"), num_hidden=1, no_bias=True, name="fc")
    return sym.LinearRegressionOutput(scores, sym.var("label"), name="out")


def write_modules():
    batch = mx.io.DataBatch([nd.array([[1, 2]])], [nd.array([[1]])])
    shapes = [("data", (1, 2))], [("label", (1, 1))]
    module = mx.mod.Module(regression(), label_names=["label"])
    module.bind(*shapes)
    module.init_params(mx.init.One())
    module.init_optimizer(optimizer_params={"learning_rate": 0.125, "momentum": 0.5})
    module.forward_backward(batch)
    module.update()
    module.save_checkpoint("module", 3, save_optimizer_states=True)

    buckets = mx.mod.BucketingModule(lambda _key: (regression(), ["data"], ["label"]), 2)
    buckets.bind(*shapes)
    buckets.init_params(mx.init.Constant(3))
    buckets.save_checkpoint("buckets", 1)

    store = mx.kv.create()
    store.set_optimizer(mx.optimizer.Adam(beta1=0.5, beta2=0.75))
    store.init("w", nd.zeros(2))
    store.push("w", nd.array([2, 4]))
    store.save_optimizer_states("store.states", dump_optimizer=True)


def write_records():
    records = mx.recordio.MXIndexedRecordIO("records.idx", "records.rec", "w")
    records.write_idx(5, mx.recordio.pack(mx.recordio.IRHeader(0, 1.5, 5, 0), b"plain"))
    # The payload holds the format's own magic number, so it is written in two parts.
    awkward = b"abcd" + bytes.fromhex("0a23d7ce") + b"ef"
    records.write_idx(2, mx.recordio.pack(mx.recordio.IRHeader(0, [1, 2], 2, 9), awkward))
    picture = numpy.arange(12, dtype="uint8").reshape(2, 2, 3)
    header = mx.recordio.IRHeader(0, 3, 7, 0)
    records.write_idx(7, mx.recordio.pack_img(header, picture, quality=1, img_fmt=".png"))
    records.close()


def write_pickle(name, contents):
    Path(f"{name}.pickle").write_bytes(pickle.dumps(contents, protocol=4))


def write_pickles():
    matrix = nd.array([[0, 1.5], [0, 0], [2, 3]])
    arrays = [matrix, matrix.as_np_ndarray(), matrix.tostype("csr"), matrix.tostype("row_sparse")]
    write_pickle("arrays", arrays)
    accuracy = mx.metric.Accuracy()
    accuracy.update([nd.array([0, 1])], [nd.array([0, 0])])
    others = {
        "device": mx.cpu(1),
        "symbol": regression(),
        "optimizer": mx.optimizer.Adam(learning_rate=0.25),
        "schedule": mx.lr_scheduler.MultiFactorScheduler([2], 0.5, base_lr=4),
        "initializer": mx.init.Constant(3),
        "metric": accuracy,
    }
    write_pickle("others", others)


def write_iterators():
    """Each has read two of six images, whose pixels are 30 times their numbers, under odd keys."""
    records = mx.recordio.MXIndexedRecordIO("images.idx", "images.rec", "w")
    for number in range(6):
        header = mx.recordio.IRHeader(0, number, 2 * number + 1, 0)
        picture = numpy.full((2, 2, 3), 30 * number, "uint8")
        records.write_idx(header.id, mx.recordio.pack_img(header, picture, 1, ".png"))
    records.close()
    Path("images.lst").write_text("".join(f"{2 * n + 1}\t{10 * n}\t{n}.png\n" for n in range(6)))
    common = {"path_imgrec": "images.rec", "batch_size": 2, "data_shape": (3, 2, 2)}
    iterators = [
        mx.io.ImageRecordIter(**common),
        mx.io.ImageRecordIter(**common, path_imgidx="images.idx"),
        mx.io.ImageRecordIter(**common, path_imglist="images.lst"),
        mx.image.ImageIter(**common, path_imgidx="images.idx"),
    ]
    for iterator in iterators:
        iterator.next()
    write_pickle("iterators", [*iterators, nd.CachedOp(sym.var("x") * 3)])
    Path("images.lst").unlink()


def write_header():
    """A binary would suit one platform only, so the test compiles against this copy."""
    include = Path(mx.library.include_dir())
    with zipfile.ZipFile("header.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(include.rglob("*.h")):
            archive.write(path, path.relative_to(include))
        archive.writestr("operator.cc", NATIVE_SOURCE)


def main():
    folder = FILES / mx.__version__
    if folder.exists():
        sys.exit(f"{folder} exists, and a release's files are never rewritten")
    folder.mkdir()
    os.chdir(folder)
    define_operators()
    write_arrays()
    write_models("1.9")
    write_models("2.0")
    write_control_flow()
    write_modules()
    write_records()
    write_pickles()
    write_iterators()
    write_header()


if __name__ == "__main__":
    main()
