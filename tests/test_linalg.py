"""np.linalg's solvers, factorizations and norms, against NumPy and finite differences."""

import numpy
import pytest
from numpy_oracle import assert_keeps_precision, assert_matches_numpy, normal
from support import assert_close, assert_graph_matches_eager

import opgraft as mx

pytestmark = pytest.mark.usefixtures("interpreted_by_default")
linalg = mx.np.linalg
SQUARE = [(3, 3), (2, 2, 2), (1, 4, 4), (3, 5, 5), (2, 1, 1)]
ANY = [(4, 2), (2, 3, 3), (1, 2, 4), (3, 5, 3), (2, 3, 4), (2, 1, 2)]
INF = numpy.inf


def matrix(generator, shape, kind):
    """Well conditioned and positive definite in either triangle, but not Hermitian."""
    diagonal = numpy.eye(*shape[-2:]) * numpy.arange(1, shape[-1] + 1)
    return diagonal + normal(generator, *shape, kind=kind) / 8


def magnitudes(np, factors):
    return [np.abs(factor) for factor in factors]


def projectors(np, a):
    """What a complete factorization says without naming a basis."""
    u, s, vh = np.linalg.svd(a, full_matrices=True)
    rests = u[..., s.shape[-1] :], np.swapaxes(vh, -1, -2)[..., s.shape[-1] :]
    spans = [rest @ np.conjugate(np.swapaxes(rest, -1, -2)) for rest in rests]
    return [*spans, s, np.abs(u[..., 0]), np.abs(vh[..., 0, :])]


def complete_qr(np, a):
    q, r = np.linalg.qr(a, "complete")
    rest = q[..., a.shape[-1] :]
    return q[..., : a.shape[-1]], r, rest @ np.conjugate(np.swapaxes(rest, -1, -2))


def rebuilt(np, a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return (u * np.sqrt(s)[..., None, :]) @ vh


def call(name, **keywords):
    def function(np, *arrays):
        result = getattr(np.linalg, name)(*arrays, **keywords)
        if np is numpy and name in ("eig", "eigvals") and arrays[0].dtype.kind == "f":
            parts = result if name == "eig" else [result]  # NumPy 2.6 makes them all complex.
            return parts if parts[0].imag.any() else [part.real for part in parts]
        return result

    return function


def cases(name, shapes, *variants):
    return {f"{name}{each or ''}": (call(name, **each), shapes) for each in variants or [{}]}


CASES = {
    **cases("inv", SQUARE),
    **cases("det", SQUARE),
    **cases("slogdet", SQUARE),
    **cases("cholesky", SQUARE, {}, {"upper": True}),
    **cases("eigvalsh", SQUARE, {}, {"UPLO": "U"}),
    **cases("eig", SQUARE[:4]),
    **cases("eigvals", SQUARE),
    **cases("matrix_power", SQUARE[:2], *({"n": n} for n in (-3, 0, 1, 5))),
    **cases("qr", ANY, {}, {"mode": "r"}),
    **cases("svdvals", ANY),
    **cases("svd", SQUARE[:2], {"compute_uv": False, "hermitian": True}),
    **cases("pinv", ANY, {}, {"rcond": 0.42}, {"rtol": None}),
    **cases("pinv", SQUARE[:2], {"hermitian": True}),
    **cases("cond", ANY[:3], {}, {"p": -2}),
    **cases("cond", SQUARE[:2], {"p": 1}, {"p": "fro"}, {"p": -INF}),
    **cases("norm", ANY[:2], {}, {"keepdims": True}, {"axis": (1, 0), "ord": 1}),
    **cases("norm", ANY[:2], *({"axis": -2, "ord": p} for p in (1, 3, 0.5, -1, INF, -INF))),
    **cases("matrix_norm", ANY[:2], *({"ord": p} for p in ("fro", "nuc", 2, -2, -1, INF))),
    **cases("vector_norm", ANY, {"axis": (0, -1), "keepdims": True, "ord": 3}),
    "norm over axes apart": (call("norm", ord=2, axis=(2, 0), keepdims=True), ANY[1:]),
    "eigh": (lambda np, a: magnitudes(np, np.linalg.eigh(a)), SQUARE),
    "eigh upper": (lambda np, a: magnitudes(np, np.linalg.eigh(a, "U")), SQUARE[:2]),
    "svd": (lambda np, a: magnitudes(np, np.linalg.svd(a, False)), ANY),
    "svd left": (lambda np, a: np.abs(np.linalg.svd(a, False).U), ANY[:3]),
    "svd right": (lambda np, a: np.abs(np.linalg.svd(a, False).Vh), ANY[:3]),
    "svd complete": (projectors, ANY),
    "svd rebuilt": (rebuilt, ANY[:3]),
    "svd hermitian": (
        lambda np, a: magnitudes(np, np.linalg.svd(a - 0.7, hermitian=True)),
        SQUARE[:2],
    ),
    "qr complete": (complete_qr, ANY),
    "tensorinv": (lambda np, a: np.linalg.tensorinv(a.reshape(6, 2, 3), 1), [(6, 6)]),
}


@pytest.mark.parametrize("kind", ["f", "c"])
@pytest.mark.parametrize("name", CASES)
def test_function_of_a_matrix(name, kind):
    function, shapes = CASES[name]
    generator = numpy.random.default_rng(1)
    batches = [[matrix(generator, shape, kind)] for shape in shapes[: 3 if kind == "c" else None]]
    assert_matches_numpy(function, *batches)
    assert_keeps_precision(function, batches[0])


SYSTEMS = {
    "solve": [((3, 3), (3,)), ((2, 4, 4), (4,)), ((2, 1, 3, 3), (4, 3, 2)), ((2, 2), (3, 2, 1))],
    "lstsq": [
        ((5, 3), (5,)),
        ((4, 2), (4, 3)),
        ((2, 4), (2, 2)),
        ((3, 3), (3, 1)),
        ((6, 2), (6, 2)),
    ],
}


@pytest.mark.parametrize("kind", ["f", "c"])
@pytest.mark.parametrize(
    ("name", "keywords"),
    [("solve", {}), ("lstsq", {}), ("lstsq", {"rcond": 0.42}), ("lstsq", {"rcond": -1})],
)
def test_linear_system(name, keywords, kind):
    generator = numpy.random.default_rng(2)
    batches = [
        [matrix(generator, a, kind), normal(generator, *b, kind=kind)] for a, b in SYSTEMS[name]
    ]
    assert_matches_numpy(call(name, **keywords), *batches)
    assert_keeps_precision(call(name, **keywords), batches[0])


def test_tensor_equation_with_moved_axes():
    generator = numpy.random.default_rng(3)
    a = matrix(generator, (6, 6), "f").reshape(6, 3, 2).transpose(2, 0, 1)
    assert_matches_numpy(call("tensorsolve", axes=(0,)), [a, normal(generator, 6)])


def test_real_matrix_with_complex_eigenvalues():
    generator = numpy.random.default_rng(4)
    turn = numpy.array([[0, -2, 0], [1, 0, 0], [0, 0, 3]])
    assert_matches_numpy(call("eig"), *([turn + normal(generator, 3, 3) / 8] for _ in range(3)))


def test_real_vectors_keep_numpys_signs():
    a = [matrix(numpy.random.default_rng(5), (4, 4), "f") - 1.3]
    for function in call("eigh", UPLO="U"), call("svd"), call("svd", hermitian=True):
        assert_matches_numpy(function, a)


@pytest.mark.parametrize("name", ["cholesky", "qr"])
def test_matrix_large_enough_to_be_inverted_by_halves(name):
    a = matrix(numpy.random.default_rng(6), (2, 71, 71), "f") + 3 * numpy.eye(71)
    assert_matches_numpy(call(name), [a])


def test_results_are_numpys_named_tuples():
    a = matrix(numpy.random.default_rng(0), (3, 3), "f")
    for name in "eig", "eigh", "qr", "slogdet", "svd":
        function = getattr(numpy.linalg, name)
        assert type(function(mx.np.array(a))) is type(function(a))


@pytest.mark.parametrize("name", ["inv", "det", "pinv", "cholesky", "eigvals", "norm", "svdvals"])
def test_integers_count_as_float32(name):
    a = numpy.array([[4, 1], [1, 3]])
    result = getattr(linalg, name)(mx.np.array(a, dtype="int64"))
    assert result.dtype == "float32"
    assert_close(result, getattr(numpy.linalg, name)(a))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
@pytest.mark.parametrize(
    "name", ["inv", "det", "slogdet", "pinv", "cholesky", "eigh", "eig", "qr", "svd", "norm"]
)
def test_empty_matrices(name, shape):
    assert_matches_numpy(call(name), [numpy.zeros(shape)])


@pytest.mark.parametrize(
    "keywords",
    [{}, {"tol": 0.5}, {"rtol": 0.05}, {"hermitian": True}, {"tol": numpy.array([1e-9, 2.0, 0.1])}],
)
def test_rank(keywords):
    a = numpy.array([numpy.ones((3, 3)), numpy.diag([3, -1, 0.1]), numpy.zeros((3, 3))])
    assert_close(
        linalg.matrix_rank(mx.np.array(a), **keywords), call("matrix_rank", **keywords)(numpy, a)
    )
    assert [int(linalg.matrix_rank(mx.np.array(v))) for v in ([0, 0], [0, 2])] == [0, 1]


def test_ill_conditioned_fit_is_as_accurate_as_numpys():
    a = numpy.vander(numpy.linspace(0, 1, 60), 13)
    b = a @ numpy.ones(13)
    assert_close(a @ linalg.lstsq(mx.np.array(a), mx.np.array(b))[0].asnumpy(), b, 1e-12)


def test_gaussian_likelihood_in_every_tier(tier):
    def loss(factor, x):
        covariance = mx.np.einsum("...ij,...kj->...ik", factor, factor)
        whitened = linalg.solve(linalg.cholesky(covariance), x)
        return linalg.norm(whitened, axis=(-2, -1)) ** 2 + linalg.slogdet(covariance).logabsdet

    generator = numpy.random.default_rng(7)
    batches = [[matrix(generator, (n, 3, 3), "f"), normal(generator, 3, 2)] for n in (2, 3, 4)]
    assert_graph_matches_eager(loss, *batches, tolerance=1e-10)
