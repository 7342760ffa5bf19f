"""Plain NumPy programs under `jit` and `grad`, beside NumPy and Numba."""

import json
import subprocess
import tempfile
from statistics import geometric_mean

import numpy

from benchmarks.contestants import CONTESTANTS, ROOT, TIMEOUT, environment
from benchmarks.programs import PROGRAMS
from benchmarks.programs.probe import WAYS
from benchmarks.table import Table, figure, ratio


def _run(session, name, way):
    """Each run starts with no compiled code on disk. Numba does not take every program."""
    if (contestant := "numba" if way == "numba" else "opgraft") not in session.contestants:
        return None
    arguments = name, way, str(0.1 if session.tiny else 1), str(session.seconds)
    command = [CONTESTANTS[contestant].python, "-m", "benchmarks.programs.probe", *arguments]
    with tempfile.TemporaryDirectory() as folder:
        variables = environment(contestant) | {"OPGRAFT_CACHE_DIR": folder}
        done = subprocess.run(
            command, cwd=ROOT, env=variables, timeout=TIMEOUT, capture_output=True, text=True
        )
    if not done.returncode:
        return json.loads(done.stdout.splitlines()[-1])
    if way != "numba":
        session.fail(f"{name} failed under {way}: {done.stderr[-500:]}")
    return None


def measure(session):
    columns = "NumPy", "Numba", "`jit`", "`jit(grad)`", "Faster peer / `jit`"
    table = Table("Programs, ms a call", "Program", *columns, "First calls: Numba, s", "`jit`, s")
    gains, costs = [], []
    for name in filter(session.wants, PROGRAMS):
        row = {way: _run(session, name, way) or {} for way in WAYS}
        plain, numba, jit, grad = (row[way].get("time") for way in WAYS)
        if not (plain and jit):
            continue
        if not numpy.allclose(row["jit"]["sizes"], row["numpy"]["sizes"], rtol=1e-3):
            session.fail(f"{name} gives other results under jit")
        gains.append(min(filter(None, (plain, numba))) / jit)
        costs += filter(None, [ratio(grad, plain)])
        times = (figure(each, 1e3) for each in (plain, numba, jit, grad))
        firsts = (figure(row[way].get("first")) for way in ("numba", "jit"))
        table.add(f"`{name}`", *times, figure(gains[-1], unit="x"), *firsts)
    if gains and costs:
        gain, cost = map(figure, map(geometric_mean, (gains, costs)))
        print(
            f"\nGeometric means: {gain}x the faster peer; a gradient takes {cost} of NumPy's time."
        )
