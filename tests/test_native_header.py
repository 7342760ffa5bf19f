"""What <opgraft/op.h> offers to an operator's author."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from native_support import SOURCES, load
from support import Traced, assert_close, assert_graph_matches_eager, draw, variable

import opgraft as mx
from opgraft import autograd, nd, npx
from opgraft._graft.native.ffi.kernel import Kernel
from opgraft.test_utils import check_op


@pytest.fixture(scope="module", autouse=True)
def library():
    load(SOURCES / "features.cc")


def thinned(stype):
    values = draw(5, 3)
    values[1::2] = values[:, 1] = 0
    return nd.array(values).tostype(stype)


def census():
    return nd.t_census(nd.ones(1)).asnumpy()


@pytest.fixture
def python_calls(monkeypatch):
    """The kernels that were run from Python."""
    calls, run = [], Kernel.__call__
    monkeypatch.setattr(Kernel, "__call__", lambda *args: calls.append(args) or run(*args))
    return calls


# Arrays and attributes.


@pytest.mark.parametrize("dtype", [*"?bhiqBHIQefdFD"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_dtype_and_rank_crosses_unchanged(dtype, shape):
    x = (draw(*shape) * 9 % 5).astype(dtype)
    y = npx.t_copy(mx.np.array(x, dtype=dtype))
    assert y.dtype == x.dtype
    numpy.testing.assert_array_equal(y.asnumpy(), x, strict=True)


def test_read_only_and_misaligned_memory_is_taken():
    frozen = numpy.frombuffer(draw(4).tobytes(), "float32")
    misaligned = numpy.frombuffer(bytearray(b"." + draw(4).tobytes()), "float32", offset=1)
    for x in frozen, misaligned:
        assert_close(nd.t_copy(nd.from_numpy(x)), draw(4))


def test_what_a_kernel_leaves_unwritten_is_zero(tier):
    block = Traced(lambda x: npx.t_unwritten(x + 1) + 2)
    for _ in range(3):
        x = variable(draw(40))
        with autograd.record():
            y = block(x)
        y.backward()
        assert_close(y, numpy.full(40, 2))
        assert_close(x.grad, numpy.zeros(40))


def test_attributes_have_defaults_and_are_read_from_text_too():
    assert_close(nd.t_attributes(count=3), [3, 0.5, 0, 2, 12, 0])
    assert_close(nd.t_attributes(count=3, rate=None, axes="None"), [3, 0.5, 0, 2, 12, 0])
    given = {"count": -4, "rate": 2, "flag": True, "axes": (7,), "weights": [0.25, 1e-3]}
    expected = [-4, 2, 1, 11, 7, 0.251]
    assert_close(nd.t_attributes(word="naïve word", **given), expected)
    as_text = {name: str(value).lower() for name, value in given.items()}
    assert_close(nd.t_attributes(word="naïve word", **as_text), expected)


def test_attributes_that_compare_equal_are_not_confused():
    signs = [numpy.signbit(nd.t_attributes(count=0, rate=r).asnumpy()[1]) for r in (0.0, -0.0)]
    assert signs == [False, True]


@pytest.mark.parametrize(
    ("attributes", "error", "message"),
    [
        ({}, ValueError, "needs the attribute count"),
        ({"count": 1, "rat": 2}, ValueError, "no attribute rat; it has count, rate"),
        ({"count": 1.5}, TypeError, "count must be a 64-bit integer, not 1.5"),
        ({"count": 2**70}, TypeError, "count must be a 64-bit integer"),
        ({"count": 2**40}, ValueError, "count=1099511627776 is out of range"),
        ({"count": 1, "flag": "maybe"}, TypeError, "flag must be True or False"),
        ({"count": 1, "axes": [0.5]}, TypeError, "axes must be a sequence of integers"),
    ],
)
def test_a_bad_attribute_is_named(attributes, error, message):
    with pytest.raises(error, match=message):
        nd.t_attributes(**attributes)


def test_attributes_can_decide_how_many_inputs_and_outputs_there_are():
    check_op(nd.t_reversed, (draw(2), draw(3, 1), draw(4), {"count": 3}), grad=True)
    first, second = nd.t_reversed(data1=nd.ones(1), data0=nd.zeros(2), count=2)
    assert (first.shape, second.shape) == ((1,), (2,))
    with pytest.raises(ValueError, match="cannot have 0 inputs and 0 outputs"):
        nd.t_reversed(count=0)


def test_a_gradient_that_is_not_needed_may_still_be_written(tier):
    def model(x):
        return npx.t_reversed(mx.np.ones(3), x, count=2)[0] * 2

    assert_graph_matches_eager(model, (draw(4),))


def test_complex_gradients_follow_the_public_convention():
    check_op(npx.t_complex_square, draw(3, dtype="float64") + 1j * draw(3, seed=1), grad=True)


def test_an_output_may_have_a_length_that_depends_on_values(tier):
    assert_close(nd.t_positives(nd.array([-1, 2, 0, 3])), [2, 3])
    batches = [(draw(9, seed=seed),) for seed in range(3)] + [(-numpy.ones(9, "float32"),)]
    block = assert_graph_matches_eager(lambda x: npx.t_copy(npx.t_positives(x) * 2), *batches)
    assert len(block.runs) == 1


def test_such_a_length_stays_variable_when_the_batch_size_is_too(tier):
    sizes = 3, 4, 5, 6, 7, 7, 7, 7
    batches = [(draw(size, 4, seed=seed),) for seed, size in enumerate(sizes)]
    assert_graph_matches_eager(lambda x: npx.t_positives(x) * 2, *batches)


# Sparse arrays.


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_sparse_arrays_go_in_and_come_out(stype):
    x = thinned(stype)
    for y in nd.t_copy(x), nd.t_calls(x, op="negative") * -1:
        assert y.stype == stype
        assert_close(y, x)
    check_op(nd.t_copy, x, grad=True)
    check_op(nd.t_sparse_gradients, x, grad=True)


def test_a_dense_operator_is_given_dense_copies():
    x = thinned("csr")
    x.attach_grad(stype="default")
    with pytest.warns(UserWarning, match="t_dense_copy has no sparse kernel"), autograd.record():
        y = nd.t_dense_copy(x)
    y.backward()
    assert y.stype == "default"
    assert_close(x.grad, numpy.ones(x.shape))


def test_a_gradient_may_be_row_sparse():
    table = nd.array(draw(6, 2))
    table.attach_grad(stype="row_sparse")
    with autograd.record():
        row = nd.t_row(table, row=4)
    row.backward(nd.array([1, 2]))
    assert_close(table.grad.indices, [4])
    assert_close(table.grad.data, [[1, 2]])
    check_op(nd.t_row, draw(6, 2), row=1, grad=True)


# Mutation, randomness, state and effects.


def test_a_mutated_input_changes_and_its_copies_do_not(tier):
    block, total = Traced(lambda x, total: npx.t_accumulate(x, total) + 0.5), mx.np.zeros(2)
    before = total.copy()
    results = [block(mx.np.ones(2), total) for _ in range(4)]
    assert [float(each[0]) for each in results] == [0.5, 1.5, 2.5, 3.5]
    assert_close(total, [4, 4])
    assert_close(before, [0, 0])


def test_each_call_has_a_seed_which_its_backward_shares(tier):
    def draws(function):
        mx.random.seed(7)
        found = []
        for _ in range(4):
            x = variable([1])
            with autograd.record():
                y = function(x)
            y.backward()
            assert_close(x.grad, y)
            found.append(float(y[0]))
        return found

    assert len(set(draws(npx.t_noisy))) == 4
    assert draws(Traced(npx.t_noisy)) == draws(npx.t_noisy)


@pytest.mark.parametrize("wrap", [lambda function: function, Traced], ids=["eager", "hybridized"])
def test_each_call_has_a_state_that_lives_until_its_backward(wrap, tier):
    gc.collect()
    keeps, inputs, living = wrap(npx.t_keeps), [variable([i]) for i in range(3)], census()[0]
    with autograd.record():
        outputs = [keeps(x) for x in inputs]
    assert census()[0] == living + 3
    for x in inputs:
        x += 10
    autograd.backward(outputs)
    assert [float(x.grad[0]) for x in inputs] == [0, 1, 2]
    assert census()[0] == living


def test_an_operator_that_is_not_pure_always_runs(tier):
    def model(x):
        npx.t_census(x)
        npx.t_census(x)
        return x + 1

    block, runs = Traced(model), census()[1]
    for _ in range(3):
        block(mx.np.ones(1))
    assert census()[1] == runs + 7


def test_a_kernel_knows_whether_it_is_training():
    with autograd.train_mode():
        assert census()[2] == 1
    assert census()[2] == 0


def test_threads_can_share_an_operator():
    def run(seed):
        x = draw(50, seed=seed)
        return all((nd.t_calls(nd.array(x), op="t_copy").asnumpy() == x).all() for _ in range(50))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(run, range(4)))


def test_a_call_keeps_no_reference_to_its_arrays():
    x = nd.ones(3)
    before = sys.getrefcount(x._array.buffer.data)
    gc.disable()
    try:
        nd.t_copy(x), nd.t_keeps(x), nd.t_calls(x, op="exp")
        after = sys.getrefcount(x._array.buffer.data)
    finally:
        gc.enable()
    assert after == before


# Compiled regions.


def test_a_pure_operator_is_called_straight_from_compiled_code(monkeypatch, python_calls):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    block = Traced(lambda x: npx.t_dense_copy(x * 2) * 3)
    for seed in range(3):
        python_calls.clear()
        x = variable(draw(5, seed=seed))
        with autograd.record():
            y = block(x)
        y.backward()
        assert_close(y, x * 6)
        assert_close(x.grad, numpy.full(5, 6))
    assert not python_calls


def test_an_exception_in_compiled_code_reaches_python(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    block, x = Traced(lambda x: npx.t_rejects_negatives(x * 2) + 1), variable([1])
    for _ in range(2):
        with autograd.record():
            y = block(x)
    with pytest.raises(mx.MXNetError, match="backward objects"):
        y.backward(mx.np.array([-1]))
    with pytest.raises(ValueError, match="t_rejects_negatives: got -3"), autograd.record():
        block(variable([-1.5]))
    with autograd.record():
        assert_close(block(x), [3])


# Calling other operators.


class Oops(Exception):
    pass


def python_operator(name, function):
    class Operator(mx.operator.CustomOp):
        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], function(in_data[0]))

    @mx.operator.register(name)
    class Prop(mx.operator.CustomOpProp):
        def create_operator(self, ctx, shapes, dtypes):
            return Operator()

    return name


def raising(error):
    def function(_x):
        raise error

    return function


@pytest.mark.parametrize("name", ["square", "nd.square", "np.square", "_npi_square", "t_python"])
def test_a_kernel_calls_operators_by_name(name, tier):
    python_operator("t_python", lambda x: nd.t_calls(x, op="square"))
    block = Traced(lambda x: npx.t_calls(x, op=name), strict=True)
    for seed in range(3):
        assert_close(block(mx.np.array(draw(3, seed=seed))), draw(3, seed=seed) ** 2)


def test_a_kernel_calls_a_decorated_function():
    @mx.operator.custom_op
    def t_decorated(x):
        return x * 3

    assert_close(nd.t_calls(nd.ones(2), op="t_decorated"), [3, 3])


def test_a_kernel_passes_every_kind_of_argument():
    y = nd.t_arguments(nd.array([[0.25, 9], [1, 2]]))
    assert y.dtype == numpy.float64
    assert_close(y, [[7.25, 7.5], [1, 2]])


def test_a_called_operator_writes_only_to_outputs():
    total = nd.ones(2)
    assert_close(nd.t_passes_total(nd.array([1, 2]), total), [1, 1])
    assert_close(total, [2, 3])
    with pytest.raises(ValueError, match="t_accumulate writes to an argument"):
        nd.t_passes_total(nd.ones(2), total, writable=False)
    assert_close(total, [2, 3])


def test_an_unknown_name_comes_with_the_nearest():
    with pytest.raises(ValueError, match=r"no operator is named 'sqare'.*square"):
        nd.t_calls(nd.ones(1), op="sqare")


def test_a_python_exception_passes_through_a_kernel_as_itself():
    error = Oops("mine")
    with pytest.raises(Oops) as caught:
        nd.t_calls(nd.ones(1), op=python_operator("t_raises", raising(error)))
    assert caught.value is error
    assert "by the native operator t_calls" in error.__notes__[-1]


def test_a_kernel_can_catch_an_error_but_not_an_interrupt():
    assert_close(nd.t_catches(nd.ones(1), op=python_operator("t_raises", raising(Oops()))), [-1])
    with pytest.raises(KeyboardInterrupt):
        nd.t_catches(nd.ones(1), op=python_operator("t_raises", raising(KeyboardInterrupt())))


# Devices.


def test_the_device_of_the_inputs_picks_the_kernel(gpu, machine):
    assert_close(nd.t_where(nd.array([1, 2]))[0], [1, 0, 0, 1, 1])
    report, copy = nd.t_where(nd.array([1, 2], mx.gpu(1)))  # Its CUDA kernel runs on the host.
    assert report.context == copy.context == mx.gpu(1)
    assert_close(report, [2, 1, 4097, 1, 1])
    assert_close(copy, [1, 2])


def test_a_missing_kernel_is_named():
    with pytest.raises(NotImplementedError, match="no forward kernel for the cpu device, only for"):
        nd.t_cuda_only(nd.ones(1))
    with autograd.record():
        y = npx.t_cuda_backward(variable([1]))
    with pytest.raises(NotImplementedError, match="t_cuda_backward has no backward kernel"):
        y.backward()


# Mistakes.


@pytest.mark.parametrize(
    ("how", "error", "message"),
    [
        ("infer", ValueError, "no such shape"),
        ("runtime", mx.MXNetError, r"t_fails: it broke \(received float32\[3\]\)"),
        ("range", IndexError, "has no axis 5"),
        ("memory", MemoryError, "out of memory"),
        ("integer", mx.MXNetError, "no std::exception"),
        ("input", mx.MXNetError, "asked for input 1 of 1"),
        ("attribute", mx.MXNetError, "declare the attribute absent"),
        ("kind", mx.MXNetError, "declared as string but read as int"),
        ("seed", mx.MXNetError, r"declare the operator random\(\)"),
        ("state", mx.MXNetError, r"declare the operator stateful\(\)"),
        ("mutation", mx.MXNetError, r"declare data with mutates\(\)"),
        ("dense", TypeError, "takes a sparse array"),
        ("workspace", ValueError, "cannot have -1 elements"),
        ("negative length", ValueError, r"float32\[-2\]"),
        ("csr vector", ValueError, "two dimensions"),
        ("unallocated", mx.MXNetError, r"must allocate\(\)"),
        ("used early", mx.MXNetError, "must be allocated first"),
        ("rank", ValueError, r"declared as float32\[\?\] cannot have shape \(2, 2\)"),
        ("resized", ValueError, r"declared as \[3\] cannot be \[2, 2\]"),
        ("bad index", ValueError, r"a row index is not in \[0, 3\)"),
    ],
)
def test_what_goes_wrong_in_cxx_is_a_python_exception(how, error, message):
    with pytest.raises(error, match=message):
        nd.t_fails(nd.ones(3), how=how)
    assert_close(nd.t_fails(nd.ones(3), how="not at all"), [0, 0, 0])


def test_an_operator_without_backward_hybridizes_and_fails_only_in_backward(tier):
    block = Traced(npx.t_no_backward, strict=True)
    for _ in range(2):
        with autograd.record():
            y = block(variable([1]))
    with pytest.raises(NotImplementedError, match="t_no_backward has no gradient"):
        y.backward()


def test_a_second_derivative_is_refused():
    x = variable([1])
    with autograd.record():
        (slope,) = autograd.grad(npx.t_copy(x * x), [x], create_graph=True)
        chained = autograd.grad(npx.t_copy(x) ** 2, [x], create_graph=True)[0] + slope
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        chained.backward()
