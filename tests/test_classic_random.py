"""`mx.nd.random`, `mx.npx.random` and the initializers."""

import numpy
import pytest
from support import Traced, assert_close, value_and_gradients

import opgraft as mx
from opgraft import init, nd, np, npx
from opgraft._ops.random import hashed
from opgraft.gluon import nn

COUNT = 20_000
FAMILIES = [  # A name, its parameters, and the mean and variance that follow.
    ("uniform", (1, 4), 2.5, 0.75),
    ("normal", (1, 2), 1, 4),
    ("exponential", (4,), 1 / 4, 1 / 16),
    ("gamma", (2, 3), 6, 18),
    ("poisson", (3,), 3, 3),
    ("negative_binomial", (3, 0.4), 4.5, 11.25),
    ("generalized_negative_binomial", (2, 0.5), 2, 4),
    ("generalized_negative_binomial", (2, 0), 2, 2),
]


def assert_moments(draws, mean, variance):
    draws = draws.asnumpy()
    assert abs(draws.mean() - mean) < 4 * (variance / draws.size) ** 0.5
    assert draws.var() == pytest.approx(variance, rel=0.1)


@pytest.mark.parametrize(("name", "parameters", "mean", "variance"), FAMILIES)
def test_each_way_to_draw_from_a_distribution(name, parameters, mean, variance):
    plain = getattr(nd, f"random_{name}")(*parameters, shape=COUNT)
    like = getattr(nd.random, f"{name}_like")(nd.zeros((2, COUNT)), *parameters)
    each = getattr(nd, f"sample_{name}")(*(nd.full(3, x) for x in parameters), shape=COUNT)
    for draws, shape in (plain, (COUNT,)), (like, (2, COUNT)), (each, (3, COUNT)):
        assert (draws.shape, draws.dtype) == (shape, numpy.float32)
        assert_moments(draws, mean, variance)


def test_the_exponential_of_the_random_module_takes_its_mean():
    assert_moments(mx.random.exponential(4, COUNT), 4, 16)


def test_each_element_of_a_parameter_has_its_own_distribution():
    draws = nd.random.normal(nd.array([0, 100]), nd.array([1, 3]), shape=COUNT)
    assert_moments(draws[0], 0, 1)
    assert_moments(draws[1], 100, 9)


def test_draws_take_the_shape_and_dtype_of_out():
    out = nd.zeros((50, 2), dtype="float64")
    nd.random.uniform(1, 2, out=out)
    assert len(set(out.asnumpy().flat)) == 100 and out.min() >= 1


def test_shapes_and_dtypes():
    assert nd.random.uniform().shape == (1,)
    assert nd.random.randn(2, 3, loc=5).shape == (2, 3)
    assert nd.uniform(0, 1, 2, mx.cpu(), "float64").dtype == numpy.float64
    integers = nd.random.randint(-1, 2, 100)
    assert (integers.dtype, set(integers.tolist())) == (numpy.int32, {-1, 0, 1})
    assert npx.random.uniform_n(np.zeros(3), 1, batch_shape=2).shape == (2, 3)
    assert npx.random.normal_n(batch_shape=(2, 1)).shape == (2, 1)


def test_shuffle_keeps_rows_whole():
    rows = nd.arange(60).reshape(30, 2)
    mixed = nd.random.shuffle(rows).tolist()
    assert mixed != rows.tolist() == sorted(mixed)


def test_multinomial_follows_each_row_of_weights():
    weights = numpy.array([[0, 0.25, 0.75], [0.5, 0.5, 0]], "float32")
    classes, logs = nd.random.multinomial(nd.array(weights), COUNT, get_prob=True)
    assert_close(
        [numpy.bincount(row, minlength=3) / COUNT for row in classes.asnumpy()], weights, 0.02
    )
    assert_close(logs, numpy.log(numpy.take_along_axis(weights, classes.asnumpy(), 1)))


def test_the_log_probability_of_a_draw_has_a_gradient():
    weights = numpy.array([[0, 0.5]], "float32")
    _, grad = value_and_gradients(lambda p: nd.sample_multinomial(p, get_prob=True)[1], weights)
    assert grad[0, 0] == 0 != grad[0, 1]


def test_bernoulli():
    assert_moments(npx.random.bernoulli(0.2, size=COUNT), 0.2, 0.16)
    assert_moments(npx.random.bernoulli(logit=np.zeros(COUNT)), 0.5, 0.25)
    with pytest.raises(ValueError, match="probability"):
        npx.random.bernoulli(2.0)


def test_a_graph_draws_what_eager_code_would():
    def noisy(x):
        return nd.random.gamma_like(x, 2) + nd.random.uniform(shape=3) + nd.random.multinomial(x)

    runs = []
    for function in noisy, Traced(noisy, strict=True):
        mx.random.seed(3)
        runs.append(numpy.array([function(nd.ones(3)).asnumpy() for _ in range(3)]))
    assert_close(*runs)
    assert len(set(runs[1].flat)) == 9


def filled(initializer, *shape, name="weight"):
    array = nd.full(shape, 7)
    initializer(init.InitDesc(name), array)
    return array


@pytest.mark.parametrize(
    ("initializer", "variance"),
    [
        (init.Xavier(), 1 / 600),
        (init.Xavier("gaussian", "in", 2), 2 / 400),
        (init.Xavier(factor_type="out", magnitude=6), 2 / 800),
        (init.MSRAPrelu(slope=1), 1 / 600),
    ],
)
def test_draws_are_scaled_by_the_connections_of_a_unit(initializer, variance):
    assert_moments(filled(init.create(initializer.dumps()), 200, 100, 2, 2), 0, variance)


@pytest.mark.parametrize("shape", [(3, 2, 4), (8, 3)])
def test_orthogonal(shape):
    matrix = filled(init.Orthogonal(2), *shape).asnumpy().reshape(shape[0], -1)
    assert_close(numpy.linalg.svd(matrix)[1], [2, 2, 2])


def test_bilinear_kernels_interpolate():
    weight = filled(init.Bilinear(), 1, 1, 4, 4)
    ramp = nd.arange(3).broadcast_to((1, 1, 3, 3))
    larger = nd.UpSampling(ramp, weight, scale=2, sample_type="bilinear")
    assert_close(larger[0, 0, 2, 1:-1], [0.25, 0.75, 1.25, 1.75])


def test_lstm_bias():
    assert filled(init.LSTMBias(2), 8).tolist() == [0, 0, 2, 2, 0, 0, 0, 0]


def test_mixed_goes_by_name_in_a_network_too():
    net = nn.Sequential()
    net.add(*(nn.Dense(1, in_units=1, prefix=name) for name in ("first_", "second_")))
    net.initialize(init.Mixed(["first", ".*"], [init.One(), init.Constant(3)]))
    assert [p.data().item() for p in net.collect_params().values()] == [1, 0, 3, 0]
    with pytest.raises(ValueError, match="no pattern"):
        filled(init.Mixed(["bias"], [init.One()]), 1)


def test_load_takes_stored_values_and_leaves_the_rest_to_a_default(tmp_path):
    nd.save(str(tmp_path / "saved"), {"arg:a_weight": nd.array([4, 5])})
    stored = init.Load(str(tmp_path / "saved"), init.One())
    assert filled(stored, 2, name="a_weight").tolist() == [4, 5]
    assert filled(stored, 2, name="b_weight").tolist() == [1, 1]
    with pytest.raises(ValueError, match="has shape"):
        filled(stored, 3, name="a_weight")


def test_dropout_bits_do_not_repeat_after_four_billion_positions():
    key, positions = numpy.array([1, 2, 3, 4], "uint32"), numpy.arange(4000)
    first, later = (hashed(key, positions + n * 2**32, is_short=False) >> 31 for n in (0, 1))
    assert (first == hashed(key, positions, is_short=True) >> 31).all()
    assert 0.45 < (first == later).mean() < 0.55
