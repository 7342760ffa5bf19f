"""Generated products with a large matrix, in each way that it may lie and be used."""

import numpy
import pytest
from support import Traced, assert_close, assert_graph_matches_eager, draw, in_child, variable

import opgraft as mx


@pytest.fixture(autouse=True)
def compiled_graphs(monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")


@pytest.mark.parametrize("heights", [[1], [3], [9, 7, 6, 1, 4, 5, 2, 70]])
@pytest.mark.parametrize("is_turned", [False, True])
def test_few_rows_and_then_many(heights, is_turned):
    matrix, bias = draw(261, 133) if is_turned else draw(133, 261), draw(261)

    def layer(x, matrix, bias):
        return mx.np.tanh((x @ (matrix.T if is_turned else matrix) + bias) / 12)

    batches = [[draw(height, 133), matrix, bias] for height in heights]
    assert_graph_matches_eager(layer, *batches, tolerance=1e-4)
    weights = mx.np.array(matrix), mx.np.array(bias)
    block = Traced(lambda x: layer(x, *weights))  # Now they are kept packed.
    for height in [*heights, 0, *heights]:
        x = mx.np.array(draw(height, 133))
        assert_close(block(x), layer(x, *weights), 1e-4)


def test_a_masked_infinity_adds_nothing_to_the_gradient_of_one_row():
    matrix = draw(261, 133)
    matrix[5, 7] = numpy.inf
    mask = mx.np.arange(261) != 5

    def layer(x, matrix):
        return mx.np.where(mask, x @ matrix.T, 0)

    assert_graph_matches_eager(layer, [draw(1, 133), matrix], tolerance=1e-4)


@pytest.mark.parametrize(("rows", "dtype"), [(33, "float32"), (300, "float32"), (531, "float64")])
def test_the_gradient_of_a_wide_weight_over_many_rows(rows, dtype):
    inputs = [draw(rows, 100, dtype=dtype), draw(277, 100, dtype=dtype)]
    assert_graph_matches_eager(lambda x, weight: x @ weight.T, inputs, tolerance=1e-4)


def test_a_gathering_product_fits_a_small_stack():
    script = """
    import threading
    threading.stack_size(64 << 10)
    inputs = [draw(300, 100), draw(277, 100)]
    assert_graph_matches_eager(lambda x, weight: x @ weight.T, inputs, tolerance=1e-4)
    """
    in_child(script, OPGRAFT_JIT="always", OPGRAFT_NUM_THREADS="3")


def dense(x, weight, bias=None):
    options = {"num_hidden": len(weight), "no_bias": bias is None, "flatten": False}
    return mx.npx.fully_connected(x, weight, bias, **options)


BETWEEN_LAYERS = {
    "relu": mx.npx.relu,
    "softmax": mx.npx.softmax,
    "gate": lambda h: h * mx.npx.sigmoid(h[:, :1]),
    "centring": lambda h: h - h.mean(axis=0),
    "itself": lambda h: h @ (h.T @ h) / 300,
    "halves": lambda h: mx.np.concatenate([h[:, 100:], h[:, :100] ** 2], axis=1),
    "flat": lambda h: mx.np.sort(h.reshape(-1)[::-1].reshape(h.shape), axis=1),
}


@pytest.mark.parametrize("between", BETWEEN_LAYERS)
@pytest.mark.parametrize(("rows", "dtype"), [(16, "float32"), (53, "float32"), (128, "float64")])
def test_a_small_batch_is_trained_with_its_features_first(between, rows, dtype):
    def network(x, first, bias, second, last):
        h = BETWEEN_LAYERS[between](dense(x, first, bias) / 4)
        return dense(mx.np.tanh(h @ second / 4), last)

    shapes = (rows, 133), (261, 133), (261,), (261, 140), (7, 140)
    inputs = [draw(*shape, dtype=dtype) for shape in shapes]
    assert_graph_matches_eager(network, inputs, tolerance=2e-4)


def test_with_features_first_no_weight_is_packed_and_no_result_reordered():
    block = Traced(lambda x, first, second: dense(mx.npx.relu(dense(x, first)), second).sum())
    arrays = [mx.np.array(draw(32, 133)), variable(draw(261, 133)), variable(draw(140, 261))]
    with mx.autograd.record():
        block(*arrays)
        assert "reordering" not in block.explain(*arrays)


def test_a_masked_infinity_adds_nothing_with_features_first():
    matrix = draw(261, 133)
    matrix[5, 7] = numpy.inf
    mask = mx.np.arange(261) != 5
    layer = lambda x, matrix: mx.np.where(mask, dense(x, matrix), 0)  # noqa: E731
    assert_graph_matches_eager(layer, [draw(20, 133), matrix], tolerance=1e-4)


def test_a_second_derivative_with_features_first():
    def penalty(function):
        x, weight = variable(draw(20, 133)), variable(draw(261, 133) / 9)
        with mx.autograd.record():
            (slope,) = mx.autograd.grad(function(x, weight), [x], create_graph=True)
            total = (slope * slope).sum()
        total.backward()
        return weight.grad

    def layer(x, weight):
        return mx.np.tanh(dense(x, weight))

    assert_close(penalty(Traced(layer, strict=True)), penalty(layer), 1e-3)
