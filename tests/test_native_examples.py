"""The libraries in examples/native."""

import shutil

import numpy
import pytest
from native_support import EXAMPLES, built, load
from support import assert_close, assert_graph_matches_eager, draw, value_and_gradients, variable

import opgraft as mx
from opgraft import autograd, gluon, nd
from opgraft.test_utils import check_op


@pytest.fixture(scope="module", autouse=True)
def libraries():
    load(*sorted(EXAMPLES.glob("*.cc")))
    load(EXAMPLES / "relu.cu")


def sparse(*shape):
    values = draw(*shape)
    return nd.array(values * (values > 0)).tostype("csr")


def statistics(channels):
    return [draw(channels, seed=1), draw(channels, seed=2), draw(channels), draw(channels) + 2]


@pytest.mark.parametrize(
    ("name", "sample"),
    [
        ("my_relu", lambda: (draw(3, 5),)),
        ("my_matmul", lambda: (draw(3, 4), draw(4, 2))),
        ("my_csr_transpose", lambda: (sparse(4, 6),)),
        ("my_batch_norm", lambda: (draw(6, 3), *statistics(3))),
        ("my_dense_tanh", lambda: (draw(3, 4), draw(2, 4), draw(2), {"units": 2})),
    ],
)
def test_every_example_passes_the_checker(name, sample):
    check_op(getattr(nd, name), sample(), grad=True)


def test_relu_is_in_every_namespace():
    x = draw(2, 3)
    assert_close(nd.my_relu(nd.array(x)), numpy.maximum(x, 0))
    assert type(mx.npx.my_relu(mx.np.array(x))) is mx.np.ndarray
    (y,) = mx.sym.my_relu(mx.sym.var("x")).eval(x=nd.array(x))
    assert_close(y, numpy.maximum(x, 0))


def test_a_cuda_source_has_kernels_for_the_devices_that_its_compiler_has():
    library = built(EXAMPLES / "relu.cu").read_bytes()
    assert (b".nv_fatbin" in library) == (shutil.which("nvcc") is not None)


@pytest.mark.parametrize("shapes", [((3, 4), (4, 5)), ((0, 4), (4, 5)), ((3, 0), (0, 5))])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_matrix_product_is_the_built_in_one(shapes, dtype):
    a, b = (draw(*shape, dtype=dtype) for shape in shapes)
    ours, built_in = (value_and_gradients(f, a, b) for f in (mx.npx.my_matmul, mx.np.matmul))
    for actual, expected in zip(ours, built_in, strict=True):
        assert_close(actual, expected)


def test_a_product_of_the_wrong_shapes_or_dtype_says_so():
    with pytest.raises(ValueError, match=r"my_matmul: cannot multiply \[2, 3\] by \[2, 3\]"):
        nd.my_matmul(nd.ones((2, 3)), nd.ones((2, 3)))
    with pytest.raises(TypeError, match="takes float32 or float64, not int32"):
        nd.my_matmul(nd.ones((2, 2), dtype="int32"), nd.ones((2, 2), dtype="int32"))


def test_the_transpose_of_a_csr_matrix_is_one():
    for x in sparse(5, 7), nd.sparse.zeros("csr", (3, 2)):
        y = nd.my_csr_transpose(x)
        assert y.stype == "csr"
        assert_close(y, x.asnumpy().T)


def test_batch_norm_moves_its_statistics_only_in_training():
    x, (gamma, beta, mean, var) = draw(8, 3), statistics(3)
    arrays = [nd.array(each) for each in (x, gamma, beta, mean, var)]
    assert_close(nd.my_batch_norm(*arrays), (x - mean) / numpy.sqrt(var + 1e-5) * gamma + beta)
    assert_close(arrays[3], mean)
    with autograd.train_mode():
        y = nd.my_batch_norm(*arrays, momentum=0.5)
    assert_close(y, (x - x.mean(0)) / numpy.sqrt(x.var(0) + 1e-5) * gamma + beta)
    assert_close(arrays[3], (mean + x.mean(0)) / 2)
    assert_close(arrays[4], (var + x.var(0)) / 2)


def test_a_symbol_lists_mutated_inputs_as_states_and_infers_the_weights():
    net = mx.sym.my_batch_norm(mx.sym.my_dense_tanh(mx.sym.var("x"), units=3, name="d"), name="n")
    assert net.list_arguments() == ["x", "d_weight", "d_bias", "n_gamma", "n_beta"]
    assert net.list_auxiliary_states() == ["n_running_mean", "n_running_var"]
    arguments = [(5, 4), (3, 4), (3,), (3,), (3,)]
    assert net.infer_shape(x=(5, 4)) == (arguments, [(5, 3)], [(3,), (3,)])


def test_an_operator_made_of_built_ins_matches_them():
    inputs = draw(3, 4), draw(2, 4), draw(2)
    ours = value_and_gradients(lambda *xs: mx.npx.my_dense_tanh(*xs, units=2), *inputs)
    built_in = value_and_gradients(lambda x, w, b: mx.np.tanh(x @ w.T + b), *inputs)
    for actual, expected in zip(ours, built_in, strict=True):
        assert_close(actual, expected)


def test_operators_take_strided_views_and_changing_batches_in_a_graph(tier):
    def model(x, w):
        return mx.npx.my_relu(mx.npx.my_matmul(x * 2, w.T)[:, ::2]) + 1

    assert_graph_matches_eager(model, *((draw(n, 4), draw(6, 4)) for n in (3, 5, 7, 2)))


def test_gradients_accumulate_when_asked():
    x = variable([-1, 2], nd.array, grad_req="add")
    for _ in range(3):
        with autograd.record():
            y = nd.my_relu(x)
        y.backward()
    assert_close(x.grad, [0, 3])


class Model(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.weight = self.params.get("weight", shape=(3, 0), allow_deferred_init=True)
        self.bias = self.params.get("bias", shape=(0,), allow_deferred_init=True)

    def hybrid_forward(self, F, x, weight, bias):
        return F.my_relu(F.my_dense_tanh(x, weight, bias, units=3))


def test_a_model_with_deferred_weights_is_exported_and_read_back(tmp_path):
    model = Model()
    model.initialize()
    model.hybridize()
    model(nd.array(draw(2, 4)))
    assert model.weight.shape == (3, 4)
    model.export(str(tmp_path / "model"))
    files = str(tmp_path / "model-symbol.json"), ["data"], str(tmp_path / "model-0000.params")
    x = nd.array(draw(5, 4))
    assert_close(gluon.SymbolBlock.imports(*files)(x), model(x))
