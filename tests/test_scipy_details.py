"""What the tables of calls cannot show: generated code, errors, and matrices that change."""

import numpy as np
import pytest
from scipy import fft, linalg, ndimage, signal, sparse
from scipy.sparse.linalg import cg, spsolve
from scipy.spatial import distance
from support import assert_close

import opgraft as mx

pytestmark = pytest.mark.usefixtures("interpreted_by_default")


def draw(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def definite(order):
    return np.tril(draw(order, order)) / order + 3 * np.eye(order)


def assert_slope(function, *point, transform=lambda gradient: gradient):
    """The gradient of a loss, along one direction."""

    def loss(*given):
        return np.sum(np.sin(function(*given)))

    moves = [draw(*x.shape, seed=7) for x in point]
    ahead, behind = (
        loss(*(x + h * u for x, u in zip(point, moves, strict=True))) for h in (1e-6, -1e-6)
    )
    grads = transform(mx.grad(loss, tuple(range(len(point)))))(*point)
    found = sum(np.sum(g * u) for g, u in zip(grads, moves, strict=True))
    assert_close(found, (ahead - behind) / 2e-6, 1e-6)


def strictly(function):
    return mx.jit(function, strict=True)


SECTIONS = signal.butter(3, 0.3, output="sos")
SPARSE = sparse.csr_array(draw(4, 6) * (draw(4, 6, seed=1) > 0))
NATIVE = {
    "stencil": (lambda x, w: signal.convolve2d(x, w, "same", "symm"), (9, 21), (3, 2)),
    "few features": (lambda x, y: distance.cdist(x, y), (5, 3), (19, 3)),
    "many features": (lambda x, y: distance.cdist(x, y, "cityblock"), (3, 50), (4, 50)),
    "filter": (lambda b, x: signal.lfilter(b, [2, 0.5], x, zi=x[:, :2])[1], (3,), (2, 9)),
    "sections": (lambda x: signal.sosfilt(SECTIONS, x), (2, 9)),
    "sparse": (lambda x: x[0] @ SPARSE.T + (SPARSE.tocoo() @ x.T + SPARSE @ x.T).sum(1), (3, 6)),
}


@pytest.mark.parametrize("name", NATIVE)
def test_generated_code(name, monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    function, *shapes = NATIVE[name]
    compiled = strictly(function)
    for seed in range(2):
        point = [draw(*shape, seed=seed + i) for i, shape in enumerate(shapes)]
        assert_close(compiled(*point), function(*point), 1e-12)
    assert_slope(function, *point, transform=lambda f: (g := strictly(f), g(*point))[0])


LARGE = {
    "solve": lambda a: linalg.solve(a, a[0]),
    "inv": linalg.inv,
    "cho_factor": lambda a: linalg.cho_factor(a, lower=True)[0],
    "cholesky": lambda a: linalg.cholesky(a.T),
    "qr": lambda a: linalg.qr(a)[1],
    "svdvals": linalg.svdvals,
    "eigvalsh": linalg.eigvalsh,
    "eigh": lambda a: linalg.eigh(a)[0],
}


@pytest.mark.parametrize("name", LARGE)
def test_large_matrices_take_other_kernels(name):
    function, a = LARGE[name], definite(140)
    assert_slope(function, a)
    single = a.astype("float32")
    assert_close(strictly(function)(single), function(single), 1e-4)


@pytest.mark.parametrize("options", [{}, {"driver": "evd"}, {"b": definite(5)}])
def test_eigenvectors_have_scipys_signs(options):
    compiled, a = strictly(lambda a: linalg.eigh(a, **options)[1]), draw(5, 5)
    assert_close(compiled(a), linalg.eigh(a, **options)[1], 1e-12)
    weights = linalg.eigh(a, **options)[1] + draw(5, 5, seed=1)

    def squared(a):
        return np.sum(linalg.eigh(a, **options)[1][:, 0] * weights[:, 0]) ** 2

    assert_slope(squared, a)


def test_lengths_may_keep_changing():
    def function(x):
        kernel = np.exp(-distance.cdist(x, x)) + np.eye(len(x))
        smooth = ndimage.gaussian_filter1d(x, 1.0, 0, mode="mirror")
        return fft.irfft(fft.rfft(linalg.cho_solve(linalg.cho_factor(kernel), smooth), axis=0))

    compiled = strictly(function)
    gradient = strictly(mx.grad(lambda x: np.sum(function(x) ** 2)))
    for length in 3, 4, 5, 9, 2, 1:
        x = draw(length, 2)
        assert_close(compiled(x), function(x), 1e-10)
        assert_close(gradient(x), mx.grad(lambda x: np.sum(function(x) ** 2))(x), 1e-10)


@pytest.mark.parametrize(
    ("function", "spoilt", "error"),
    [
        (lambda a: linalg.solve(a, a[0]), np.nan, ValueError),
        (lambda a: linalg.cho_factor(a, lower=True)[0], -1, linalg.LinAlgError),
        (lambda a: linalg.solve_triangular(a, a), 0, linalg.LinAlgError),
        (lambda a: signal.lfilter(a[1], a[0], a[2]), 0, ValueError),
        (
            lambda a: distance.squareform(a + a.T - 6 * np.eye(3) - 2 * np.diag(np.diag(a) - 3)),
            np.nan,
            ValueError,
        ),
    ],
)
def test_errors_that_depend_on_values(function, spoilt, error):
    compiled, a = strictly(function), np.tril(draw(3, 3), -1) + 3 * np.eye(3)
    compiled(a)
    a[0, 0] = spoilt
    for transformed in compiled, mx.grad(lambda a: function(a).sum()):
        with pytest.raises(error):
            transformed(a)


def test_a_filter_of_one_coefficient_takes_no_state():
    def halved(x, count):
        return mx.jit(lambda x: signal.lfilter([1.0], [2.0], x, zi=np.ones(count))[0])(x)

    assert_close(halved(draw(5), 0), draw(5) / 2)  # After this, SciPy checks no call like it.
    with pytest.raises(ValueError, match="zi"):
        halved(draw(5), 1)


def test_no_argument_is_overwritten():
    def function(a):
        own = np.asfortranarray(a * 2)
        return linalg.lu(own, overwrite_a=True)[2] + linalg.inv(own, overwrite_a=True) + own

    a = definite(3)
    assert_close(strictly(function)(a), linalg.lu(2 * a)[2] + linalg.inv(2 * a) + 2 * a)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, out: ndimage.sobel(x, output=out),
        lambda x, out: ndimage.median_filter(x, 3, None, out),
        lambda x, out: ndimage.uniform_filter(x.astype(int), output=out[::-1]),
        lambda x, out: ndimage.laplace(np.eye(4), out),
        lambda x, out: distance.cdist(x, x, out=out),
    ],
)
def test_output_reaches_the_callers_array(function):
    compiled = strictly(function)
    for seed in range(3):
        x, ours, theirs = draw(4, 4, seed=seed) * 5, np.zeros((4, 4)), np.zeros((4, 4))
        assert np.shares_memory(compiled(x, ours), ours)
        function(x, theirs)
        assert_close(ours, theirs)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: linalg.qr(x, pivoting=True)[0], "scipy.linalg.qr"),
        (lambda x: distance.cdist(x, x, "jensenshannon"), "cdist"),
        (lambda x: sparse.csr_array(x).power(3).toarray(), "power"),
        (lambda x: cg(sparse.csr_array(x @ x.T), np.ones(3))[0], "cg"),
    ],
)
def test_what_is_not_covered_has_no_silent_gradient(function, name):
    x = abs(draw(3, 3))
    with pytest.raises(NotImplementedError, match=f"{name}.*test_scipy_details.py:"):
        mx.grad(lambda x: function(x).sum())(x)


def test_integer_images_are_rounded_by_scipy():
    image = np.full((6, 6), 100, "uint8")
    image[2, 3] = 255
    smooth = strictly(lambda x: ndimage.gaussian_filter(x, 1.1))
    for _ in range(2):
        np.testing.assert_array_equal(
            smooth(image), ndimage.gaussian_filter(image, 1.1), strict=True
        )


def test_a_weight_of_zero_hides_a_nan_and_has_a_gradient():
    x, cross = draw(5, 5), np.array([[0, 1.0, 0], [1, 2, 1], [0, 1, 0]])
    assert_slope(ndimage.convolve, x, cross)
    x[2, 2] = np.nan
    np.testing.assert_allclose(strictly(ndimage.convolve)(x, cross), ndimage.convolve(x, cross))


def test_distances_of_close_points_keep_their_digits(tier):
    x = 1e8 + np.array([[0, 0], [0, 0], [3, 4]]) / 1024
    compiled, gradient = (
        strictly(distance.cdist),
        strictly(mx.grad(lambda x: distance.pdist(x).sum())),
    )
    for _ in range(2):
        assert compiled(x, x)[0].tolist() == [0, 0, 5 / 1024]
        assert_close(gradient(x), [[-0.6, -0.8], [-0.6, -0.8], [1.2, 1.6]], 1e-12)


def test_a_rank_or_a_radius_may_change():
    fit, blur = strictly(linalg.lstsq), strictly(ndimage.gaussian_filter1d)
    for a in draw(4, 2), np.ones((4, 2)), draw(4, 2, seed=1):
        for ours, theirs in zip(fit(a, a[:, 0] ** 2), linalg.lstsq(a, a[:, 0] ** 2), strict=True):
            assert type(ours) is type(theirs)
            assert_close(ours, theirs)
    for sigma in 0.5, 0.51, 3.0:
        assert_close(blur(draw(9), np.array(sigma)), ndimage.gaussian_filter1d(draw(9), sigma))


# Sparse matrices.


def matrix(seed, format="csr"):
    dense = np.eye(5) * 4 + np.roll(np.diag(draw(5, seed=seed)), 1 + seed % 3, 1)
    return sparse.csr_array(dense).asformat(format)


def change_values(a):
    a.data *= 2


def change_pattern(a):
    a.indices[:2] = a.indices[1::-1].copy()


def change_parts(a):
    other = matrix(1)
    a.data, a.indices, a.indptr = other.data, other.indices, other.indptr


@pytest.mark.parametrize(
    "change", [change_values, change_pattern, change_parts, lambda a: a.setdiag(7)]
)
@pytest.mark.parametrize(
    "use", [lambda a, x: a.T @ x, spsolve, lambda a, x: (a @ a + sparse.eye_array(5)) @ x]
)
@pytest.mark.parametrize("is_argument", [False, True])
def test_a_changed_matrix_gives_no_stale_answer(use, change, is_argument):
    a, x = matrix(0), draw(5)
    compiled = strictly(use if is_argument else lambda _, x: use(a, x))
    for _ in range(2):
        for _ in range(2):
            assert_close(compiled(a if is_argument else None, x), use(a.copy(), x), 1e-12)
        change(a)


@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_one_graph_serves_every_matrix_among_the_arguments(format):
    calls = strictly(mx.value_and_grad(lambda x, a: np.sum((a @ x) ** 2)))
    for seed in range(20):
        a, x = matrix(seed, format), draw(5)
        assert_close(calls(x, a)[1], 2 * a.T @ (a @ x), 1e-12)
    assert "eagerly" not in calls.explain(x, a)


def test_a_matrix_comes_back_with_numpys_arrays():
    def function(x, scale):
        return scale * sparse.diags(x, format="csc")

    compiled = strictly(function)
    for seed in range(4):
        ours, theirs = (
            compiled(draw(3, seed=seed), 1.5 + seed),
            function(draw(3, seed=seed), 1.5 + seed),
        )
        assert type(ours) is type(theirs)
        assert type(ours.data) is np.ndarray
        assert_close(ours.toarray(), theirs.toarray())


def test_a_function_may_refill_a_matrix_that_outlives_it():
    a = matrix(0)

    def function(values):
        a.data[:] = values + 5
        return spsolve(a, np.ones(5))

    assert_slope(function, draw(10))
    compiled = strictly(function)
    for seed in range(3):
        assert_close(a @ compiled(draw(10, seed=seed)), np.ones(5), 1e-12)


def test_a_gradient_keeps_the_matrix_as_it_was():
    dense = matrix(0).toarray().tolist()

    def function(x):
        a = sparse.csr_array(dense)
        before = a @ x
        a.setdiag(9)
        return before + a @ x

    assert_slope(function, draw(5))
    assert_slope(function, draw(5), transform=lambda f: (g := strictly(f), g(draw(5)))[0])


@pytest.mark.parametrize("format", ["lil", "dok"])
def test_a_matrix_of_lists_is_left_to_python(format):
    a = matrix(0, format)
    assert_slope(lambda x: a @ x, draw(5))
    compiled = mx.jit(lambda x: a @ x)
    with pytest.warns(UserWarning, match="runs eagerly"):
        compiled(draw(5)), compiled(draw(5))
    a[0, 4] = 3
    assert_close(compiled(draw(5)), a @ draw(5))


def test_a_matrix_that_is_tidied_in_place_counts_its_values():
    def function(x):
        a = sparse.csr_array(([1.0, 0.0, 2.0], [0, 1, 1], [0, 2, 3]))
        a.eliminate_zeros()
        return a @ x * a.nnz

    assert_close(strictly(function)(np.ones(2)), [2, 4])
    assert_slope(function, draw(2))


def test_a_singular_system_has_scipys_warning():
    solve, a = strictly(spsolve), matrix(0)
    solve(a, draw(5))
    a.data[:] = 0
    with pytest.warns(sparse.linalg.MatrixRankWarning):
        assert np.isnan(solve(a, draw(5))).all()
