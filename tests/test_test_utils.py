"""MXNet's checkers accept what is right and refuse what is wrong."""

import bz2
import os
import struct
import threading
import zipfile

import numpy
import pytest
import scipy.sparse
import scipy.stats
from custom_support import register
from support import assert_close, draw

import opgraft as mx
from opgraft import gluon
from opgraft import test_utils as tu

X, Y = draw(2, 3), draw(2, 3, seed=1)
PRODUCT = mx.sym.var("a") * mx.sym.var("b")


@pytest.fixture(autouse=True)
def numpy_seed():
    numpy.random.seed(0)


def miscalculated(factor):
    name = register(lambda call: [call.in_data[0] * 2], lambda call: [call.out_grad[0] * factor])
    return mx.sym.Custom(mx.sym.var("a"), op_type=name)


def test_tolerances_follow_the_less_precise_dtype():
    tu.assert_almost_equal(mx.nd.array(X), X.astype("float64") + 5e-4)
    tu.assert_almost_equal(X.astype("float16"), X + 0.05)
    tu.assert_almost_equal(mx.np.ones((2, 3)), 1)
    assert not tu.almost_equal(X.astype("float64"), X.astype("float64") + 5e-4)
    assert not tu.almost_equal(numpy.array([10**6]), numpy.array([10**6 + 1]))
    assert tu.almost_equal(X, X + 0.1, atol={numpy.dtype("float32"): 0.2})
    assert tu.get_tols(X, 1.0, None, None) == (1e-4, 1e-3)
    assert (tu.get_rtol(), tu.get_atol(None, "float16"), tu.get_etol()) == (1e-5, 0.1, 0)


def test_mismatch_names_the_worst_place():
    with pytest.raises(AssertionError, match=r"2 of 3 .*\n  at \[2\]: got=5.0, wanted=3.0"):
        tu.assert_almost_equal([1.5, 2, 5], [1.0, 2, 3], names=("got", "wanted"))
    for other, use_broadcast in (X.T, True), (X[0], False):
        with pytest.raises(AssertionError, match="their shapes are"):
            tu.assert_almost_equal(X, other, use_broadcast=use_broadcast)
    with pytest.raises(AssertionError):
        tu.assert_almost_equal(X > 0, X < 0)


def test_nan_is_equal_only_on_request():
    holed = numpy.array([1, numpy.nan])
    with pytest.raises(AssertionError):
        tu.assert_almost_equal(holed, holed)
    tu.assert_almost_equal(holed, holed, equal_nan=True)
    tu.assert_allclose(holed, holed)
    tu.assert_almost_equal_ignore_nan(holed, [1, 2])
    with pytest.raises(AssertionError):
        tu.assert_almost_equal_ignore_nan(holed, [3, 2])


def test_a_share_of_mismatches_may_be_allowed():
    tu.assert_almost_equal_with_err([1, 2, 3, 4], [1, 2, 3, 9], etol=0.25)
    with pytest.raises(AssertionError):
        tu.assert_almost_equal_with_err([1, 2, 3, 4], [1, 2, 9, 9], etol=0.25)


def test_same_values_and_same_memory():
    x = mx.nd.array(X)
    assert [tu.same(x, X), tu.same(x, Y), tu.same(x, X[0])] == [True, False, False]
    assert [tu.same_array(x, y) for y in (x.detach(), x.copy(), x[0])] == [True, False, False]


def test_assert_exception():
    tu.assert_exception(int, ValueError, "x")
    with pytest.raises(AssertionError, match="int did not raise"):
        tu.assert_exception(int, ValueError, "1")


def test_symbolic_forward():
    assert_close(tu.simple_forward(PRODUCT, a=X, b=Y), X * Y)
    (output,) = tu.check_symbolic_forward(PRODUCT, {"a": X, "b": mx.nd.array(Y)}, [X * Y])
    assert_close(output, X * Y)
    whole = numpy.array([2**40 + 1])
    tu.check_symbolic_forward(PRODUCT, [whole, whole * 0 + 1], [whole], dtype="asnumpy")
    with pytest.raises(AssertionError):
        tu.check_symbolic_forward(PRODUCT, [X, Y], [X + Y])
    with pytest.raises(ValueError, match=r"needs arrays for \['a', 'b'\]"):
        tu.check_symbolic_forward(PRODUCT, {"a": X}, [X])


@pytest.mark.parametrize("grad_req", ["write", "add", "null", {"a": "add"}, ["null", "write"]])
def test_symbolic_backward(grad_req):
    grads = tu.check_symbolic_backward(PRODUCT, [X, Y], [Y], [Y * Y, X * Y], grad_req=grad_req)
    assert list(grads) == ["a", "b"]
    if grad_req != "null":
        with pytest.raises(AssertionError, match="gradient of"):
            tu.check_symbolic_backward(PRODUCT, [X, Y], [Y], [Y, X], grad_req=grad_req)


def test_symbolic_backward_to_a_sparse_gradient():
    stypes = {"a": "row_sparse"}
    grads = tu.check_symbolic_backward(PRODUCT, [X, Y], None, {"a": Y}, grad_stypes=stypes)
    assert grads["a"].stype == "row_sparse"


@pytest.mark.parametrize("dtype", [numpy.float32, numpy.float64])
def test_numeric_gradient(dtype):
    tu.check_numeric_gradient(mx.sym.exp(PRODUCT * 4), [X, Y], dtype=dtype)
    tu.check_numeric_gradient(PRODUCT, [X, Y], grad_nodes={"a": "add", "b": "null"}, dtype=dtype)
    tu.check_numeric_gradient(miscalculated(2), [X], dtype=dtype)
    with pytest.raises(AssertionError, match="gradient of a"):
        tu.check_numeric_gradient(miscalculated(2.02), [X], dtype=dtype)


def test_numeric_gradient_starts_each_run_from_the_same_state():
    def forward(call):
        call.aux[0][:] += 1
        return [call.in_data[0] * call.aux[0]]

    name = register(forward, lambda call: [call.out_grad[0] * call.aux[0]], states="gain")
    gain = mx.nd.array(Y)
    tu.check_numeric_gradient(mx.sym.Custom(mx.sym.var("a"), op_type=name), [X], [gain])
    assert_close(gain, Y)


def test_numeric_grad():
    executor = PRODUCT.simple_bind(mx.cpu(), a=X.shape, b=Y.shape)
    slopes = tu.numeric_grad(executor, {"a": X, "b": Y}, eps=0.1)
    assert_close(slopes["a"], Y)
    assert_close(slopes["b"], X)


def test_consistency_between_dtypes():
    bindings = [
        {"ctx": mx.cpu(), "a": (2, 3), "type_dict": {"a": dtype}}
        for dtype in (numpy.float32, numpy.float64)
    ]
    truth = tu.check_consistency(miscalculated(2), bindings)
    assert truth["a"].dtype == numpy.float64
    with pytest.raises(AssertionError, match="a in binding 0"):
        tu.check_consistency([miscalculated(3), miscalculated(2)], bindings)


def test_speed_and_structure():
    assert 0 < tu.check_speed(PRODUCT, N=2, a=(2,), b=(2,)) < 1
    assert tu.same_symbol_structure(PRODUCT, mx.sym.var("c") * mx.sym.var("d"))
    assert not tu.same_symbol_structure(PRODUCT, mx.sym.var("c") + mx.sym.var("d"))


def test_hybridize_consistency():
    class TwoFaced(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return x * (2 if F is mx.nd else 3)

    data = [mx.nd.array(X)]
    tu.check_gluon_hybridize_consistency(lambda: gluon.nn.Dense(2), data)
    with pytest.raises(AssertionError):
        tu.check_gluon_hybridize_consistency(TwoFaced, data)
    with pytest.raises(AssertionError):
        tu.check_gluon_hybridize_consistency(lambda: gluon.nn.Dense(3), data, lambda x: x)


def test_compare_optimizer():
    def sgd(rate):
        return mx.optimizer.SGD(learning_rate=rate, momentum=0.9)

    tu.compare_optimizer(sgd(0.1), sgd(0.1), (3, 4), "float32", g_stype="row_sparse")
    with pytest.raises(AssertionError):
        tu.compare_optimizer(sgd(0.1), sgd(0.2), [(3, 4), (2,)], "float32")


@pytest.mark.parametrize("stype", ["default", "csr", "row_sparse"])
def test_random_array(stype):
    array = tu.rand_ndarray((200, 10), stype, density=0.3, dtype="float64")
    assert (array.shape, array.stype, array.dtype) == ((200, 10), stype, numpy.float64)
    share = (array.asnumpy() != 0).mean()
    assert share == 1 if stype == "default" else 0.2 < share < 0.4


def test_random_sparse_arrays_and_their_parts():
    matrix, (indptr, _, data) = tu.rand_sparse_ndarray((4, 8), "csr", 0.25, distribution="powerlaw")
    assert (indptr.asnumpy().tolist(), data.shape) == ([0, 1, 3, 7, 8], (8,))
    matrix.check_format()
    rows = tu.create_sparse_array((3, 2), "row_sparse", 2, [2, 0], modifier_func=lambda v: v + 1)
    assert rows.asnumpy().tolist() == [[3, 3], [0, 0], [3, 3]]
    for stype in "csr", "row_sparse":
        assert not tu.create_sparse_array_zd((3, 2), stype, 0).asnumpy().any()
    assert tu.rand_ndarray((10**6, 10**6), "csr", density=1e-9).data.shape == (1000,)


def test_random_shapes_and_host_arrays():
    assert {tu.rand_shape_2d(1, 2) for _ in range(30)} == {(1, 1), (1, 2)}
    assert {tu.rand_shape_nd(1, 1, allow_zero_size=True) for _ in range(30)} == {(0,), (1,)}
    assert tu.random_arrays((2, 3)).dtype == "float32"
    assert [x.shape for x in tu.random_arrays((), (2,))] == [(), (2,)]
    assert tu.random_uniform_arrays((9,), low=2, high=3)[0].min() >= 2


def test_references():
    assert_close(tu.np_reduce(X, (0, 1), True, numpy.max), X.max(keepdims=True))
    assert_close(tu.collapse_sum_like(X, (3,)), X.sum(axis=0))
    assert_close(tu.assign_each2(X, Y, max), numpy.maximum(X, Y))


def test_generator_checks():
    def normal(count):
        return mx.np.random.normal(size=count).asnumpy()

    buckets, odds = tu.gen_buckets_probs_with_ppf(scipy.stats.norm.ppf, 4)
    assert len(tu.verify_generator(normal, buckets, odds, nsamples=2000)) == 5
    with pytest.raises(AssertionError, match="do not follow"):
        tu.verify_generator(lambda count: normal(count) * 1.5, buckets, odds, nsamples=2000)
    assert [tu.mean_check(normal, mu, 1, 2000) for mu in (0, 0.2)] == [True, False]
    assert [tu.var_check(normal, sigma, 2000) for sigma in (1, 1.2)] == [True, False]


def test_default_device_belongs_to_its_thread():
    seen = []

    def work():
        tu.set_default_context(mx.cpu(1))
        seen.extend([tu.default_context(), mx.nd.zeros(1).context])

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert [*seen, tu.default_device()] == [mx.cpu(1), mx.cpu(1), mx.cpu(0)]


def test_environment_is_restored():
    with tu.environment({"OPGRAFT_EXAMPLE": "1"}):
        with tu.environment("OPGRAFT_EXAMPLE", None):
            assert "OPGRAFT_EXAMPLE" not in os.environ
        assert os.environ["OPGRAFT_EXAMPLE"] == "1"
    assert "OPGRAFT_EXAMPLE" not in os.environ


def test_retry_and_discard_stderr(capfd):
    outcomes = iter([False, False, True, False, False, False])

    @tu.retry(3)
    def lucky():
        assert next(outcomes)

    lucky()
    with pytest.raises(AssertionError):
        lucky()
    with tu.discard_stderr():
        os.write(2, b"noise")
    os.write(2, b"signal")
    assert capfd.readouterr().err == "signal"


def test_matrices_have_the_promised_eigenvalues():
    general = mx.test_utils.new_matrix_with_real_eigvals_nd((2, 4, 4))
    assert numpy.isrealobj(numpy.linalg.eigvals(general))
    symmetric = mx.test_utils.new_sym_matrix_with_real_eigvals_2d(4)
    assert numpy.array_equal(symmetric, symmetric.T)
    assert mx.test_utils.create_2d_tensor(2, 2).asnumpy().tolist() == [[0, 0], [1, 1]]


def test_data_is_fetched_and_unpacked(tmp_path):
    (source := tmp_path / "source.bz2").write_bytes(bz2.compress(b"text"))
    mx.test_utils.get_bz2_data(tmp_path / "data", "plain", source.as_uri(), "plain.bz2")
    assert (tmp_path / "data" / "plain").read_bytes() == b"text"


def test_mnist_comes_from_mxnets_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    (folder := tmp_path / "datasets" / "mnist").mkdir(parents=True)
    for part in "train", "t10k":
        images = struct.pack(">4i", 2051, 2, 1, 2) + bytes([0, 51, 255, 0])
        (folder / f"{part}-images-idx3-ubyte").write_bytes(images)
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, 2) + b"\3\4")
    batch = mx.test_utils.get_mnist_iterator(2, (2,))[1].next()
    mx.test_utils.assert_almost_equal(batch.data[0], numpy.array([[0, 0.2], [1, 0]]))
    assert batch.label[0].asnumpy().tolist() == [3, 4]


def test_data_sets_come_from_the_files_that_are_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("opgraft.gluon._download._fetch", lambda *_: pytest.fail("it fetched"))
    (folder := tmp_path / "data").mkdir()
    names = [f"cifar/{part}.{kind}" for part in ("train", "test") for kind in ("rec", "lst")]
    with zipfile.ZipFile(folder / "cifar10.zip", "w") as archive:
        for name in names:
            archive.writestr(name, name)
    tu.get_cifar10()
    (folder / "cifar10.zip").unlink()
    tu.get_cifar10()
    assert [(folder / name).read_text() for name in names] == names
    for suffix in "symbol.json", "0000.params":
        (folder / f"imagenet1k-resnet-18-{suffix}").touch()
    prefix = os.path.join("data", "imagenet1k-resnet-18")
    assert tu.download_model("imagenet1k-resnet-18", "data") == (prefix, 0)


def test_a_model_is_fetched_from_its_addresses(tmp_path):
    for name in "symbol", "params":
        (tmp_path / name).write_text(name)
    known = {"net": {name: (tmp_path / name).as_uri() for name in ("symbol", "params")}}
    assert tu.download_model("other", tmp_path, known) == (None, 0)
    assert tu.download_model("net", tmp_path / "new", known) == (str(tmp_path / "new" / "net"), 0)
    assert (tmp_path / "new" / "net-0000.params").read_text() == "params"


def test_columns_are_shuffled_within_their_rows():
    matrix = scipy.sparse.csr_matrix(numpy.tri(9))
    before = matrix.indices.tolist()
    tu.shuffle_csr_column_indices(matrix)
    assert matrix.indices.tolist() != before
    assert_close(matrix.toarray(), numpy.tri(9))


def test_a_wrapped_ufunc_takes_only_default_options():
    add = mx.util.wrap_np_binary_func(lambda a, b, out: (a + b, out))
    assert add(1, 2, 3, order="K") == (3, 3)
    assert mx.util.wrap_np_unary_func(lambda a, out: -a)(1, where=True) == -1
    with pytest.raises(NotImplementedError, match="order=C"):
        add(1, 2, order="C")
    for wrong in {"casting": "C"}, {"other": 1}:
        with pytest.raises(TypeError):
            add(1, 2, **wrong)


def test_decorators_reword_keywords_and_convert_arrays():
    util = mx.util
    assert util.wrap_ctx_to_device_func(dict)(ctx=2) == {"device": 2}
    assert util.wrap_data_api_linalg_func(dict)(UPLO="L", rcond=2) == {"upper": False, "rtol": 2}
    assert util.wrap_sort_functions(dict)(kind="stable", order=None) == {"stable": True}
    doubled, kind = util.numpy_fallback(lambda x: (x * 2, type(x)))(mx.np.ones(1, "int8"))
    assert (type(doubled), doubled.dtype, kind) == (mx.np.ndarray, "int8", numpy.ndarray)
    dtypes = [util.dtype_from_number(n).__name__ for n in (1, 2**63, 1.5, 1e30)]
    assert dtypes == ["int64", "uint64", "float32", "float64"]


def test_profiler_scopes_nest():
    mx.profiler.set_state("run")
    with mx.profiler.scope("outer"), mx.profiler.scope("inner"):
        x = mx.sym.var("x")
    mx.profiler.set_state("stop")
    assert x.attr("__profiler_scope__") == "outer:inner:"
    assert "outer:inner:" in mx.profiler.dumps(reset=True)


def test_a_distributed_store_is_a_feature_if_mpi4py_is_there(monkeypatch):
    for found in None, "a spec":
        monkeypatch.setattr("opgraft.runtime.find_spec", {"mpi4py": found}.get)
        assert mx.runtime.Features().is_enabled("DIST_KVSTORE") == bool(found)
