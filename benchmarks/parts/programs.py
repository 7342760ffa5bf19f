"""Plain NumPy programs under `jit` and `grad`, beside NumPy and Numba."""

import tempfile
from statistics import geometric_mean

import numpy

from benchmarks.programs import PROGRAMS
from benchmarks.programs.probe import WAYS
from benchmarks.table import Table, figure, ratio


def _run(session, name, way):
    """Each run starts with no compiled code on disk. Numba does not take every program."""
    contestant, scale = "numba" if way == "numba" else "opgraft", 0.1 if session.tiny else 1
    arguments = ["-m", "benchmarks.programs.probe", name, way, str(scale), str(session.seconds)]
    with tempfile.TemporaryDirectory() as cache:
        return session.output(contestant, arguments, cache, may_fail=way == "numba")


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
