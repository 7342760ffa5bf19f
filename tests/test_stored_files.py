"""What each release wrote with `stored_files.py` still opens, whole, in either dialect."""

import pickle
import zipfile

import numpy
import pytest
import stored_files
from native_support import built
from support import Traced, assert_close, variable

import opgraft as mx
from opgraft import autograd, gluon, nd, np, npx

RELEASES = sorted(path for path in stored_files.FILES.iterdir() if path.is_dir())
MATRIX = [[0, 1.5], [0, 0], [2, 3]]
SIGNALS, SCORES = [[[1, 2, 3]], [[0, 0, 1]]], [[-6, 39.5], [-1, 12]]

written_in_either_dialect = pytest.mark.parametrize("written", ["1.9", "2.0"])


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name, autouse=True)
def release(request, monkeypatch):
    monkeypatch.chdir(request.param)
    return request.param.name


@pytest.fixture(params=["1.9", "2.0"], ids=["read in 1.9", "read in 2.0"])
def array(request, monkeypatch):
    """Sets a dialect, and makes that dialect's arrays."""
    monkeypatch.setenv("OPGRAFT_DIALECT", "1.9")
    mx.set_dialect(request.param)
    yield np.array if request.param == "2.0" else nd.array
    mx.set_dialect("1.9")


@pytest.fixture(scope="module")
def operators():
    stored_files.define_operators()


def unpickled(name):
    with open(f"{name}.pickle", "rb") as file:
        return pickle.load(file)


def test_this_release_has_written_its_files():
    assert mx.__version__ in [folder.name for folder in RELEASES]


def test_a_list_and_a_single_array(array):
    matrix, number = nd.load("list.nd")
    assert (matrix.tolist(), matrix.dtype) == (MATRIX, numpy.float32)
    assert (number.tolist(), number.dtype) == ([7], numpy.int32)
    assert npx.load("one.npy").tolist() == MATRIX


@pytest.mark.parametrize("name", ["sparse.nd", "sparse.npz"])
def test_sparse_arrays(name, array):
    csr, rows = nd.load(name).values()
    assert (csr.stype, csr.shape, rows.stype, rows.shape) == ("csr", (3, 2), "row_sparse", (3, 2))
    assert (csr.data.tolist(), csr.indices.tolist()) == ([1.5, 2, 3], [1, 0, 1])
    assert csr.indptr.tolist() == [0, 1, 1, 3]
    assert (rows.data.tolist(), rows.indices.tolist()) == ([[0, 1.5], [2, 3]], [0, 2])


@pytest.mark.parametrize("name", ["typed.nd", "typed.npz"])
def test_every_dtype_and_odd_shapes(name, array):
    arrays = npx.load(name)
    assert (arrays.pop("scalar").tolist(), arrays.pop("empty").shape) == (2.5, (0, 3))
    if name == "typed.npz":
        assert arrays.pop("arr_0").tolist() == [1 + 2j]
    found = {key: (x.dtype, x.tolist()) for key, x in arrays.items()}
    assert found == {dtype: (dtype, [0, 1, 1]) for dtype in stored_files.DTYPES}


@pytest.mark.parametrize(
    "name", ["paths-1.9", "paths-2.0", "names", "export-1.9-0000", "export-2.0-0000"]
)
def test_parameters_by_path_and_by_name(name, array):
    net = stored_files.network()
    net.load_parameters(f"{name}.params")
    assert_close(net(array(SIGNALS)), SCORES)


@pytest.mark.parametrize("written", ["1.9", "2.0", "names"])
def test_a_recurrent_layers_parameters(written, array):
    layer = gluon.rnn.RNN(1, activation="relu", input_size=1)
    layer.load_parameters(f"recurrent-{written}.params")
    assert_close(layer(array([[[1]], [[2]]])), [[[3.5]], [[16]]])


@written_in_either_dialect
def test_a_saved_block(written, array):
    net = stored_files.network()
    net.load(f"block-{written}")
    assert_close(net(array(SIGNALS)), SCORES)
    assert "region" in net.explain(array(SIGNALS))


def imported(prefix, names="data"):
    return gluon.SymbolBlock.imports(f"{prefix}-symbol.json", names, f"{prefix}-0000.params")


@written_in_either_dialect
def test_an_exported_model(written, array, tier):
    model = imported(f"export-{written}")
    for _ in range(2):
        assert_close(model(array(SIGNALS)), SCORES)


@written_in_either_dialect
def test_a_model_with_operators_from_outside(written, array, operators):
    model = imported(f"grafted-{written}", ["data0", "data1"])
    results = model(np.array([[1, 2, 4], [5, 3, 1]]), weights=np.array([1, 2, 3]))
    assert {name: result.tolist() for name, result in results.items()} == {
        "python": [[4.5, 2.5, 1.5], [1.5, 3.5, 5.5]],
        "custom": [[3, 6, 12], [15, 9, 3]],
        "numpy": [2, 3],
        "scipy": [[1, 1, 6], [24, 2, 1]],
        "masked": [2, 2.5, 1.5],
        "written": [[99, 204, 312], [99, 206, 303]],
    }


def test_a_model_with_control_flow(array):
    model = imported("control")
    large, small = (model(array(x)) for x in ([[1], [2], [3]], [[1], [0], [0]]))
    assert [x.reshape(-1).tolist() for x in large] == [[1, 3, 6], [4, 8, 12], [-1, -2, -3]]
    assert [x.reshape(-1).tolist() for x in small] == [[1, 1, 1], [32, 0, 0], [2, 1, 1]]


def assert_takes_the_third_step(layer, trainer, array):
    """Two steps at rates of 1/2 and 1/4 have left a velocity of minus half the gradient."""
    assert layer.weight.data().tolist() == [[0, -1]]
    with autograd.record():
        loss = layer(array([[1, 2]]))
    loss.backward()
    trainer.step(1)
    assert (trainer.learning_rate, trainer.optimizer.num_update) == (0.125, 3)
    assert layer.weight.data().tolist() == [[-0.375, -1.75]]


@written_in_either_dialect
def test_a_trainers_states(written, array):
    layer = gluon.nn.Dense(1, in_units=2, use_bias=False)
    layer.load_parameters(f"trainer-{written}.params")
    trainer = gluon.Trainer(layer.collect_params(), "sgd")
    trainer.load_states(f"trainer-{written}.states")
    assert_takes_the_third_step(layer, trainer, array)


def test_a_modules_checkpoint():
    module = mx.mod.Module.load("module", 3, load_optimizer_states=True, label_names=["label"])
    module.bind([("data", (1, 2))], [("label", (1, 1))])
    module.init_optimizer(optimizer_params={"learning_rate": 0.125, "momentum": 0.5})
    assert module.get_params()[0]["fc_weight"].tolist() == [[0.75, 0.5]]
    # The prediction is right, so only the saved velocity moves the weight.
    module.forward_backward(mx.io.DataBatch([nd.array([[1, 2]])], [nd.array([[1.75]])]))
    module.update()
    assert module.get_params()[0]["fc_weight"].tolist() == [[0.625, 0.25]]


def test_a_bucketing_modules_checkpoint():
    def generate(key):
        return mx.sym.load(f"buckets-{key}-symbol.json"), ["data"], ["label"]

    module = mx.mod.BucketingModule.load("buckets", 1, generate, default_bucket_key=2)
    module.bind([("data", (1, 2))], for_training=False)
    assert module.predict(nd.array([[1, 2]])).tolist() == [[9]]
    assert nd.load("buckets.buckets")[0].tolist() == [2]


def test_a_stores_optimizer_states():
    updater = mx.optimizer.get_updater(mx.optimizer.Adam())
    with open("store.states", "rb") as file:
        updater.set_states(file.read())
    assert [moment.tolist() for moment in updater.states["w"]] == [[1, 2], [1, 4]]
    assert (updater.optimizer.beta1, updater.optimizer.num_update) == (0.5, 1)


def test_records():
    records = mx.recordio.MXIndexedRecordIO("records.idx", "records.rec", "r")
    assert records.keys == [5, 2, 7]
    assert mx.recordio.unpack(records.read_idx(5)) == ((0, 1.5, 5, 0), b"plain")
    header, payload = mx.recordio.unpack(records.read_idx(2))
    assert (header.label.tolist(), header.id, header.id2) == ([1, 2], 2, 9)
    assert payload == b"abcd\x0a\x23\xd7\xceef"
    header, picture = mx.recordio.unpack_img(records.read_idx(7))
    assert (header.label, picture.ravel().tolist()) == (3, list(range(12)))
    records.close()


def test_pickled_arrays(array):
    arrays = unpickled("arrays")
    sparse = [nd.sparse.CSRNDArray, nd.sparse.RowSparseNDArray]
    assert list(map(type, arrays)) == [nd.NDArray, np.ndarray, *sparse]
    assert [x.asnumpy().tolist() for x in arrays] == [MATRIX] * 4


@written_in_either_dialect
def test_a_pickled_block_and_trainer(written, array):
    net = unpickled(f"block-{written}")
    for _ in range(2):
        assert_close(net(array(SIGNALS)), SCORES)
    assert_takes_the_third_step(*unpickled(f"trainer-{written}"), array)


def test_other_pickles():
    others = unpickled("others")
    assert others["device"] == mx.cpu(1)
    assert others["symbol"].infer_shape(data=(4, 2))[0] == [(4, 2), (1, 2), (4,)]
    assert [others["schedule"](update) for update in (1, 3)] == [4, 2]
    weight = nd.zeros(2)
    others["initializer"]("weight", weight)
    mx.optimizer.get_updater(others["optimizer"])(0, nd.array([5, -5]), weight)
    assert_close(weight, [2.75, 3.25])
    others["metric"].update([nd.array([1, 1])], [nd.array([1, 1])])
    assert others["metric"].get() == ("accuracy", 0.75)


def test_iterators_go_on_where_they_were():
    *iterators, cached = unpickled("iterators")
    for iterator, factor in zip(iterators, (1, 1, 10, 1), strict=True):
        for numbers in (2, 3), (4, 5):
            batch = iterator.next()
            assert batch.data[0][:, 0, 0, 0].asnumpy().tolist() == [30 * n for n in numbers]
            assert batch.label[0].asnumpy().tolist() == [factor * n for n in numbers]
    for each in cached, pickle.loads(pickle.dumps(cached)):
        assert each(nd.ones(1)).asscalar() == 3


def test_a_library_built_with_the_releases_header(release, tmp_path, tier):
    with zipfile.ZipFile("header.zip") as archive:
        archive.extractall(tmp_path)
    name = f"stored_{release.replace('.', '_')}"
    source = tmp_path / "operator.cc"
    source.write_text(source.read_text().replace("NAME", name))
    mx.library.load(built(source), verbose=False)
    x, y = variable([1, 2]), variable([3, 5])
    block = Traced(lambda x, y: getattr(npx, name)(x, y, gain=2), strict=True)
    for _ in range(2):
        with autograd.record():
            product = block(x, y)
        product.backward()
        assert [each.tolist() for each in (product, x.grad, y.grad)] == [[6, 20], [6, 10], [2, 4]]
    with pytest.raises(ValueError, match="the gain is 0"):
        getattr(npx, name)(x, y, gain=0)
