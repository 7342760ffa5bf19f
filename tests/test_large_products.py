"""Generated products with a large matrix, in each way that it may lie and be used."""

import numpy
import pytest
from support import Traced, assert_close, assert_graph_matches_eager, draw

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


def test_the_gradient_of_a_wide_weight_over_many_rows():
    def layer(x, weight):
        return x @ weight.T

    inputs = [draw(300, 100), draw(270, 100)]
    block = assert_graph_matches_eager(layer, inputs, tolerance=1e-4)
    arrays = [mx.np.array(x) for x in inputs]
    arrays[1].attach_grad()
    with mx.autograd.record():
        assert "reordering" in block.explain(*arrays)
