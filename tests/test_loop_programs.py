"""The benchmarks' programs, and drawn ones, give NumPy's values and its slopes when compiled."""

from collections import Counter

import numpy as np
import pytest
from fuzz.check import Disagreement
from fuzz.whole.check import check, shortened
from fuzz.whole.generate import Line, program_for

import opgraft as mx
from benchmarks.programs import PROGRAMS
from benchmarks.programs.probe import loss_of, outcome, real_positions
from opgraft._loops import fusion, reverse

# Their results jump wherever an argument moves, or no float goes into them.
WITHOUT_SLOPES = {"checksum", "edit_distance", "folding", "longest_chain"}


def drawn(name, seed):
    return PROGRAMS[name](np.random.default_rng(seed), 0.05)


@pytest.mark.parametrize("name", PROGRAMS)
def test_values(name):
    function = drawn(name, 0)[0]
    compiled = mx.jit(function, strict=True)
    for seed in range(2):
        arguments = drawn(name, seed)[1]
        for ours, theirs in zip(
            *(outcome(f, arguments) for f in (compiled, function)), strict=True
        ):
            assert (np.shape(ours), np.result_type(ours)) == (
                np.shape(theirs),
                np.result_type(theirs),
            )
            tolerance = 1e-4 if np.result_type(theirs) == "float32" else 1e-9
            np.testing.assert_allclose(ours, theirs, tolerance, tolerance * np.abs(theirs).max())


@pytest.mark.parametrize("name", sorted(PROGRAMS.keys() - WITHOUT_SLOPES))
def test_gradients(name):
    function, arguments = drawn(name, 0)
    wanted, loss, draw = real_positions(arguments), loss_of(function), np.random.default_rng(1)
    arguments = [x.astype(float) if i in wanted else x for i, x in enumerate(arguments)]
    moves = {i: draw.normal(size=arguments[i].shape) * 1e-7 for i in wanted}
    ahead, behind = (
        loss(*(x + sign * moves[i] if i in moves else x for i, x in enumerate(arguments)))
        for sign in (1, -1)
    )
    grads = mx.jit(mx.grad(loss, wanted), strict=True)(*arguments)
    found = sum(np.sum(grad * moves[i]) for i, grad in zip(wanted, grads, strict=True))
    assert found == pytest.approx((ahead - behind) / 2, rel=1e-4)


def short_ones(count):
    programs = map(program_for, range(10_000))
    return [
        x for x, _ in zip((x for x in programs if len(str(x)) < 500), range(count), strict=False)
    ]


def test_drawn_functions_agree():
    ways, tally = [("gradients", "batches"), ("forward",), ("second",), ()], Counter()
    for number, lines in enumerate(short_ones(16)):
        tally.update(check(lines, ways[number % len(ways)]))
    assert min(tally[way] for way in ("gradients", "batches", "forward", "second")) >= 2
    assert tally["values"] >= 14 and tally["native"] >= 6


def looped(*lines):
    return Line("y = math.sin(x)"), Line("for i0 in range(10):", tuple(map(Line, lines)))


def test_an_unsound_fusion_is_caught_and_cut_down(monkeypatch):
    monkeypatch.setattr(fusion, "is_sound", lambda *_: True)
    lines = looped("k += 1", "m[:] = m[::-1] + 1")
    with pytest.raises(Disagreement, match=r"^values") as caught:
        check(lines, ())
    assert shortened(lines, caught.value, ())[0] == looped("m[:] = m[::-1] + 1")[1:]


def test_a_value_that_is_not_kept_for_the_way_back_is_caught(monkeypatch):
    monkeypatch.setattr(reverse.Stacks, "pop", lambda *_: None)
    with pytest.raises(Disagreement, match=r"^gradients"):
        check(looped("a[i0 % 3] = math.cos(a[0] * a[1])"))
