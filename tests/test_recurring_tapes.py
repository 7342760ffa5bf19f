"""A tape that eager code keeps recording gets a compiled backward, with the same gradients."""

import numpy
import pytest
from support import assert_close, draw

import opgraft as mx
from opgraft._core.process.back_ends import back_ends
from opgraft._runtime.recurring_tapes import _Backward

np = mx.np
STEPS = 8


@pytest.fixture
def compiled_walks(monkeypatch):
    """A list that gets an item for each."""
    made, call = [], _Backward.__call__
    monkeypatch.setattr(_Backward, "__call__", lambda *args: made.append(None) or call(*args))
    back_ends.tapes.cache_clear()
    yield made
    back_ends.tapes.cache_clear()


def chain(x, y, scale=0.5):
    for _ in range(4):
        x = np.tanh(x * y + scale) - y
    return x


def gradients(function, steps, request):
    found = []
    for step in range(steps):
        x, y = (np.array(draw(3, 3, seed=2 * step + i)) for i in range(2))
        for each in x, y:
            each.attach_grad(request)
            each.grad[...] = 7
        with mx.autograd.record():
            heads = function(x, y, step)
        mx.autograd.backward(heads, [np.array(draw(*head.shape, seed=step)) for head in heads])
        found += x.grad.asnumpy(), y.grad.asnumpy()
    return found


def assert_as_walked(monkeypatch, function, steps=STEPS, request="write"):
    monkeypatch.setenv("OPGRAFT_JIT", "never")
    expected = gradients(function, steps, request)
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    for pair in zip(gradients(function, steps, request), expected, strict=True):
        assert_close(*pair, 1e-5)


def written(x, y, _step):
    z = chain(x, y)
    z[1] = x[0] * 2
    return [z.T @ y]


@pytest.mark.parametrize("request_", ["write", "add"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, _: [chain(x, y).sum(0)],
        lambda x, y, _: [chain(x, y), chain(y, x).mean(1), x],
        lambda x, y, _: [chain(x, x) + np.floor(y)],
        lambda x, y, _: [chain(x, y.detach())],
        lambda x, y, _: [np.where(x > 0, np.sqrt(x), chain(x, y)) ** 2],
        lambda x, y, step: [chain(x, y)[np.array([step % 3, 0], "int64")]],
        written,
    ],
)
def test_gradients_are_those_of_the_walk(function, request_, compiled_walks, monkeypatch):
    assert_as_walked(monkeypatch, function, request=request_)
    assert compiled_walks


@pytest.mark.parametrize(
    "other",
    [
        lambda x, y: chain(x, y, 0.25).sum(0) * 3,
        lambda x, y: chain(x, y).sum(0) * 2,
        lambda x, y: chain(x, y).sum(1) * 3,
        lambda x, y: chain(y, y).sum(0) * 3,
        lambda x, y: chain(y, x).sum(0) * 3,
        lambda x, y: chain(x, y.detach()).sum(0) * 3,
    ],
)
def test_tapes_that_differ_a_little_are_told_apart(other, compiled_walks, monkeypatch):
    def function(x, y, step):
        return [other(x, y) if step % 2 else chain(x, y).sum(0) * 3]

    assert_as_walked(monkeypatch, function, 2 * STEPS)
    assert len(compiled_walks) > STEPS


def test_a_length_that_depends_on_values_is_not_assumed(compiled_walks, monkeypatch):
    assert_as_walked(monkeypatch, lambda x, y, _: [chain(x, y)[x > 0].sum(keepdims=True)], 24)


def test_a_compiled_backward_releases_the_tape(compiled_walks, monkeypatch):
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    x = np.array(numpy.arange(3.0))
    x.attach_grad()
    for _ in range(STEPS):
        with mx.autograd.record():
            inner = chain(x, x)
            heads = inner.sum(), inner.mean()
        heads[0].backward()
        with pytest.raises(mx.MXNetError, match="retain_graph"):
            heads[1].backward()
    assert compiled_walks
