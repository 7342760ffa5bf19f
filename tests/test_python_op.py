"""`@custom_op`: a plain function as an operator."""

from __future__ import annotations

import pickle
import sys
import traceback
from collections.abc import Sequence
from typing import Literal

import numpy
import pytest
import scipy.sparse
import scipy.special
from support import (
    Traced,
    assert_close,
    assert_graph_matches_eager,
    draw,
    value_and_gradients,
    variable,
)

import opgraft as mx
from opgraft import autograd, gluon
from opgraft.test_utils import check_op

X, Y = draw(2, 3), draw(2, 3, seed=1)


def ops_of(block, *arrays):
    """The ops that a hybridized block runs, once it is simplified."""
    block(*arrays)
    return [
        node.op for node in block._hybrid.made.lookup(arrays, {})[0].graph_op.forward.graph.nodes
    ]


@pytest.fixture(params=[False, True], ids=["ops", "numpy"])
def define(request):
    return mx.custom_op(numpy=request.param)


def test_operator_appears_in_every_namespace(define):
    @define
    def shifted(x, by=1.0):
        """Add a constant."""
        return x + by

    classic, numeric = mx.nd.array(X), mx.np.array(X)
    results = [mx.nd.shifted(classic, by=2), shifted(classic, 2), mx.nd.op.shifted(x=classic, by=2)]
    results += mx.sym.shifted(mx.sym.var("x"), by=2).eval(x=classic)
    assert {type(each) for each in results} == {mx.nd.NDArray}
    others = [mx.npx.shifted(numeric, by=2), mx.nd.shifted(numeric, 2), shifted(numeric, by=2)]
    assert {type(each) for each in others} == {mx.np.ndarray}
    for result in results + others:
        assert_close(result, X + 2)
    assert mx.nd.shifted.__doc__ == shifted.__doc__ == "Add a constant."
    assert "shifted" in dir(mx.npx)
    assert mx.operator.get_operator_arguments("shifted")[:2] == (2, ["x", "by"])
    assert "shifted" in mx.operator.get_all_registered_operators()


def test_ways_to_decorate():
    mx.custom_op(lambda x: x + 1, name="plus1")
    mx.custom_op(name="plus2")(lambda x: x + 2)
    mx.custom_op("_plus3")(lambda x: x + 3)
    mx.custom_op(scipy.special.erf, name="scipy_erf", numpy=True)
    mx.custom_op(scipy.special.softmax, name="scipy_softmax", numpy=True)
    x = mx.nd.array(X)
    assert_close(mx.nd.plus1(mx.nd.plus2(mx.nd._plus3(x))), X + 6)
    assert_close(mx.nd.scipy_erf(x), scipy.special.erf(X))
    assert_close(mx.nd.scipy_softmax(x, axis=1), scipy.special.softmax(X, axis=1))


def test_inputs_may_be_host_data_scalars_lists_or_absent(define):
    @define
    def affine(x, scale, bias=None):
        return x * scale if bias is None else x * scale + bias

    @define
    def total(*parts):
        return sum(parts)

    assert_close(affine(X, Y), X * Y)
    assert_close(affine([1.0, 2.0], 3, bias=mx.nd.ones(2)), [4, 7])
    assert affine(X.astype("float64"), 0.1).asnumpy()[0, 0] == numpy.float64(X[0, 0]) * 0.1
    assert_close(total(X, mx.np.array(Y), X), 2 * X + Y)
    mx.npx.set_np()
    assert type(affine(X, Y)) is mx.np.ndarray
    assert type(affine(mx.nd.array(X), Y)) is mx.nd.NDArray


def test_out_keyword(define):
    target = mx.nd.zeros((2, 3))
    assert define(lambda x: x * 2, name="twice")(mx.nd.array(X), out=target) is target
    assert_close(target, X * 2)


def test_symbol_makes_variables_for_missing_inputs(define):
    @define
    def weighted(data, weight, bias=None):
        return data * weight

    symbol = mx.sym.weighted(mx.sym.var("x"), name="w")
    assert symbol.list_arguments() == ["x", "w_weight"]
    bound = symbol.simple_bind(mx.cpu(), x=(2, 3), w_weight=(3,))
    assert_close(bound.forward(x=X, w_weight=Y[0])[0], X * Y[0])


def test_several_outputs(define):
    @define
    def sum_and_gap(a, b):
        return a + b, a - b

    def pair(a):
        return a, -a

    define(lambda a: pair(a), name="named_pair", outputs=["plus", "minus"])
    define(lambda a, n=1: [a * i for i in range(n)], name="multiples", outputs=lambda n: n)
    a, b = mx.sym.var("a"), mx.sym.var("b")
    both = mx.sym.sum_and_gap(a, b)
    assert_close(both[1].eval(a=mx.nd.array(X), b=mx.nd.array(Y))[0], X - Y)
    assert mx.sym.named_pair(a, name="p").list_outputs() == ["p_plus", "p_minus"]
    assert len(mx.sym.multiples(a, n="3")) == 3
    for result, expected in zip(sum_and_gap(X, Y), (X + Y, X - Y), strict=True):
        assert_close(result, expected)


def test_no_inputs_or_no_outputs(tier):
    seen = []
    log = mx.custom_op(lambda x: seen.append(x.sum()), name="log_sum", numpy=True)
    ramp = mx.custom_op(lambda n=1: numpy.arange(n * 1.0), name="ramp", numpy=True)
    block = Traced(lambda x: (log(x), x + ramp(n=3))[1], strict=True)
    for _ in range(3):
        assert_close(block(mx.np.ones(3)), [1, 2, 3])
    assert (seen, len(block.runs)) == ([3, 3, 3], 1)
    assert log(X) is None


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("count", "3", 3),
        ("count", 3.0, 3),
        ("count", numpy.int64(3), 3),
        ("rate", 2, 2.0),
        ("rate", "1e-3", 0.001),
        ("flag", "False", False),
        ("flag", 1, True),
        ("axes", "(1, 2)", (1, 2)),
        ("axes", [1, 2], (1, 2)),
        ("axes", 1, (1,)),
        ("weights", "[1, 2]", (1.0, 2.0)),
        ("mode", "max", "max"),
        ("limit", "None", None),
        ("limit", 4, 4.0),
        ("kind", "int32", numpy.dtype("int32")),
        ("scale", "2.5", 2.5),
        ("scale", "4", 4),
        ("label", "1", "1"),
        ("anything", {"a": 1}, {"a": 1}),
    ],
)
def test_options_arrive_in_their_types(name, given, expected):
    seen = {}

    @mx.custom_op
    def optioned(
        x,
        count: int = 0,
        rate: float = 0,
        flag=True,
        axes: tuple[int, ...] = (),
        weights: Sequence[float] = (),
        mode: Literal["min", "max"] = "min",
        limit: float | None = 1,
        kind: numpy.dtype = "float32",
        scale=2,
        label="",
        anything=None,
    ):
        seen.update(locals())
        return x

    optioned(X, **{name: given})
    assert repr(seen[name]) == repr(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": 2.5}, "the option count must be int, not 2.5"),
        ({"count": "many"}, "the option count must be int"),
        ({"count": mx.nd.ones(2)}, "the option count must be int, not an array"),
        ({"count": 1, "mode": "mean"}, r"the option mode must be Literal\['min', 'max'\]"),
        ({"count": 1, "cuont": 2}, "got an unexpected keyword argument 'cuont'; it takes x, count"),
        ({}, "missing a required argument: 'count'"),
    ],
)
def test_bad_option_is_reported(options, message):
    @mx.custom_op
    def picky(x, count: int, mode: Literal["min", "max"] = "min"):
        return x

    with pytest.raises(TypeError, match=f"picky: {message}"):
        mx.nd.picky(mx.nd.array(X), **options)


@pytest.mark.parametrize("name", ["relu", "Custom", "array", "var", "seed", "Symbol"])
def test_built_in_is_not_shadowed(name):
    with pytest.raises(ValueError, match=f"built-in named '{name}'"):
        mx.custom_op(lambda x: x, name=name)


@pytest.mark.parametrize(
    ("function", "declarations", "message"),
    [
        (lambda x, name="": x, {}, "rename that parameter"),
        (lambda x: x, {"mutates": "y"}, "it mutates 'y'"),
        (lambda x: x, {"grad": "numeric"}, "grad must be"),
        (lambda x: x, {"shape": lambda x, y: x}, "its shape takes 'y'"),
        (lambda x: x, {"grad": lambda x: x}, "the gradient of the output"),
    ],
)
def test_unusable_definition_is_refused(function, declarations, message):
    with pytest.raises(ValueError, match=f"unusable: .*{message}"):
        mx.custom_op(function, name="unusable", **declarations)
    assert not hasattr(mx.nd, "unusable")


def test_defining_a_name_again_takes_effect_in_a_hybridized_block_too(define):
    block, x = Traced(lambda x: mx.npx.gained(x)), mx.np.array(X)
    for gain in 2, 5:
        define(lambda x, gain=gain: x * gain, name="gained")
        for function in mx.nd.gained, block, block:
            assert_close(function(x), X * gain)


def test_operator_can_be_pickled_by_name():
    operator = mx.custom_op(lambda x: x, name="pickled")
    assert pickle.loads(pickle.dumps(operator)) is operator


def test_written_in_ops_it_has_a_gradient_and_leaves_nothing_opaque(tier):
    @mx.custom_op
    def smooth(x, beta=1.0):
        assert type(x) is mx.np.ndarray
        return x / (1 + mx.np.exp(-beta * x))

    check_op(smooth, X, beta=1.5, grad=True)
    check_op(smooth, mx.nd.array(X), grad=True)
    fused = ops_of(Traced(lambda x: smooth(x * 2) + 1), mx.np.array(X))
    plain = ops_of(Traced(lambda x: (y := x * 2) / (1 + mx.np.exp(-1.0 * y)) + 1), mx.np.array(X))
    assert fused == plain


def test_numpy_function_gets_read_only_views_without_a_copy():
    x, seen = mx.np.array(X), []
    mx.custom_op(lambda a: seen.append(a) or a, name="peek", numpy=True)(x)
    assert type(seen[0]) is numpy.ndarray
    assert numpy.shares_memory(seen[0], x._array.data)
    assert not seen[0].flags.writeable
    x += 1
    assert_close(seen[0], X)


def test_result_is_not_copied_unless_the_function_keeps_it():
    scratch, addresses = numpy.zeros(3, "float32"), []

    @mx.custom_op(numpy=True)
    def two_ways_out(x):
        fresh = x + 1
        addresses.append(fresh.ctypes.data)
        return fresh, numpy.add(x, 1, out=scratch)

    fresh, kept = two_ways_out(mx.np.ones(3))
    two_ways_out(mx.np.zeros(3))
    assert fresh._array.data.ctypes.data == addresses[0]
    assert_close(kept, [2, 2, 2])


def test_double_precision_needs_an_input_or_a_declaration():
    def mean(x):
        return float(x.mean())

    plain = mx.custom_op(mean, name="host_mean", numpy=True)
    declared = mx.custom_op(mean, name="double_mean", numpy=True, dtype="float64")
    dtypes = [plain(X).dtype, plain(X.astype("float64")).dtype, declared(X).dtype]
    assert dtypes == [numpy.float32, numpy.float64, numpy.float64]


@pytest.mark.parametrize("stype", ["csr", "row_sparse"])
def test_sparse_arrays_are_scipy_matrices(stype, tier):
    dense, seen = numpy.array([[0, 1.5, 0], [0, 0, 0], [-2, 0, 0.5]], "float32"), []

    @mx.custom_op(numpy=True, stype=lambda x: x)
    def cubed(x):
        seen.append(x)
        return x.power(3)

    cubed.gradient(lambda g, x: 3 * g.multiply(x.power(2)), numpy=True)
    x = mx.nd.array(dense).tostype(stype)
    assert cubed(x).stype == stype
    assert_close(cubed(x), dense**3)
    assert isinstance(seen[0], scipy.sparse.csr_matrix)
    assert numpy.shares_memory(seen[0].data, x._array.data.values)
    assert not seen[0].data.flags.writeable
    check_op(cubed, x, grad=True)


def test_huge_sparse_matrix_stays_sparse():
    flipped = mx.custom_op(lambda x: x.T, name="flipped", numpy=True)
    matrix = scipy.sparse.eye(10**6, k=1, dtype="float32", format="csr")
    assert (flipped(matrix).asscipy() != matrix.T).nnz == 0


def test_shape_that_depends_on_values_needs_one_trace(tier):
    @mx.custom_op(numpy=True)
    def positives(x):
        return x[x > 0]

    @positives.gradient(numpy=True)
    def _(grad, x):
        result = numpy.zeros_like(x)
        result[x > 0] = grad
        return result

    batches = [(X,), (Y,), (-abs(X),), (abs(X),)]
    block = assert_graph_matches_eager(lambda x: mx.np.tanh(positives(x * 2)) * 3, *batches)
    assert len(block.runs) == 1


def test_declared_shape_serves_inference_and_variable_lengths(tier):
    calls = []

    @mx.custom_op(numpy=True, shape=lambda x, k: (x[0], k), dtype="int64")
    def smallest(x, k=1):
        calls.append(None)
        return numpy.argsort(x, axis=1)[:, :k]

    symbol = mx.sym.smallest(mx.sym.var("x"), k=2)
    assert symbol.infer_shape(x=(5, 7))[1] == [(5, 2)]
    assert symbol.infer_type(x="float32")[1] == [numpy.int64]
    assert calls == []

    def body(x):
        best = smallest(x[x[:, 0] > 0], k=2)
        return best * len(range(best.shape[1]))

    block = Traced(body, strict=True)
    for seed in range(4):
        x = draw(6, 4, seed=seed)
        assert_close(block(mx.np.array(x)), 2 * numpy.argsort(x[x[:, 0] > 0], axis=1)[:, :2])
    assert len(block.runs) == 1


def test_declaration_that_reads_a_length_ties_the_trace_to_it(tier):
    head = mx.custom_op(lambda x: x[:4], name="head", numpy=True, shape=lambda x: min(x[0], 4))
    block = Traced(lambda x: (y := head(x)) * len(y), strict=True)
    for length in range(1, 7):
        assert_close(block(mx.np.ones(length)), [min(length, 4)] * min(length, 4))


@pytest.mark.parametrize("pure", [False, True])
def test_function_is_never_run_on_made_up_values(pure):
    peak = mx.custom_op(lambda x: x[x > 0].max(keepdims=True), name="peak", numpy=True, pure=pure)
    bound = peak(mx.sym.var("x")).simple_bind(mx.cpu(), x=(2, 3), grad_req="null")
    assert_close(bound.forward(x=X)[0], [X.max()])


def test_length_of_a_masked_array_as_an_option(tier):
    ramp = mx.custom_op(lambda x, n=0: x[:n] * 2, name="doubled_head", numpy=True)
    block = Traced(lambda x: ramp(x, n=x[x > 0].shape[0]), strict=True)
    for seed in range(4):
        x = draw(8, seed=seed)
        assert_close(block(mx.np.array(x)), x[: (x > 0).sum()] * 2)
    assert len(block.runs) == 1


@pytest.mark.parametrize(
    ("declarations", "message"),
    [
        ({"shape": lambda x: x[::-1]}, r"output 0 as float32\[3, 2\] and returned float32\[2, 3\]"),
        ({"shape": (-1,)}, r"output 0 as float32\[\?\]"),
        ({"shape": [(2, 3), (2, 3)]}, "a shape for 2 outputs"),
        ({"dtype": "int32"}, "output 0 as int32"),
        ({"stype": "csr"}, "output 0 as csr"),
        ({"outputs": 2}, "2 outputs and returned 1"),
    ],
)
def test_wrong_declaration_is_reported(define, declarations, message):
    liar = define(lambda x: x + 1, name="liar", **declarations)
    with pytest.raises(mx.MXNetError, match=f"liar: it declares {message}"):
        liar(X)
    with pytest.raises(AssertionError, match=message):
        check_op(liar, X)


@pytest.mark.parametrize("change", [lambda x: x[:1], lambda x: x.astype("int8"), lambda x: x[None]])
def test_result_that_changes_type_never_reaches_compiled_code(change, tier):
    moody = mx.custom_op(
        lambda x: x if x[0] > 0 else change(x), name="moody", numpy=True, shape=lambda x: x
    )
    block = Traced(lambda x: moody(x) * 2)
    for _ in range(2):
        assert_close(block(mx.np.ones(4)), [2, 2, 2, 2])
    with pytest.raises(mx.MXNetError, match="moody"):
        block(-mx.np.ones(4))
    assert_close(block(mx.np.ones(4)), [2, 2, 2, 2])


@pytest.mark.parametrize(("pure", "expected"), [(False, 3), (True, 1)])
def test_pure_operator_is_merged_and_dropped(pure, expected, tier):
    calls = []
    counted = mx.custom_op(lambda x: calls.append(0) or x, name="counted", numpy=True, pure=pure)
    block = Traced(lambda x: (counted(x * 2), counted(x) + counted(x))[1])
    block(mx.np.array(X))
    calls.clear()
    assert_close(block(mx.np.array(Y)), 2 * Y)
    assert len(calls) == expected


def test_declared_mutation(define, tier):
    @define(mutates="total")
    def running(x, total):
        total += x
        return total

    total = mx.np.zeros((2, 3))
    block = Traced(lambda x: running(x, total) + running(x, total), strict=True)
    first = running(X, total)
    for step in range(3):
        assert_close(block(mx.np.array(X)), X * (4 * step + 5))
    assert_close(total, 7 * X)
    assert_close(first, X)
    assert mx.sym.running(mx.sym.var("x"), name="r").list_auxiliary_states() == ["r_total"]
    check_op(running, X, Y)


def test_mutation_beside_an_attached_gradient(define):
    @define(mutates="gain", grad=lambda g, gain: (g * (gain + 1), None))
    def growing(x, gain):
        gain += 1
        return x * gain

    check_op(growing, X, Y, grad=True)


def test_results_share_no_memory(define):
    kept = mx.np.ones(3)
    row, whole, same = define(lambda x: (x[0], x, kept), name="aliases")(x := mx.np.array(X))
    row += 1
    same += 1
    for array, expected in (x, X), (whole, X), (kept, [1, 1, 1]):
        assert_close(array, expected)


def test_undeclared_mutation_is_refused_and_changes_nothing(define):
    @define
    def careless(x):
        x += 1
        return x

    x = mx.np.array(X)
    with pytest.raises(ValueError, match=r"(?s)careless.*mutates="):
        careless(x)
    assert_close(x, X)


def test_kernel_for_a_device_replaces_the_function_and_keeps_its_gradient(tier):
    used = []

    @mx.custom_op
    def logistic(x, gain=1.0):
        return 1 / (1 + mx.np.exp(-gain * x))

    @logistic.kernel("cpu")
    def _(x, gain):
        used.append("cpu")
        return scipy.special.expit(gain * x)

    logistic.kernel("gpu")(lambda x, gain: used.append("gpu"))
    check_op(logistic, X, gain=2, grad=True)
    assert set(used) == {"cpu"}
    with pytest.raises(ValueError, match="'cpu' or 'gpu'"):
        logistic.kernel("tpu")


@pytest.mark.parametrize("hybridized", [False, True])
def test_exception_reaches_the_caller_with_a_note(define, hybridized):
    class Sour(Exception):
        pass

    @define
    def taster(x):
        if x.shape == (1,):
            raise Sour("the milk has turned")
        return x

    function = Traced(taster) if hybridized else taster
    with pytest.raises(Sour) as caught:
        function(mx.np.ones(1))
    assert str(caught.value) == "the milk has turned"
    assert "in the operator 'taster'" in caught.value.__notes__
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "taster"
    assert_close(function(mx.np.ones(2)), [1, 1])


def test_numpy_result_without_numpy_true_is_explained():
    forgetful = mx.custom_op(lambda x: x.asnumpy(), name="forgetful")
    with pytest.raises(TypeError, match=r"forgetful: .*numpy=True"):
        forgetful(X)


@pytest.mark.parametrize("result", ["text", {"a": 1}, (X, None), numpy.ma.masked_less(X, 0)])
def test_result_that_is_no_array_is_refused(result):
    with pytest.raises(TypeError, match="odd_one: "):
        mx.custom_op(lambda x: result, name="odd_one", numpy=True)(X)


def test_hybrid_forward_and_json(define, tier):
    @define(grad=lambda g, gain: g[0] * gain[0] + g[1])
    def spread(x, gain: tuple[float, ...], mode="same"):
        assert mode == "1"
        return x * gain[0], x + gain[1]

    class Net(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            scaled, moved = F.spread(x, gain=[2, 3], mode="1")
            return scaled * moved

    net = Net()
    loaded = mx.sym.load_json(net(mx.sym.var("data")).tojson())
    assert_close(loaded.eval(data=mx.nd.array(X))[0], 2 * X * (X + 3))
    net.hybridize()
    for _ in range(2):
        x = variable(X, mx.nd.array)
        with autograd.record():
            net(x).backward()
        assert_close(x.grad, 4 * X + 6)


def test_export_and_import(define, tmp_path):
    def define_pair():
        @define(grad=lambda g, scale: (g[0] * scale + g[1], g[0].sum(axis=0)))
        def scaled_pair(x, bias=None, *, scale: float = 1.0, mode="a"):
            assert mode == "None"
            return x * scale + bias, x + 1

    class Net(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.bias = gluon.Parameter("bias", shape=(3,))
            self.dense = gluon.nn.Dense(2)

        def forward(self, x):
            a, b = mx.npx.scaled_pair(x, self.bias.data(), scale=0.1, mode="None")
            return self.dense(a * b)

    define_pair()
    net = Net()
    net.initialize()
    net.hybridize()
    net(mx.np.array(X))
    files = net.export(str(tmp_path / "net"))
    define_pair()
    loaded = gluon.SymbolBlock.imports(files[0], ["data"], files[1])
    for _ in range(2):
        batch = draw(5, 3)
        for found, expected in zip(
            *(value_and_gradients(f, batch) for f in (loaded, net)), strict=True
        ):
            assert_close(found, expected)

    graph = tmp_path / "net-symbol.json"
    graph.write_text(graph.read_text().replace("scaled_pair", "scaled_pear"))
    with pytest.raises(mx.MXNetError, match=r"scaled_pair.*custom_op.*before loading"):
        gluon.SymbolBlock.imports(files[0], ["data"], files[1])


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are deferred from Python 3.14")
def test_a_deferred_annotation_may_name_what_only_type_checkers_import():
    source = """
@mx.custom_op
def deferred(x: NDArray[numpy.float32], times: int) -> tuple[NDArray, npt.NDArray]:
    return x * times, x
"""
    exec(compile(source, "ops.py", "exec", dont_inherit=True), scope := {"mx": mx, "numpy": numpy})
    assert_close(scope["deferred"](mx.nd.ones(2), times="3")[0], [3, 3])
    assert len(scope["deferred"](mx.sym.var("x"), times=3).list_outputs()) == 2
