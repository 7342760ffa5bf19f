"""Every built-in op, on each of its samples: eagerly, interpreted and compiled."""

import numpy
import pytest
from references import REFERENCES
from support import Traced, assert_close, draw, slope, variable

import opgraft as mx
from opgraft import autograd
from opgraft._arrays.handle import wrap
from opgraft._core import array as core
from opgraft._core import errors
from opgraft._core.device import accelerator
from opgraft._core.op import BUILT_IN
from opgraft._core.storage import is_sparse, stored_as, takes_any_storage
from opgraft._core.types import type_of
from opgraft._graph.ir import Node, lift, placeholder
from opgraft._ops.samples import Stored

# Ops whose gradient is, on purpose, not the derivative of their result.
STEERING = {"stop_gradient", "detach", "overwrite", "with_slope", "standardize"}
DRAWING = {"standard", "sample"}  # From the same key, a GPU draws other numbers.
# Those that docs/gpu.md says have no GPU kernel.
ON_THE_HOST = {
    *("unsuppressed", "greedy_pairs", "region_peaks", "region_means", "spread_over_regions"),
    *("eig", "cofactors", "cofactors_slope", "distinct_log_uniform"),
}
SAMPLES = [
    pytest.param(op, operands, attrs, id=f"{name}-{number}")
    for name, op in BUILT_IN.items()
    for number, (operands, attrs) in enumerate(op.samples)
]


@pytest.fixture(autouse=True)
def save_only_what_is_declared(monkeypatch):
    monkeypatch.setattr(core, "SAVED_REGARDLESS", 0)


@pytest.fixture(autouse=True)
def stay_on_the_device(device):
    yield
    assert device == mx.cpu() or errors._run_on_host <= ON_THE_HOST


@pytest.fixture(params=["eager", "never", "always"], ids=["eager", "interpreted", "compiled"])
def prepare(request, monkeypatch):
    """Turns a function of arrays into one that runs in the tier under test."""
    if request.param == "eager":
        return lambda function, _arrays: function
    monkeypatch.setenv("OPGRAFT_JIT", request.param)

    def traced(function, arrays):
        block = Traced(function, strict=True)
        block(*arrays)
        return block

    return traced


def drawn(operands, dtype, seed):
    generator = numpy.random.default_rng(seed)
    return [operand(generator, dtype) for operand in operands if callable(operand)]


def with_scalars(operands, arrays):
    supply = iter(arrays)
    given = [next(supply) if callable(operand) else operand for operand in operands]
    pairs = zip(operands, given, strict=True)
    return [operand.holding(x) if isinstance(operand, Stored) else x for operand, x in pairs]


def as_function(op, operands, attrs):
    def function(*arrays):
        given = with_scalars(operands, [x._array for x in arrays])
        result = core.apply(op, given, attrs, mx.current_device())
        return [wrap(array, True) for array in (result if op.multiple else [result])]

    return function


def reference(op, operands, attrs, data):
    """NumPy's answer: the kernel itself, unless that is made of other ops."""
    inputs, device = with_scalars(operands, data), mx.current_device()
    if op.name in DRAWING and device == mx.gpu():  # test_gpu.py checks what it draws.
        return [accelerator(device).run(op, inputs, attrs).dense()]
    if not takes_any_storage(op):
        inputs = [x.dense() if is_sparse(x) else x for x in inputs]
    result = REFERENCES.get(op.name, op.kernel)(*inputs, **attrs)
    return [
        numpy.asarray(stored_as(each, "default")) for each in (result if op.multiple else [result])
    ]


def arrays_of(data):
    return [variable(x) if x.dtype.kind in "fc" else mx.np.array(x) for x in data]


def test_every_op_has_samples_and_a_reference():
    assert [name for name, op in BUILT_IN.items() if not op.samples and not op.effects] == []
    composites = {name for name, op in BUILT_IN.items() if op.kernel is op.decompose}
    assert composites - REFERENCES.keys() == set()


@pytest.mark.parametrize(("op", "operands", "attrs"), SAMPLES)
def test_type_rule(op, operands, attrs):
    data = drawn(operands, "float32", 0)
    values = with_scalars(operands, [placeholder(type_of(x)) for x in data])
    results = as_function(op, operands, attrs)(*arrays_of(data))
    observed = [type_of(result) for result in results] if op.opaque else None
    node = Node(op, lift(values), attrs, observed=observed)
    for value, result in zip(node.outputs, results, strict=True):
        assert (value.dtype, value.stype) == (result.dtype, result.stype)
        lengths = zip(value.shape, result.shape, strict=True)
        assert all(n == actual for n, actual in lengths if isinstance(n, int))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
@pytest.mark.parametrize(("op", "operands", "attrs"), SAMPLES)
def test_value(op, operands, attrs, dtype, tolerance, prepare):
    function = prepare(as_function(op, operands, attrs), arrays_of(drawn(operands, dtype, 0)))
    data = drawn(operands, dtype, 1)
    expected = reference(op, operands, attrs, data)
    for result, wanted in zip(function(*arrays_of(data)), expected, strict=True):
        assert result.dtype == wanted.dtype
        assert_close(result, wanted, tolerance)


DIFFERENTIABLE = [
    sample
    for sample in SAMPLES
    if sample.values[0].name not in STEERING
    and any(x.dtype.kind in "fc" for x in drawn(sample.values[1], "float64", 0))
    and sample.values[0].name != "sample"
]


@pytest.mark.parametrize(("op", "operands", "attrs"), DIFFERENTIABLE)
def test_first_and_second_gradient(op, operands, attrs, prepare):
    data = drawn(operands, "float64", 1)
    floats = [i for i, x in enumerate(data) if x.dtype.kind in "fc"]

    def loss(results, np=numpy):
        """Not linear, so that the op's rule must be differentiable in the head gradient too."""
        parts = [np.real(x * (0.6 + 0.8j)) if x.dtype.kind == "c" else x * 1.0 for x in results]
        return sum((np.sin(x * 0.3) * draw(*x.shape, dtype="float64")).sum() for x in parts)

    def gradients(function, data, create_graph=False):
        arrays = arrays_of(data)
        with autograd.record():
            total = loss([x.tostype("default").as_np_ndarray() for x in function(*arrays)], mx.np)
            return arrays, autograd.grad(
                total, [arrays[i] for i in floats], create_graph=create_graph
            )

    def moved(position, x):
        return [*data[:position], x, *data[position + 1 :]]

    plain = as_function(op, operands, attrs)
    with autograd.record():
        function = prepare(plain, arrays_of(drawn(operands, "float64", 0)))
    for position, grad in zip(floats, gradients(function, data)[1], strict=True):
        wanted = slope(
            lambda x, i=position: loss(reference(op, operands, attrs, moved(i, x))), data[position]
        )
        assert_close(grad, wanted, 1e-6)

    # The second derivative along one direction, against a difference of first derivatives.
    directions = {i: draw(*data[i].shape, seed=i + 5, dtype="float64") for i in floats}
    arrays, grads = gradients(function, data, create_graph=True)
    with autograd.record():
        along = sum((g * directions[i]).real.sum() for i, g in zip(floats, grads, strict=True))
        along = along + sum(arrays[i].real.sum() * 0 for i in floats)
    along.backward()
    ahead, behind = (
        gradients(
            plain, [x + step * directions[i] if i in floats else x for i, x in enumerate(data)]
        )[1]
        for step in (1e-6, -1e-6)
    )
    for i, one, other in zip(floats, ahead, behind, strict=True):
        assert_close(arrays[i].grad, (one - other) / 2e-6, 1e-5)
