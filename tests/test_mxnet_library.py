"""Operators from libraries that were built for MXNet."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from mxnet_libraries import built
from numpy.testing import assert_allclose, assert_array_equal

import opgraft as mx
from opgraft import autograd, nd
from opgraft.test_utils import check_op

X = numpy.array([[1, -2, 3], [0, 5, -6]], "float32")
WEIGHT = numpy.array([2, 3, 4], "float32")


@pytest.fixture(scope="module", autouse=True)
def library():
    path = built("operators.cc", "backends.cc")
    mx.library.load(path, verbose=False)
    return path


class Calls(mx.gluon.HybridBlock):
    def __init__(self, body):
        super().__init__()
        self.body = body

    def hybrid_forward(self, F, *inputs):
        return self.body(F, *inputs)


@pytest.fixture(params=["eager", "never", "always"])
def block(request, monkeypatch):
    """Makes a block of `body(F, *inputs)`, which is eager, interpreted or compiled."""

    def make(body):
        net = Calls(body)
        if request.param != "eager":
            monkeypatch.setenv("OPGRAFT_JIT", request.param)
            net.hybridize(strict=True)
        return net

    return make


def tracked(values):
    array = nd.array(values)
    array.attach_grad()
    return array


def test_operators_pass_the_checks_that_built_in_ones_do():
    check_op(nd.old_scale, (nd.array(X), nd.array(WEIGHT)), shift=0.5, grad=True)
    check_op(nd.old_spread, nd.array([3, 1, 2]))
    check_op(nd.old_double, nd.array(X), grad=True)
    check_op(lambda x: nd.old_cube(x)[0], nd.array(X / 4), grad=True)


def test_an_operator_is_in_every_namespace():
    x, weight = mx.np.array(X), mx.np.array(WEIGHT)
    result = mx.npx.old_scale(x, weight, shift=1)
    assert type(result) is mx.np.ndarray
    assert_array_equal(result.asnumpy(), X * WEIGHT + 1)
    out = nd.zeros(X.shape)
    nd.op.old_scale(nd.array(X), data1=nd.array(WEIGHT), shift=2, out=out)
    assert_array_equal(out.asnumpy(), X * WEIGHT + 2)
    symbol = mx.sym.old_cube(mx.sym.var("x"), name="cube")
    assert symbol.list_outputs() == ["cube_output0", "cube_output1"]


def test_strided_inputs_and_changing_batch_sizes(block):
    net = block(lambda F, x, weight: F.old_scale(F.transpose(x), weight, shift=0) + 1)
    for rows in 2, 2, 5, 1, 4, 7, 4:
        x = numpy.arange(3 * rows, dtype="float32").reshape(3, rows)
        assert_array_equal(net(nd.array(x), nd.array(WEIGHT)).asnumpy(), x.T * WEIGHT + 1)


def test_an_input_whose_length_depends_on_values(block):
    net = block(lambda F, x, keep: F.old_double(F.contrib.boolean_mask(x, keep)))
    for keep in [1, 0], [1, 1], [0, 1], [1, 1]:
        x = tracked(X)
        with autograd.record():
            y = net(x, nd.array(keep))
        y.backward()
        assert_array_equal(y.asnumpy(), 2 * X[numpy.array(keep, bool)])
        assert_array_equal(x.grad.asnumpy(), 2 * numpy.outer(keep, [1, 1, 1]))


def test_a_backward_that_overwrites_its_inputs_harms_nothing(block):
    net = block(lambda F, x, weight: F.old_scale(x, weight, shift=0))
    for _ in range(2):
        x, weight, head = tracked(X), tracked(WEIGHT), nd.ones(X.shape)
        with autograd.record():
            y = net(x, weight)
        for _ in range(2):
            y.backward(head, retain_graph=True)
            assert_array_equal(weight.grad.asnumpy(), X.sum(axis=0))
        for array, values in (x, X), (weight, WEIGHT), (y, X * WEIGHT), (head, 1):
            assert_array_equal(array.asnumpy(), values)


def test_a_parameter_gets_its_shape_from_the_library():
    class Scale(mx.gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.weight = self.params.get("weight", shape=(0,), allow_deferred_init=True)

        def hybrid_forward(self, F, x, weight):
            return F.old_scale(x, weight, shift=0)

    net = Scale()
    net.initialize(mx.init.Constant(2))
    assert_array_equal(net(nd.array(X)).asnumpy(), 2 * X)
    assert net.weight.shape == (3,)


def test_a_symbol_infers_binds_and_keeps_its_auxiliary_states():
    scaled = mx.sym.old_scale(mx.sym.var("x"), name="scale", shift=1)
    symbol = mx.sym.load_json(mx.sym.old_tally(scaled, name="tally").tojson())
    assert symbol.list_auxiliary_states() == ["tally_data1", "tally_data2"]
    assert symbol.infer_shape(x=(2, 3)) == ([(2, 3), (3,)], [(2, 3)], [(2, 3)] * 2)
    executor = symbol.simple_bind(x=(2, 3))
    for step in 1, 2, 3:
        assert_array_equal(executor.forward(is_train=True)[0].asnumpy(), step)
        executor.backward(nd.ones((2, 3)))
        assert_array_equal(executor.aux_dict["tally_data2"].asnumpy(), step)


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalars_and_empty_arrays(shape):
    assert_array_equal(mx.npx.old_double(mx.np.ones(shape)).asnumpy(), numpy.full(shape, 2.0))


def test_two_workspaces_do_not_overlap():
    assert nd.old_spread(nd.array([4, 1, 2])).asnumpy().tolist() == [3, 0, -3]


def test_a_state_lives_until_its_backward_and_no_longer(block):
    net = block(lambda F, x: F.old_cube(x + 1))
    for _ in range(3):
        x = tracked(X)
        with autograd.record():
            cube, _ = net(x)
        assert net(nd.zeros(X.shape))[1].asscalar() == 2
        cube.backward()
        assert_array_equal(x.grad.asnumpy(), 3 * (X + 1) ** 2)
        assert net(nd.zeros(X.shape))[1].asscalar() == 1


def test_mutated_inputs_change_in_forward_and_in_backward(block):
    net = block(lambda F, x, total, steps: F.old_tally(x, total, steps))
    total, steps = nd.zeros(X.shape), nd.zeros(X.shape)
    for step in 1, 2, 3:
        x, before = tracked(X), total.copy()
        with autograd.record():
            y = net(x, total, steps)
        y.backward()
        assert_array_equal(before.asnumpy(), (step - 1) * X)
        assert_array_equal(total.asnumpy(), step * X)
        assert_array_equal(x.grad.asnumpy(), step * X)
        assert_array_equal(steps.asnumpy(), step)


def test_backward_sees_a_mutated_input_as_its_own_forward_left_it(block):
    net = block(lambda F, x, total, steps: F.old_tally(x, total, steps))
    for _ in range(2):
        first, second, total, steps = tracked(X), tracked(X), nd.zeros(X.shape), nd.zeros(X.shape)
        with autograd.record():
            y = net(first, total, steps) + net(second, total, steps)
        y.backward()
        assert_array_equal(first.grad.asnumpy(), X)
        assert_array_equal(second.grad.asnumpy(), 2 * X)
        assert_array_equal(steps.asnumpy(), 2)


def test_a_mutated_view_changes_its_base():
    totals = nd.zeros((2, 3))
    nd.old_tally(nd.array(WEIGHT), totals[1], nd.zeros(3))
    assert_array_equal(totals.asnumpy(), [0 * WEIGHT, WEIGHT])


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
@pytest.mark.parametrize("values", [X * [[0], [1]], 0 * X], ids=["some", "none"])
def test_sparse_inputs_and_outputs(block, stype, values):
    net = block(lambda F, x: F.old_double(x))
    for _ in range(2):
        y = net(nd.array(values).tostype(stype))
        assert y.stype == stype
        y.check_format()
        assert_array_equal(y.asnumpy(), 2 * values)


@pytest.mark.parametrize("attributes", [{}, {"only_csr": True}])
def test_a_sparse_output_takes_a_dense_gradient(block, attributes):
    net = block(lambda F, x: F.old_double(x, **attributes))
    for _ in range(2):
        x = nd.array(X).tostype("csr")
        x.attach_grad(stype="default")
        with autograd.record():
            y = net(x)
        y.backward(nd.array(X + 1))
        assert_array_equal(x.grad.asnumpy(), 2 * (X + 1))


def test_random_operators_follow_the_seed_and_leave_other_draws_alone(block):
    net = block(lambda F, x: x + F.old_normal(count=4096))

    def draws():
        mx.random.seed(3)
        return [net(nd.zeros(4096)).asnumpy() for _ in range(3)]

    first, following = draws(), nd.random.uniform().asscalar()
    assert_array_equal(draws(), first)
    assert len(numpy.unique(first)) > 12200
    assert_allclose([numpy.mean(first), numpy.std(first)], [0, 1], atol=0.04)
    mx.random.seed(3)
    assert nd.random.uniform().asscalar() == following


def test_threads_call_one_operator_at_once():
    def spread(scale):
        x = nd.array(scale * numpy.arange(2000))
        return {nd.old_spread(x)[0].asscalar() for _ in range(20)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(spread, range(4))) == [{1999 * scale} for scale in range(4)]


BAD_CALLS = {
    "x must be a matrix": lambda x: nd.old_scale(x[0], x[0], shift=0),
    r"input 1 must have shape \(3,\), not \(2, 3\)": lambda x: nd.old_scale(x, x, shift=0),
    "input 0 must have dtype float32, not int32": lambda x: nd.old_spread(x.astype("int32")),
    "cannot take bool": lambda x: nd.old_spread(x.astype("bool")),
    "cannot take int16": lambda x: nd.old_spread(x.astype("int16")),
    "only dense arrays": lambda x: nd.old_spread(x.tostype("csr")),
    "takes 2 inputs, not 1": lambda x: nd.old_scale(x, shift=0),
    "takes 1 inputs, not 2": lambda x: nd.old_spread(x, x),
    "has no input weight": lambda x: nd.old_scale(x, weight=x[0], shift=0),
    "forward failed: the library threw .*at": lambda x: nd.old_scale(x, x[0]),
    "shape inference failed: the library threw stoi": lambda x: nd.old_normal(count="many"),
    "no forward for the cpu, only for gpu": lambda x: nd.old_gpu_only(x),
    "column index is not in": lambda x: nd.old_double(x.tostype("csr"), corrupt=True),
    "only optimize_for": lambda x: nd.old_fused(x),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call_is_an_error_that_names_the_operator(message):
    with pytest.raises(mx.MXNetError, match=f"^old_.*{message}"):
        BAD_CALLS[message](nd.array(X))


def test_an_error_has_its_own_message_and_no_earlier_one(block):
    net = block(lambda F, x: F.old_spread(x))
    for least in -1, -2:
        assert net(nd.array([1, 2])).asnumpy().tolist() == [1, -1]
        with pytest.raises(mx.MXNetError, match=f"the least value is {least}") as caught:
            net(nd.array([least, 2]))
        assert str(caught.value).count("least") == 1


def test_a_series_of_calls_stops_at_the_one_that_fails(block):
    def body(F, x, y):
        first = F.old_spread(F.old_double(x))
        return first, F.old_spread(F.old_double(y)), F.old_normal(count=2)

    net, good = block(body), nd.array([1, 2])
    mx.random.seed(1)
    expected = [[x.asnumpy().tolist() for x in net(good, good * 2)] for _ in range(3)]
    assert expected[0][:2] == [[2, -2], [4, -4]]
    mx.random.seed(1)
    for results in expected:
        assert [x.asnumpy().tolist() for x in net(good, good * 2)] == results
        with pytest.raises(mx.MXNetError, match=r"^old_spread.*the least value is -4"):
            net(good, -good)  # Nothing is drawn.


def test_missing_derivatives_are_errors():
    x = tracked(WEIGHT)
    with autograd.record():
        spread = nd.old_spread(x)
        (slope,) = autograd.grad(nd.old_cube(x)[0], [x], create_graph=True)
    with pytest.raises(NotImplementedError, match=r"old_spread has no gradient.*setBackward"):
        spread.backward()
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        slope.backward()


# Loading.


def test_loading_again_does_nothing(library, tmp_path, capsys):
    before = nd.old_scale
    mx.library.load(library)
    mx.library.load(shutil.copy(library, tmp_path))
    assert nd.old_scale is before
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("refuses", "this host will not do"),
        ("throws", "no std::exception"),
        ("incomplete", "old_shapeless without setInferShape"),
        ("strategy", "old_idle without setSupportedOps"),
        ("name relu", "taken: relu"),
        ("name array", "taken: array"),
        ("name set_np", "taken: set_np"),
        ("name old_scale", "taken: old_scale"),
        ("name old_innocent", "taken: old_innocent"),
    ],
)
def test_a_library_with_a_fault_registers_nothing(fault, message, tmp_path, monkeypatch):
    monkeypatch.setenv("FAULT", fault)
    with pytest.raises(mx.MXNetError, match=message):
        mx.library.load(shutil.copy(built("faulty.cc"), tmp_path))
    assert not any(hasattr(module, "old_innocent") for module in (nd, mx.sym, mx.npx))


def test_files_that_are_no_libraries(library, tmp_path):
    with open(library, "rb") as file:
        contents = {
            "not a library of operators": b"print('hello')",
            "cannot open": b"_opVersion\0" * 100,
            "cut short": file.read(os.path.getsize(library) // 2),
        }
    for message, content in contents.items():
        (tmp_path / "file.so").write_bytes(content)
        with pytest.raises(mx.MXNetError, match=message):
            mx.library.load(tmp_path / "file.so")
    for path in tmp_path / "missing.so", tmp_path:
        with pytest.raises(mx.MXNetError, match="cannot read"):
            mx.library.load(path)
    with pytest.raises(TypeError, match="by its path"):
        mx.library.load(None)


def test_another_version_and_a_rebuilt_file_are_refused(tmp_path):
    def build(version, name):
        source = f'extern "C" int _opVersion() {{ return {version}; }}'.encode()
        command = ["g++", "-xc++", "-shared", "-fPIC", "-", "-o", tmp_path / name]
        subprocess.run(command, input=source, check=True)
        return tmp_path / name

    with pytest.raises(mx.MXNetError, match=r"version 10 .* rebuild it"):
        mx.library.load(build(10, "old.so"))
    with pytest.raises(mx.MXNetError, match="has changed since"):
        mx.library.load(build(11, "old.so"))
    with pytest.raises(mx.MXNetError, match="does not export initialize"):
        mx.library.load(tmp_path.joinpath("old.so").rename(tmp_path / "new.so"))


def test_a_model_file_needs_its_library_loaded_first(library, tmp_path):
    net = Calls(lambda F, x: F.old_double(x, note="kept") + 1)
    net.hybridize()
    net(nd.array(X))
    symbol_file, _ = net.export(tmp_path / "net")
    program = f"""
import opgraft as mx, pytest
with pytest.raises(mx.MXNetError, match="no operator 'old_double'.*mx.library.load"):
    mx.sym.load({symbol_file!r})
mx.library.load({library!r})
print(mx.gluon.SymbolBlock.imports({symbol_file!r}, ["data"])(mx.nd.ones(5)).sum().asscalar())
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert "operators: old_scale, " in output and "backends: old_marks, " in output
    assert output.endswith("15.0\n")
