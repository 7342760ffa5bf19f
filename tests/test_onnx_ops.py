"""Every built-in op agrees on ONNX Runtime, or is listed as refused."""

import itertools

import numpy
import pytest
from onnx_support import assert_agree, session_of

import opgraft as mx
from opgraft._core import array as core
from opgraft._core.op import BUILT_IN
from opgraft._core.pullback import array_of
from opgraft._export.onnx.tracing import ConversionError, Source, dense, traced
from opgraft._export.onnx.writing import save
from opgraft._ops.samples import Stored

mx.np.zeros(1)  # Loads the whole table.

REFUSED = {
    *("erfinv", "polygamma", "reinterpret", "complex_of"),
    # Parts of gradients.
    *("conv_weight", "max_unpool", "max_select", "spread_over_regions"),
    *("defined_unless", "with_poles", "cofactors", "cofactors_slope", "cholesky_pull"),
    "region_peaks",  # ROIPooling, its one user, is converted whole.
    *("inv", "triangular_inverse", "solve", "slogdet", "cholesky", "qr"),
    *("eigh", "eigvalsh", "eig", "svdvals", "svd", "pinv"),
    *("fft", "rfft", "irfft", "convolve", "sliding_dot"),
    *("sample", "distinct_log_uniform"),
    # These build or take apart sparse arrays.
    *("sparse_zeros", "stored_values", "stored_indices", "with_values", "values_at", "retain"),
    *("from_parts", "pick_parts", "from_coordinates", "pick_coordinates", "csr_transposed_dot"),
    *("scatter_rows", "without_zero_rows", "row_squares", "divide_rows", "add_scaled"),
}
DRAWING = {"draw_key", "standard"}  # They draw other numbers; `test_onnx.py` has their moments.
NO_DOUBLES = {"det", "unsuppressed"}
NEED_LENGTHS = {"det", "sum_to", "window", "splice"}
CONVERTED = [name for name in BUILT_IN if name not in REFUSED | DRAWING]


def converted(op, operands, attrs, path, is_variable=False):
    """The op as a function of its NumPy operands, here and on ONNX Runtime."""

    def function(arrays):
        supply = iter(arrays.values())
        given = [next(supply) if type(x) is numpy.ndarray else x for x in operands]
        result = core.apply(op, given, attrs)
        return {f"y{i}": y for i, y in enumerate(result if op.multiple else [result])}

    def ours(*arrays):
        return [dense(y.data) for y in function(dict(enumerate(map(array_of, arrays)))).values()]

    arrays = [x for x in operands if type(x) is numpy.ndarray]
    examples = {f"x{i}": array_of(x) for i, x in enumerate(arrays)}
    shapes = {k: (None,) * x.ndim if is_variable else x.shape for k, x in examples.items()}
    save(traced(Source("it", function, {}), examples, shapes, insists=True), str(path))
    return ours, session_of(path), arrays


def drawn(operands, dtype):
    """A sparse operand is no input, but a constant."""
    generator = numpy.random.default_rng(0)
    arrays = [numpy.asarray(x(generator, dtype)) if callable(x) else x for x in operands]
    pairs = zip(operands, arrays, strict=True)
    return [array_of(x.holding(data)) if isinstance(x, Stored) else data for x, data in pairs]


def is_complex(operands):
    return any(type(x) is numpy.ndarray and x.dtype.kind == "c" for x in operands)


@pytest.mark.parametrize("name", CONVERTED)
def test_an_op_agrees_on_its_samples(name, tmp_path):
    op, path = BUILT_IN[name], tmp_path / "op.onnx"
    assert op.samples
    ways = [("float32", False), ("float32", True), ("float64", False)]
    for (sample, attrs), (dtype, is_variable) in itertools.product(op.samples, ways):
        operands = drawn(sample, dtype)
        if is_complex(operands):
            with pytest.raises(ConversionError, match="complex"):
                converted(op, operands, attrs, path)
        elif dtype == "float32" or name not in NO_DOUBLES:
            is_variable &= name not in NEED_LENGTHS and not any(type(x) is Stored for x in sample)
            ours, theirs, arrays = converted(op, operands, attrs, path, is_variable)
            assert_agree(theirs(*arrays), ours(*arrays))


@pytest.mark.parametrize("name", sorted(REFUSED))
def test_a_refused_op_is_named_and_leaves_no_file(name, tmp_path):
    (sample, attrs), op = BUILT_IN[name].samples[0], BUILT_IN[name]
    part = "svd" if name == "pinv" else name
    with pytest.raises(ConversionError, match=f"(counterpart of|operator) {part} "):
        converted(op, drawn(sample, "float32"), attrs, tmp_path / "op.onnx")
    assert not list(tmp_path.iterdir())


def extremes(dtype):
    if dtype.kind == "b":
        return numpy.array([False, True])
    if dtype.kind == "f":
        most = numpy.finfo(dtype).max
        sizes = [0, 1e-4, 0.3, 0.5, 1, 1.5, 2, 2.5, 3, 10, 77.7, most / 4, numpy.inf]
        return numpy.array([*sizes, *(-x for x in sizes), numpy.nan], dtype)
    low, high = numpy.iinfo(dtype).min, numpy.iinfo(dtype).max
    numbers = {
        low,
        low + 1,
        -7,
        -2,
        -1,
        0,
        1,
        2,
        3,
        7,
        31,
        64,
        2**31 + 5,
        2**32 + 1,
        high - 2,
        high,
    }
    return numpy.array(sorted(n for n in numbers if low <= n <= high), dtype)


DTYPES = list(map(numpy.dtype, ["?", "i1", "u1", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]))
UFUNCS = [name for name in CONVERTED if isinstance(BUILT_IN[name].kernel, numpy.ufunc)]


def together(calls, arrays, path):
    """Several calls as one model, which is quicker than one for each."""

    def function(given):
        return {name: call(*given.values()) for name, call in calls.items()}

    examples = {f"x{i}": array_of(x) for i, x in enumerate(arrays)}
    shapes = {name: x.shape for name, x in examples.items()}
    save(traced(Source("calls", function, {}), examples, shapes, insists=True), str(path))
    wrong = {}
    for (name, ours), theirs in zip(
        function(examples).items(), session_of(path)(*arrays), strict=True
    ):
        try:
            assert_agree([theirs], ours.data)
        except AssertionError as error:
            wrong[name] = str(error)
    return wrong


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_elementwise_ops_agree_at_the_extremes_of_each_dtype(dtype, tmp_path):
    def call(op):
        if op.name == "power" and dtype.kind == "i":  # NumPy refuses a negative exponent.
            return lambda x, y: op(x, BUILT_IN["maximum"](y, 0))
        return lambda *pair: op(*pair[: op.kernel.nin])

    def takes(op):
        operands = dtype.char * op.kernel.nin
        is_integral = (
            op.name == "reciprocal" and dtype.kind != "f"
        )  # The front ends give it floats.
        return not is_integral and any(x.startswith(f"{operands}->") for x in op.kernel.types)

    calls = {name: call(BUILT_IN[name]) for name in UFUNCS if takes(BUILT_IN[name])}
    if dtype.kind == "f":
        others = "erf", "gamma", "gammaln", "softplus", "sigmoid"
        calls |= {name: lambda x, _y, name=name: BUILT_IN[name](x) for name in others}
    calls["where"] = lambda x, y: BUILT_IN["where"](x < y, x, y)
    pairs = [x.ravel() for x in numpy.meshgrid(extremes(dtype), extremes(dtype))]
    assert together(calls, pairs, tmp_path / "ops.onnx") == {}


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_reductions_and_sorting_agree_at_the_extremes_of_each_dtype(dtype, tmp_path):
    def call(name, **attrs):
        return lambda x: BUILT_IN[name](x, **attrs)

    values = extremes(dtype)
    values = (
        values[~(numpy.isfinite(values) & (abs(values) > 100))] if dtype.kind == "f" else values
    )
    rows = numpy.random.default_rng(0).choice(values, (60, 5))
    along = ["argmax", "argmin", "argsort", "in_order", "cumsum", "cumprod"]
    along += ["softmax", "log_softmax"] * (dtype.kind == "f")
    calls = {name: call(name, axis=1) for name in along}
    calls |= {name: call(name, axes=(1,), keepdims=False) for name in ("sum", "prod", "max", "min")}
    calls["long argsort"] = call("argsort", axis=0)
    for part in range(3):
        calls[f"distinct {part}"] = lambda x, part=part: BUILT_IN["distinct"](
            BUILT_IN["reshape"](x, shape=(300,)), equal_nan=True
        )[part]
    assert together(calls, [rows], tmp_path / "ops.onnx") == {}
