"""Tracers nest, and the verifier names the pass that broke a graph."""

import numpy
import pytest
from support import Traced, assert_close, draw

from opgraft import np
from opgraft._core.op import BUILT_IN
from opgraft._core.state import call_traced
from opgraft._core.types import DYNAMIC, FLOAT32, TensorType
from opgraft._graph.capture import Capture
from opgraft._graph.ir import Graph, placeholder
from opgraft._graph.verify import InvalidGraphError, verify, verify_steps
from opgraft._ops.random import draw_key
from opgraft._passes import pipeline, simplify
from opgraft._runtime.graph_op import GraphOp


def under_two_captures(function, x):
    """Each level, with the function that its graph computes."""
    outer = Capture()
    outer.argument(x._array, (DYNAMIC,))
    inner = Capture(outer)
    result = call_traced(inner, function, x)._array
    for level in outer, inner:
        graph = Graph(tuple(level.inputs.values()), (level.value(result),))
        yield level, GraphOp(graph, "level", level.device)


def test_a_capture_inside_a_capture_gives_each_its_own_graph():
    def spread(x):
        kept = x[x > 0]
        kept[:1] = 7
        return np.arange(9.0)[: kept.shape[0] + 1].sum() + kept.sum()

    for level, graph in under_two_captures(spread, np.array([1.0, -1, 2, -3])):
        other = np.array([3.0, 4, 5, -1])
        assert level.refusal is None
        assert_close(graph([other._array])[0].data, spread(other).asnumpy())


def test_the_outer_level_is_tied_to_the_lengths_that_the_inner_one_fixed():
    (outer, _), (inner, _) = under_two_captures(lambda x: x * len(x), np.ones(3))
    assert (outer.is_specialised, inner.is_specialised) == (True, False)


def test_what_ends_the_inner_trace_ends_the_outer_one():
    inner = Capture(outer := Capture())
    call_traced(inner, lambda x: x * x.sum().item(), np.ones(3))
    assert all("item()" in level.refusal.reason for level in (outer, inner))


def test_a_rewrite_that_changes_a_type_is_named(monkeypatch):
    monkeypatch.setitem(simplify._RULES, BUILT_IN["sin"], lambda out, x: BUILT_IN["isnan"](x))
    block = Traced(np.sin)
    block(np.ones(3))
    with pytest.raises(InvalidGraphError, match=r"after simplify, float32\[3\] of sin became bool"):
        block(np.ones(3))


def test_a_partition_that_drops_a_step_is_named(monkeypatch):
    partition = pipeline.partition
    monkeypatch.setattr(pipeline, "partition", lambda *given: partition(*given)[1:])
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    block = Traced(lambda x: np.sort(x * 2) + 1)
    block(np.array(draw(5)))
    with pytest.raises(InvalidGraphError, match="after partition, a step comes before"):
        block(np.array(draw(5)))


def test_graphs_that_cannot_run_are_invalid():
    x, y = (placeholder(TensorType((2,), FLOAT32)) for _ in range(2))
    first, second = (draw_key.beside(x).node for _ in range(2))
    verify(Graph((x, y), (x + y,), (first, second)))
    with pytest.raises(InvalidGraphError, match="is no input"):
        verify(Graph((x,), (x + y,)))
    with pytest.raises(InvalidGraphError, match="out of order"):
        verify(Graph((), (), (second, first)))
    with pytest.raises(InvalidGraphError, match="pure node"):
        verify(Graph((x,), (), ((x + numpy.float32(1)).node,)))
    with pytest.raises(InvalidGraphError, match="reorder effects"):
        verify_steps(Graph((), (), (first, second)), [second, first])
