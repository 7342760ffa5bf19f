"""Random programs agree in every tier and with NumPy, and would not if the compiler were wrong."""

import functools
from collections import Counter

import numpy
import pytest
from fuzz import moves
from fuzz.check import Disagreement, check
from fuzz.generate import LARGE, for_each, programs
from fuzz.program import Input, Program, Setting
from fuzz.shorten import failure, shortened

from opgraft._codegen import fusion
from opgraft._core.op import BUILT_IN, Rules
from opgraft._graph.capture import Capture
from opgraft._passes import simplify, views
from opgraft._runtime.graph_op import GraphGradient


def checked(strategy, count, folder):
    """How many programs each oracle judged."""
    tally = Counter()

    def visit(program):
        try:
            tally.update(check(program, folder))
        except Exception as error:
            short, error = shortened(program, error, folder)
            error.add_note(str(short))
            raise error from None

    for_each(strategy, visit, count, seed=0)
    return tally


def test_small_programs_agree(tmp_path):
    tally = checked(programs(compiled=0.2), 250, tmp_path)
    at_least = {
        "numpy: values": 150,
        "differences: gradients": 45,
        "differences: second gradients": 10,
        "interpreted: values": 200,
        "interpreted: gradients": 90,
        "interpreted: second gradients": 20,
        "interpreted: at a variable length": 30,
        "compiled: values": 30,
        "compiled: gradients": 12,
        "compiled: second gradients": 2,
        "compiled: at a variable length": 4,
        "inside: gradients": 60,
        "inside: second gradients": 12,
        "imported: values": 25,
        "imported: gradients": 12,
    }
    assert {name: tally[name] for name in at_least if tally[name] < at_least[name]} == {}
    assert tally["interpreted: too sensitive"] < 10


def test_errors_agree(tmp_path):
    strategy = programs([moves.risking, moves.binary], compiled=0.5, steps=(2, 3), order=0)
    tally = checked(strategy, 80, tmp_path)
    assert min(tally[f"{judge}: errors"] for judge in ("numpy", "interpreted", "compiled")) >= 3


def test_large_programs_agree(tmp_path):
    strategy = programs(lengths=LARGE, order=1, tiers=("compiled",))
    assert checked(strategy, 12, tmp_path)["compiled: gradients"] >= 6


def test_every_op_can_be_drawn(monkeypatch, tmp_path):
    reached, apply = set(), Capture.apply

    def noting(self, op, *rest):
        reached.add(op)
        return apply(self, op, *rest)

    def visit(program):
        check(program, tmp_path)

    monkeypatch.setattr(Capture, "apply", noting)
    with monkeypatch.context() as patch:
        for name in list(moves.SAMPLED):
            patch.setattr(moves, "SAMPLED", [name])
            if BUILT_IN[name] not in reached:
                for_each(programs([moves.sampling], steps=(1, 1), order=0, tiers=()), visit, 1, 0)
    for_each(programs([moves.drawing], order=0, tiers=()), visit, 1, 0)
    assert {moves.sampling, moves.drawing} <= set(moves.WEIGHTED)
    assert [name for name, op in BUILT_IN.items() if op not in reached] == []


def wrong_simplification(patch):
    patch.setitem(
        simplify._RULES, BUILT_IN["subtract"], lambda out, x, y: x if x.shape == out.shape else None
    )


def wrong_stride(patch):
    def keeping_strides(view, axes):
        return views.View.of(view.storage, tuple(view.shape[axis] for axis in axes))

    def transpose(view, axes):
        return keeping_strides(view, axes) if view.is_contiguous() else view.transpose(axes)

    patch.setitem(views._VIEWS, BUILT_IN["transpose"], transpose)


def unsound_fusion(patch):
    """A statement joins a loop that reads its result in another order."""
    place = fusion._place

    def carelessly(statement, uses, groups, is_alone):
        storage = statement.target.storage
        uses[storage] = [(user, view and statement.target) for user, view in uses[storage]]
        return place(statement, uses, groups, is_alone)

    patch.setattr(fusion, "_place", carelessly)


def shared_residuals(patch):
    """Each call overwrites the residuals of the one before."""
    run, boxes = GraphGradient.run, {}

    def sharing(self, *inputs):
        *outputs, box = run(self, *inputs)
        shared = boxes.setdefault((self, *(x.shape for x in outputs)), box)
        shared[...] = box
        return [*outputs, shared]

    patch.setattr(GraphGradient, "run", sharing)


def wrong_kernel(patch):
    patch.setattr(BUILT_IN["minimum"], "kernel", numpy.maximum)


def wrong_gradient(patch):
    rules = [lambda g, _out, _x, _y: g, lambda g, _out, _x, _y: g * -1.001]
    patch.setattr(BUILT_IN["subtract"], "gradient", Rules(rules))


def wrong_second_gradient(patch):
    constant = BUILT_IN["stop_gradient"]
    rules = [lambda g, _out, _x, y: g / constant(y), lambda g, out, _x, y: -(g / y) * constant(out)]
    patch.setattr(BUILT_IN["divide"], "gradient", Rules(rules))


@pytest.mark.parametrize(
    ("plant", "judge", "setting"),
    [
        (wrong_simplification, "interpreted", {"order": 0}),
        (wrong_stride, "compiled", {"order": 0}),
        (unsound_fusion, "compiled", {"order": 0}),
        (shared_residuals, "interpreted", {"order": 1, "is_called_twice": True}),
        (wrong_kernel, "numpy", {"order": 0}),
        (wrong_gradient, "differences", {"order": 1}),
        (wrong_second_gradient, "differences", {"order": 2}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_planted_fault_is_caught(plant, judge, setting, monkeypatch, tmp_path):
    plant(monkeypatch)
    strategy = programs(tiers=(judge,), **setting)
    with pytest.raises(Disagreement, match=f"^{judge}"):
        for_each(strategy, functools.partial(check, folder=tmp_path), 1000, seed=0)


def written(*lines):
    return Program(Setting(), (Input("x1", ("n", 40), "float32"),), (), lines, ("v9",))


def test_a_step_that_rounding_decides_is_no_fault_and_no_judgement(tmp_path):
    cubed = "v2 = np.power(x1, 3)", "v3 = np.multiply(np.multiply(x1, x1), x1)"
    tally = check(written(*cubed, "v9 = np.greater(v2, v3)"), tmp_path)
    assert tally["compiled: too sensitive"] == 1
    assert tally["compiled: values"] == 0


def test_a_failing_program_is_cut_down(monkeypatch, tmp_path):
    wrong_kernel(monkeypatch)
    program = written("v2 = np.sin(x1)", "v3 = np.minimum(x1, 0)", "v9 = np.add(v2, v3)")
    short, _ = shortened(program, failure(program, tmp_path), tmp_path)
    assert short.lines == ("v3 = np.minimum(x1, 0)",)
