"""The optimizers against what MXNet gave, in both dialects."""

import numpy
import pytest
from recorded import optimizer_cases as cases

import opgraft as mx

RECORDED = cases.recorded()


@pytest.fixture
def follow(monkeypatch):
    monkeypatch.setenv("OPGRAFT_DIALECT", "1.9")
    yield mx.set_dialect
    mx.set_dialect("1.9")


def assert_as_recorded(found, expected):
    for array, values in zip(found, expected, strict=True):
        numpy.testing.assert_allclose(array.ravel(), values, rtol=2e-5, atol=2e-6)


@pytest.mark.parametrize(
    ("dialect", "run"), [(d, run) for d, runs in cases.RUNS.items() for run in runs], ids=str
)
def test_weights_move_as_in_mxnet(follow, monkeypatch, dialect, run):
    monkeypatch.setenv("OPGRAFT_JIT", "never")
    follow(dialect)
    assert_as_recorded(cases.trained(mx, *run), RECORDED[dialect][str(run)])


@pytest.mark.parametrize("run", cases.RUNS["1.9"][1::2], ids=str)
def test_a_compiled_step_moves_them_alike(monkeypatch, run):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    assert_as_recorded(cases.trained(mx, *run), RECORDED["1.9"][str(run)])


@pytest.mark.parametrize("call", cases.CALLS)
def test_update_operators_are_mxnets(call):
    assert_as_recorded(cases.called(mx, call), RECORDED["1.9"][call])


@pytest.mark.parametrize("name", sorted(set(mx.optimizer.Optimizer.opt_registry) - {"sgld"}))
def test_half_precision_follows_its_master_copy(name):
    half, single = mx.nd.ones((2, 2), dtype="float16"), mx.nd.ones((2, 2))
    for weight in half, single:
        updater = mx.optimizer.get_updater(mx.optimizer.create(name, multi_precision=True))
        for _ in range(3):
            updater(0, mx.nd.array([[0, 0], [1, -2]], dtype=weight.dtype), weight)
    numpy.testing.assert_allclose(half.asnumpy(), single.asnumpy(), rtol=1e-3, equal_nan=False)


@pytest.mark.parametrize(("name", "is_lazy"), [("ftrl", True), ("rmsprop", False), ("lars", False)])
def test_a_sparse_gradient_spares_other_rows_only_where_that_is_defined(name, is_lazy):
    weight, grad = mx.nd.ones((2, 2)), mx.nd.array([[0, 0], [1, 2]]).tostype("row_sparse")
    mx.optimizer.get_updater(mx.optimizer.create(name, wd=0.5))(0, grad, weight)
    assert (weight.asnumpy() == 1).tolist() == [[is_lazy] * 2, [False] * 2]


def test_langevin_noise_is_new_at_every_step():
    mx.random.seed(0)
    updater = mx.optimizer.get_updater(mx.optimizer.SGLD(learning_rate=0.04))
    weight = mx.nd.zeros(10000)
    for _ in range(25):
        updater(0, mx.nd.ones(10000), weight)
    values = weight.asnumpy()
    assert (values.mean(), values.std()) == pytest.approx((-0.5, 1), abs=0.04)


def test_lars_keeps_each_velocity_in_step_with_the_rate():
    optimizer = mx.optimizer.LARS(0.5, learning_rate=1, param_idx2name={0: "a_bias", 1: "b_bias"})
    updater, weights = mx.optimizer.get_updater(optimizer), [mx.nd.zeros(1), mx.nd.zeros(1)]
    for rate in 1, 2:
        optimizer.set_learning_rate(rate)
        updater([0, 1], [mx.nd.ones(1)] * 2, weights)
    assert [weight.asscalar() for weight in weights] == [-4, -4]


@pytest.mark.parametrize("method", ["update", "step"])
def test_an_optimizer_written_for_mxnet_2_gets_lists(follow, method):
    def halve(self, indices, weights, grads, states):
        (weight,) = weights
        weight *= self.learning_rate

    follow("2.0")
    weight, optimizer = mx.np.ones(2), type("Halving", (mx.optimizer.SGD,), {method: halve})(0.5)
    mx.optimizer.get_updater(optimizer)(0, mx.np.zeros(2), weight)
    assert weight.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("options", "in_mxnet"),
    [
        ({}, -0.83588),
        ({"batch_scale": 2}, -0.73175),
        ({"batch_scale": 2, "momentum": 0.9, "warmup_strategy": "sqrt"}, -2.16472),
        ({"batch_scale": 3, "begin_epoch": 1, "warmup_strategy": "power2"}, -0.43324),
        ({"batch_scale": 2, "momentum": 0.5, "warmup_strategy": "lars"}, 0.3486),
    ],
)
def test_lbsgd_accumulates_and_warms_up(options, in_mxnet):
    rates = {"learning_rate": 0.1, "wd": 0.1, "rescale_grad": 0.5}
    optimizer = mx.optimizer.LBSGD(warmup_epochs=3, updates_per_epoch=2, **rates, **options)
    update, weight = mx.optimizer.get_updater(optimizer), mx.nd.array([1, 2])
    for step in range(8):
        update(0, mx.nd.array([step + 1, -1]), weight)
    assert weight[0].asscalar() == pytest.approx(in_mxnet, abs=1e-5)
