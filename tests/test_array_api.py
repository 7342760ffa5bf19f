"""The array API namespace beside `array-api-strict`, the standard's reference implementation."""

import inspect
import itertools
import math
import operator

import array_api_strict as strict
import numpy
import pytest
from support import Traced, assert_close, assert_graph_matches_eager, draw, slope, variable

import opgraft as mx
from opgraft import array_api, autograd, gluon, np

DTYPES = list(strict.__array_namespace_info__().dtypes())
NOT_THE_STANDARDS = ("Device", "ArrayAPIStrictFlags", "__version__")
EDGES = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -3.0, 2.5, 1e30, math.inf, -math.inf, math.nan]


def standard_names():
    names = [x for x in strict.__all__ if x not in NOT_THE_STANDARDS and "strict_flags" not in x]
    names += [f"linalg.{x}" for x in sorted({*strict.linalg.__all__, "eig", "eigvals"})]
    return names + [f"fft.{x}" for x in strict.fft.__all__]


def at(xp, path):
    return operator.attrgetter(path)(xp)


def sample(dtype, *shape, seed=0):
    """Small values of any dtype, with repeats among the integers."""
    values = 3 * draw(*shape, seed=seed, dtype="float64")
    kind = numpy.dtype(dtype).kind
    if kind == "c":
        values = values + 2j * draw(*shape, seed=seed + 50, dtype="float64")
    return numpy.asarray({"b": values > 0, "u": abs(values)}.get(kind, values)).astype(dtype)


def edges(dtype):
    kind = numpy.dtype(dtype).kind
    if kind in "iu":
        limits = numpy.iinfo(dtype)
        return numpy.array([0, 1, 2, 7, limits.max, limits.min, limits.min // 64], dtype)
    if kind == "c":
        parts = [0.0, -0.0, 0.5, -2.0, math.inf, -math.inf, math.nan]
        return numpy.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    return numpy.array(EDGES if kind == "f" else [False, True], dtype)


def assert_same(actual, expected):
    """Arrays in values, signs of zeros, dtypes and shapes; tuples in their fields."""
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple)
        assert getattr(actual, "_fields", ()) == getattr(expected, "_fields", ())
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    elif hasattr(expected, "__array_namespace__"):
        assert type(actual) is np.ndarray
        ours, theirs = actual.asnumpy(), numpy.from_dlpack(expected)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if theirs.dtype.kind in "fc":
            margin = 100 * numpy.finfo(theirs.dtype).eps
            numpy.testing.assert_allclose(ours, theirs, rtol=margin, atol=margin)
        else:
            numpy.testing.assert_array_equal(ours, theirs)
    else:
        assert (type(actual), actual) == (type(expected), expected)


def compare(call, *operands, zeros_have_signs=False):
    """Run `call(xp, *arrays)` in both namespaces, and say whether the standard defines it."""

    def run(xp):
        arrays = [xp.asarray(x, copy=True) if type(x) is numpy.ndarray else x for x in operands]
        return call(xp, *arrays)

    try:
        with numpy.errstate(all="ignore"):
            expected = run(strict)
    except (TypeError, OverflowError):
        return False
    actual = run(array_api)
    assert_same(actual, expected)
    if zeros_have_signs and actual.dtype.kind == "f":
        ours, theirs = actual.asnumpy(), numpy.from_dlpack(expected)
        assert (numpy.signbit(ours) == numpy.signbit(theirs))[theirs == 0].all()
    return True


# Names and signatures.


def test_every_name_is_there_with_the_standards_signature():
    def form(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters]

    for path in standard_names():
        owner, _, name = path.rpartition(".")
        assert name in (at(array_api, owner) if owner else array_api).__all__
        if inspect.isfunction(at(strict, path)):
            for ours, theirs in zip(form(at(array_api, path)), form(at(strict, path)), strict=True):
                # The reference has a marker for None, and no default axis for `expand_dims`.
                is_marker = type(theirs[2]).__name__ == "Undef" or path == "expand_dims"
                assert ours[:2] == theirs[:2] and (is_marker or ours[2] == theirs[2]), path


def test_constants_and_versions():
    assert array_api.__array_api_version__ == strict.__array_api_version__
    assert (array_api.e, array_api.pi, array_api.inf) == (math.e, math.pi, math.inf)
    assert math.isnan(array_api.nan) and array_api.newaxis is None
    for version in None, "2021.12", strict.__array_api_version__:
        assert np.ones(1).__array_namespace__(api_version=version) is array_api
    with pytest.raises(ValueError, match=r"api_version must be one of 2021\.12"):
        np.ones(1).__array_namespace__(api_version="1999.12")


@pytest.mark.parametrize("xp, floats", [(array_api, "float64"), (np, "float32")])
def test_inspection(xp, floats):
    ours, theirs = xp.__array_namespace_info__(), strict.__array_namespace_info__()
    assert ours.capabilities() == theirs.capabilities()
    assert ours.default_device() == mx.cpu() and ours.devices()[0] == mx.cpu()
    defaults = ours.default_dtypes(device=mx.cpu())
    assert defaults.keys() == theirs.default_dtypes().keys()
    assert defaults["real floating"] == floats == xp.asarray([0.5]).dtype == xp.zeros(1).dtype
    assert defaults["complex floating"] == xp.asarray([1j]).dtype
    assert defaults["indexing"] == xp.argmax(xp.ones(2)).dtype
    for kind in None, "bool", "integral", "numeric", ("unsigned integer", "real floating"):
        assert ours.dtypes(kind=kind).keys() == theirs.dtypes(kind=kind).keys()
    with pytest.raises(ValueError, match="kind"):
        ours.dtypes(kind="text")


def test_inspection_lists_the_gpus(machine):
    assert array_api.__array_namespace_info__().devices() == (mx.cpu(), mx.gpu(0), mx.gpu(1))


def test_mx_np_takes_the_standards_names_and_keywords():
    for path in standard_names():
        ours, theirs = at(np, path), at(strict, path)
        if inspect.isfunction(theirs):
            wanted = inspect.signature(theirs).parameters.values()
            keywords = {p.name for p in wanted if p.kind is p.KEYWORD_ONLY}
            assert keywords <= inspect.signature(ours).parameters.keys(), path
    assert np.astype(np.ones(1), "int8", device=mx.cpu(1)).device == mx.cpu(1)
    assert np.fft.rfftfreq(5, dtype="float64").tolist() == [0, 0.2, 0.4]


def test_other_names_and_calls_are_those_of_mx_np_with_doubles():
    assert array_api.median(array_api.arange(4)).dtype == "float64"
    assert array_api.linalg.norm(array_api.arange(4)).dtype == "float64"
    assert array_api.where(array_api.arange(3) > 0)[0].tolist() == [1, 2]
    assert array_api.zeros(2, None, "C").dtype == "float64"
    assert np.array([1, 2]).dtype == np.arange(3).dtype == "float32"
    assert not hasattr(array_api, "nothing") and not hasattr(array_api.special, "nothing")


# Dtypes.


def test_questions_about_dtypes():
    kinds = "bool", "signed integer", "integral", "complex floating", ("bool", "numeric")
    for name, other in itertools.product(DTYPES, DTYPES):
        assert array_api.can_cast(at(array_api, name), at(array_api, other)) is strict.can_cast(
            at(strict, name), at(strict, other)
        )
    for name in DTYPES:
        x = sample(name, 2)
        assert {at(array_api, name): True}[array_api.asarray(x).dtype]
        for kind in kinds:
            assert compare(lambda xp, x, kind=kind: xp.isdtype(x.dtype, kind), x)
        for field in "bits", "eps", "max", "min", "smallest_normal":
            if x.dtype.kind in "fc":
                assert compare(lambda xp, x, field=field: at(xp.finfo(x), field), x)
        if x.dtype.kind in "iu":
            assert compare(lambda xp, x: (xp.iinfo(x).min, xp.iinfo(x.dtype).max), x)
    assert array_api.finfo(array_api.complex64).dtype == array_api.float32


@pytest.mark.parametrize("has_doubles", [False, True])
def test_promotion(has_doubles):
    others = [*(sample(name, 2) for name in DTYPES), True, 2, 0.5, 2j]
    with mx.np_default_dtype(has_doubles):
        for name, y in itertools.product(DTYPES, others):
            x = sample(name, 2)
            compare(lambda xp, x, y: xp.ones(1, dtype=xp.result_type(x, y)), x, y)
            compare(lambda xp, x, y: (x * y, y - x, xp.where(x == x, x, y)), x, y)
            if numpy.ndim(y):
                compare(lambda xp, x, y: xp.concat([x, y]), x, y)


def test_integers_become_doubles():
    large = array_api.asarray([2**24 + 1])
    results = (
        array_api.mean(large),
        array_api.divide(large, 1),
        array_api.multiply(large, 1.0),
        array_api.where(large > 0, large, 0.5),
        array_api.linalg.vector_norm(large),
    )
    assert [x.item() for x in results] == [2**24 + 1] * 5
    assert array_api.where(large > 0, 0.1, 0).item() == 0.1
    assert array_api.result_type(large, 1.0) == "float64"


# Elementwise functions and operators, at their special cases.


def takes(path, *names):
    function = at(strict, path)
    return inspect.isfunction(function) and (*inspect.signature(function).parameters,) == names


def is_elementwise(path):
    return at(strict, path).__module__.endswith("elementwise_functions")


UNARY = [path for path in standard_names() if takes(path, "x") and is_elementwise(path)]
BINARY = [path for path in standard_names() if takes(path, "x1", "x2") and is_elementwise(path)]
OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le gt ge eq ne"


def pairs(name, dtype):
    x = edges(dtype)
    is_count = "shift" in name or (name == "pow" and x.dtype.kind == "i")
    return x[:, None], x[(x.real >= 0) & (x.imag >= 0)] if is_count else x


@pytest.mark.parametrize("name", UNARY)
def test_unary_function(name):
    def call(xp, x):
        return at(xp, name)(x)

    assert sum(compare(call, edges(dtype), zeros_have_signs=True) for dtype in DTYPES)


@pytest.mark.parametrize("name", BINARY)
def test_binary_function(name):
    def call(xp, x, y):
        return at(xp, name)(x, y)

    has_signs = name not in ("maximum", "minimum")  # The standard leaves open which zero wins.
    assert sum(compare(call, *pairs(name, dtype), zeros_have_signs=has_signs) for dtype in DTYPES)
    for dtype, number in itertools.product(DTYPES, (True, 3, 0.5, 2j)):
        x = pairs(name, dtype)[1]
        compare(call, x, number)
        compare(call, number, x)


@pytest.mark.parametrize("name", OPERATORS.split())
def test_operator(name):
    plain, in_place = at(operator, name), getattr(operator, f"i{name.rstrip('_')}", None)

    def written(xp, x, y):
        target = xp.asarray(xp.broadcast_arrays(x, y)[0], copy=True)
        assert in_place(target, y) is target
        return target

    count = 0
    for dtype in DTYPES:
        x, y = pairs(name, dtype)
        count += compare(lambda xp, x, y: plain(x, y), x, y, zeros_have_signs=True)
        for number in True, 3, 1.5:
            compare(lambda xp, y, number=number: (plain(y, number), plain(number, y)), y)
        if in_place:
            compare(written, x, y)
    assert count


# Every other function. `x` and `y` are stacks of square matrices.

# fmt: off
CALLS = {
    "all": lambda xp, x, y: (xp.all(x), xp.all(x, axis=(0, -1), keepdims=True), xp.all(x[:0, ...])),
    "any": lambda xp, x, y: (xp.any(x), xp.any(x, axis=1), xp.any(x[:0, ...])),
    "argmax": lambda xp, x, y: (xp.argmax(x), xp.argmax(x, axis=-2, keepdims=True)),
    "argmin": lambda xp, x, y: (xp.argmin(x, keepdims=True), xp.argmin(x, axis=0)),
    "argsort": lambda xp, x, y: (xp.argsort(x), xp.argsort(x, axis=1, descending=True)),
    "astype": lambda xp, x, y: (
        xp.astype(x, xp.bool), xp.astype(x, xp.complex128, device=x.device)),
    "broadcast_arrays": lambda xp, x, y: xp.broadcast_arrays(x[0, ...], y[:, :1, :]),
    "broadcast_shapes": lambda xp, x, y: (xp.broadcast_shapes(x.shape, (4, 1, 1, 3)), x),
    "broadcast_to": lambda xp, x, y: xp.broadcast_to(x[:, :1, :], (2, 2, 4, 3)),
    "clip": lambda xp, x, y: (xp.clip(x), xp.clip(x, 1, 2), xp.clip(x, max=y), xp.clip(x, min=y)),
    "concat": lambda xp, x, y: (xp.concat([x, y], axis=-1), xp.concat((x, y[0, ...]), axis=None)),
    "count_nonzero": lambda xp, x, y: (xp.count_nonzero(x), xp.count_nonzero(x, axis=(0, 1))),
    "cumulative_prod": lambda xp, x, y: xp.cumulative_prod(x, axis=1, include_initial=True),
    "cumulative_sum": lambda xp, x, y: (
        xp.cumulative_sum(x[0, 0, :]), xp.cumulative_sum(x, axis=-1, dtype=x.dtype)),
    "diff": lambda xp, x, y: (xp.diff(x), xp.diff(x, axis=1, n=2, prepend=y, append=x)),
    "empty_like": lambda xp, x, y: (xp.zeros_like(xp.empty_like(x)), x),
    "expand_dims": lambda xp, x, y: (xp.expand_dims(x, -1), xp.expand_dims(x, axis=(0, -2))),
    "flip": lambda xp, x, y: (xp.flip(x), xp.flip(x, axis=(0, -1))),
    "full_like": lambda xp, x, y: (xp.full_like(x, 2), xp.full_like(x, 0.1, dtype=xp.float64), x),
    "isin": lambda xp, x, y: (xp.isin(x, y[0, 0, :]), xp.isin(x, 1), xp.isin(1, x)),
    "matmul": lambda xp, x, y: (xp.matmul(x, y), x[0, 0, :] @ y, xp.linalg.matmul(x, y[0, 0, :])),
    "matrix_transpose": lambda xp, x, y: (xp.matrix_transpose(x), x.mT, x[0, ...].T),
    "max": lambda xp, x, y: (xp.max(x), xp.max(x, axis=(0, 2), keepdims=True)),
    "mean": lambda xp, x, y: (xp.mean(x), xp.mean(x, axis=1), xp.mean(x, axis=())),
    "meshgrid": lambda xp, x, y: (
        xp.meshgrid(x[0, 0, :], y[:, 0, 0]) + xp.meshgrid(x[0, 0, :], y[:, 0, 0], indexing="ij")),
    "min": lambda xp, x, y: (xp.min(x), xp.min(x, axis=-1)),
    "moveaxis": lambda xp, x, y: (xp.moveaxis(x, 0, -1), xp.moveaxis(x, (0, 1), (2, 0))),
    "nonzero": lambda xp, x, y: xp.nonzero(x),
    "ones_like": lambda xp, x, y: (xp.ones_like(x), xp.ones_like(x, dtype=xp.int8), x),
    "permute_dims": lambda xp, x, y: xp.permute_dims(x, (2, 0, 1)),
    "prod": lambda xp, x, y: (xp.prod(x, axis=0), xp.prod(x[:0, ...], dtype=x.dtype)),
    "repeat": lambda xp, x, y: (xp.repeat(x, 2), xp.repeat(x, xp.asarray([0, 2, 1]), axis=1)),
    "reshape": lambda xp, x, y: (xp.reshape(x, (-1, 2)), xp.reshape(x.mT, (18,), copy=True)),
    "roll": lambda xp, x, y: (xp.roll(x, 4), xp.roll(x, (1, -1), axis=(0, 2))),
    "searchsorted": lambda xp, x, y: (
        xp.searchsorted(xp.sort(x[0, 0, :]), y), xp.searchsorted(xp.sort(x[0, 0, :]), 1),
        xp.searchsorted(x[0, 0, :], x, side="right", sorter=xp.argsort(x[0, 0, :]))),
    "sort": lambda xp, x, y: (xp.sort(x), xp.sort(x, axis=0, descending=True, stable=False)),
    "squeeze": lambda xp, x, y: (xp.squeeze(x[:1, ...], 0), xp.squeeze(x[:1, :, :1], axis=(0, -1))),
    "stack": lambda xp, x, y: (xp.stack([x, y]), xp.stack((x, y), axis=-1)),
    "std": lambda xp, x, y: (xp.std(x), xp.std(x, axis=1, correction=1.5, keepdims=True)),
    "sum": lambda xp, x, y: (xp.sum(x), xp.sum(x, axis=(0, 1), dtype=x.dtype), xp.sum(x, axis=())),
    "take": lambda xp, x, y: (
        xp.take(x, xp.asarray([2, -3, 2]), axis=1), xp.take(x[0, 0, :], xp.asarray([1]))),
    "take_along_axis": lambda xp, x, y: xp.take_along_axis(x, xp.asarray([[[2, -1]]])),
    "tensordot": lambda xp, x, y: (
        xp.tensordot(x, y[0, ...]), xp.linalg.tensordot(x, y, axes=((0, -1), (0, 1)))),
    "tile": lambda xp, x, y: (xp.tile(x, (2,)), xp.tile(x, (2, 1, 0, 1))),
    "tril": lambda xp, x, y: (xp.tril(x), xp.tril(x, k=-1)),
    "triu": lambda xp, x, y: (xp.triu(x), xp.triu(x, k=1)),
    "unique_all": lambda xp, x, y: xp.unique_all(x),
    "unique_counts": lambda xp, x, y: xp.unique_counts(x),
    "unique_inverse": lambda xp, x, y: xp.unique_inverse(x),
    "unique_values": lambda xp, x, y: xp.sort(xp.unique_values(x)),
    "unstack": lambda xp, x, y: xp.unstack(x, axis=-1),
    "var": lambda xp, x, y: (xp.var(x), xp.var(x, axis=(0, 1), correction=1)),
    "vecdot": lambda xp, x, y: (xp.vecdot(x, y[0, ...]), xp.linalg.vecdot(x, y, axis=-3)),
    "where": lambda xp, x, y: (xp.where(x == x.mT, x, y), xp.where(x == x.mT, 1, y)),
    "zeros_like": lambda xp, x, y: (xp.zeros_like(x), xp.zeros_like(x, device=x.device), x),
    "__getitem__": lambda xp, x, y: (
        x[1, None, ::-2, ...], x[x == x.mT], x[0, 1, 2], x[xp.asarray(1), 0, 1],
        x[xp.asarray([[1], [0]]), 2, xp.asarray([0, -1])], x[0, 0, 0][xp.asarray(True)]),
    "fft.fft": lambda xp, x, y: (xp.fft.fft(x), xp.fft.fft(x, n=4, axis=0, norm="ortho")),
    "fft.fftn": lambda xp, x, y: (xp.fft.fftn(x), xp.fft.fftn(x, s=(2, -1), axes=(2, 1))),
    "fft.fftshift": lambda xp, x, y: (xp.fft.fftshift(x), xp.fft.fftshift(x, axes=1)),
    "fft.hfft": lambda xp, x, y: (xp.fft.hfft(x), xp.fft.hfft(x, n=5, norm="forward")),
    "fft.ifft": lambda xp, x, y: (xp.fft.ifft(x), xp.fft.ifft(x, n=2, norm="forward")),
    "fft.ifftn": lambda xp, x, y: (xp.fft.ifftn(x), xp.fft.ifftn(x, axes=(0,), norm="ortho")),
    "fft.ifftshift": lambda xp, x, y: (xp.fft.ifftshift(x), xp.fft.ifftshift(x, axes=(0, 2))),
    "fft.ihfft": lambda xp, x, y: (xp.fft.ihfft(x), xp.fft.ihfft(x, n=4, axis=1)),
    "fft.irfft": lambda xp, x, y: (xp.fft.irfft(x), xp.fft.irfft(x, n=5, axis=1)),
    "fft.irfftn": lambda xp, x, y: (xp.fft.irfftn(x), xp.fft.irfftn(x, s=(3, 5), axes=(0, 1))),
    "fft.rfft": lambda xp, x, y: (xp.fft.rfft(x), xp.fft.rfft(x, n=6, norm="ortho")),
    "fft.rfftn": lambda xp, x, y: (xp.fft.rfftn(x), xp.fft.rfftn(x, s=(4,), axes=(1,))),
    "linalg.cholesky": lambda xp, x, y: (
        xp.linalg.cholesky(definite(xp, x)), xp.linalg.cholesky(definite(xp, x), upper=True)),
    "linalg.cross": lambda xp, x, y: (xp.linalg.cross(x, y), xp.linalg.cross(x, y, axis=-2)),
    "linalg.det": lambda xp, x, y: xp.linalg.det(x),
    "linalg.diagonal": lambda xp, x, y: (xp.linalg.diagonal(x), xp.linalg.diagonal(x, offset=-1)),
    "linalg.eig": lambda xp, x, y: xp.linalg.eig(xp.triu(x)),
    "linalg.eigh": lambda xp, x, y: xp.linalg.eigh(definite(xp, x)),
    "linalg.eigvals": lambda xp, x, y: (xp.linalg.eigvals(x), xp.linalg.eigvals(xp.triu(x))),
    "linalg.eigvalsh": lambda xp, x, y: xp.linalg.eigvalsh(definite(xp, x)),
    "linalg.inv": lambda xp, x, y: xp.linalg.inv(definite(xp, x)),
    "linalg.matrix_norm": lambda xp, x, y: (
        xp.linalg.matrix_norm(x, keepdims=True),
        *(xp.linalg.matrix_norm(x, ord=p) for p in ("nuc", 1, -1, 2, -2, xp.inf, -xp.inf))),
    "linalg.matrix_power": lambda xp, x, y: tuple(
        xp.linalg.matrix_power(definite(xp, x), n) for n in (0, 3, -1)),
    "linalg.matrix_rank": lambda xp, x, y: (
        xp.linalg.matrix_rank(x), xp.linalg.matrix_rank(x, rtol=0.5),
        xp.linalg.matrix_rank(x, rtol=xp.asarray([0.01, 0.9]))),
    "linalg.matrix_transpose": lambda xp, x, y: xp.linalg.matrix_transpose(x),
    "linalg.outer": lambda xp, x, y: xp.linalg.outer(x[0, 0, :], y[:, 0, 0]),
    "linalg.pinv": lambda xp, x, y: (xp.linalg.pinv(x[:, :2, :]), xp.linalg.pinv(x, rtol=0.5)),
    "linalg.qr": lambda xp, x, y: xp.linalg.qr(x[..., :2]) + xp.linalg.qr(x, mode="complete"),
    "linalg.slogdet": lambda xp, x, y: xp.linalg.slogdet(x),
    "linalg.solve": lambda xp, x, y: (
        xp.linalg.solve(definite(xp, x), y), xp.linalg.solve(definite(xp, x), y[0, 0, :]),
        xp.linalg.solve(definite(xp, x)[:, :2, :2], y[0, :2, :2])),
    "linalg.svd": lambda xp, x, y: xp.linalg.svd(x[..., :2], full_matrices=False),
    "linalg.svdvals": lambda xp, x, y: xp.linalg.svdvals(x[:, :2, :]),
    "linalg.trace": lambda xp, x, y: (
        xp.linalg.trace(x), xp.linalg.trace(x, offset=1, dtype=x.dtype)),
    "linalg.vector_norm": lambda xp, x, y: (
        xp.linalg.vector_norm(x, keepdims=True),
        *(xp.linalg.vector_norm(x, axis=(0, 2), ord=p) for p in (0, 1, -1, 2.5, xp.inf))),
}
MADE = {
    "arange": lambda xp: (
        xp.arange(3), xp.arange(0.1, 1, 0.3), xp.arange(5, step=2), xp.arange(3, -1, -2),
        xp.arange(2**53, 2**53 + 2), xp.arange(2, dtype=xp.uint8), xp.arange(0), xp.arange(2.0)),
    "asarray": lambda xp: (
        *map(xp.asarray, (True, 3, 0.1, 1j, [], [[True], [False]], [1, 0.1], (2**62 + 1,))),
        *map(xp.asarray, (numpy.float32(1), numpy.arange(3.0)[::-1], memoryview(b"ab"), range(2))),
        xp.asarray([1, 0], dtype=xp.bool), xp.asarray(2**64 - 1, dtype=xp.uint64)),
    "empty": lambda xp: (xp.zeros_like(xp.empty((2, 0))), xp.ones_like(xp.empty(2, dtype=xp.int8))),
    "eye": lambda xp: (xp.eye(2), xp.eye(2, 3, k=1, dtype=xp.bool), xp.eye(0)),
    "from_dlpack": lambda xp: (
        xp.from_dlpack(numpy.arange(3)), xp.from_dlpack(numpy.eye(2, 3).T, copy=True),
        xp.from_dlpack(xp.ones(2), copy=False)),
    "full": lambda xp: (
        *(xp.full((2,), value) for value in (True, 2**62 + 1, 0.1, 1j)),
        xp.full((), 1, dtype=xp.float32)),
    "linspace": lambda xp: (
        xp.linspace(0, 1, 4), xp.linspace(0, 1j, 3, endpoint=False), xp.linspace(1, 2, 0),
        xp.linspace(0, 0.1, num=1, dtype=xp.float32)),
    "ones": lambda xp: (xp.ones(()), xp.ones(2, dtype=xp.complex64)),
    "zeros": lambda xp: (xp.zeros((2, 1)), xp.zeros(shape=0, dtype=xp.uint16)),
    "fft.fftfreq": lambda xp: (xp.fft.fftfreq(5, d=0.1), xp.fft.fftfreq(4, dtype=xp.float32)),
    "fft.rfftfreq": lambda xp: (xp.fft.rfftfreq(5), xp.fft.rfftfreq(4, d=3, dtype=xp.float32)),
}
# fmt: on


def definite(xp, x):
    return x @ xp.conj(x).mT / 9 + xp.eye(3, dtype=x.dtype)


def test_every_function_is_compared():
    functions = {path for path in standard_names() if inspect.isfunction(at(strict, path))}
    elsewhere = "__array_namespace_info__ can_cast finfo iinfo isdtype result_type"
    twins = "linalg.matmul linalg.tensordot linalg.vecdot"
    assert functions - {*CALLS, *MADE, *UNARY, *BINARY} == {*elsewhere.split(), *twins.split()}


@pytest.mark.parametrize("name", CALLS)
def test_function_in_every_dtype(name):
    operands = ([sample(dtype, 2, 3, 3, seed=seed) for seed in (1, 2)] for dtype in DTYPES)
    assert sum(compare(CALLS[name], *pair) for pair in operands)


@pytest.mark.parametrize("dialect", ["1.9", "2.0"])
@pytest.mark.parametrize("name", MADE)
def test_creation(name, dialect):
    before = mx.get_dialect()
    mx.set_dialect(dialect)
    try:
        assert compare(MADE[name])
    finally:
        mx.set_dialect(before)


def flat(result, xp=array_api):
    """All the arrays of a result as one real vector."""
    arrays = [x for x in (result if isinstance(result, tuple) else [result]) if hasattr(x, "dtype")]
    joined = xp.concat([xp.astype(x, xp.complex128) for x in arrays], axis=None)
    return xp.real(joined) + 2 * xp.imag(joined)


@pytest.mark.usefixtures("interpreted_by_default")
@pytest.mark.parametrize("name", CALLS)
def test_function_differentiates_and_hybridizes(name):
    def function(x, y):
        return array_api.concat([flat(CALLS[name](array_api, x, y)), x], axis=None)

    x, y, direction = (sample("float64", 2, 3, 3, seed=seed) for seed in (1, 2, 3))
    assert_graph_matches_eager(function, (x, y), (y, x), tolerance=1e-10)
    leaf = variable(x)
    with autograd.record():
        total = array_api.sum(array_api.sin(function(leaf, np.array(y, y.dtype))))
    total.backward()

    def along(step):
        moved = function(*map(array_api.asarray, (x + step * direction, y)))
        return numpy.sin(moved.asnumpy()).sum()

    assert_close(numpy.vdot(leaf.grad.asnumpy(), direction), slope(along, 0.0), 1e-6)


# Special cases that the tables lack.


def test_nans_and_empty_arrays():
    x = numpy.array([math.nan, 1.0, -0.0, math.nan, 0.0, 1.0])
    assert compare(lambda xp, x: (xp.unique_all(x), xp.unique_counts(x), xp.unique_inverse(x)), x)
    assert compare(lambda xp, x: (xp.max(x), xp.min(x), xp.std(x), xp.clip(x, 0, 1)), x)
    assert compare(lambda xp, x: (xp.clip(x, xp.nan), xp.sum(x[:0]), xp.unique_all(x[:0])), x)
    assert compare(lambda xp, x: (xp.unique_all(x[1]), xp.cumulative_sum(x[:0])), x)
    assert array_api.unique_values(array_api.asarray(x)).size == 4
    empty = array_api.zeros(0)
    assert array_api.isin(array_api.arange(2), empty, invert=True).tolist() == [True, True]
    assert math.isnan(array_api.mean(empty)) and math.isnan(array_api.var(empty))


def test_a_result_without_axes_is_an_array_like_any_other():
    def masked(xp, x):
        total = xp.sum(x)
        total[total > 0] = xp.round(total[total > 0])
        total[total < 0] = 7.0
        return total * xp.asarray(total, copy=False)

    x = numpy.array([0.5, 2.25])
    assert compare(masked, x) and compare(masked, -x)
    assert_graph_matches_eager(lambda x: masked(array_api, x), [x], [-x])


def test_svd_is_full_by_default():
    shapes = [x.shape for x in array_api.linalg.svd(array_api.ones((2, 3)))]
    assert shapes == [(2, 2), (2,), (3, 3)]


def test_copies_are_made_only_as_asked():
    x, host = array_api.arange(3.0), numpy.zeros(3)
    assert array_api.asarray(x) is x and array_api.asarray(x, copy=False) is x
    assert array_api.astype(x, x.dtype, copy=False) is x
    for copy in (
        array_api.asarray(x, copy=True),
        array_api.astype(x, x.dtype),
        array_api.from_dlpack(x, copy=True),
        array_api.reshape(x, (3,), copy=True),
        array_api.asarray(host),
    ):
        copy[...] = 9
    assert x.tolist() == [0, 1, 2] and not host.any()
    array_api.asarray(host, copy=False)[0] = 1
    array_api.reshape(x, (1, 3), copy=False)[0, 0] = 5
    assert host[0] == 1 and x[0] == 5


@pytest.mark.parametrize(
    "call, error",
    [
        (lambda xp: xp.asarray([1], copy=False), ValueError),
        (lambda xp: xp.asarray(xp.ones(1), dtype=xp.float32, copy=False), ValueError),
        (lambda xp: xp.asarray(["a"]), TypeError),
        (lambda xp: xp.reshape(xp.ones((2, 3)).T, (6,), copy=False), ValueError),
        (lambda xp: xp.astype(xp.asarray(1j), xp.float64), TypeError),
        (lambda xp: xp.nonzero(xp.asarray(1)), ValueError),
        (lambda xp: xp.squeeze(xp.ones(2), 0), ValueError),
        (lambda xp: xp.expand_dims(xp.ones(2), 2), IndexError),
        (lambda xp: xp.cumulative_sum(xp.ones((2, 2))), ValueError),
        (lambda xp: xp.vecdot(xp.ones(2), xp.ones(1)), ValueError),
        (lambda xp: xp.linalg.outer(xp.ones((2, 2)), xp.ones(2)), ValueError),
        (lambda xp: xp.ones(2).mT, ValueError),
        (lambda xp: xp.ones(2).to_device(mx.cpu(), stream=1), ValueError),
        (lambda xp: float(xp.asarray(1j)), TypeError),
        (lambda xp: int(xp.asarray(1j)), TypeError),
        (lambda xp: int(xp.asarray(xp.inf)), OverflowError),
        (lambda xp: operator.index(xp.asarray(1.0)), TypeError),
    ],
)
def test_what_the_standard_refuses(call, error):
    with pytest.raises(error):
        call(array_api)


def test_dlpack_options():
    x = array_api.arange(3.0)
    numpy.from_dlpack(x, copy=True)[0] = 7
    numpy.from_dlpack(x, device="cpu", copy=False)[1] = 8
    assert x.tolist() == [0, 8, 2] and x.__dlpack_device__() == (1, 0)
    assert "versioned" in repr(x.__dlpack__(stream=None, max_version=(1, 0), dl_device=(1, 0)))
    assert_same(x, strict.from_dlpack(x))
    with pytest.raises(BufferError):
        x.__dlpack__(dl_device=(2, 0))


def test_lists_of_arrays_keep_precision_and_gradient():
    x = variable(numpy.array([0.5, 2.0]))
    with autograd.record():
        y = array_api.asarray([[x[0], 0.1], [0.2, 0.3]]) + array_api.from_dlpack(x)
    y.backward()
    assert y.tolist() == [[1.0, 0.1 + 2], [0.2 + 0.5, 0.3 + 2]] and x.grad.tolist() == [3, 2]


def test_devices_are_kept(gpu):
    x = array_api.arange(3.0, device=gpu)
    made = (
        array_api.asarray(x, copy=True),
        array_api.asarray([1], device=gpu),
        array_api.astype(array_api.ones(1), array_api.int8, device=gpu),
        array_api.linspace(0, 1, 2, device=gpu),
        array_api.fft.fftfreq(2, device=gpu),
        array_api.zeros_like(x),
        array_api.where(x > 0, 1.0, 2.0),
    )
    assert [each.device for each in made] == [gpu] * len(made)
    assert array_api.asarray(x, device=mx.cpu()).device == mx.cpu()


def test_lengths_stay_open_in_a_graph():
    def ramp(x):
        return array_api.arange(x.shape[0]) + array_api.zeros(x.shape)

    block = Traced(ramp, strict=True)
    for length in 2, 3, 4, 5:
        assert_same(block(np.ones(length)), strict.arange(float(length)))
    assert len(block.runs) < 4


def test_an_exported_model_keeps_the_namespaces_dtypes(tmp_path):
    def function(x):
        return array_api.divide(array_api.arange(3), 3) + array_api.ones(3) * x

    block, x = Traced(function), np.ones(3)
    expected = block(x)
    graph, weights = block.export(str(tmp_path / "model"))
    with mx.util.np_array(), mx.util.np_shape():
        loaded = gluon.SymbolBlock.imports(graph, ["data"], weights)
    assert loaded(x).dtype == "float64" and loaded(x).tolist() == expected.tolist()
