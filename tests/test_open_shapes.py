"""Constants that leave their shape to their users, as they may in MXNet 1.9.1."""

import json

import numpy
import pytest

from opgraft import gluon, nd, sym

X = numpy.arange(6, dtype="float32").reshape(2, 3) - 2
TWOS = numpy.full_like(X, 2)
CASES = {
    "sum": (lambda F, x, z: z * 2 - x, 4 - X),
    "where": (lambda F, x, z: F.where(x > 0, x, z), numpy.where(X > 0, X, 2)),
    "add_n": (lambda F, x, z: F.add_n(z, x, z), X + 4),
    "maximum": (lambda F, x, z: F.maximum(x, z), numpy.maximum(X, 2)),
    "two constants": (lambda F, x, z: z + F.ones((0, 0)) + x, X + 3),
    "summed before": (lambda F, x, z: F.broadcast_mul(x, F.sum(z)) + z, X * 12 + 2),
    "summed after": (lambda F, x, z: F.broadcast_mul(x + z, F.sum(z)), (X + 2) * 12),
}
OF_KNOWN_RANK = {
    "transposed": (lambda F, x, z: F.transpose(x) + F.transpose(z), X.T + 2),
    "stack": (lambda F, x, z: F.stack(x, z), numpy.stack([X, TWOS])),
    "concat": (
        lambda F, x, z: F.concat(x, z, dim=1) + F.concat(x, x, dim=1),
        numpy.hstack([2 * X, X + 2]),
    ),
}
SHAPES = [(0, 0), (0, 3), (2, 0)]


@pytest.mark.parametrize(
    ("name", "shape"),
    [(name, shape) for name in CASES | OF_KNOWN_RANK for shape in SHAPES]
    + [(name, ()) for name in CASES],
    ids=str,
)
def test_a_constant_takes_the_shape_that_it_is_tied_to(name, shape):
    function, expected = (CASES | OF_KNOWN_RANK)[name]
    net = function(sym, sym.var("x"), sym.full(shape, 2))
    block = gluon.nn.HybridLambda(lambda F, x: function(F, x, F.full(shape, 2)))
    block.hybridize()
    assert net.infer_shape(x=X.shape)[1] == [expected.shape]
    x = nd.array(X)
    for result in *net.eval(x=x), *sym.load_json(net.tojson()).eval(x=x), block(x), block(x):
        numpy.testing.assert_array_equal(result.asnumpy(), expected, strict=True)


def test_a_constant_that_is_an_output_is_settled_too():
    block = gluon.nn.HybridLambda(lambda F, x: (z := F.ones((0, 0)), x + z))
    block.hybridize()
    for rows in range(1, 6):
        assert block(nd.ones((rows, 3)))[0].shape == (rows, 3)


def test_joining_along_an_open_axis_adds_nothing():
    joined = sym.concat(sym.zeros((0, 3)), sym.var("x"), dim=0)
    assert joined.eval(x=nd.ones((1, 3)))[0].tolist() == [[1, 1, 1]]


def test_a_long_graph_may_follow_a_shape_that_is_never_settled():
    net = sym.broadcast_add(sym.ones(()), sym.var("x"))
    for _ in range(1200):
        net = -net
    assert net.infer_shape(x=(2,))[1] == [(2,)]


def operators(net):
    return [node["op"] for node in json.loads(net.tojson())["nodes"] if node["op"] != "null"]


def test_a_file_ties_an_open_shape_with_an_operator_that_mxnet_infers_through():
    assert operators(sym.zeros((0, 0)) + sym.var("x")) == ["_zeros", "elemwise_add"]


def test_a_file_casts_declared_integers_that_meet_floats():
    counts = sym.var("counts", dtype="int32")
    assert operators(counts * 2.5) == ["Cast", "_mul_scalar"]
    assert operators(counts * 2) == ["_mul_scalar"]
    net = counts.as_np_ndarray() / sym.var("x", dtype="float32").as_np_ndarray()
    assert operators(net) == ["_npi_cast", "_npi_true_divide"]
    (result,) = sym.load_json((counts * 2.5).tojson()).eval(counts=nd.array([7], dtype="int32"))
    assert result.tolist() == [17.5]
