"""`mx.np.random`, NumPy mode, and operators registered as NumPy fallbacks."""

import json

import numpy
import pytest
from scipy import stats
from support import Traced, assert_close, draw, slope, variable

import opgraft as mx
from opgraft import autograd, gluon, np, numpy_op_fallback, util

DISTRIBUTIONS = {
    "gumbel": (1, 2),
    "laplace": (1, 2),
    "logistic": (1, 2),
    "rayleigh": (2,),
    "weibull": (1.5,),
    "pareto": (3,),
    "power": (2.5,),
    "triangular": (-1, 0.5, 3),
    "gamma": (2.5, 2),
    "random": (),
    "standard_exponential": (),
    "standard_cauchy": (),
    "standard_t": (4,),
    "beta": (2, 3),
    "f": (3, 9),
    "vonmises": (0.5, 2),
    "binomial": (9, 0.3),
    "hypergeometric": (9, 7, 5),
    "poisson": (3.5,),
    "choice": (7,),
}
MEAN, COV = numpy.array([3, -1.0]), numpy.array([[0.5, 1.5], [1.5, 9]])


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_draws_follow_numpys_distribution(name):
    np.random.seed(0)
    ours = getattr(np.random, name)(*DISTRIBUTIONS[name], size=4000)
    theirs = getattr(numpy.random.RandomState(0), name)(*DISTRIBUTIONS[name], size=4000)
    assert ours.dtype == ("float32" if theirs.dtype.kind == "f" else "int64")
    assert stats.ks_2samp(ours.asnumpy(), theirs).pvalue > 1e-3


@pytest.mark.parametrize("name", list(DISTRIBUTIONS)[:9])
def test_draws_are_differentiable_in_their_last_parameter(name):
    *fixed, last = DISTRIBUTIONS[name]

    def total(parameter):
        np.random.seed(1)
        return getattr(np.random, name)(*fixed, parameter, size=5).sum()

    x = variable(numpy.array(last, "float64"))
    with autograd.record():
        y = total(x)
    y.backward()
    assert_close(x.grad, slope(lambda at: total(np.array(numpy.asarray(at))).item(), last))


def test_a_parameter_without_a_gradient_says_so():
    with autograd.record():
        y = np.random.beta(variable([2.0]), 1)
    with pytest.raises(NotImplementedError, match="no gradient"):
        y.backward()


@pytest.mark.parametrize("alpha", [0.2, 2.5, 300])
def test_a_gamma_draw_keeps_its_quantile_as_its_shape_changes(alpha):
    from scipy import stats

    shapes = variable(numpy.full(20, alpha, "float64"))
    with autograd.record():
        draws = np.random.gamma(shapes, 2)
    draws.backward()
    places = stats.gamma.cdf(draws.asnumpy(), alpha, scale=2)
    above, below = (stats.gamma.ppf(places, alpha + step, scale=2) for step in (1e-5, -1e-5))
    assert_close(shapes.grad, (above - below) / 2e-5)


@pytest.mark.parametrize(
    ("function", "outside"),
    [
        (lambda x: np.random.normal(0, x), -1),
        (np.random.exponential, -1),
        (np.random.rayleigh, -1),
        (np.random.pareto, 0),
        (np.random.power, 0),
        (np.random.weibull, -1),
        (np.random.chisquare, 0),
        (mx.npx.random.bernoulli, 1.5),
    ],
)
def test_a_parameter_outside_its_domain_is_refused(function, outside):
    for parameter in outside, np.array([0.5, outside]):
        with pytest.raises(ValueError, match=r"negative|positive|probability"):
            function(parameter)


def test_one_draw_is_not_repeated_to_fill_out():
    out = np.zeros(5)
    with pytest.raises(ValueError, match=r"out is float32\[5\]"):
        np.random.normal(out=out)
    assert np.random.normal(size=5, out=out).std() > 0
    assert np.add(np.ones(1), 1, out=out).tolist() == [2] * 5


def test_draws_from_vectors_of_probabilities():
    np.random.seed(2)
    p = np.array([0.1, 0.2, 0.7])
    assert_close(np.random.multinomial(100, p, size=500).mean(0) / 100, p, 0.01)
    assert_close(np.random.dirichlet(p * 50, size=500).mean(0), p, 0.02)
    assert_close(np.sort(np.random.choice(p, 3, replace=False, p=p)), p)


def test_a_graph_draws_afresh_on_each_call():
    block = Traced(lambda x: np.random.multivariate_normal(x, np.eye(2)) + np.random.laplace(x))
    assert len({block(np.zeros(2))[0].item() for _ in range(5)}) == 5


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_multivariate_normal_has_each_covariance_of_a_batch(dtype):
    np.random.seed(3)
    covs = numpy.stack([COV, numpy.ones((2, 2))])
    draws = np.random.multivariate_normal(np.array(MEAN, dtype), np.array(covs, dtype), 20000)
    assert (draws.shape, draws.dtype) == ((20000, 2, 2), dtype)
    for each, cov in zip(draws.asnumpy().astype(float).swapaxes(0, 1), covs, strict=True):
        assert_close(each.mean(0), MEAN, 0.05)
        assert_close(numpy.cov(each.T), cov, 0.05)


def test_multivariate_normal_is_reparameterised():
    def total(mean, cov):
        np.random.seed(4)
        return np.sin(np.random.multivariate_normal(mean, cov, (2, 3))).sum()

    mean, cov = variable(MEAN), variable(numpy.eye(2))
    with autograd.record():
        y = total(mean, cov)
    y.backward()
    assert_close(mean.grad, slope(lambda at: total(np.array(at), cov).item(), MEAN))
    assert_close(cov.grad, slope(lambda at: total(mean, np.array(at)).item(), numpy.eye(2)))


@pytest.mark.parametrize(
    ("mean", "cov", "message"),
    [
        (numpy.zeros(3), COV, "same n"),
        (numpy.zeros(2), numpy.ones(2), "same n"),
        (numpy.zeros((3, 2)), numpy.stack([COV, COV]), "broadcast"),
        (numpy.zeros(2), -COV, "positive semidefinite"),
    ],
)
def test_multivariate_normal_rejects(mean, cov, message):
    with pytest.raises(ValueError, match=message):
        np.random.multivariate_normal(mean, cov)


def test_numpy_mode_for_a_scope_a_function_and_a_class():
    @util.use_np
    class Net(gluon.HybridBlock):
        def __init__(self):
            super().__init__()
            self.dense = gluon.nn.Dense(2)

        def hybrid_forward(self, F, x):
            return F.np.resize(self.dense(x), (3,)) * util.is_np_array()

    net = Net()
    net.initialize()
    eager = net(np.ones((1, 4)))
    net.hybridize()
    assert eager.any()
    assert_close(net(np.ones((1, 4))), eager)
    with util.np_array(), util.np_shape(False):
        assert (util.is_np_array(), util.is_np_shape()) == (True, False)
    assert util.use_np_shape(lambda: (util.is_np_array(), util.is_np_shape()))() == (False, True)
    assert not util.is_np_array() and not util.is_np_shape()


class Cube(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        assert isinstance(in_data[0], np.ndarray)
        self.assign(out_data[0], req[0], numpy.power(in_data[0], 3))


class CubeProp(mx.operator.CustomOpProp):
    def create_operator(self, ctx, in_shapes, in_dtypes):
        return Cube()


def test_a_registered_fallback_is_a_function_of_arrays_and_of_symbols():
    from opgraft.ndarray.numpy import _internal

    numpy_op_fallback.register("cubed")(CubeProp)
    numpy_op_fallback.register("cubed_eagerly", symbolic=False)(CubeProp)

    class Net(gluon.HybridBlock):
        def hybrid_forward(self, F, x):
            return F.np._internal.cubed(x)

    net = Net()
    net.hybridize()
    assert_close(net(np.array([2])), _internal.cubed_eagerly(np.array([2])))
    assert not hasattr(mx.symbol.numpy._internal, "cubed_eagerly")
    with pytest.raises(ValueError, match="already registered"):
        numpy_op_fallback.register("cubed")(CubeProp)


def mxnet_graph(op_type, count, **attrs):
    names = [f"data{i}" for i in range(count)]
    nodes = [{"op": "null", "name": name, "inputs": []} for name in names]
    inputs = [[i, 0, 0] for i in range(count)]
    nodes.append(
        {"op": "Custom", "name": "f", "attrs": {"op_type": op_type, **attrs}, "inputs": inputs}
    )
    graph = {"nodes": nodes, "arg_nodes": list(range(count)), "heads": [[count, 0, 0]]}
    return gluon.SymbolBlock(mx.sym.load_json(json.dumps(graph)), list(map(mx.sym.var, names)))


def test_mxnets_fallback_nodes_load():
    x = variable(draw(2, 2))
    with autograd.record():
        y = mxnet_graph("resize_fallback", 1, new_shape="(2, 3)")(x)
    y.backward()
    assert_close(y, numpy.resize(draw(2, 2), (2, 3)))
    assert_close(x.grad, [[2, 2], [1, 1]])
    attrs = {"dtype": "<class 'numpy.int32'>", "order": "C", "subok": "False", "shape": "None"}
    empty = mxnet_graph("empty_like_fallback", 1, **attrs)(x)
    assert (empty.shape, empty.dtype) == ((2, 2), numpy.int32)
    places = mxnet_graph("unravel_index_fallback", 1, shape="(2, 3)")(np.array([1, 5], "int64"))
    assert_close(places, [[0, 1], [1, 2]])
    draws = mxnet_graph("mvn_fallback", 2, size="(5000,)")(np.array(MEAN), np.array(COV))
    assert_close(numpy.cov(draws.asnumpy().T), COV, 0.15)
