"""MXNet's loops are routines too, so a new length of sequence compiles nothing."""

import numpy
import pytest
from support import assert_close

import opgraft as mx
from opgraft import autograd, gluon, np, npx
from opgraft._cpu import jit
from opgraft._transforms.hybrid import Hybrid


class Scanning(gluon.HybridBlock):
    def __init__(self):
        super().__init__()
        self.dense = gluon.nn.Dense(5, in_units=5)

    def forward(self, x):
        def body(row, states):
            new = np.tanh(self.dense(row) + states[0])
            return [new * 2, new.sum()], [new]

        (rows, sums), (last,) = npx.foreach(body, x, [np.zeros_like(x[0])])
        return rows.sum(axis=0) + sums.mean() + last


class Looping(gluon.HybridBlock):
    def forward(self, x):
        def step(total, turn):
            more = npx.cond(total.sum() > 0, lambda: total * 0.5, lambda: total + 1)
            return [more], [more + x[turn], turn + 1]

        start = [np.zeros_like(x[0]), np.zeros((), "int64")]
        rows, (total, _) = npx.while_loop(lambda a, _: a.max() < 3, step, start, x.shape[0])
        return rows[0].sum(axis=0) + total


class Recurrent(gluon.HybridBlock):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer(4, 2, bidirectional=True, input_size=5)

    def forward(self, x):
        return self.layer(x).sum(axis=0)


class Aligning(gluon.HybridBlock):
    def forward(self, x):
        return npx.ctc_loss(x, np.array([[1, 2, 2], [3, 0, 0]]))


def run(block, x):
    x = x.copy()
    x.attach_grad()
    with autograd.record():
        result = block(x)
    result.backward()
    return [result, x.grad, *(each.grad().copy() for each in block.collect_params().values())]


def sequence(length):
    return np.array(numpy.random.default_rng(length).normal(size=(length, 2, 5)), "float32")


@pytest.mark.parametrize(
    "make",
    [
        Scanning,
        Looping,
        Aligning,
        lambda: Recurrent(gluon.rnn.LSTM),
        lambda: Recurrent(gluon.rnn.GRU),
    ],
    ids=["foreach", "while_loop", "ctc", "lstm", "gru"],
)
def test_a_new_length_is_neither_traced_nor_compiled(make, monkeypatch):
    npx.set_np()
    (block := make()).initialize()
    monkeypatch.setenv("OPGRAFT_JIT", "never")
    expected = {length: run(block, sequence(length)) for length in (4, 5, 6, 7, 8, 9, 90)}
    monkeypatch.setenv("OPGRAFT_JIT", "always")
    block.hybridize(strict=True)
    for length, results in expected.items():
        if length == 8:
            monkeypatch.setattr(jit, "object_codes", None)
            monkeypatch.setattr(Hybrid, "_traced", None)
        for ours, theirs in zip(run(block, sequence(length)), results, strict=True):
            assert_close(ours, theirs, 1e-4)


def with_a_counter(block, x):
    turn = 0

    def body(row, states):
        nonlocal turn
        turn += 1
        return row * turn, states

    return npx.foreach(body, x, [])[0] + turn


def with_a_list(block, x):
    seen = []

    def body(row, states):
        seen.append(row)
        return seen[0] + row, states

    return npx.foreach(body, x, [])[0] * len(seen)


def with_an_iterator(block, x):
    numbers = iter(range(1000))
    return npx.foreach(lambda row, states: (row * next(numbers), states), x, [])[0]


def with_an_attribute(block, x):
    block.scale = 1.0

    def body(row, states):
        block.scale = block.scale * 0.9
        return row * block.scale, states

    return npx.foreach(body, x, [])[0]


@pytest.mark.filterwarnings("ignore:.* runs eagerly")
@pytest.mark.parametrize(
    "function", [with_a_counter, with_a_list, with_an_iterator, with_an_attribute]
)
def test_a_body_that_changes_pythons_state_runs_for_each_row(function):
    class Block(gluon.HybridBlock):
        def forward(self, x):
            return function(self, x)

    npx.set_np()
    expected = (block := Block())(sequence(70))
    block.hybridize()
    for _ in range(2):
        assert_close(block(sequence(70)), expected)


def test_an_error_in_a_turn_is_the_operators_own():
    class Picking(gluon.HybridBlock):
        def forward(self, x, positions):
            return npx.foreach(lambda at, states: (x[at], states), positions, [])[0]

    npx.set_np()
    (block := Picking()).hybridize()
    block(np.arange(70.0), np.arange(70, dtype="int64"))
    with pytest.raises(mx.MXNetError, match="70"):
        block(np.arange(70.0), np.arange(1, 71, dtype="int64"))
