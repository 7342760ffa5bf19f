"""Living the same life in two worlds, of which one transforms the function."""

import contextlib
import copy
import functools
import linecache
import math
import os
import warnings
from unittest import mock

import numpy

from fuzz.check import Disagreement
from fuzz.state import layers
from fuzz.state.worlds import World, names_in
from opgraft._core.errors import MissingGradientError, UnsupportedError
from opgraft._cpu.routines.executable import Executable
from opgraft._runtime.program import Program

_ERRORS = ArithmeticError, AssertionError, LookupError, TypeError, ValueError
_POINTS = numpy.random.default_rng(0).normal(size=(4096, 3))
_STEP = 1e-3
_TOLERANCE = 1e-5  # Some arrays become float32.
_statement = functools.cache(lambda text: compile(text, "<change>", "exec"))


def _only_compiles(program):
    return set(program.ways) == {"jit"}


def _life(program, world, code, ways, step=0.0):
    """Each call's result, with the world as it leaves it. The last argument is moved by `step`."""
    exec(code, scope := world.new_scope())
    function = scope["program"] if _only_compiles(program) else layers.measured(scope["program"])
    for way in ways:
        function = way(function)
    for call, changes in enumerate(program.changes, 1):
        for change in changes:
            with contextlib.suppress(LookupError):
                exec(_statement(change), scope)
        x = _POINTS[(program.start + call) % len(_POINTS)].copy()
        if step and call == len(program.changes):
            x += step * layers.DIRECTION
        try:
            yield function(x), scope
        except _ERRORS as error:
            yield type(error), scope


def _are_close(x, y):
    return math.isclose(x, y, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE) or (x != x and y != y)


def _kind_of(array):
    return (
        array.shape,
        array.dtype,
        array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[1]),
    )


def _agree(ours, theirs):
    if type(ours) is not type(theirs):
        return False
    if isinstance(theirs, dict):
        return _agree(list(ours.items()), list(theirs.items()))
    if isinstance(theirs, list | tuple):
        return len(ours) == len(theirs) and all(map(_agree, ours, theirs))
    if isinstance(theirs, numpy.ndarray):
        return _kind_of(ours) == _kind_of(theirs) and all(map(_are_close, ours.flat, theirs.flat))
    if isinstance(theirs, float | numpy.floating):
        return _are_close(ours, theirs)
    return callable(theirs) or ours == theirs


def _differences(live, here):
    """The last call's first and second derivative, as far as two sizes of step agree on them."""
    results = [[*live(k * _STEP)][-1][0] for k in (-2, -1, 1, 2)]
    if any(isinstance(x, type) for x in results):
        return
    (far_behind,), (behind,), (ahead,), (far_ahead,) = results
    slopes = (ahead - behind) / (2 * _STEP), (far_ahead - far_behind) / (4 * _STEP)
    bends = (
        (ahead + behind - 2 * here) / _STEP**2,
        (far_ahead + far_behind - 2 * here) / 4 / _STEP**2,
    )
    if all(abs(fine - coarse) < 2e-4 * (1 + abs(fine)) for fine, coarse in (slopes, bends)):
        yield from (slopes[0], bends[0])


def _is_steady(live, world):
    """False where rounding decides a branch, or grows beyond all measure."""

    def story():
        return [copy.deepcopy((result, world.state(scope))) for result, scope in live()]

    expected, draw = story(), numpy.random.default_rng(1)

    def nudged():
        with mock.patch(f"{__name__}._POINTS", _POINTS * draw.normal(1, 1e-14, _POINTS.shape)):
            return story()

    return all(_agree(nudged(), expected) for _ in range(8))


def _judged(program, code):
    world = World(names_in(str(program)))
    ways = [getattr(layers, way) for way in program.ways]
    plain = [layers.in_turn] * program.ways.count("vmap")
    live = functools.partial(_life, program, world, code, plain)
    lives = zip(_life(program, world, code, ways), live(), strict=True)
    for call, ((ours, our_scope), (theirs, scope)) in enumerate(lives):
        value = ours
        if list is type(ours) is type(theirs):
            value, theirs = [float(ours[0])], [float(theirs[0])]  # They give NumPy's numbers.
        pairs = zip([value, *world.state(our_scope)], [theirs, *world.state(scope)], strict=True)
        for one, other in pairs:
            if not _agree(one, other):
                if not _is_steady(live, world):
                    yield "too sensitive"
                    return
                raise Disagreement("state", f"in call {call}, {one!r} should be {other!r}")
    yield "values and state"
    if type(ours) is list and len(ours) > 1:
        orders = zip(("slope", "bend"), ours[1:], _differences(live, theirs[0]), strict=False)
        for order, found, expected in orders:
            if not abs(found - expected) < 2e-3 * (1 + abs(expected)):
                raise Disagreement(order, f"{found} should be {expected}")
            yield order


@contextlib.contextmanager
def _noting(judged):
    run, call = Program.run, Executable.__call__

    def noting_graphs(self, inputs, is_native, *rest):
        judged.update(["replayed", *["native"] * is_native])
        return run(self, inputs, is_native, *rest)

    def noting_routines(*arguments):
        results = call(*arguments)
        judged.update(["native", "routine"])
        return results

    Program.run, Executable.__call__ = noting_graphs, noting_routines
    try:
        yield
    finally:
        Program.run, Executable.__call__ = run, call


@contextlib.contextmanager
def _compiled(program):
    name = f"<stateful program {hash(program)}>"
    linecache.cache[name] = 1, None, program.source.splitlines(keepends=True), name
    mode = {"OPGRAFT_JIT": "always"}
    try:
        with mock.patch.dict(os.environ, mode) if program.is_hot else contextlib.nullcontext():
            yield compile(program.source, name, "exec")
    finally:
        linecache.cache.pop(name, None)


def check(program):
    """What was judged. "replayed" says that a graph ran in place of the function."""
    judged = {"nested"} if len(program.ways) > 1 else set()
    with warnings.catch_warnings(action="ignore"), _noting(judged), _compiled(program) as code:
        try:
            judged.update(list(_judged(program, code)))
        except MissingGradientError:
            judged.add("gradient refused")
        except UnsupportedError as error:
            if "the function writes to" not in str(error):
                raise
            judged.add("write refused")
    return judged


def _without_each(items):
    return (items[:i] + items[i + 1 :] for i in range(len(items)))


def _cuts(program):
    changes = program.changes
    yield from (program._replace(lines=less) for less in _without_each(program.lines))
    yield from (program._replace(ways=less) for less in _without_each(program.ways) if less)
    for call, own in enumerate(changes):
        for less in _without_each(own):
            yield program._replace(changes=(*changes[:call], less, *changes[call + 1 :]))


def shortened(program, error):
    for less in _cuts(program):
        try:
            check(less)
        except Exception as other:
            if type(other) is type(error):
                return shortened(less, other)
    return program, error
