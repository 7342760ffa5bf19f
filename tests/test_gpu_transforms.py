"""Views, transformations, loops, SciPy and ONNX give on a GPU what they give on the CPU."""

import math

import numpy
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import integrate, optimize
from scipy_calls import CALLS
from support import assert_close, assert_graph_matches_eager, draw, value_and_gradients

import opgraft as mx
from opgraft import gluon, nd, np, npx
from opgraft._python.trees import flatten

pytestmark = [
    pytest.mark.usefixtures("gpu", "interpreted_by_default"),
    pytest.mark.filterwarnings("ignore:.* has no GPU kernel"),
]
GPU = mx.gpu()
X = numpy.array([0.5, 0.2, 0.9, 0.4])
TIMES = numpy.arange(4.0)
may_stay_in_python = pytest.mark.filterwarnings("ignore:.* runs eagerly")


def outcome(function, arguments, device):
    """The results of a call that is traced and of one that is replayed, with their arguments."""
    found = []
    for scale in 1, 1.001:
        given = [np.array(x * scale, "float64", device) for x in arguments]
        found += flatten([function(*given), given]).leaves
    return found


def assert_as_on_the_cpu(transform, function, *arguments):
    actual, expected = (outcome(transform(function), arguments, x) for x in (GPU, mx.cpu()))
    for got, wanted in zip(actual, expected, strict=True):
        assert_close(got, wanted, 1e-8)
    return actual


def loss_of(function):
    def loss(*arguments):
        results = function(*arguments)
        parts = results if isinstance(results, tuple | list) else [results]
        return sum(numpy.sum(numpy.sin(numpy.real(x))) for x in parts)

    return loss


def on_a_pair(function):
    return lambda x: function(np.stack([x, x / 2]))


TRANSFORMS = {
    "jit": mx.jit,
    "grad": lambda f: mx.jit(mx.grad(loss_of(f))),
    "jvp": lambda f: lambda x: mx.jvp(f, [x], [x]),
    "hessian": lambda f: mx.hessian(loss_of(f)),
    "vmap": lambda f: on_a_pair(mx.vmap(f)),
    "vmap of grad": lambda f: on_a_pair(mx.vmap(mx.grad(loss_of(f)))),
}
each_transform = pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)


def with_constants(x):
    return numpy.tanh(x * TIMES + numpy.ones(4)).sum() * x + numpy.quantile(numpy.full(4, 2.0), 0.3)


def with_views(x):
    y = x.reshape(2, 2).T.copy()
    y[::-1, 0] *= y[1]
    return y.T[::-1] * sliding_window_view(x, 3)[:, ::2]


def with_a_write_to_the_argument(x):
    x[::2] = x[1::2] ** 2
    return x[::-1]


def with_a_loop_on_values(x):
    while x.sum() > 0.5:
        x = x * 0.7 if x[0] > 0.3 else x * x
    return x


def with_foreach(x):
    rows, state = npx.foreach(lambda row, s: (row * s, np.tanh(s + row)), x.reshape(2, 2), x[:2])
    return rows + state


def with_while_loop(x):
    goes_on, step = (lambda s: s.sum() > 0.8), (lambda s: (s * s, [s * 0.7]))
    return npx.while_loop(goes_on, step, [x], max_iterations=4)[1][0]


def with_cond(x):
    return npx.cond(lambda s: s.sum() > 1.5, lambda s: s * s, lambda s: -s, [x])


def with_an_lstm(x):
    weights, state = np.concatenate([x] * 12), np.zeros_like(x[None, None, :2])
    return npx.rnn(
        x.reshape(2, 1, 2), weights, state, state, state_size=2, num_layers=1, mode="lstm"
    )


def filling_numpys_array(x):
    model = numpy.zeros(4)
    for i, t in enumerate(TIMES):
        model[i] = x[0] * math.exp(-x[1] * t)
    model += x
    return model


# Transformations and loops.


@may_stay_in_python
@each_transform
@pytest.mark.parametrize(
    "function",
    [
        with_constants,
        with_views,
        with_a_write_to_the_argument,
        with_a_loop_on_values,
        with_foreach,
        with_while_loop,
        with_cond,
        with_an_lstm,
    ],
)
def test_results_are_the_cpus_and_stay_on_the_gpu(function, transform):
    assert {x.device for x in assert_as_on_the_cpu(transform, function, X)} == {GPU}


@may_stay_in_python
@each_transform
def test_numpys_array_may_be_filled_from_the_gpu(transform):
    assert_as_on_the_cpu(transform, filling_numpys_array, X)


def test_a_loop_of_fixed_length_is_unrolled(tier):
    def filled(x):
        model = numpy.zeros_like(x)
        for i, t in enumerate(TIMES):
            model[i] = x[0] * numpy.exp(-x[1] * t)
        return model

    assert_as_on_the_cpu(lambda f: mx.jit(f, strict=True), filled, X)


def test_a_compiled_gradient_never_copies_to_the_host(machine, monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    slope = mx.jit(mx.grad(loss_of(with_views)), strict=True)
    slope(x := np.array(X, "float64", GPU))
    before = machine.downloads
    actual = slope(x)
    assert machine.downloads == before
    assert_close(actual, mx.grad(loss_of(with_views))(X), 1e-10)


def test_a_constant_result_is_on_the_gpu_from_the_first_call():
    slopes = mx.jit(mx.jacobian(lambda _x: numpy.ones(2)))
    assert [slopes(np.ones(3, device=GPU)).device for _ in range(2)] == [GPU, GPU]


def test_numpys_arguments_may_meet_weights_on_the_gpu():
    weights = np.array(TIMES, "float64", GPU)
    both = mx.jit(mx.value_and_grad(lambda x: ((x + numpy.ones(4)) * weights).sum()), strict=True)
    for _ in range(2):
        value, slope = both(X)
        assert (type(value), type(slope)) == (numpy.float64, numpy.ndarray)
        assert_close(value, (X + 1) @ TIMES)
        assert_close(slope, TIMES)


def test_numpys_arrays_stay_on_the_host_whatever_the_current_device(machine):
    before = machine.downloads
    with GPU:
        actual = mx.jit(mx.grad(loss_of(with_constants)), strict=True)(X)
    assert machine.downloads == before
    assert_close(actual, mx.grad(loss_of(with_constants))(X))


def test_a_loop_on_values_says_that_it_stays_in_python(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    with pytest.raises(mx.MXNetError, match="on a GPU"):
        mx.jit(with_a_loop_on_values, strict=True)(np.array(X, device=GPU))


@pytest.mark.parametrize("function", [with_foreach, with_while_loop, with_cond])
def test_control_flow_is_one_graph(function, tier):
    with GPU:
        assert_graph_matches_eager(function, [X], [X / 2])


def test_a_recurrent_layer_takes_any_length():
    (layer := gluon.rnn.GRU(3, bidirectional=True, input_size=2)).initialize(ctx=[mx.cpu(), GPU])
    layer.hybridize(strict=True)
    for length in range(1, 6):
        expected = value_and_gradients(layer, x := draw(length, 2, 2))
        with GPU:
            actual = value_and_gradients(layer, x)
        for got, wanted in zip(actual, expected, strict=True):
            assert_close(got, wanted)


# Views.


def test_sliding_windows_are_views():
    x = np.zeros(8, device=GPU)
    windows = sliding_window_view(x[::-2], 2, writeable=True)
    x[7] = 5
    row = windows[1]
    row += 1
    assert windows.tolist() == [[5, 1], [1, 1], [1, 0]] and x.tolist() == [0, 0, 0, 1, 0, 1, 0, 5]
    with pytest.raises(ValueError, match="share memory"):
        windows[1] = 2


@pytest.mark.parametrize("order", "CFA")
def test_bytes_come_in_numpys_order(order):
    values = draw(3, 4)
    assert np.array(values, device=GPU).T.tobytes(order) == values.T.tobytes(order)


# SciPy.


@may_stay_in_python
@pytest.mark.parametrize("transform", ["jit", "grad"])
@pytest.mark.parametrize(
    "name",
    [
        "fft.dct",
        "integrate.cumulative_trapezoid",
        "linalg.cho_solve",
        "linalg.expm",
        "ndimage.gaussian_filter",
        "signal.sosfilt",
        "spatial.distance.cdist",
        "special.factorial",
        "stats.multivariate_normal frozen",
    ],
)
def test_scipys_functions(name, transform):
    function, examples = CALLS[name]
    assert_as_on_the_cpu(TRANSFORMS[transform], function, *examples)


SOLVED = {
    "a parameter": lambda x: optimize.brentq(lambda t: t * t - x[0], 0, 2),
    "a limit": lambda x: integrate.quad(numpy.sin, 0, x[0])[0],
    "a state": lambda x: integrate.odeint(lambda y, _t: -y, x, TIMES).sum(),
}


@may_stay_in_python
@pytest.mark.parametrize("function", SOLVED.values(), ids=SOLVED)
def test_a_solver_asks_for_arrays_on_the_cpu_and_that_advice_works(function):
    x = np.array(X, "float64", GPU)
    for transform in mx.jit, mx.grad:
        with pytest.raises(NotImplementedError, match=r"solvers run on the CPU.* gpu\(0\)"):
            transform(function)(x)
    slope = mx.grad(lambda x: function(x.to_device(mx.cpu())))(x)
    assert slope.device == GPU
    assert_close(slope, mx.grad(function)(X))


# ONNX.


@pytest.fixture
def net():
    net = gluon.nn.HybridSequential()
    net.add(gluon.nn.Conv1D(3, 2), gluon.nn.BatchNorm(), gluon.nn.Dense(2, "tanh"))
    net.initialize(mx.init.Xavier(), ctx=GPU)
    return net


def test_a_model_on_the_gpu_converts(net, tmp_path):
    from onnx_support import assert_agree, assert_converts, session_of

    x, more = (nd.array(draw(count, 2, 5), GPU) for count in (2, 3))
    assert_converts(net, tmp_path, [x], [more])
    weights = {name: each.data() for name, each in net.collect_params().items()}
    path = mx.onnx.export_model(net(mx.sym.var("x")), weights, [x.shape], "f", tmp_path / "m.onnx")
    assert_agree(session_of(path)(x), net(x))


def test_a_model_is_imported_to_the_current_device(tmp_path):
    def function(x):
        return np.tanh(x[:, 1:].reshape(x.shape[0], -1) + TIMES.astype("f"))

    path = mx.onnx.export(function, np.ones((2, 3, 2)), tmp_path / "model.onnx")
    with GPU:
        actual = mx.onnx.import_to_gluon(path)(x := np.array(draw(5, 3, 2)))
    assert actual.device == GPU
    assert_close(actual, function(x))
