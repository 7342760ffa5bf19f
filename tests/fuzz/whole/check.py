"""Judging a function's transformations by the function itself, and cutting down what fails."""

import copy
import itertools
import linecache
import warnings
from unittest import mock

import numpy

import opgraft
from fuzz.check import Disagreement
from fuzz.whole.generate import Line, arguments_for, source_of
from opgraft._cpu.routines.executable import Executable

_FLOATS = (0, 1, 2, 4)  # The positions of the arguments that are.
_names = (f"<program {number}>" for number in itertools.count())


def function_of(lines):
    text, name, scope = source_of(lines), next(_names), {"__name__": "drawn"}
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    exec(compile(text, name, "exec"), scope)
    return scope["program"]


def outcome(function, arguments):
    """The results or the class of the error, and what has become of the arrays."""
    arguments = copy.deepcopy(arguments)
    try:
        results = list(function(*arguments))
    except (ArithmeticError, IndexError, ValueError) as error:
        results = [type(error)]
    return results + arguments[:4]


def _agree(ours, theirs, tolerance):
    def close(x, y):
        if isinstance(x, type) or isinstance(y, type | int):
            return isinstance(x, type) == isinstance(y, type) and x == y
        if isinstance(y, numpy.ndarray) and (type(x), x.dtype, x.shape) != (
            type(y),
            y.dtype,
            y.shape,
        ):
            return False
        return numpy.allclose(x, y, tolerance, tolerance, equal_nan=True)

    return len(ours) == len(theirs) and all(map(close, ours, theirs))


def _directions(arguments, seed):
    draw = numpy.random.default_rng(seed)
    return [draw.normal(size=numpy.shape(arguments[i]) or None) for i in _FLOATS]


def _moved(arguments, directions, step):
    moves = dict(zip(_FLOATS, directions, strict=True))
    return [x + step * moves[i] if i in moves else x for i, x in enumerate(arguments)]


def _is_steady(function, arguments):
    """False where rounding decides a branch, or grows beyond all measure."""
    expected = outcome(function, arguments)
    nudged = (_moved(arguments, _directions(arguments, seed), 1e-13) for seed in range(6))
    return all(_agree(outcome(function, each), expected, 1e-9) for each in nudged)


def _difference(function, arguments, directions):
    """None at a kink."""

    def over(step):
        ahead, behind = (function(*_moved(arguments, directions, h)) for h in (step, -step))
        return (ahead - behind) / (2 * step), (ahead + behind - 2 * function(*arguments)) / step

    (coarse, _), (fine, bend) = over(1e-5), over(1e-6)
    return fine if abs(coarse - fine) + abs(bend) / 1e3 < 1e-5 * (1 + abs(fine)) else None


def _require(is_right, judge, ours, theirs):
    if not is_right:
        raise Disagreement(judge, f"{ours}\nshould be {theirs}")


def _values(function):
    compiled = opgraft.jit(function)
    for arguments in map(arguments_for, range(3)):
        ours, theirs = outcome(compiled, arguments), outcome(function, arguments)
        if _agree(ours, theirs, 1e-7):
            yield "errors" if isinstance(theirs[0], type) else "values"
        else:
            pairs = zip(ours, theirs, strict=False)
            first = next((x, y) for x, y in pairs if not _agree([x], [y], 1e-7))
            _require(not _is_steady(function, arguments), "values", *first)
            yield "too sensitive"


def _derivatives(function, ways):
    def loss(a, b, m, picks, x, n):
        a, b, m = a.copy(), b.copy(), m.copy()
        x, y, _, c, u, v, kept, z, _ = function(a, b, m, picks, x, n)
        vectors = a + 2 * b + 3 * c + 4 * u + 5 * v + z
        return x + 2 * y + numpy.sin(vectors).sum() + numpy.sin(m).sum() + kept.sum()

    def slope(*given):
        grads = opgraft.grad(loss, _FLOATS)(*given)
        return sum(numpy.sum(g * d) for g, d in zip(grads, directions, strict=True))

    def pushed(of, a, b, m, picks, x, n):
        of_floats = lambda a, b, m, x: of(a, b, m, picks, x, n)  # noqa: E731
        return opgraft.jvp(of_floats, (a, b, m, x), tuple(directions))[1]

    arguments, others = arguments_for(0), arguments_for(1)
    directions = _directions(arguments, 9)
    if isinstance(outcome(function, arguments)[0], type) or not _is_steady(function, arguments):
        return
    if (expected := _difference(loss, arguments, directions)) is None:
        return
    found = {"gradients": lambda: opgraft.jit(slope)(*arguments)}
    found["forward"] = lambda: opgraft.jit(lambda *given: pushed(loss, *given))(*arguments)
    for way in filter(found.get, ways):
        ours = found[way]()
        _require(abs(ours - expected) < 1e-4 * (1 + abs(expected)), way, ours, expected)
        yield way
    if "second" in ways and (bend := _difference(opgraft.jit(slope), arguments, directions)):
        ours = opgraft.jit(lambda *given: pushed(slope, *given))(*arguments)
        _require(abs(ours - bend) < 1e-4 * (1 + abs(bend)), "second", ours, bend)
        yield "second"
    is_fit = not isinstance(outcome(function, others)[0], type) and _is_steady(function, others)
    if "batches" in ways and is_fit:
        batch = [numpy.stack(pair) for pair in zip(arguments[:5], others, strict=False)]
        ours = opgraft.jit(opgraft.vmap(loss, (0, 0, 0, 0, 0, None)))(*batch, arguments[5])
        theirs = [loss(*arguments), loss(*others)]
        _require(numpy.allclose(ours, theirs, 1e-7, 1e-7), "batches", ours, theirs)
        yield "batches"


def check(lines, ways=("gradients",)):
    """What was judged. "native" says that a routine ran to its end."""
    function, run, judged = function_of(lines), Executable.__call__, set()

    def noting(*arguments):
        results = run(*arguments)
        judged.add("native")
        return results

    with (
        warnings.catch_warnings(action="ignore"),
        mock.patch.object(Executable, "__call__", noting),
    ):
        judged.update(list(_values(function)))
        return judged | set(_derivatives(function, ways))


def _cuts(lines):
    for position, (text, body) in enumerate(lines):
        before, after = lines[:position], lines[position + 1 :]
        if not text.endswith(("= -1", "+= 1")) or text.startswith("k"):  # A `while` needs those.
            yield before + after
        if text.startswith(("if", "else")):
            yield before + body + after
        yield from ((*before, Line(text, less), *after) for less in _cuts(body))


def shortened(lines, error, ways):
    for less in _cuts(lines):
        try:
            check(less, ways)
        except Exception as other:
            if type(other) is type(error) and str(other)[:6] == str(error)[:6]:
                return shortened(less, other, ways)
    return lines, error
