"""`hybrid_forward` does on symbols what it does on arrays."""

import numpy
import pytest
from support import assert_close

from opgraft import autograd, gluon, nd, np


class Symbolic(gluon.HybridBlock):
    """A function of `F`, the inputs and, if a shape is given, a deferred parameter of ones."""

    def __init__(self, function, shape=None):
        super().__init__()
        self.function, self.runs = function, []
        if shape is not None:
            self.w = self.params.get("w", shape=shape, init="ones", allow_deferred_init=True)

    def hybrid_forward(self, F, *args, **parameters):
        self.runs.append(None)
        return self.function(F, *args, **parameters)


def ready(*blocks, hybridize=True):
    net = gluon.nn.HybridSequential()
    net.add(*blocks)
    net.initialize("ones")
    net.hybridize(hybridize)
    return net


@pytest.mark.parametrize("hybridize", [False, True])
@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda F, x, w: x * w, 1),
        (lambda F, x, w: F.FullyConnected(x, F.sign(w) * 2, no_bias=True, num_hidden=2), 6),
    ],
)
def test_deferred_shape_follows_through_elementwise_operators(function, expected, hybridize):
    net = ready(Symbolic(function, shape=(2, 0)), hybridize=hybridize)
    for _ in range(2):
        assert (net(nd.ones((2, 3))).asnumpy() == expected).all()
    assert net[0].w.shape == (2, 3)


@pytest.mark.parametrize("make", [nd.ones, np.ones])
def test_in_place_operators_write_as_they_do_eagerly(make, tier):
    def function(F, x, w):
        w += 1
        y = alias = x * w
        y *= 2
        return alias

    net = ready(Symbolic(function, shape=(1,)))
    assert [net(make(1)).item() for _ in range(3)] == [4, 6, 8]


def test_weight_tied_through_its_variable(tier):
    layer = gluon.nn.Dense(2, use_bias=False)
    net = ready(layer, Symbolic(lambda F, x: F.dot(x, layer.weight.var())))
    for _ in range(2):
        with autograd.record():
            y = net(nd.ones((1, 3)))
        y.backward()
        assert_close(layer.weight.grad(), numpy.full((2, 3), 6))


def test_sequential_spreads_the_outputs_of_a_split():
    net = ready(Symbolic(lambda F, x: F.split(x, 2, axis=0)), Symbolic(lambda F, a, b: a - b))
    assert_close(net(nd.array([5, 3])), [2])


def test_hook_sees_arrays_and_the_layers_stay_compiled():
    net, seen = ready(Symbolic(lambda F, x: x + 1), Symbolic(lambda F, x: x * 2)), []
    net[0].register_forward_hook(lambda _block, _inputs, output: seen.append(output.item()))
    with pytest.warns(UserWarning, match="has a hook"):
        results = [net(nd.array([value])).item() for value in range(5)]
    assert (seen, results) == ([1, 2, 3, 4, 5], [2, 4, 6, 8, 10])
    assert len(net[1].runs) == 2


def test_numpy_constants_and_dtypes():
    net = ready(Symbolic(lambda F, x: x[:, F.np.newaxis].astype(F.np.float64) * F.np.pi))
    assert net(np.ones(1)).tolist() == [[numpy.pi]]


def test_error_names_the_shapes_that_the_symbols_carried():
    net = ready(gluon.nn.Dense(2, in_units=3))
    with pytest.raises(ValueError, match=r"received float32\[1, 4\], float32\[2, 3\]"):
        net(nd.ones((1, 4)))
