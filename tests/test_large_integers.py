"""Timestamps and identifiers, whose last digits float32 and even float64 would lose."""

import itertools
import operator

import numpy
import pytest
from support import Traced

from opgraft import nd, np

SECONDS = 1_700_000_000 + numpy.array([0, 7, 100, 101, 250])
WEIGHTS = numpy.array([1, -1, 2, -2, 0.5], "float32")
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
STATISTICS = {
    "mean": lambda np, x: np.mean(x * np.array([1, -1, 1, -1, 0], dtype=x.dtype)),
    "std": lambda np, x: np.std(x),
    "masked std": lambda np, x: np.std(x, ddof=1, where=x % 2 == 0),
    "var": lambda np, x: np.var(x, keepdims=True),
    "var about a mean": lambda np, x: np.var(x, mean=1_700_000_050.5),
    "nanstd": lambda np, x: np.nanstd(x),
    "average": lambda np, x: np.average(x * (x < x[4]), weights=np.array(WEIGHTS)),
    "ptp": lambda np, x: np.ptp(x),
    "diff": lambda np, x: np.diff(x, prepend=0.5),
    "cov": lambda np, x: np.cov(x, np.array(WEIGHTS)),
    "isclose": lambda np, x: np.isclose(x, 1_700_000_100.0, rtol=0),
    "searchsorted": lambda np, x: np.searchsorted(x, [1_700_000_100.5]),
    "digitize": lambda np, x: np.digitize(x, [1_700_000_003.5, 1_700_000_100.5]),
    "list of floats": lambda np, x: x > [1_700_000_100.5],
    "clip": lambda np, x: np.clip(x, -(2**70), 1_700_000_099) - x,
}


def assert_always(function, inputs, expected):
    block, arrays = Traced(function), [np.array(x) for x in inputs]
    for runner in function, block, block:
        assert runner(*arrays).tolist() == expected


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("name", STATISTICS)
def test_statistics_are_numpys_rounded_once(name, dtype, tier):
    seconds = SECONDS.astype(dtype)
    expected = numpy.asarray(STATISTICS[name](numpy, seconds))
    expected = expected.astype("float32") if expected.dtype.kind == "f" else expected
    assert_always(lambda x: STATISTICS[name](np, x), [seconds], expected.tolist())


def extremes(dtype):
    if numpy.dtype(dtype).kind == "f":
        return numpy.array([-1, 0.5, 2048, 2**15, numpy.inf], dtype)
    limits = numpy.iinfo(dtype)
    near = (-1, 0, 2049, 2**24 + 1, 2**53, 2**53 + 1, 2**63 - 1, 2**63, limits.min, limits.max)
    return numpy.array([n for n in near if limits.min <= n <= limits.max], dtype)


def all_comparisons(x, y):
    return np.stack([compare(*pair) for compare in COMPARISONS for pair in ((x, y), (y, x))])


def by_python(xs, ys):
    return [
        [[compare(*(x, y)[::order]) for y in ys] for x in xs]
        for compare in COMPARISONS
        for order in (1, -1)
    ]


@pytest.mark.parametrize(
    "dtypes",
    [
        *itertools.product(["uint64", "uint32"], ["int8", "int64"]),
        ("int32", "float32"),
        ("int16", "float16"),
    ],
    ids="-".join,
)
def test_arrays_of_two_dtypes(dtypes, tier):
    x, y = map(extremes, dtypes)
    assert_always(all_comparisons, [x[:, None], y], by_python(x.tolist(), y.tolist()))


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "uint64"])
@pytest.mark.parametrize("number", [-1, 300, 2**63, 2**64, -(2**63) - 1, 10**400, 1e-60], ids=hash)
def test_an_array_and_a_number(dtype, number, tier):
    x = extremes(dtype)
    expected = by_python(x.tolist(), [number])
    assert_always(lambda x: all_comparisons(x, number), [x[:, None]], expected)


def test_a_list_beyond_int64():
    assert (np.array([2**63], dtype="uint64") == [2**63]).tolist() == [True]
    assert np.array([2**63]).tolist() == [2.0**63]


def test_classic_arrays():
    seconds = nd.array(SECONDS, dtype="int64")
    assert (seconds > 1_700_000_100.5).asnumpy().tolist() == [0, 0, 0, 1, 1]
    assert nd.moments(seconds)[1].asscalar() == numpy.float32(SECONDS.var())


@pytest.mark.parametrize("bounds", [(0, 3, 0.5), (-3, 3, 1.5), (0.5, 5, 1), (5, 0, -1.7)])
def test_integer_grids_with_a_fractional_step(bounds):
    assert np.arange(*bounds, dtype="int32").tolist() == numpy.arange(*bounds, dtype="i").tolist()
    points = np.linspace(*bounds[:2], 5, dtype="int32")
    assert points.tolist() == numpy.linspace(*bounds[:2], 5, dtype="int32").tolist()
