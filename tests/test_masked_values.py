"""A value that no result uses adds nothing to a gradient, whatever its own slope is."""

import numpy
import pytest
from scipy import special
from support import Traced, assert_close, draw, slope, variable
from test_ops import DIFFERENTIABLE, arrays_of, as_function, drawn

import opgraft as mx
from opgraft import autograd, gluon, np, npx
from opgraft._ops.linalg.products import matmul

INF, NAN = numpy.inf, numpy.nan


@pytest.fixture(params=["eager", "never", "always"], ids=["eager", "interpreted", "compiled"])
def gradients(request, monkeypatch):
    """The gradients of a function's sum, in each tier."""
    monkeypatch.setenv("OPGRAFT_JIT", request.param.replace("eager", "never"))

    def compute(function, *values):
        is_eager = request.param == "eager"
        runner = function if is_eager else Traced(function, strict=True)
        for _ in range(1 if is_eager else 2):
            arrays = [variable(x) for x in values]
            with autograd.record():
                result = runner(*arrays)
            result.backward()
        return [x.grad.asnumpy() for x in arrays]

    return compute


def overwritten(y, is_kept):
    y[~is_kept] = 0
    return y


MASKS = {
    "where": lambda y, is_kept: np.where(is_kept, y, 0),
    "indexed": lambda y, is_kept: y[is_kept],
    "overwritten": overwritten,
    "sliced": lambda y, _is_kept: y[3:],
    "nansum": lambda y, is_kept: np.nansum(y + np.where(is_kept, 0, NAN)),
    "multiplied": lambda y, is_kept: np.nan_to_num(y) * is_kept,
}
STEEP = {
    "sqrt": lambda x, xp: xp.sqrt(x),
    "entropy": lambda x, xp: x * xp.log(x),
    "sinc": lambda x, xp: xp.sin(x) / x,
    "power": lambda x, xp: x**-1.5 + x**x,
    "arccosh": lambda x, xp: xp.arccosh(x + 1),
    "logit": lambda x, _xp: special.logit(x / 4),
}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("name", STEEP)
def test_elements_outside_a_domain_are_masked_afterwards(name, mask, gradients):
    data = numpy.array([0, -1, NAN, 0.5, 2])
    (grad,) = gradients(lambda x: MASKS[mask](STEEP[name](x, np), x > 0), data)
    assert_close(grad, [0, 0, 0, *slope(lambda x: STEEP[name](x, numpy).sum(), data[3:])])


def test_a_slope_that_is_used_stays_infinite_or_nan(gradients):
    assert_close(gradients(np.sqrt, [0, -1, 4])[0], [INF, NAN, 0.25])
    assert_close(gradients(lambda x: np.log(x) * 2, [0, 1])[0], [INF, 2])
    assert_close(gradients(lambda x, y: x * y, [1, 2], [INF, NAN])[0], [INF, NAN])


def test_a_factor_of_zero_masks_what_comes_before_it(gradients):
    assert_close(gradients(lambda x: np.sqrt(x * np.array([0, 1])), [9, 4])[0], [0, 0.25])


def test_distances_of_points_from_themselves(gradients):
    def total(x, xp):
        return xp.sqrt(((x[:, None] - x) ** 2).sum(-1)).sum()

    points = draw(4, 2, dtype="float64")
    assert_close(
        gradients(lambda x: total(x, np), points)[0], slope(lambda x: total(x, numpy), points)
    )


def test_second_derivative_beside_a_masked_element(tier):
    for function in (masked := lambda x: np.where(x > 0, x * np.log(x), 0)), *[Traced(masked)] * 2:
        x = variable([0, 2])
        with autograd.record():
            (first,) = autograd.grad(function(x), x, create_graph=True)
        first.backward()
        assert_close(x.grad, [0, 0.5])


def test_second_derivative_where_the_first_is_zero(tier):
    x = variable([1.0])
    with autograd.record():
        (first,) = autograd.grad(np.log(x) ** 2, x, create_graph=True)
    first.backward()
    assert (first.item(), x.grad.item()) == (0, 2)


@pytest.mark.parametrize(("rows", "units"), [(6, 1), (6, 5), (70, 40), (1100, 8)])
def test_rows_with_missing_features_are_left_out_of_the_loss(rows, units, gradients):
    def loss(x, weight, other):
        hidden = np.tanh(npx.fully_connected(x, weight, num_hidden=units, no_bias=True))
        return np.where(np.isfinite(x).all(1, keepdims=True), npx.log_softmax(hidden @ other), 0)

    x, weights = draw(rows, 7), (draw(units, 7), draw(units, 3))
    x[1, 2], x[4, 0] = NAN, INF
    expected = gradients(loss, numpy.delete(x, [1, 4], 0), *weights)
    actual = gradients(loss, x, *weights)
    assert not actual[0][[1, 4]].any()
    for got, wanted in zip(actual[1:], expected[1:], strict=True):
        assert_close(got, wanted, 1e-4)


@pytest.mark.parametrize("groups", [1, 4])
def test_pixels_without_data_are_left_out_of_a_convolution(groups, gradients):
    def loss(x, weight):
        options = {"kernel": (3, 3), "pad": (1, 1), "num_filter": 4, "num_group": groups}
        return npx.convolution(x, weight, no_bias=True, **options)[:, :, 3:] ** 2

    x, weight = draw(2, 4, 6, 6), draw(4, 4 // groups, 3, 3)
    expected = gradients(loss, x, weight)
    x[0, 1, 0, 2], x[1, 0, 1, 1] = NAN, INF
    for got, wanted in zip(gradients(loss, x, weight), expected, strict=True):
        assert_close(got, wanted, 1e-4)


@pytest.mark.parametrize("groups", [1, 2])
def test_padding_adds_nothing_beside_an_infinite_gradient(groups, gradients):
    def loss(x, weight):
        options = {"kernel": (3,), "pad": (1,), "num_filter": 2, "num_group": groups}
        return npx.convolution(x, weight, no_bias=True, **options) * np.array([INF, 1, 1])

    ones = numpy.ones((1, 2, 3), "float32"), numpy.ones((2, 2 // groups, 3), "float32")
    assert gradients(loss, *ones)[1][0, 0].tolist() == [2, INF, INF]


def test_a_product_counts_the_infinities_that_no_zero_meets():
    generator = numpy.random.default_rng(0)
    a, b = (generator.choice([0, 0, 0, 1, -2, 3, INF, -INF, NAN], (40, 3)) for _ in range(2))
    with numpy.errstate(invalid="ignore"):
        terms = numpy.where((a[:, None] == 0) | (b == 0), 0, a[:, None] * b)
        numpy.testing.assert_array_equal(matmul(a, b.T, zero_wins=True), terms.sum(-1))


def test_a_backward_that_meets_a_nan_still_finds_the_maxima_of_its_forward(gradients):
    """It computes the large values again, which must give the bits that it compares them with."""

    def peaks(x, weight):
        return np.tanh(np.exp(x)).max(1).sum() + (np.array([[NAN, 1], [1, 1]]) @ weight)[1].sum()

    of_x, of_weight = gradients(peaks, draw(300, 400), draw(2, 2))
    assert ((of_x != 0).any(1).all(), of_weight.tolist()) == (True, [[1, 1], [1, 1]])


def test_a_mask_outside_a_hybridized_block(tier):
    layer = gluon.nn.Dense(2, "tanh", in_units=2)
    layer.initialize(mx.init.Zero())
    layer.hybridize()
    for _ in range(3):
        with autograd.record():
            loss = layer(np.array([[NAN, 1], [2, 3]]))[1:]
        loss.backward()
        assert layer.weight.grad().tolist() == [[2, 3], [2, 3]]


def test_a_singular_matrix_of_a_stack_is_left_out(gradients):
    stack = numpy.array([[[1, 1], [1, 1]], [[2, 1], [1, 3]]], "float64")
    (grad,) = gradients(lambda x: np.linalg.qr(x).R[1], stack)
    assert_close(grad, slope(lambda x: numpy.linalg.qr(x).R[1].sum(), stack))


# This one's rule is the third derivative of `det`, which is refused at such a matrix.
SECOND_ORDER = [each for each in DIFFERENTIABLE if each.values[0].name != "cofactors_slope"]


@pytest.mark.parametrize("spoiler", [NAN, INF])
@pytest.mark.parametrize(("op", "operands", "attrs"), SECOND_ORDER)
def test_every_op_with_a_spoiled_element(op, operands, attrs, spoiler):
    """Without the results that the element changes, the gradients are those of the sound data."""
    function, sound = as_function(op, operands, attrs), drawn(operands, "float64", 1)

    def results_of(arrays):
        return [x.tostype("default").as_np_ndarray() for x in function(*arrays)]

    def gradients(data, masks):
        arrays = arrays_of(data)
        with autograd.record():
            pairs = zip(results_of(arrays), masks, strict=True)
            total = sum(np.where(mask, np.real(x) * draw(*x.shape), 0).sum() for x, mask in pairs)
        total.backward()
        return [x.grad for x in arrays if x.grad is not None]

    for position in (i for i, x in enumerate(sound) if x.dtype.kind in "fc" and x.size):
        spoiled = [x.copy() for x in sound]
        spoiled[position].flat[0] = spoiler
        try:
            pairs = zip(results_of(arrays_of(sound)), results_of(arrays_of(spoiled)), strict=True)
        except mx.MXNetError:  # A factorization may refuse it, which is no silent answer.
            continue
        masks = [np.array(x.asnumpy() == y.asnumpy(), "bool") for x, y in pairs]
        if op.name in ("cholesky", "cholesky_pull", "qr"):  # Their rules take a matrix as a whole.
            masks = [mask.all((-2, -1), keepdims=True) for mask in masks]
        for got, wanted in zip(gradients(spoiled, masks), gradients(sound, masks), strict=True):
            assert_close(got, wanted, 1e-9)
