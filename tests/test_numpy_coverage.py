"""The coverage table in the docs. Run this file to write it again."""

from collections import defaultdict
from pathlib import Path

import numpy
from numpy.testing import overrides

from opgraft._graft.numpy import call
from opgraft._graft.numpy.families.registry import MEMBERS
from opgraft._operators.table import NAMESPACES

PAGE = Path(__file__).parent.parent / "docs" / "numpy-coverage.md"
HEAD = """\
# NumPy coverage

How each function of [`mx.np`](numpy.md) is computed and differentiated. The page is generated from
the registry by `python tests/test_numpy_coverage.py`. A name in two rows is built in for its common
arguments and runs on official NumPy for the others. A function in no row runs on official NumPy and
has no gradient.

| Computed by | Gradient | Count | Functions |
|---|---|---|---|
"""


def short(names):
    return {name.removeprefix("numpy.") for name in names}


def rows():
    def native(*namespaces):
        return {f"{n}.{name}".removeprefix("np.") for n in namespaces for name in NAMESPACES[n]}

    yield "built-in ops", "of those ops", native("np", "np.linalg", "np.fft")
    yield "built-in ops", "see [Random numbers](numpy.md#random-numbers)", native("np.random")
    yield "SciPy", "by formula", native("special")
    families = defaultdict(set)
    for name, member in MEMBERS.items():
        families[member.family].add(name)
    for family, names in sorted(families.items()):
        yield "official NumPy", "zero" if family == "step" else f"{family} family", short(names)
    yield "official NumPy, on types alone", "none needed", short(call.QUESTIONS)
    yield "official NumPy, outside graphs", "none", short(call.DIRECT)


def page():
    lines = [
        f"| {how} | {gradient} | {len(names)} | {' '.join(f'`{n}`' for n in sorted(names))} |\n"
        for how, gradient, names in rows()
    ]
    return HEAD + "".join(lines)


def test_the_page_is_current():
    assert PAGE.read_text() == page(), "run python tests/test_numpy_coverage.py"


def test_every_numeric_function_that_numpy_dispatches_is_in_the_table():
    dispatched = overrides.get_overridable_numpy_array_functions()
    dispatched |= overrides.get_overridable_numpy_ufuncs()
    listed = set().union(*(names for *_, names in rows()))
    absent = {
        f"{module.__name__}.{name}".removeprefix("numpy.")
        for module in (numpy, numpy.linalg, numpy.fft)
        for name in module.__all__
        if callable(member := getattr(module, name)) and member in dispatched
    } - listed
    dates = {"busday_count", "busday_offset", "datetime_as_string", "is_busday", "isnat"}
    assert absent - dates <= {"fromfunction", "in1d", "min_scalar_type", "trapz"}


if __name__ == "__main__":
    PAGE.write_text(page())
