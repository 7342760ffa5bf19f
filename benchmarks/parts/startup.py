"""What is paid once: importing, the first steps, and tracing and compiling a large graph."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.catalogue import WORKLOADS
from benchmarks.contestants import environment
from benchmarks.table import Table, figure, ratio

OTHER_NAMES = ("import", "nodes")
IMPORTS = (
    "import numpy",
    "import opgraft",
    "from opgraft import np; np.ones(2) + 1",
    "from opgraft import gluon",
)
NODES_IN_A_CELL = 11
GRAPHS = {
    "elementwise": lambda nodes: WORKLOADS["eager"].changed(compiled=True, operations=nodes),
    "recurrent": lambda nodes: WORKLOADS["recurrent"].changed(steps=nodes // NODES_IN_A_CELL),
}


def _import_time(statement, runs):
    """CPU time on the importing thread, which leaves out the spinning of BLAS's new threads."""
    code = f"from time import thread_time as now; t = now(); {statement}; print(now() - t)"
    variables = environment("opgraft") | {"PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", code]
    return min(float(subprocess.check_output(command, env=variables)) for _ in range(runs))


def _imports(session):
    table = Table("Importing, with bytecode cached", "Statement", "CPU, ms", "Over NumPy's")
    times = [_import_time(statement, 1 + 3 * session.rounds) for statement in IMPORTS]
    for statement, seconds in zip(IMPORTS, times, strict=True):
        table.add(f"`{statement}`", figure(seconds, 1e3), figure(seconds / times[0], unit="x"))


def _first_steps(session):
    columns = "Empty cache", "Warm cache", "jax", "Until full speed, empty", "Newly cached, warm"
    table = Table("The first five steps, s", "Case", *columns)
    for name, entry in session.chosen(WORKLOADS).items():
        with tempfile.TemporaryDirectory() as cache:
            probe = ("opgraft", "start", entry, {"OPGRAFT_CACHE_DIR": cache})
            empty = session.run(*probe, seconds=3 * session.seconds) or {}
            files = set(Path(cache).rglob("*"))
            warm = session.run(*probe, seconds=session.seconds) or {}
            added = len(set(Path(cache).rglob("*")) - files) if warm else None
        jax = session.run("jax", "start", entry, seconds=0) or {}
        firsts = (result.get("first") for result in (empty, warm, jax))
        table.add(f"`{name}`", *map(figure, [*firsts, empty.get("until_fast"), added]))


def _compile_time(session, entry):
    with tempfile.TemporaryDirectory() as cache:
        variables = {"OPGRAFT_CACHE_DIR": cache, "OPGRAFT_JIT": "always"}
        return (session.run("opgraft", "start", entry, variables, seconds=0) or {}).get("first")


def _large_graphs(session):
    counts = (20, 200) if session.tiny else (1000, 10_000)
    title = "Tracing, compiling and five steps with backward, from an empty cache, s"
    table = Table(title, "Graph", *(f"{count:,} nodes" for count in counts), "Ratio")
    for name, graph in GRAPHS.items():
        small, large = (_compile_time(session, graph(count)) for count in counts)
        table.add(name, figure(small), figure(large), figure(ratio(large, small), unit="x"))


def measure(session):
    if session.wants("import"):
        _imports(session)
    _first_steps(session)
    if session.wants("nodes"):
        _large_graphs(session)
