"""Arrays, gradients and models on a GPU. test_ops.py has every op there."""

import copy
import pickle
import subprocess
import sys

import numpy
import pytest
from support import Traced, assert_close, draw, value_and_gradients, variable

import opgraft as mx
from opgraft import autograd, gluon, nd, np, npx
from opgraft._core.device_data import DeviceData

pytestmark = pytest.mark.usefixtures("gpu")
GPU = mx.gpu()


def on(device):
    return lambda values, dtype=None: np.array(values, dtype, device)


def is_there(x, device=GPU):
    return x.device == device and isinstance(x._array.data, DeviceData)


@pytest.fixture(params=["eager", "never", "always"])
def prepare(request, monkeypatch):
    if request.param == "eager":
        return lambda function: function
    monkeypatch.setenv("OPGRAFT_JIT", request.param)
    return lambda function: Traced(function, strict=True)


# Placement.


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.array([[1, 2]], device=GPU),
        lambda: np.array([[1, 2]]).to_device(GPU),
        lambda: nd.array([[1, 2]]).as_in_context(GPU),
        lambda: nd.array([[1, 2]]).copyto(GPU),
        lambda: nd.array([[1, 2]]).copyto(nd.zeros((1, 2), GPU)),
        lambda: np.arange(1, 3, device=GPU).reshape(1, 2),
        lambda: np.ones((1, 2), device=GPU) + numpy.array([0, 1], "float32"),
        lambda: [0, 1] + np.ones((1, 2), device=GPU),  # noqa: RUF005
        lambda: nd.sparse.csr_matrix(([1, 2], [0, 1], [0, 2]), shape=(1, 2), ctx=GPU),
        lambda: pickle.loads(pickle.dumps(nd.array([[1, 2]], GPU))),
        lambda: copy.deepcopy(nd.array([[1, 2]], GPU).tostype("row_sparse")),
    ],
)
def test_an_array_gets_there_and_back(make):
    x = make()
    assert is_there(x) and "gpu(0)" in repr(x)
    assert type(x.asnumpy()) is numpy.ndarray and x.tolist() == [[1, 2]]
    assert x.copyto(mx.cpu()).device == mx.cpu()
    assert_close(x.copyto(nd.zeros((1, 2))), [[1, 2]])


def test_it_can_be_the_current_device(tmp_path):
    nd.save(path := str(tmp_path / "x"), [nd.ones(2, GPU)])
    with GPU:
        made = [
            np.ones(2),
            nd.array(nd.ones(2, mx.cpu())),
            np.random.normal(size=2),
            *nd.load(path),
        ]
        assert nd.ones(2, mx.cpu()).one_hot(3).device == mx.cpu()
    assert all(map(is_there, made))
    assert nd.load(path)[0].device == mx.cpu()


def test_views_share_and_copies_do_not():
    x = nd.zeros((3, 2), GPU)
    row, before = x[1], x.copy()
    row += 1
    x[2] = nd.array([5, 6])
    x.reshape(6)[:1] = 7
    assert x.tolist() == [[7, 0], [1, 1], [5, 6]] and row.tolist() == [1, 1]
    assert before.sum().asscalar() == 0


def test_the_last_of_several_writes_to_one_place_wins():
    x = np.zeros((3, 2), device=GPU)
    x[[1, 0, 1, -2]] = np.arange(8, device=GPU).reshape(4, 2)
    assert x.tolist() == [[2, 3], [6, 7], [0, 0]]


def test_gradients_flow_back_over_a_transfer():
    x = variable([1, 2])
    with autograd.record():
        y = (x.to_device(GPU) ** 3).to_device(mx.cpu()).sum()
        (slope,) = autograd.grad(y, [x], create_graph=True)
    slope.backward()
    assert slope.device == x.grad.device == mx.cpu()
    assert slope.tolist() == [3, 12] and x.grad.tolist() == [6, 12]


def test_dlpack_shares_memory_with_cupy():
    import cupy

    x = np.zeros(3, device=GPU)
    theirs, earlier = cupy.from_dlpack(x), x + 0
    theirs[0] = 5
    x[1] = 6
    ours, own = np.from_dlpack(theirs), np.array(theirs, device=GPU)
    ours[2] = 7
    assert x.__dlpack_device__() == (2, 0) and is_there(ours)
    assert x.tolist() == theirs.tolist() == [5, 6, 7]
    assert earlier.tolist() == [0, 0, 0] and own.tolist() == [5, 6, 0]


def test_an_array_is_exported_from_a_device_that_is_not_current():
    x = np.ones(3, device=mx.gpu(1))
    assert x.__dlpack_device__() == (2, 1) and "dltensor" in repr(x.__dlpack__())


def test_a_capsule_says_which_device_it_is_on():
    from opgraft._arrays.dlpack import _device_of

    for options in {}, {"max_version": (1, 0)}:
        assert _device_of(numpy.ones(2).__dlpack__(**options)) == (1, 0)


def test_questions_about_the_device(machine):
    waits = machine.waits
    nd.ones(1, GPU).wait_to_read()
    nd.waitall()
    GPU.empty_cache()
    assert machine.waits == waits + 2
    assert mx.num_gpus() == npx.num_gpus() == 2
    assert mx.context.gpu_memory_info(1) == (2**30, 2**31)
    assert mx.util.get_cuda_compute_capability(GPU) == 90


# Errors.


@pytest.mark.parametrize(
    "call",
    [
        lambda x, y: x + y,
        lambda x, y: y * x,
        lambda x, y: np.concatenate([x, y]),
        lambda x, y: numpy.convolve(y, x),
        lambda x, y: numpy.union1d(x, y),
        lambda x, y: x.__iadd__(y),
        lambda x, y: Traced(np.add)(x, y),
    ],
)
def test_mixed_devices_are_refused(call):
    with pytest.raises(mx.MXNetError, match=r"different devices, .pu\(0\) and .pu\(0\); move"):
        call(np.ones(2, device=GPU), np.ones(2))


def test_two_gpus_are_different_devices(machine):
    x, y = np.ones(2, device=GPU), np.ones(2, device=mx.gpu(1))
    with pytest.raises(mx.MXNetError, match=r"gpu\(0\) and gpu\(1\)"):
        x + y
    assert is_there(x.to_device(y.device) + y, mx.gpu(1)) and machine.thread.current == 0
    with pytest.raises(ValueError, match=r"no gpu\(2\): the number of GPUs is 2"):
        np.ones(2, device=mx.gpu(2))


def test_a_missing_driver_is_named(machine):
    machine.count = 0
    assert mx.num_gpus() == 0
    with pytest.raises(mx.MXNetError, match=r"gpu\(0\) needs an NVIDIA GPU and its driver.*NoDev"):
        np.ones(2, device=GPU)


def test_a_missing_cupy_is_named():
    code = "import sys; sys.modules['cupy'] = None; import opgraft as mx\n"
    code += "assert mx.num_gpus() == 0; mx.nd.ones(1, mx.gpu())"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'gpu(0) needs CuPy; in opgraft\'s folder, run pip install ".[cuda]"' in done.stderr


def test_running_out_of_memory_is_an_error_that_can_be_survived(prepare, machine, monkeypatch):
    outer, x = prepare(lambda x: x[:, None] * x), np.ones(1000, device=GPU)
    outer(x)
    with monkeypatch.context() as patch:
        patch.setattr(machine, "capacity", 100_000)
        with pytest.raises(MemoryError, match=r"gpu\(0\) is out of memory") as caught:
            outer(x)
    assert isinstance(caught.value, mx.MXNetError) and mx.current_device() == mx.cpu()
    assert outer(x).sum() == 1e6


@pytest.mark.parametrize(
    "select",
    [
        lambda x, i: x[i],
        lambda x, i: x[:, i],
        lambda x, i: x[i, i],
        lambda x, i: np.take_along_axis(x, i[None], 1),
        lambda x, i: (y := x * 1).__setitem__(i, 0) or y,
    ],
)
@pytest.mark.parametrize("position", [3, -4])
def test_an_index_out_of_range_does_not_wrap_around(select, position, prepare):
    select, x = prepare(select), np.ones((3, 3), device=GPU)
    for _ in range(2):
        select(x, np.array([0, -3], "int64", GPU))
    with pytest.raises(IndexError, match="out of bounds"):
        select(x, np.array([0, position], "int64", GPU))


def test_what_cupy_would_let_pass_raises():
    with pytest.raises(ValueError, match="negative integer powers"):
        np.array([2], "int64", GPU) ** np.array([-1], "int64", GPU)
    with pytest.raises(numpy.linalg.LinAlgError):
        np.linalg.inv(np.zeros((2, 2), device=GPU))
    with pytest.raises(ValueError, match="lam"):
        np.random.poisson(np.array([-1], device=GPU))


EDGES = [1, 0.1, 1e10, 7, -7, 5, 0, numpy.inf, -numpy.inf, numpy.nan]
WHOLE_EDGES = [2**62 + 1, -(2**62) - 1, 2, -2, 0, 63, 64, 2**32]


@pytest.mark.parametrize(
    ("function", "values", "dtype"),
    [
        *((f, EDGES, "float32") for f in (np.floor_divide, np.remainder, np.fmod)),
        *((f, WHOLE_EDGES, "int64") for f in (np.fmod, np.left_shift, np.right_shift)),
        (lambda x, _y: x.astype("uint8"), [-1, 300.5, 2], "float32"),
        (lambda x, y: np.argmax(x * y, 1), [1, numpy.nan, 2, numpy.nan], "float32"),
        (lambda x, y: np.convolve(x[0], y[:2, 0]), [1, 1, 1e8, 0, 0, 1, 2, numpy.nan], "float32"),
        (lambda x, _y: np.convolve(x[0, :2], x[0]) > 0, [1, 1, 0, 0], "float32"),
    ],
)
def test_results_are_numpys_where_cupys_own_are_not(function, values, dtype):
    operands = numpy.meshgrid(*[numpy.array(values, dtype)] * 2)
    ours, wanted = (function(*(np.array(x, dtype, d) for x in operands)) for d in (GPU, mx.cpu()))
    assert is_there(ours) and ours.dtype == wanted.dtype
    numpy.testing.assert_array_equal(ours.asnumpy(), wanted.asnumpy())


def test_a_sparse_product_takes_values_that_are_a_strided_view():
    values = nd.array([[1, 9], [2, 9]], GPU)[:, 0]
    matrix = nd.sparse.csr_matrix((values, [0, 1], [0, 1, 2]), shape=(2, 2), ctx=GPU)
    assert nd.dot(matrix, nd.ones((2, 1), GPU)).tolist() == [[1], [2]]


# Work that has no GPU kernel.


def test_official_numpy_uses_cupys_function(machine):
    x = np.array([3, 1, 2, 1], device=GPU)
    downloads = machine.downloads
    result = numpy.union1d(x, x + 1)
    assert is_there(result) and machine.downloads == downloads
    assert result.tolist() == [1, 2, 3, 4]


def test_otherwise_it_goes_through_the_host_with_one_warning(prepare):
    function, x = prepare(lambda x: numpy.spacing(x) * 2), np.array([1, 4], device=GPU)
    with pytest.warns(UserWarning, match="numpy.spacing has no GPU kernel") as caught:
        results = [function(x) for _ in range(3)]
    assert len(caught) == 1 and all(map(is_there, results))
    assert results[-1].tolist() == [2**-22, 2**-20]


# Graphs.


def test_a_new_count_compiles_nothing(monkeypatch):
    from opgraft._cuda.region import _kernel

    def function(x):
        kept = x[x[:, 0] > 0]
        return npx.softmax(np.tanh(kept * 2), axis=0)[:, :2].sum() / (kept.shape[0] + 1)

    monkeypatch.setenv("OPGRAFT_JIT", "always")
    block, misses = Traced(function, strict=True), []
    for shift in 0, 0.1, 0.7, -2, 2:
        x = draw(300, 5) + shift
        expected = value_and_gradients(function, x)
        for got, wanted in zip(value_and_gradients(block, x, make=on(GPU)), expected, strict=True):
            assert_close(got, wanted)
        misses.append(_kernel.cache_info().misses)
    assert len(block.runs) == 1 and misses[0] < misses[1] == misses[-1]
    assert "native region" in block.explain(np.array(x, device=GPU))


@pytest.mark.parametrize("shape", [(1, 70_001), (70_001, 1), (300, 257), (3, 1025, 5), (5, 0, 3)])
def test_threads_share_a_reduction(shape, monkeypatch):
    def reductions(x):
        axes = [*range(x.ndim), None]
        return [f(x, axis) for f in (np.sum, np.max)[: 1 + bool(x.size)] for axis in axes]

    monkeypatch.setenv("OPGRAFT_JIT", "always")
    block, x = Traced(reductions, strict=True), draw(*shape) + 1
    block(np.array(x, device=GPU))
    for got, wanted in zip(block(np.array(x, device=GPU)), reductions(np.array(x)), strict=True):
        assert_close(got, wanted, 1e-6)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "uint32", "int64", "float32"])
def test_generated_arithmetic_is_numpys_at_the_edges(dtype, monkeypatch):
    from opgraft._arrays.handle import wrap
    from opgraft._core.op import BUILT_IN
    from opgraft._cuda import emit

    dtype = numpy.dtype(dtype)
    if dtype.kind == "f":
        edges = [0.0, -0.0, 1, -1, 0.5, -2.5, 7, numpy.inf, -numpy.inf, numpy.nan]
    else:
        ends = (0, 1) if dtype.kind == "b" else (numpy.iinfo(dtype).min, numpy.iinfo(dtype).max)
        edges = [*ends, 0, 1, 2, 7, 8, 31, 64, *([-1, -3] if dtype.kind == "i" else [])]
    operands = numpy.meshgrid(*[numpy.array(edges).astype(dtype)] * 2)
    ufuncs = [getattr(numpy, name, None) for name in emit._OPS if emit.supports(name, dtype)]
    ufuncs = [ufunc for ufunc in ufuncs if isinstance(ufunc, numpy.ufunc)]

    def everything(*arrays):
        cores = [x._array for x in arrays]
        return [wrap(BUILT_IN[f.__name__](*cores[: f.nin]), True) for f in ufuncs]

    monkeypatch.setenv("OPGRAFT_JIT", "always")
    block, arrays = Traced(everything, strict=True), [np.array(x, dtype, GPU) for x in operands]
    block(*arrays)
    with numpy.errstate(all="ignore"):
        for ufunc, result in zip(ufuncs, block(*arrays), strict=True):
            wanted = ufunc(*operands[: ufunc.nin])
            if wanted.dtype.kind == "f":
                numpy.testing.assert_allclose(result.asnumpy(), wanted, 1e-6, err_msg=str(ufunc))
            else:
                numpy.testing.assert_array_equal(result.asnumpy(), wanted, str(ufunc))


def test_one_block_serves_each_device_and_makes_its_constants_there(tier):
    class Ramp(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return F.broadcast_add(x, F.arange(3)) + F.random.uniform(1, 1, shape=(3,))

    block = Ramp()
    for is_hybridized in False, True:
        block.hybridize(is_hybridized, strict=True)
        for device in GPU, mx.cpu(), GPU, mx.cpu():
            result = block(nd.ones(3, device))
            assert result.device == device and result.tolist() == [2, 3, 4]


def test_a_block_that_changes_device_runs_eagerly():
    block = Traced(lambda x: (x + 1).to_device(mx.cpu()) * 2)
    with pytest.warns(UserWarning, match=r"runs eagerly, because it copies an array from gpu"):
        results = [block(np.ones(1, device=GPU)) for _ in range(2)]
    assert all(x.device == mx.cpu() and x.item() == 4 for x in results)


# Models.


def convolutional():
    nn, net = gluon.nn, gluon.nn.HybridSequential()
    net.add(nn.Conv2D(4, 3, padding=1), nn.BatchNorm(), nn.Activation("relu"), nn.MaxPool2D())
    net.add(nn.Conv2D(4, 3, 2, 1, groups=4), nn.Conv2DTranspose(2, 2, 2), nn.AvgPool2D())
    net.add(nn.Dropout(0.3), nn.Dense(5, "tanh"), nn.LayerNorm(), nn.Dense(3))
    return net, draw(4, 2, 8, 8)


def recurrent():
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Embedding(9, 4), gluon.rnn.LSTM(5, layout="NTC"), gluon.nn.Dense(3))
    return net, numpy.arange(12).reshape(4, 3) % 9


def sparse():
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Embedding(20, 4, sparse_grad=True), gluon.nn.Dense(3))
    return net, numpy.arange(12).reshape(4, 3) % 9


def trained(make, devices, optimizer, is_hybridized):
    mx.random.seed(0)
    net, x = make()
    net.initialize(mx.init.Xavier(), devices)
    net.hybridize(is_hybridized, strict=True)
    trainer = gluon.Trainer(net.collect_params(), optimizer, {"learning_rate": 0.05})
    criterion = gluon.loss.SoftmaxCrossEntropyLoss()
    batches = [gluon.utils.split_and_load(each, devices) for each in (x, numpy.arange(4) % 3)]
    for _ in range(3):
        with autograd.record():
            losses = [criterion(net(x), y) for x, y in zip(*batches, strict=True)]
        autograd.backward(losses)
        trainer.step(4)
    return net, batches[0][0]


@pytest.mark.parametrize(
    ("make", "optimizer"), [(convolutional, "nag"), (recurrent, "adam"), (sparse, "adagrad")]
)
@pytest.mark.parametrize("is_hybridized", [False, True])
def test_a_model_learns_as_on_the_cpu(make, optimizer, is_hybridized, monkeypatch, tmp_path):
    monkeypatch.setenv("OPGRAFT_JIT", "always" if is_hybridized else "auto")
    (net, x), (twin, own) = (trained(make, [d], optimizer, is_hybridized) for d in (GPU, mx.cpu()))
    assert all(is_there(each.data()) for each in net.collect_params().values())
    assert_close(net(x), twin(own), 1e-4)
    net.hybridize()
    net(x)
    loaded = gluon.SymbolBlock.imports(*_exported(net, tmp_path), ctx=GPU)
    assert is_there(loaded(x))
    net.collect_params().reset_ctx(mx.cpu())
    assert_close(loaded(x), net(own))


def _exported(net, folder):
    net.export(str(folder / "net"))
    return str(folder / "net-symbol.json"), "data", str(folder / "net-0000.params")


@pytest.mark.parametrize("make", [recurrent, sparse])
def test_two_gpus_learn_what_one_does(make, machine):
    devices = [GPU, mx.gpu(1)]
    pair, single = (trained(make, each, "sgd", True)[0] for each in (devices, [GPU]))
    both = zip(pair.collect_params().values(), single.collect_params().values(), strict=True)
    for ours, theirs in both:
        for device, weight in zip(devices, ours.list_data(), strict=True):
            assert is_there(weight, device)
            assert_close(weight, theirs.data())


def test_a_compiled_step_never_copies_to_the_host(machine, monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    downloads = machine.downloads
    trained(convolutional, [GPU], "adam", True)
    assert machine.downloads == downloads


@pytest.mark.parametrize("count", [1, 2])
def test_a_module_fits_as_on_the_cpu(count, machine):
    def fitted(devices):
        mx.random.seed(0)
        output = mx.sym.SoftmaxOutput(
            mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc"), name="softmax"
        )
        module = mx.mod.Module(output, context=devices)
        batches = mx.io.NDArrayIter(draw(8, 5), numpy.arange(8) % 3, batch_size=4)
        module.fit(batches, num_epoch=2)
        return module.predict(batches)

    assert_close(fitted([mx.gpu(i) for i in range(count)]), fitted([mx.cpu()]))


def test_draws_follow_the_seed_and_their_distributions():
    def draws():
        mx.random.seed(1)
        return [
            np.random.uniform(size=40_000, device=GPU),
            np.random.normal(1, 2, 40_000, device=GPU),
            np.random.exponential(2, 40_000, device=GPU),
            np.random.gamma(3, 2, 40_000, device=GPU),
            np.random.poisson(4, 40_000, device=GPU),
            np.random.binomial(10, 0.3, 40_000, device=GPU),
            np.random.randint(-2, 4, 40_000, device=GPU),
        ]

    moments = (0.5, 1 / 12), (1, 4), (2, 4), (6, 12), (4, 4), (3, 2.1), (0.5, 35 / 12)
    for x, again, (mean, variance) in zip(draws(), draws(), moments, strict=True):
        assert is_there(x) and x.tolist() == again.tolist()
        assert x.asnumpy().mean() == pytest.approx(mean, abs=5 * (variance / x.size) ** 0.5)
        assert x.asnumpy().var() == pytest.approx(variance, rel=0.08)
