"""np.linalg at singular matrices and repeated values: the right gradient, or an error."""

import numpy
import pytest
from numpy_oracle import assert_matches_numpy, normal
from support import Traced, assert_close, slope, variable

import opgraft as mx
from opgraft import autograd
from opgraft._core.errors import MissingGradientError

linalg = mx.np.linalg


@pytest.fixture(params=["eager", "hybridized"])
def gradient(request):
    def of(function, at):
        x = variable(numpy.array(at) * 1.0)
        runner = function if request.param == "eager" else Traced(function, strict=True)
        for _ in range(2):
            with autograd.record():
                total = runner(x).sum()
        total.backward()
        return x.grad

    return of


@pytest.mark.parametrize("kind", ["f", "c"])
def test_determinant_of_singular_matrices(kind):
    generator = numpy.random.default_rng(7)
    ranks = [
        normal(generator, 4, rank, kind=kind) @ normal(generator, rank, 4, kind=kind)
        for rank in range(5)
    ]
    exact = [numpy.diag([1.0, 2, 3, 0]), numpy.ones((4, 4)), numpy.arange(16.0).reshape(4, 4)]
    assert_matches_numpy(
        lambda np, a: np.linalg.det(a),
        [numpy.array(ranks + exact)],
        [exact[0]],
        [numpy.zeros((1, 1))],
    )


def test_determinant_that_underflows(gradient):
    assert_close(gradient(linalg.det, numpy.eye(2) * 1e-200) * 1e200, numpy.eye(2))


@pytest.mark.parametrize("keywords", [{}, {"rcond": 1e-6}])
def test_pseudo_inverse_with_equal_singular_values(gradient, keywords):
    at = numpy.eye(4, 3)
    expected = slope(lambda a: numpy.linalg.pinv(a).sum(), at)
    assert_close(gradient(lambda a: linalg.pinv(a, **keywords), at), expected)


def test_pseudo_inverse_of_a_low_rank_product():
    generator = numpy.random.default_rng(8)
    factors = [normal(generator, 4, 1), normal(generator, 1, 3)]
    assert_matches_numpy(lambda np, left, right: np.linalg.pinv(left @ right), factors)


def test_leading_vector_beside_repeated_values(gradient):
    at = numpy.diag([0.0, 0, 2]) + 0.5
    for function in (
        lambda np, a: np.linalg.eigh(a).eigenvectors[:, -1] ** 2,
        lambda np, a: np.linalg.svd(a).U[:, 0] ** 2,
    ):
        for a in at, numpy.ones((3, 3)):
            expected = slope(lambda x, f=function: (f(numpy, x) * [1, 2, 4]).sum(), a)
            weighted = gradient(lambda x, f=function: f(mx.np, x) * mx.np.array([1, 2, 4]), a)
            assert_close(weighted, expected)


def test_symmetric_function_of_repeated_eigenvalues(gradient):
    assert_close(gradient(lambda a: linalg.eigvalsh(a) ** 2, numpy.eye(3)), 2 * numpy.eye(3))


def test_norm_of_zero_has_the_gradient_zero(gradient):
    assert_close(gradient(lambda x: linalg.norm(x, axis=1), [[0, 0], [3, 4]]), [[0, 0], [0.6, 0.8]])


def test_singular_matrix_that_is_masked_out(gradient):
    at = [numpy.zeros((2, 2)), 2 * numpy.eye(2)]
    assert_close(gradient(lambda a: linalg.slogdet(a)[1][1], at), [at[0], numpy.eye(2) / 2])


def multiplied_out(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return (u * s) @ vh


def square_root(a):
    w, v = linalg.eigh(a)
    return (v * mx.np.sqrt(w)) @ v.T


@pytest.mark.parametrize(
    ("function", "at", "reason"),
    [
        (square_root, numpy.eye(3), "repeated"),
        (lambda a: linalg.svd(a).U, numpy.eye(3), "repeated"),
        (lambda a: linalg.eig(a).eigenvectors, numpy.eye(2), "repeated"),
        (lambda a: linalg.eigvals(a).prod(), [[1, 1], [0, 1]], "basis of eigenvectors"),
        (multiplied_out, [[1, 0], [0, 0], [0, 0]], "zero"),
        (lambda a: linalg.svd(a).U, [[1], [2], [3]], "complete a basis"),
        (lambda a: linalg.qr(a, "complete").Q, [[1], [2], [3]], "complete a basis"),
        (lambda a: linalg.qr(a).Q, numpy.ones((3, 2)), "linearly dependent"),
        (lambda a: linalg.slogdet(a).logabsdet, numpy.ones((2, 2)), "singular"),
        (linalg.cond, [[1, 0], [0, 0]], "singular"),
        (lambda a: linalg.cond(a, 1), numpy.ones((2, 2)), "singular"),
        (lambda a: linalg.eigh(a).eigenvectors.real, [[1, 0], [1 + 1j, 2]], "phase"),
        (lambda a: linalg.svd(a).U.real, [[1, 0], [1 + 1j, 2]], "phase"),
    ],
)
def test_undefined_gradient_raises(gradient, function, at, reason):
    with pytest.raises(MissingGradientError, match=reason):
        gradient(function, at)


@pytest.mark.parametrize("p", [None, 1, "fro", -2])
def test_condition_of_singular_matrices(p):
    a = numpy.array([[[1.0, 0], [0, 0]], [[0, 0], [0, 0]], [[2, 1], [0, 1]]])
    assert_close(linalg.cond(mx.np.array(a), p), numpy.linalg.cond(a, p))


@pytest.mark.parametrize(
    ("name", "shape"),
    [("inv", (2, 2)), ("cholesky", (2, 2)), ("det", (2, 3)), ("svd", (3,)), ("eigh", (2, 3))],
)
def test_unusable_matrix_raises_numpys_error(name, shape):
    with pytest.raises(numpy.linalg.LinAlgError, match=name):
        getattr(linalg, name)(mx.np.zeros(shape))
