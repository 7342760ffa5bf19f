"""The benchmarks run, and notice when contestants compute different things. No time is asserted."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy
import pytest

from benchmarks import agreement, chart
from benchmarks.cases.case import Case


def fingerprint(result=1.0, rates=(0.1, 0.1)):
    start = [numpy.linspace(1, 2, 1000) for _ in rates]
    weights = [weight * 7 for weight in start]  # As if it had been trained while it was timed.

    def step():
        weights[:] = [weight * (1 - rate) for weight, rate in zip(weights, rates, strict=True)]
        return result

    def write(values):
        weights[:] = values

    return agreement.fingerprint(Case(step, lambda: list(weights), write), start)


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"result": 1.00001, "rates": (0.1, 0.1001)}, None),
        ({"result": 1.01}, "the results differ by 1.00%"),
        ({"result": numpy.nan}, "the results differ by nan%"),
        ({"rates": (0.1, 0)}, "the updates of weight 1 differ by 100.00%"),
        ({"rates": (-0.1, 0.1)}, "the updates of weight 0 differ by 200.00%"),
        ({"rates": (0.11, 0.11)}, "the updates typically differ by 10.00%"),
        ({"rates": (0.1,)}, "the arrays differ in number or size"),
    ],
)
def test_a_different_result_or_update_is_noticed(changes, fault):
    assert agreement.difference(fingerprint(**changes), fingerprint()) == fault


def test_bars_grow_either_way_from_level():
    drawing = chart.draw({"models": {"ahead": ("jax", 4), "behind": ("torch", 0.5)}})
    ahead, behind = (
        (float(bar.get("x")), float(bar.get("width")))
        for bar in ElementTree.fromstring(drawing)
        if bar.get("fill") in (chart.AHEAD, chart.BEHIND)
    )
    assert ahead == pytest.approx((sum(behind), 2 * behind[1]), abs=0.2)


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")
def test_a_run_leaves_out_the_peers_that_are_missing(tmp_path):
    variables = {"OPGRAFT_PEERS": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "benchmarks", "workloads", "custom", "sparse", "--tiny"]
    settings = {"cwd": Path(__file__).parents[1], "env": os.environ | variables}
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **settings)
    assert done.returncode == 0, done.stderr
    assert "Left out jax" in done.stderr
    assert "| Case | opgraft | Fastest peer / opgraft |" in done.stdout
    assert done.stdout.count("| `") == 2
