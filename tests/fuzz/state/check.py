"""Living the same life in two worlds, of which one transforms the function."""

import contextlib
import functools
import itertools
import linecache
import warnings
from pathlib import Path
from unittest import mock

import numpy

import opgraft
from fuzz.check import Disagreement
from opgraft._core.errors import MissingGradientError, UnsupportedError
from opgraft._runtime.program import Program

_WORLD = Path(__file__).with_name("world.py")
_DIRECTION = numpy.array([0.3, -0.5, 0.8])
_names = (f"<stateful program {number}>" for number in itertools.count())


@functools.cache
def _world_code():
    return compile(_WORLD.read_text(), str(_WORLD), "exec")


def _slope(function):
    def slope(x):
        value, gradient = opgraft.value_and_grad(function)(x)
        return value, gradient @ _DIRECTION

    return slope


_TRANSFORMED = {
    "jit": opgraft.jit,
    "jit twice": lambda f: opgraft.jit(functools.partial(_through, opgraft.jit(f))),
    "gradient": lambda f: opgraft.jit(_slope(f)),
    "forward": lambda f: opgraft.jit(lambda x: opgraft.jvp(f, (x,), (_DIRECTION,))),
    "batches": lambda f: opgraft.jit(opgraft.vmap(f)),
}


def _through(function, x):
    return function(x)


def _life(program, code, transform, step=0.0):
    """Each call's result and the state after it. The last argument is moved by `step`."""
    world, draw = {"__name__": "__main__"}, numpy.random.default_rng(0)
    exec(_world_code(), world)
    exec(code, world)
    function = transform(world["program"])
    for call, changes in enumerate(program.changes, 1):
        for change in changes:
            with contextlib.suppress(LookupError):
                exec(change, world)
        x = draw.normal(size=(2, 3) if program.way == "batches" else 3)
        try:
            result = function(x + _DIRECTION * step * (call == len(program.changes)))
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            result = type(error)
        yield result, world["state"]()


def _agree(ours, theirs):
    if isinstance(theirs, dict) and type(ours) is dict:
        return _agree(list(ours.items()), list(theirs.items()))
    if isinstance(theirs, list | tuple) and type(ours) is type(theirs):
        return len(ours) == len(theirs) and all(map(_agree, ours, theirs))
    if isinstance(theirs, float | numpy.floating | numpy.ndarray):
        kinds = [(isinstance(x, numpy.ndarray), numpy.asarray(x).dtype) for x in (ours, theirs)]
        is_own = type(ours).__module__ in ("builtins", "numpy")
        return is_own and kinds[0] == kinds[1] and numpy.allclose(ours, theirs, 1e-5, 1e-5, True)
    return type(ours) is type(theirs) and (callable(theirs) or ours == theirs)


def _difference(program, code):
    """The last call's slope, or None at a kink."""

    def at(step):
        return [result for result, _ in _life(program, code, lambda f: f, step)][-1]

    behind, here, ahead = map(at, (-1e-4, 0, 1e-4))
    if any(isinstance(x, type) for x in (behind, here, ahead)):
        return None
    return (ahead - behind) / 2e-4 if abs(ahead + behind - 2 * here) < 1e-7 else None


def _judged(program):
    name = next(_names)
    linecache.cache[name] = 1, None, program.source.splitlines(keepends=True), name
    code = compile(program.source, name, "exec")
    is_batched, has_slope = program.way == "batches", program.way in ("gradient", "forward")
    plain = (lambda f: lambda xs: numpy.array([*map(f, xs)])) if is_batched else lambda f: f
    lives = (_life(program, code, way) for way in (_TRANSFORMED[program.way], plain))
    for call, ((ours, our_state), (theirs, state)) in enumerate(zip(*lives, strict=True)):
        ours, slope = ours if has_slope and isinstance(ours, tuple) else (ours, None)
        for one, other in zip([ours, *our_state], [theirs, *state], strict=True):
            if not _agree(one, other):
                raise Disagreement("state", f"in call {call}, {one!r} should be {other!r}")
    yield "values and state"
    if slope is not None and (expected := _difference(program, code)) is not None:
        if abs(slope - expected) > 2e-3 * (1 + abs(expected)):
            raise Disagreement("slope", f"{slope} should be {expected}")
        yield program.way


def check(program):
    """What was judged. "replayed" says that a graph ran in place of the function."""
    judged, run = set(), Program.run

    def noting(self, inputs, is_native, *rest):
        judged.update(["replayed", *["native"] * is_native])
        return run(self, inputs, is_native, *rest)

    with warnings.catch_warnings(action="ignore"), mock.patch.object(Program, "run", noting):
        try:
            judged.update(list(_judged(program)))
        except MissingGradientError:
            judged.add("gradient refused")
        except UnsupportedError as error:
            if "the function writes to" not in str(error):
                raise
            judged.add("write refused")
    return judged


def _cuts(program):
    lines, changes = program.lines, program.changes
    yield from (program._replace(lines=lines[:i] + lines[i + 1 :]) for i in range(len(lines)))
    for call, own in enumerate(changes):
        for i in range(len(own)):
            less = own[:i] + own[i + 1 :]
            yield program._replace(changes=(*changes[:call], less, *changes[call + 1 :]))


def shortened(program, error):
    for less in _cuts(program):
        try:
            check(less)
        except Exception as other:
            if type(other) is type(error):
                return shortened(less, other)
    return program, error
