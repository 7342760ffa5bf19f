"""Each generated elementwise op, as a scalar and as a vector, beside its eager kernel."""

import ctypes
import itertools
import math
import struct

import numpy
import pytest
from support import Traced
from vector_math import edges

from opgraft import np
from opgraft._core.op import BUILT_IN
from opgraft._core.types import BOOL, INT64, TensorType
from opgraft._cpu import arithmetic, jit, llvm, vecmath
from opgraft._cpu.builder import POINTER, Function, Pointer, module_text
from opgraft._cpu.machine import Processor, host

FLOATS = "float32", "float64"
BASELINE = Processor("x86_64-unknown-linux-gnu", "x86-64", "")
PROCESSORS = [host(), Processor(host().triple, "x86-64", "")] if host().is_x86 else [host()]
each_processor = pytest.mark.parametrize("processor", PROCESSORS, ids=lambda each: each.name)
each_float = pytest.mark.parametrize("dtype", FLOATS)


def arity(name):
    return len(BUILT_IN[name].samples[0][0])


def kernel(names, dtype, lanes):
    """A loop that stores each op's result in turn, and the dtype of the last."""
    dtype, count = numpy.dtype(dtype), arity(names[0])
    code = Function("apply", INT64, *[POINTER] * (1 + count))
    length, target, *sources = code.parameters
    with code.loop(0, length, lanes or 1) as i:
        operands = [(Pointer(source, dtype) + i).load(lanes) for source in sources]
        for name in names:
            result = arithmetic.compute(name, *operands)
            Pointer(target, result.dtype)[i] = result
    return code, result.dtype


def generated(name, *operands, lanes=8, processor=PROCESSORS[0]):
    operands = numpy.broadcast_arrays(*operands)
    shape, size = operands[0].shape, operands[0].size
    code, dtype = kernel([name], operands[0].dtype, lanes)
    arrays = [numpy.empty(size + lanes, dtype), *(numpy.resize(x, size + lanes) for x in operands)]
    library = jit.link([code], name, processor)
    call = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64, *[ctypes.c_void_p] * len(arrays))
    call(library["apply"])(size, *(x.ctypes.data for x in arrays))
    return arrays[0][:size].reshape(shape)


@numpy.errstate(all="ignore")
def eager(name, *operands):
    return BUILT_IN[name].kernel(*(x.copy() for x in numpy.broadcast_arrays(*operands)))


def landmarks(dtype):
    limits = numpy.finfo(dtype)
    sizes = [0, 0.25, 0.5, 1, 1.5, 2, 3, 4.5, 1e7, 2**limits.nmant + 1, 1e30, numpy.inf, numpy.nan]
    sizes = numpy.array([*sizes, limits.smallest_subnormal, limits.tiny, limits.max], dtype)
    return numpy.concatenate([sizes, -sizes])


def combinations(values, count):
    return [each.ravel() for each in numpy.meshgrid(*[values] * count)]


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    numpy.testing.assert_array_equal(actual, expected)
    numbers = expected == expected
    numpy.testing.assert_array_equal(*(numpy.signbit(x[numbers]) for x in (actual, expected)))


def test_only_these_ops_on_floats_are_left_to_numpy():
    of_integers = {
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
        "invert",
        "left_shift",
        "right_shift",
    }
    ops = {name for name, op in BUILT_IN.items() if op.elementwise and not op.decompose}
    for dtype in map(numpy.dtype, FLOATS):
        assert {op for op in ops - of_integers if not arithmetic.supports(op, dtype)} == {
            "complex_of",  # Only a routine has complex numbers.
            "polygamma",
        }


@each_processor
@each_float
@pytest.mark.parametrize("name", vecmath.FUNCTIONS)
def test_special_values_are_eager_ones_at_any_width(name, dtype, processor):
    special = combinations(landmarks(dtype), arity(name))
    generator = numpy.random.default_rng(0)
    pool = numpy.concatenate([edges(dtype)[::23], generator.uniform(-9, 9, 9000).astype(dtype)])
    operands = [numpy.concatenate([x, generator.permutation(pool)]) for x in special]
    scalars, vectors = (generated(name, *operands, lanes=n, processor=processor) for n in (0, 8))
    assert_same_bits(vectors, scalars)

    actual, expected = scalars[: len(special[0])], eager(name, *special)
    if name in ("gamma", "gammaln"):  # SciPy overflows at subnormals, and its poles have changed.
        is_settled = (abs(special[0]) > 1e-300) & ((special[0] > 0) | (name == "gammaln"))
        actual, expected = actual[is_settled], expected[is_settled]
    is_exact = ~numpy.isfinite(expected) | (expected == 0)
    assert_same_bits(actual[is_exact], expected[is_exact])
    numpy.testing.assert_array_max_ulp(actual[~is_exact], expected[~is_exact], 8)


@each_processor
@each_float
@pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide"])
def test_remainders_of_floats_are_exact(name, dtype, processor):
    generator, count = numpy.random.default_rng(0), 20_000
    any_bits = numpy.frombuffer(generator.bytes(count * numpy.dtype(dtype).itemsize), dtype)
    tenths = (generator.integers(-99, 99, count) / 10).astype(dtype)
    ratios = generator.normal(size=count) * 2.0 ** generator.integers(-2, 60, count)
    with numpy.errstate(all="ignore"):
        for y in any_bits, tenths, tenths * numpy.finfo(dtype).tiny:
            x = numpy.array([y[::-1], y * ratios, y * ratios.round()], dtype)
            assert_same_bits(generated(name, x, y, processor=processor), eager(name, x, y))


@each_processor
@each_float
def test_results_that_a_float_can_hold_are_exact(dtype, processor):
    """Programs round these down, or compare them."""
    limits = numpy.finfo(dtype)
    most = 2 ** (limits.nmant + 1)

    def check(name, rows):
        *operands, expected = numpy.array(list(rows), dtype).T
        assert_same_bits(generated(name, *operands, processor=processor), expected)

    powers = [(x, y, x**y) for x in range(-999, 1000) for y in range(54) if abs(x**y) < most]
    twos = range(limits.minexp - limits.nmant, limits.maxexp)
    check(
        "power", [*powers, *((2, n, 2.0**n) for n in twos), *((x * x, 0.5, x) for x in range(999))]
    )
    check("exp2", ((n, 2.0**n) for n in twos))
    check("log2", ((2.0**n, n) for n in twos))
    tens = range(int(math.log10(limits.tiny)), int(math.log10(limits.max)) + 1)
    check("log10", ((float(f"1e{n}"), n) for n in tens))
    check("cbrt", ((x**3, x) for x in range(-255, 256)))
    pairs = itertools.combinations(range(40), 2)
    check("hypot", ((m * m - n * n, 2 * m * n, m * m + n * n) for m, n in pairs))
    check("gamma", ((n + 1, float(math.factorial(n))) for n in range(23)))
    check("arctan", [(1, math.pi / 4), (math.inf, math.pi / 2)])
    check("arccos", [(-1, math.pi), (0, math.pi / 2)])
    if dtype == "float64":
        check("log", [(math.e, 1)])


@pytest.mark.skipif(numpy.finfo(numpy.longdouble).nmant <= 52, reason="needs a wider reference")
@each_processor
def test_the_hardest_operands(processor):
    def error(name, *operands):
        exact = getattr(numpy, name)(*(x.astype(numpy.longdouble) for x in operands))
        actual = generated(name, *operands, processor=processor)
        return (abs(actual - exact) / numpy.spacing(abs(actual))).max()

    # The angles nearest to a multiple of pi / 2, up to where the reduction changes and beyond.
    multiples = numpy.arange(1, 2**22) * (2 * numpy.arctan(numpy.longdouble(1)))
    for angles in map(multiples.astype, FLOATS):
        closest = angles[numpy.argpartition(abs(generated("sin", 2 * angles)), 2000)[:2000]]
        assert max(error(name, closest) for name in ("sin", "cos", "tan")) < 3
    assert error("cos", numpy.array([math.ldexp(6381956970095103, 797)])) < 2

    # Bases whose logarithms have the longest series, raised almost to overflow.
    generator = numpy.random.default_rng(0)
    x = numpy.concatenate(
        [generator.uniform(1.38, 1.45, 9999), generator.uniform(0.69, 0.73, 9999)]
    )
    assert error("power", x, generator.uniform(650, 709, len(x)) / numpy.log(x)) < 2.5


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "uint64", *FLOATS])
def test_the_other_ops_give_numpys_bits(dtype):
    dtype = numpy.dtype(dtype)
    if dtype.kind in "iu":
        limits = numpy.iinfo(dtype)
        values = numpy.array([limits.min, limits.max], dtype)
        values = numpy.concatenate([values, numpy.array([-7, -1, 0, 1, 2, 3, 70]).astype(dtype)])
    else:
        values = numpy.array([False, True]) if dtype == BOOL else landmarks(dtype)
    names = "add multiply absolute conjugate real imag isinf isfinite floor ceil trunc"
    names += " fmod remainder floor_divide power" * (dtype.kind != "f")
    refused = {name for name in names.split() if not arithmetic.supports(name, dtype)}
    # NumPy turns booleans into int8 for these, and raises for a negative exponent.
    expected = {"b": {"conjugate", "fmod", "remainder", "floor_divide", "power"}, "i": {"power"}}
    assert refused == expected.get(dtype.kind, set())
    for name, lanes in itertools.product(sorted(set(names.split()) - refused), (0, 8)):
        operands = combinations(values, arity(name))
        actual = generated(name, *operands, lanes=lanes)
        assert_same_bits(actual, eager(name, *operands))
        assert actual.dtype == BUILT_IN[name].infer(*[TensorType((), dtype)] * len(operands)).dtype


def test_signed_integers_get_small_constant_powers_and_keep_numpys_error(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    x = numpy.arange(-128, 128, dtype="int8")
    block = Traced(lambda x: x**0 + x**1 + x**2 + x**3 + x**4)
    for _ in range(2):
        assert_same_bits(block(np.array(x)).asnumpy(), x**0 + x**1 + x**2 + x**3 + x**4)
    assert "0 steps in Python" in block.explain(np.array(x))
    block = Traced(lambda x, y: x**y)
    block(np.array(x), np.array(x & 7))
    with pytest.raises(ValueError, match="negative"):
        block(np.array(x), np.array(x))


def test_a_vector_may_meet_a_scalar(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    x, y = (
        numpy.linspace(-4, 9, 5 * 37).reshape(5, 37),
        numpy.array([[-3], [0], [1e-30], [0.3], [9]]),
    )
    names = [name for name in vecmath.FUNCTIONS if arity(name) == 2]
    pairs = [(name, order) for name in names for order in (1, -1)]
    block = Traced(lambda *both: [getattr(np, name)(*both[::order]) for name, order in pairs])
    block(np.array(x), np.array(y))
    for (name, order), actual in zip(pairs, block(np.array(x), np.array(y)), strict=True):
        assert_same_bits(actual.asnumpy(), generated(name, *(x, y)[::order]))


@pytest.mark.parametrize("lanes", [0, 8])
def test_functions_of_one_angle_share_their_work(lanes):
    def products(*names):
        return kernel(names, "float64", lanes)[0].text().count("fmuladd")

    assert products("sin", "exp", "cos", "tan") == products("sin", "exp")


def test_work_is_not_shared_with_a_branch_that_may_not_have_run():
    code = Function("apply", numpy.dtype("float64"))
    (x,) = code.parameters
    for branch in code.when, code.rarely:
        with branch(x > 0):
            arithmetic.compute("sin", x)
        arithmetic.compute("cos", x)
    assert llvm.object_code(module_text([code]), host().target)  # It verifies the module.


@pytest.mark.parametrize(
    "processor",
    [BASELINE, Processor("aarch64-unknown-linux-gnu", "generic", "+neon")],
    ids=lambda each: each.name,
)
def test_no_function_calls_a_library(processor):
    functions = []
    for count, dtype in itertools.product((1, 2), FLOATS):
        names = [name for name in vecmath.FUNCTIONS if arity(name) == count]
        functions.append(code := kernel(names, dtype, 4)[0])
        code.name += f"{count}{dtype}"
    assert undefined_symbols(llvm.object_code(module_text(functions), processor.target)) == 0
    floor = module_text([kernel(["floor"], "float64", 0)[0]])
    assert (
        undefined_symbols(llvm.object_code(floor, BASELINE.target)) == 1
    )  # So a call would be seen.


def undefined_symbols(elf):
    """How many named symbols of a 64-bit ELF file lie in no section."""
    start, count = struct.unpack_from("<40xQ12xH", elf)
    sections = struct.iter_unpack("<4xI16xQQ24x", elf[start : start + 64 * count])
    (table,) = (elf[at : at + size] for kind, at, size in sections if kind == 2)
    return sum(name != 0 == section for name, section in struct.iter_unpack("<I2xH16x", table))
