"""A long graph that repeats itself is trained in pieces, until it has earned code of its own."""

import numpy
import pytest
from support import assert_close

import opgraft as mx
from opgraft import autograd, gluon, np, npx
from opgraft._runtime import pieces, trace
from opgraft._symbol import executor


class Unrolled(gluon.HybridBlock):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.inner, self.outer = (gluon.nn.Dense(6, in_units=6) for _ in range(2))
        self.norm, self.dropout = gluon.nn.BatchNorm(in_channels=6), dropout

    def forward(self, x):
        h, rows = np.zeros_like(x[0]), []
        for t in range(len(x)):
            gate = npx.sigmoid(self.inner(h) + self.outer(x[t]) * (1 + t / 100))
            h = gate * np.tanh(h.detach() + 1) + (1 - gate) * npx.dropout(h, self.dropout)
            rows.append(h)
        return self.norm(np.concatenate(rows)).max(axis=0), h


def step(block, length, seed):
    mx.random.seed(seed)
    x = np.array(numpy.random.default_rng(seed).normal(size=(length, 3, 6)), "float32")
    x.attach_grad()
    with autograd.record():
        peaks, last = block(x)
    autograd.backward([peaks, last] if seed % 2 else [last])
    parameters = block.collect_params().values()
    grads = [p.grad() if p.grad_req != "null" else p.data() for p in parameters]
    return [x.copy() for x in (peaks, last, x.grad, *grads)]


def twins(dropout=0.0):
    npx.set_np()
    blocks = Unrolled(dropout), Unrolled(dropout)
    for block in blocks:
        mx.random.seed(0)
        block.initialize(mx.init.Normal(0.5))
    blocks[1].hybridize(strict=True)
    return blocks


@pytest.mark.parametrize("dropout", [0.0, 0.3])
def test_pieces_and_then_the_whole_agree_with_eager_code(dropout, monkeypatch):
    calls, call = [], pieces.Pieces.__call__
    monkeypatch.setattr(pieces.Pieces, "__call__", lambda *a: calls.append(a) or call(*a))
    monkeypatch.setattr(trace, "_CALLS_IN_PIECES", 4)
    plain, hybrid = twins(dropout)
    for seed in range(7):
        for ours, theirs in zip(step(hybrid, 61, seed), step(plain, 61, seed), strict=True):
            assert_close(ours, theirs, 1e-4)
    assert len(calls) == 4


def test_another_length_shares_the_repeated_part():
    hybrid = twins()[1]
    pieces._known.clear()
    for length in 60, 60, 200, 200:
        before = sum(len(op.source.nodes) for op in pieces._known.values())
        step(hybrid, length, 0)
    new = sum(len(op.source.nodes) for op in pieces._known.values()) - before
    assert 0 < new < 200 * 3  # Each turn has some 15 nodes, of which 2 are its own.


def test_a_long_symbol_is_a_graph_from_its_first_step(monkeypatch):
    def steps():
        mx.random.seed(0)
        h, weight = mx.sym.var("data"), mx.sym.var("weight")
        for _ in range(70):
            turned = mx.sym.FullyConnected(h, weight, num_hidden=4, no_bias=True)
            h = h + mx.sym.Dropout(mx.sym.tanh(turned), 0.2)
        bound = mx.sym.BatchNorm(h, name="norm").simple_bind(mx.cpu(), data=(3, 4))
        for array in bound.arg_arrays:
            array[:] = mx.nd.random.normal(0, 0.3, array.shape)
        for _ in range(2):
            (output,) = bound.forward(is_train=True)
            bound.backward(output.exp())
            yield from (x.copy() for x in (output, *bound.grad_arrays, *bound.aux_arrays))

    calls, call = [], trace.Trace.replay
    monkeypatch.setattr(trace.Trace, "replay", lambda *a: calls.append(a) or call(*a))
    ahead = list(steps())
    assert len(calls) == 2
    monkeypatch.setattr(executor, "_LONG", numpy.inf)
    for pair in zip(ahead, steps(), strict=True):
        assert_close(*pair, 1e-3)
    assert len(calls) == 3
