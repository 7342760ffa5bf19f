"""Blocks, parameters, losses and training."""

import numpy
import pytest
from scipy import special
from support import assert_close, draw

import opgraft as mx
from opgraft import autograd, gluon, nd, np, npx
from opgraft.gluon import nn


def two_layers():
    net = nn.HybridSequential(prefix="net_")
    with net.name_scope():
        net.add(nn.Dense(4, "tanh"), nn.Dropout(0.5), nn.Dense(2, use_bias=False))
    return net


def test_names_follow_scopes():
    net = two_layers()
    assert list(net.collect_params()) == [
        "net_dense0_weight",
        "net_dense0_bias",
        "net_dense1_weight",
    ]
    assert list(net.collect_params(".*bias")) == ["net_dense0_bias"]
    assert (len(net), net[1:][1] is net[2]) == (3, True)
    assert "(0): Dense(None -> 4, Activation(tanh))" in repr(net)
    assert net(mx.sym.var("data")).list_arguments() == ["data", *net.collect_params()]


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize("make", [np.array, nd.array])
def test_the_first_call_settles_shapes(hybridize, make):
    net, x = two_layers(), draw(5, 3, 2)
    net.initialize(mx.init.Normal(1))
    net.hybridize(hybridize)
    with pytest.raises(gluon.DeferredInitializationError, match="first call"):
        net[0].weight.data()
    for _ in range(2):
        y = net(make(x))
        first, bias, second = (each.data().asnumpy() for each in net.collect_params().values())
        assert type(y) is type(make(x))
        assert_close(y, numpy.tanh(x.reshape(5, 6) @ first.T + bias) @ second.T)
    assert not bias.any()
    with pytest.raises(ValueError, match=r"FullyConnected.*7 features"):
        net(make(draw(5, 7)))


@pytest.mark.parametrize("hybridize", [False, True])
def test_assigned_parameters_with_infer_shape(hybridize):
    class Scale(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.gain = gluon.Parameter("gain", shape=(-1,), init="ones", allow_deferred_init=True)
            self.shift = gluon.Constant([10])

        def infer_shape(self, x):
            self.gain.shape = x.shape[1:]

        def forward(self, x):
            return x * self.gain.data() + self.shift.data()

    net = nn.HybridSequential()
    net.add(Scale(), Scale())
    net.initialize()
    net.hybridize(hybridize)
    assert len(net.collect_params()) == 4
    assert [net(np.ones((1, 2))).tolist() for _ in range(2)] == [[[21, 21]]] * 2


def test_a_hybridized_block_follows_its_parameters():
    net, x = nn.Dense(1, in_units=2, weight_initializer="ones"), np.ones((1, 2))
    net.initialize()
    net.hybridize()
    assert net(x).item() == net(x).item() == 2
    net.weight.set_data([[2, 3]])
    assert net(x).item() == 5
    net.cast("float64")
    assert net(x).dtype == "float64"
    net.initialize(force_reinit=True)
    assert net(x).item() == 2


def test_sharing_parameters_in_both_styles():
    first = nn.Dense(2, in_units=3)
    others = (
        nn.Dense(2, params=first.collect_params()),
        nn.Dense(2).share_parameters(first.collect_params()),
    )
    first.initialize()
    for other in others:
        assert list(other.collect_params().values()) == [first.weight, first.bias]


def test_numpy_mode_picks_the_class_of_parameters():
    net = nn.Dense(1, in_units=1)
    net.initialize()
    assert type(net.weight.data()) is nd.NDArray
    npx.set_np()
    assert type(net.weight.data()) is type(net.weight.grad()) is np.ndarray


def test_dropout_acts_only_in_training():
    layer, x = nn.Dropout(0.25), np.ones(40_000)
    layer.hybridize()
    assert layer(x).min().item() == 1
    with autograd.train_mode():
        y = layer(x).asnumpy()
    assert_close(numpy.unique(y), [0, 4 / 3])
    assert abs((y == 0).mean() - 0.25) < 0.01
    assert abs(numpy.corrcoef(y[1:], y[:-1])[0, 1]) < 0.02


@pytest.mark.parametrize("hybridize", [False, True])
def test_losses(hybridize):
    pred, target, labels, weights = draw(4, 3), draw(4, 3, seed=1), [0, 2, 1, 2], draw(4, 1)
    logs, shares = special.log_softmax(pred, axis=1), special.softmax(target, axis=1)
    losses = gluon.loss
    for loss, others, expected in [
        (losses.L2Loss(), [target], ((pred - target) ** 2).mean(axis=1) / 2),
        (losses.SoftmaxCELoss(), [labels, weights], -logs[range(4), labels] * weights[:, 0]),
        (losses.SoftmaxCELoss(sparse_label=False, weight=2), [shares], -2 * (logs * shares).sum(1)),
    ]:
        loss.hybridize(hybridize)
        for make in np.array, np.array, nd.array:
            assert_close(loss(make(pred), *map(make, others)), expected)


def sgd(weight, grad, state, rate, step):
    grad = grad.clip(-0.3, 0.3) + 0.1 * weight
    state["velocity"] = 0.9 * state.get("velocity", 0) - rate * grad
    return weight + state["velocity"]


def adam(weight, grad, state, rate, step):
    grad = (grad + 0.1 * weight).clip(-0.3, 0.3)  # In MXNet 1.9, Adam clips the decay too.
    state["mean"] = 0.9 * state.get("mean", 0) + 0.1 * grad
    state["square"] = 0.999 * state.get("square", 0) + 0.001 * grad**2
    rate *= numpy.sqrt(1 - 0.999**step) / (1 - 0.9**step)
    return weight - rate * state["mean"] / (numpy.sqrt(state["square"]) + 1e-8)


@pytest.mark.parametrize(("rule", "options"), [(sgd, {"momentum": 0.9}), (adam, {})])
def test_optimizers_follow_their_formulas(rule, options, tier):
    expected, state = draw(3, 5), {}
    parameter = gluon.Parameter(shape=(3, 5), init=mx.init.Constant(expected), lr_mult=2)
    parameter.initialize()
    trainer = gluon.Trainer(
        [parameter], rule.__name__, {"wd": 0.1, "clip_gradient": 0.3, **options}
    )
    for step in range(1, 7):
        trainer.set_learning_rate(0.1 / step)
        with autograd.record():
            loss = parameter.data() ** 2
        loss.backward()
        trainer.step(4)
        expected = rule(expected, 2 * expected / 4, state, 0.2 / step, step)
        assert_close(parameter.data(), expected)


def test_an_optimizer_of_ones_own():
    class Signed(mx.optimizer.SGD):
        def update(self, index, weight, grad, state):
            weight[:] -= self._get_lr(index) * grad.sign()

    parameter = gluon.Parameter(shape=1, init="ones")
    parameter.initialize()
    trainer = gluon.Trainer([parameter], Signed(learning_rate=0.25))
    with autograd.record():
        loss = parameter.data() * 7
    loss.backward()
    trainer.step(1)
    assert parameter.data().item() == 0.75


def test_a_stale_gradient_is_never_applied():
    used, unused = (gluon.Parameter(name, shape=1, init="ones") for name in ("used", "unused"))
    for parameter in used, unused:
        parameter.initialize(ctx=[mx.cpu(0), mx.cpu(1)])
    trainer = gluon.Trainer([used, unused], "sgd", {"learning_rate": 1})
    with autograd.record():
        losses = [copy * 2 for copy in used.list_data()]
    autograd.backward(losses)
    with pytest.raises(UserWarning, match=r"unused.*ignore_stale_grad"):
        trainer.step(1)
    trainer.step(1, ignore_stale_grad=True)
    assert [each.item() for each in (*used.list_data(), *unused.list_data())] == [-3, -3, 1, 1]


def test_mistakes_are_named():
    class Stray(gluon.Block):
        def __init__(self):
            super().__init__()
            self.layers = [nn.Dense(1)]

    with pytest.raises(mx.MXNetError, match=r"call initialize\(\)"):
        nn.Dense(1, in_units=1)(np.ones((1, 1)))
    with pytest.raises(ValueError, match="one of relu"):
        nn.Dense(1, activation="rleu")
    with pytest.warns(UserWarning, match="Stray.layers holds blocks"):
        Stray().collect_params()
