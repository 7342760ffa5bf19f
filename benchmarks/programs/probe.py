"""Times one program one way, in this process, and prints the result as JSON.

python -m benchmarks.programs.probe NAME WAY SCALE SECONDS
"""

import copy
import json
import sys
import time
import types

import numpy

from benchmarks.programs import PROGRAMS

WAYS = ("numpy", "numba", "jit", "grad")
_FIRST_CALLS = 6  # By then opgraft's graphs are native code.


def outcome(function, arguments):
    """The results, and then the arrays among the arguments, which may have been written to."""
    arguments = [x.copy() if hasattr(x, "ndim") else x for x in arguments]
    result = function(*arguments)
    results = [] if result is None else result if isinstance(result, tuple) else [result]
    return [*results, *(x for x in arguments if numpy.ndim(x))]


def loss_of(function):
    def loss(*arguments):
        return sum(numpy.sum(x * x) for x in outcome(function, arguments) if _is_real(x))

    return loss


def real_positions(arguments):
    return tuple(i for i, x in enumerate(arguments) if numpy.ndim(x) and _is_real(x))


def _is_real(x):
    return isinstance(x, float) or (hasattr(x, "dtype") and x.dtype.kind == "f")


def _by_numba(function):
    import numba

    for name, helper in list((scope := function.__globals__).items()):
        if isinstance(helper, types.FunctionType) and helper.__globals__ is scope:
            scope[name] = numba.njit(helper)
    return numba.njit(function)


def _transformed(function, arguments, way):
    if way in ("numpy", "numba"):
        return function if way == "numpy" else _by_numba(function)
    import opgraft

    wanted = real_positions(arguments)
    return opgraft.jit(function if way == "jit" else opgraft.grad(loss_of(function), wanted))


def _seconds(function, arguments):
    arguments, start = copy.deepcopy(arguments), time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure(name, way, scale, seconds):
    function, arguments = PROGRAMS[name](numpy.random.default_rng(0), float(scale))
    if way == "grad" and not real_positions(arguments):
        return None
    function = _transformed(function, arguments, way)
    first = sum(_seconds(function, arguments) for _ in range(_FIRST_CALLS * (way != "numpy")))
    times, end = [_seconds(function, arguments)], time.perf_counter() + float(seconds)
    while time.perf_counter() < end:
        times.append(_seconds(function, arguments))
    sizes = [float(numpy.abs(x).sum()) for x in outcome(function, arguments)]
    return {"first": first, "time": min(times), "sizes": sizes}


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
