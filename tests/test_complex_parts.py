"""Complex ops written in real ones, beside NumPy's: on raw data, and as generated code."""

import numpy
import pytest

import opgraft as mx
from opgraft._core.op import BUILT_IN
from opgraft._core.types import TensorType
from opgraft._cpu.region import is_native
from opgraft._graph.ir import Graph, placeholder
from opgraft._ops.complex_parts import split
from opgraft._ops.create import full_like
from opgraft._runtime.program import Program

UNARY = """identity negative rint real imag conjugate absolute sign isnan isinf isfinite square
    reciprocal sqrt exp exp2 expm1 log log2 log10 sinh cosh tanh sin cos tan"""
BINARY = "add subtract multiply divide times over equal not_equal power"
ARITY = {**dict.fromkeys(UNARY.split(), 1), **dict.fromkeys(BINARY.split(), 2)}
SPECIAL = [0, -0.0, 0.5, -0.5, 1, -1, 2, -2, 3, 4.5, -5, numpy.inf, -numpy.inf, numpy.nan]

each_dtype = pytest.mark.parametrize("dtype", ["complex64", "complex128"])


@pytest.fixture(autouse=True)
def quiet():
    with numpy.errstate(all="ignore"):
        yield


def joined(re, im, dtype=None):
    z = numpy.empty(numpy.broadcast(re, im).shape, dtype or numpy.result_type(re, 1j))
    z.real, z.imag = re, im
    return z


def on_raw_data(op, *operands, **attrs):
    parts = ((x.real, x.imag) if x.dtype.kind == "c" else x for x in operands)
    result = split(op, *parts, **attrs)
    return joined(*result) if isinstance(result, tuple) else result


def as_generated_code(op, *operands):
    data = [part.copy() for z in operands for part in (z.real, z.imag)]
    inputs = tuple(placeholder(TensorType(x.shape, x.dtype)) for x in data)
    result = split(op, *zip(inputs[::2], inputs[1::2], strict=True))
    graph = Graph(inputs, result if isinstance(result, tuple) else (result,))
    assert all(map(is_native, graph.nodes))
    parts = Program(graph, op.name, mx.cpu()).run(data, True)
    return joined(*parts) if len(parts) == 2 else parts[0]


def finite_numbers(dtype, seed):
    """Of every size, with parts alike and far apart, near 1, and where `exp` overflows."""
    generator, limits, shape = numpy.random.default_rng(seed), numpy.finfo(dtype), (2, 2000)
    lowest = limits.minexp - limits.nmant
    unit = generator.uniform(-1, 1, shape)
    sizes = 2.0 ** generator.integers(lowest, limits.maxexp, shape)
    near_one = unit * 10.0 ** generator.uniform(-12, 0, shape[1]) + [[1], [0]]
    edge = numpy.sign(unit[0]) * numpy.log(limits.max) + 3 * unit
    groups = 4 * unit, 40 * unit, unit * sizes, unit * sizes[0], near_one, edge
    extremes = unit * limits.max, unit * limits.tiny / 1000
    return joined(*numpy.concatenate([*groups, *extremes], axis=1), dtype)


def assert_agrees(actual, expected, ulp=8):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype == bool:
        numpy.testing.assert_array_equal(actual, expected)
        return
    limits = numpy.finfo(expected.dtype)
    is_finite = numpy.isfinite(expected)
    numpy.testing.assert_array_equal(numpy.isfinite(actual), is_finite)
    unit = numpy.maximum(abs(expected * limits.eps), limits.smallest_subnormal)
    assert (abs(actual - expected) / unit / ulp)[is_finite].max(initial=0) <= 1


@each_dtype
@pytest.mark.parametrize("run", [on_raw_data, as_generated_code])
@pytest.mark.parametrize("name", ARITY)
def test_results_are_numpys(name, run, dtype):
    op, count = BUILT_IN[name], ARITY[name]
    grid = joined(*numpy.meshgrid(SPECIAL, SPECIAL), dtype).ravel()
    special = [each.ravel() for each in numpy.meshgrid(*[grid] * count)]
    finite = [finite_numbers(dtype, seed) for seed in range(count)]
    if name == "power":
        finite[1] = numpy.resize(finite[1][:2000], len(finite[0])) / 4
        finite[1][::3] = (30 * finite[1][::3].real).round()
    operands = [numpy.concatenate(each) for each in zip(special, finite, strict=True)]
    actual, expected, ulp = run(op, *operands), op.kernel(*operands), 8
    if name == "power":  # `exp` magnifies the rounding of its operand, in NumPy too.
        exponent = abs(operands[1] * numpy.log(operands[0]))
        ulp = 4 * numpy.where(numpy.isfinite(exponent), numpy.maximum(exponent, 2), 2)
    if name == "sign":  # NumPy divides by a subnormal modulus, which has lost its digits.
        (z,) = operands
        expected = numpy.where(abs(z) < numpy.finfo(dtype).tiny, op.kernel(z * 2**60), expected)
    assert_agrees(actual, expected, ulp)
    head = slice(len(special[0]))
    numpy.testing.assert_array_equal(numpy.isnan(actual[head]), numpy.isnan(expected[head]))


@each_dtype
@pytest.mark.parametrize("name", [name for name in UNARY.split() if not name.startswith("is")])
def test_zeros_keep_their_signs(name, dtype):
    values = [0, -0.0, 0.5, -0.5, 4, -4]
    z = joined(*numpy.meshgrid(values, values), dtype)
    actual, expected = on_raw_data(BUILT_IN[name], z), BUILT_IN[name].kernel(z)
    for part in numpy.real, numpy.imag:
        signs = (numpy.signbit(part(x))[numpy.isfinite(expected)] for x in (actual, expected))
        numpy.testing.assert_array_equal(*signs)


@each_dtype
@pytest.mark.parametrize("name", ["exp", "sinh", "cosh"])
def test_a_part_overflows_only_if_it_must(name, dtype):
    z = numpy.array([1e-9j, 1.57j, 0], dtype) + numpy.log(numpy.finfo(dtype).max) + 3
    actual, expected = on_raw_data(BUILT_IN[name], z), BUILT_IN[name].kernel(z)
    numpy.testing.assert_allclose(actual.view(z.real.dtype), expected.view(z.real.dtype), 1e-6)


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 4, 7, -1, -6, 99, 100, 0.5, 2 + 1j])
def test_a_constant_exponent_takes_only_its_own_way(exponent):
    power, w = BUILT_IN["power"], numpy.array(exponent, "complex128")
    z = joined(*numpy.meshgrid(SPECIAL, SPECIAL), "complex128")
    assert_agrees(on_raw_data(power, z, w), numpy.power(z, w), 8 * max(abs(w), 1))

    def size(re, im):
        return len(Graph(inputs, split(power, inputs[:2], (re, im))).nodes)

    inputs = tuple(placeholder(TensorType((3,), z.real.dtype)) for _ in range(4))
    known = (full_like(inputs[0], part) for part in (exponent.real, exponent.imag))
    assert size(*known) < 0.6 * size(*inputs[2:])


def test_real_operands_conditions_and_broadcasting():
    z, x = finite_numbers("complex128", 0)[:7], numpy.linspace(-2, 2, 5)[:, None]
    for name in BINARY.split():
        op = BUILT_IN[name]
        assert_agrees(on_raw_data(op, z, x), op.kernel(z, x + 0j))
        assert_agrees(on_raw_data(op, x, z), op.kernel(x + 0j, z), 32)
    assert_agrees(on_raw_data(BUILT_IN["where"], x > 0, z, x), numpy.where(x > 0, z, x))


@pytest.mark.parametrize("target", ["complex64", "complex128", "float32", "int32", "bool"])
def test_casts(target):
    cast, dtype = BUILT_IN["cast"], numpy.dtype(target)
    for x in numpy.array([0, 2j, -1.7 + 0.1j]), numpy.array([0, 0.1]), numpy.array([True, False]):
        numpy.testing.assert_array_equal(
            on_raw_data(cast, x, dtype=dtype), cast(x, dtype=dtype), strict=True
        )


def test_other_ops_are_declined():
    assert on_raw_data(BUILT_IN["arcsin"], numpy.ones(2, "complex64")) is NotImplemented
