"""einsum, the other multilinear products and convolutions, against NumPy and finite differences."""

import numpy
import pytest
from numpy_oracle import assert_keeps_precision, assert_matches_numpy, normal
from support import Traced, assert_close

import opgraft as mx

pytestmark = pytest.mark.usefixtures("interpreted_by_default")


def random_einsum(generator):
    """Subscripts, and a function that draws operands for them, some of whose axes broadcast."""
    terms = [
        "".join(generator.choice(list("abcD"), generator.integers(0, 4)))
        for _ in range(generator.integers(1, 5))
    ]
    hidden = [generator.integers(0, 3) if generator.random() < 0.3 else None for _ in terms]
    places = [generator.integers(0, len(term) + 1) for term in terms]
    given = ",".join(
        term if count is None else f"{term[:place]}...{term[place:]}"
        for term, count, place in zip(terms, hidden, places, strict=True)
    )
    result = [
        c for c in generator.permutation(sorted(set("".join(terms)))) if generator.random() < 0.5
    ]
    result.insert(generator.integers(0, len(result) + 1), "...")
    kind = generator.choice(["f", "c"])

    def operands():
        common = dict(zip("abcDxy", generator.integers(1, 4, 6), strict=True))
        for term, count, place in zip(terms, hidden, places, strict=True):
            own = {c: 1 if generator.random() < 0.15 else n for c, n in common.items()}
            labels = term[:place] + "xy"[2 - (count or 0) :] + term[place:]
            yield numpy.asarray(normal(generator, *(own[c] for c in labels), kind=kind))

    return given if generator.random() < 0.3 else f"{given}->{''.join(result)}", operands


@pytest.mark.parametrize("seed", range(40))
def test_random_einsum(seed):
    subscripts, operands = random_einsum(numpy.random.default_rng(seed))

    def function(np, *arrays):
        return np.einsum(subscripts, *arrays)

    assert_matches_numpy(function, *(list(operands()) for _ in range(5)))
    assert_keeps_precision(function, list(operands()))


def call(name, *arguments, **keywords):
    def function(np, *arrays):
        module = np.linalg if name.startswith("linalg.") else np
        return getattr(module, name.removeprefix("linalg."))(*arrays, *arguments, **keywords)

    function.__name__ = f"{name}{arguments or ''}{keywords or ''}"
    return function


def sublists(np, a, b):
    return np.einsum(a, [..., 0, 27], b, [27, 1], [1, ..., 0]), np.einsum(a, [30, ..., 2])


def chain(np, *arrays):
    return np.linalg.multi_dot(arrays)


SIGNALS = [[(7,), (3,)], [(6,), (4,)], [(2,), (5,)], [(4,), (6,)], [(4,), (4,)], [(), (3,)]]
MATRICES = [[(3, 3)], [(2, 3, 5)], [(4, 5, 2)], [(3, 4, 4)], [(1, 1, 6)]]


def cross(np, a, b):
    """NumPy 2.6 takes no vectors of length 2, so it is given their third components."""
    if np is not numpy:
        return np.cross(a, b)
    full = (numpy.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, 3 - x.shape[-1])]) for x in (a, b))
    product = numpy.cross(*full)
    return product[..., 2] if a.shape[-1] == b.shape[-1] == 2 else product


CASES = [
    (sublists, [[(2, 3, 4), (4, 5)]]),
    (call("kron"), [[(2, 3), (3, 2)], [(3,), (2, 2, 2)], [(), (2,)], [(2, 0), (2, 2)]]),
    (call("vdot"), [[(2, 3), (3, 2)], [(), ()]]),
    (call("vecdot"), [[(3,), (3,)], [(2, 1, 4), (3, 4)], [(2, 3, 2), (1, 2)], [(1, 1, 3), (2, 3)]]),
    (call("vecdot", axis=0, keepdims=True), [[(3, 2), (3, 2)]]),
    (call("linalg.vecdot", axis=-2), [[(2, 3, 4), (3, 1)]]),
    (cross, [[(3,), (3,)], [(4, 1, 3), (2, 3)], [(4, 2), (3,)], [(2,), (5, 2)]]),
    (call("cross", 0, 1, 1), [[(3, 4, 2), (4, 3, 2)]]),
    (call("linalg.cross", axis=0), [[(3, 4), (3, 1)]]),
    (call("linalg.outer"), [[(3,), (4,)]]),
    (call("linalg.tensordot", axes=([0, 2], [1, 0])), [[(2, 3, 4), (4, 2)]]),
    (call("linalg.matrix_transpose"), MATRICES),
    (call("polymul"), SIGNALS),
    (chain, [[(3,), (3, 5), (5, 2), (2,)], [(4, 1), (1, 5), (5, 2), (2, 3)], [(2,), (2, 3)]]),
    (call("trace", 1, 2, 0), MATRICES[1:]),
    *((call(name), MATRICES) for name in ("trace", "linalg.trace", "linalg.diagonal")),
    *((call("linalg.diagonal", offset=offset), MATRICES) for offset in (-1, 2, 9)),
    *((call("convolve", mode), SIGNALS) for mode in ("full", "same", "valid")),
    *((call("correlate", mode), SIGNALS[:-1]) for mode in ("full", "same", "valid")),
]
if hasattr(numpy, "matvec"):
    CASES += [
        (call("matvec"), [[(2, 3), (3,)], [(2, 3), (4, 3)], [(2, 1, 3, 4), (5, 4)]]),
        (call("vecmat"), [[(2,), (2, 3)], [(4, 2), (2, 3)], [(5, 3), (2, 1, 3, 4)]]),
    ]


@pytest.mark.parametrize("kind", ["f", "c"])
@pytest.mark.parametrize(("function", "shapes"), CASES, ids=[f.__name__ for f, _ in CASES])
def test_product(function, shapes, kind):
    generator = numpy.random.default_rng(0)
    batches = [
        [numpy.asarray(normal(generator, *shape, kind=kind)) for shape in each] for each in shapes
    ]
    assert_matches_numpy(function, *batches)
    assert_keeps_precision(function, batches[0])


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64"])
@pytest.mark.parametrize(
    "function",
    [
        lambda np, a: np.einsum("ij,kj->ik", a, a),
        lambda np, a: np.einsum("ij->i", a),
        lambda np, a: np.einsum("ij,ij", a, a, dtype="float64"),
        lambda np, a: np.kron(a, a),
        lambda np, a: np.trace(a),
        lambda np, a: np.convolve(a[0], a[1]),
        lambda np, a: np.linalg.matrix_power(a, 3),
        lambda np, a: np.linalg.matrix_power(a, 0),
    ],
)
def test_integers_and_booleans_keep_numpys_dtype(function, dtype):
    a = numpy.array([[1, 0, 3], [2, 2, 0], [0, 0, 1]], dtype)
    result, expected = function(mx.np, mx.np.array(a, dtype=dtype)), function(numpy, a)
    assert result.dtype == expected.dtype
    assert_close(result, expected)


def test_einsum_that_adds_nothing_gives_a_view():
    a = mx.np.zeros((2, 2))
    mx.np.einsum("ii->i", a)[:] = 5
    mx.np.einsum("ij->ji", a)[0, 1] = 1
    mx.np.einsum("ij->i", a)[:] = 9
    assert a.tolist() == [[5, 0], [1, 5]]


def test_scalar_operand_keeps_double_precision():
    assert mx.np.einsum(",i", 0.1, mx.np.ones(1, dtype="float64")).item() == 0.1


def test_einsum_never_forms_a_large_outer_product():
    x = mx.np.ones(10**6)
    assert mx.np.einsum("i,j,i,j", x, x, x, x).item() == pytest.approx(1e12)


def test_einsum_over_lengths_that_depend_on_values():
    def function(np, x, y):
        return np.einsum("ij,ik->jk", x[x[:, 0] > 0], y[x[:, 0] > 0])

    generator = numpy.random.default_rng(0)
    batches = [[normal(generator, 9, 2), normal(generator, 9, 3)] for _ in range(4)]
    assert len(assert_matches_numpy(function, *batches).runs) == 1


def test_graph_refuses_lengths_that_only_have_the_same_product():
    block = Traced(lambda a, b: mx.np.einsum("ij,ij", a, b), strict=True)
    for left, right in ((2, 2), (1, 2)), ((3, 4), (3, 1)), ((4, 3), (4, 3)):
        block(mx.np.ones(left), mx.np.ones(right))
    with pytest.raises(ValueError, match="broadcast"):
        block(mx.np.ones((2, 3)), mx.np.ones((3, 2)))


def test_polymul_drops_leading_zeros_in_a_graph_too():
    block = Traced(mx.np.polymul, strict=True)
    for p in [1.0, 2, 3], [0.0, 2, 0], [0.0, 0, 0]:
        assert_close(block(mx.np.array(p), mx.np.array([0, 1, 2])), numpy.polymul(p, [0, 1, 2]))


@pytest.mark.parametrize(
    "subscripts",
    [
        "ij",
        "ij,j,k",
        "i,j",
        "ijk,j",
        "ij,i",
        "ii,j",
        "ij,j->k",
        "ij,j->ii",
        "i1,j",
        "...j,j->",
        "i..,j",
    ],
)
def test_unusable_subscripts(subscripts):
    with pytest.raises(ValueError, match="einsum"):
        mx.np.einsum(subscripts, mx.np.ones((2, 3)), mx.np.ones(3))


def test_vectors_of_a_dot_product_do_not_broadcast():
    with pytest.raises(ValueError, match="lengths to sum over differ"):
        mx.np.vecdot(mx.np.ones(3), mx.np.ones(1))


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("matmul", [(3, 2, 5), (4, 2, 3)], {"axes": [(2, 0), (-1, 0), (2, 0)]}),
        ("matmul", [(3,), (3, 2, 4)], {"axes": [(0,), (0, 2), (0,)]}),
        ("matmul", [(2, 3), (3, 4)], {"dtype": "complex128"}),
        ("vecdot", [(3, 2), (2, 3)], {"axes": [0, 1]}),
        ("vecdot", [(3, 2), (2, 3)], {"axes": [(0,), (1,), (0,)], "keepdims": True}),
        ("vecdot", [(3, 2), (2, 3)], {"axes": [0, 1], "keepdims": True}),
        ("vecdot", [(3, 2), (3, 4, 2)], {"axis": 0, "keepdims": True, "dtype": "float64"}),
        ("vecdot", [(2, 3), (3,)], {"keepdims": True}),
        ("matvec", [(3, 2, 4), (3, 2)], {"axes": [(2, 0), 0, 0], "dtype": "float64"}),
        ("vecmat", [(3, 2), (4, 2, 3)], {"axes": [0, (2, 0), 0]}),
    ],
)
def test_keywords_of_a_generalized_ufunc(name, shapes, options):
    if not hasattr(numpy, name):
        pytest.skip("this NumPy has no such function to compare with")
    generator = numpy.random.default_rng(0)
    inputs = [normal(generator, *shape) for shape in shapes]
    block = assert_matches_numpy(lambda np, x, y: getattr(np, name)(x, y, **options), inputs)
    assert "official NumPy" not in block.explain(*map(mx.np.array, inputs))


@pytest.mark.parametrize(
    "options", [{"axes": [(0, 1), (0, 1)]}, {"axes": [0, (0, 1), (0, 1)]}, {"dtype": "int32"}]
)
def test_keywords_that_do_not_fit_a_product(options):
    with pytest.raises(mx.MXNetError, match=r"axes must|cannot become"):
        mx.np.matmul(mx.np.ones((2, 2)), mx.np.ones((2, 2)), **options)
