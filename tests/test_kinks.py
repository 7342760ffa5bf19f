"""Elementwise gradients at zeros, ties, and tiny, huge and infinite inputs."""

import itertools

import numpy
import pytest
from support import Traced, assert_close, variable

from opgraft import autograd, nd, np, npx

INF = numpy.inf
EXTREMES = [0, 1e-30, -1e-30, 1, -1, 0.5, 60, -60, 100, -100, 1e30, -1e30, INF, -INF]


@pytest.fixture(params=["eager", "never", "always"], ids=["eager", "interpreted", "compiled"])
def slopes(request, monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", request.param.replace("eager", "never"))

    def compute(function, *values, dtype="float32"):
        runner = function if request.param == "eager" else Traced(function, strict=True)
        for _ in range(2):
            arrays = [variable(numpy.array(x, dtype)) for x in values]
            with autograd.record():
                result = runner(*arrays)
            result.backward()
        return numpy.array([x.grad.asnumpy() for x in arrays])

    return compute


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (np.hypot, (0, 0), (0, 0)),
        (np.hypot, (3e-30, 4e-30), (0.6, 0.8)),
        (np.hypot, (-3e30, 4e30), (-0.6, 0.8)),
        (np.hypot, (-INF, 1), (-1, 0)),
        (np.arctan2, (0, 0), (0, 0)),
        (np.arctan2, (3e-30, 4e-30), (1.6e29, -1.2e29)),
        (np.arctan2, (3e30, 4e30), (1.6e-31, -1.2e-31)),
        (np.arctan2, (1, INF), (0, 0)),
        (lambda x, y: np.angle(x + 1j * y), (0, 0), (0, 0)),
        (lambda x, y: np.angle(x + 1j * y), (4e-30, 3e-30), (-1.2e29, 1.6e29)),
        (lambda x, y: np.abs(x + 1j * y), (0, 0), (0, 0)),
        (lambda x, y: np.sign(x + 1j * y).real, (0, 0), (0, 0)),
        (np.logaddexp, (1e30, 1e30), (0.5, 0.5)),
        (np.logaddexp, (1e7, 1e7 + 1), (0.268941, 0.731059)),
        (np.logaddexp, (INF, 1), (1, 0)),
        (np.logaddexp, (-INF, 1), (0, 1)),
        (np.logaddexp, (-INF, -INF), (0.5, 0.5)),
        (np.logaddexp, (INF, INF), (0.5, 0.5)),
        (np.logaddexp2, (1e7, 1e7 + 1), (1 / 3, 2 / 3)),
        (np.logaddexp2, (INF, 1), (1, 0)),
        (lambda x: np.logaddexp(x, 0), (INF,), (1,)),
        (lambda x: np.logaddexp(0, x), (-INF,), (0,)),
        (np.power, (0, 0), (0, 0)),
        (np.power, (0, 2), (0, 0)),
        (np.power, (0.5, INF), (0, 0)),
        (np.power, (INF, -1), (0, 0)),
        (np.divide, (1, INF), (0, 0)),
        (np.divide, (0, 1e-30), (1e30, 0)),
        (lambda x: 1 / (1 + np.exp(-x)), (-1000,), (0,)),
    ],
)
def test_special_points(function, point, expected, slopes):
    actual = slopes(function, *([x] for x in point))[:, 0]
    numpy.testing.assert_allclose(actual, expected, rtol=1e-5)


def test_logaddexp_bends_at_a_tie():
    x = variable([3.0])
    with autograd.record():
        (first,) = autograd.grad(np.logaddexp(x, 3), x, create_graph=True)
    first.backward()
    assert_close(x.grad, [0.25])


def activation(kind, **options):
    return lambda x: npx.leaky_relu(x, act_type=kind, **options)


SMOOTH = {
    **{
        name: getattr(np, name)
        for name in """exp exp2 expm1 log log2 log10 log1p sqrt cbrt square reciprocal tanh arctan
        arcsin arccos arcsinh arccosh arctanh sinh cosh abs""".split()  # noqa: SIM905
    },
    **{
        name: getattr(nd, name) for name in ["sigmoid", "softsign", "rsqrt", "rcbrt", "erf", "relu"]
    },
    **{kind: activation(kind) for kind in ["leaky", "elu", "selu", "gelu"]},
    **{
        kind: lambda x, kind=kind: npx.activation(x, act_type=kind)
        for kind in ["softrelu", "log_sigmoid", "mish"]
    },
    "smooth_l1": lambda x: nd.smooth_l1(x, scalar=1),
    "hard_sigmoid": nd.hard_sigmoid,
}
PAIRWISE = [np.hypot, np.arctan2, np.logaddexp, np.logaddexp2, np.maximum, np.fmin, np.copysign]


def assert_sound(function, data, slopes):
    """Where the value is a number, the slope is none the less, and that of double precision."""
    values = function(*(np.array(x, "float32") for x in data)).asnumpy()
    narrow, wide = (slopes(function, *data, dtype=dtype) for dtype in ("float32", "float64"))
    is_told = numpy.isfinite(values)
    assert not numpy.isnan(narrow[:, is_told]).any(), numpy.array(data)[:, is_told]
    is_told = is_told & (abs(wide) < 1e38)
    numpy.testing.assert_allclose(narrow[is_told], wide[is_told], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", SMOOTH)
def test_extremes_of_one_operand(name, slopes):
    assert_sound(SMOOTH[name], [EXTREMES], slopes)


@pytest.mark.parametrize("function", PAIRWISE, ids=lambda function: function.__name__)
def test_extremes_of_two_operands(function, slopes):
    assert_sound(function, list(zip(*itertools.product(EXTREMES, repeat=2), strict=True)), slopes)
