"""Python's own functions and `math`'s, for values that a gradient or a trace is following."""

from __future__ import annotations

import builtins
import cmath
import collections
import functools
import itertools
import math
import operator
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import Any

import numpy

from opgraft._arrays.handle import Handle
from opgraft._arrays.promotion import as_array
from opgraft._core.size import TracedSize
from opgraft._core.state import state
from opgraft._core.types import FLOAT64
from opgraft._graph.script import NUMBERS, TracedNumber, plain
from opgraft._ops.elementwise import astype, complex_of, where
from opgraft._python import attributes, operators, tagged
from opgraft._python.lifted import (
    Lifted,
    LiftedNumber,
    as_number,
    call_numpy,
    is_known,
    lifted,
    scalar,
    seen,
    specimen,
)
from opgraft._python.lifted_methods import by_pythons_rules
from opgraft._python.operands import CONVERSIONS, opened, use, with_twins
from opgraft._python.session import Session

Call = Callable[..., Any]
_REPLACEMENTS: dict[object, Call] = {}  # Each takes the session, and then the call's arguments.


def replacement(session: Session, function: object) -> Call | None:
    if type(function) not in (BuiltinFunctionType, type) or function not in _REPLACEMENTS:
        return None
    if function in _IN_THE_FRAME:  # They look at their caller, so nothing may come between.
        _REPLACEMENTS[function](session)
        return function
    return functools.partial(_REPLACEMENTS[function], session)


def _replaces(*functions: object) -> Callable[[Call], Call]:
    """Define a replacement, which is told which of several functions it stands for."""

    def define(own: Call) -> Call:
        for function in functions:
            _REPLACEMENTS[function] = functools.partial(own, function)
        return own

    return define


_IN_THE_FRAME = (eval, exec, globals, locals)


@_replaces(*_IN_THE_FRAME)
def _with_variables(function: Call, session: Session) -> None:
    if function is not locals:
        session.abandon(f"it calls {function.__name__}")


# Questions.


@_replaces(isinstance, type, callable, issubclass)
def _asking(function: Call, session: Session, x: Any, *others: Any) -> Any:
    return function(specimen(x), *others)


@_replaces(len)
def _length(_: Call, session: Session, x: Any) -> Any:
    if method := session.special(x, "__len__"):
        return session.call(method, x)
    x = opened(session, x)
    return x._array.shape[0] if isinstance(x, Handle) and x._array.ndim else len(x)


@_replaces(getattr, hasattr)
def _attribute(function: Call, session: Session, owner: Any, name: str, *default: Any) -> Any:
    if function is hasattr and isinstance(owner, Lifted):
        return hasattr(specimen(owner), name)
    try:
        value = getattr(attributes.proxy(session, owner), name)
    except AttributeError:
        if function is getattr and not default:
            raise
        return function is getattr and default[0]
    return function is hasattr or value


@_replaces(setattr, delattr)
def _setting(function: Call, session: Session, owner: Any, *others: Any) -> None:
    function(attributes.proxy(session, owner), *others)


@_replaces(vars)
def _variables(_: Call, session: Session, *owner: Any) -> Any:
    if not owner:
        raise TypeError("vars() needs an argument in a transformed function; call locals()")
    return attributes.read(session, owner[0], "__dict__")


# Numbers.


def _followed_number(session: Session, x: Any) -> Any:
    """`x`, as one of our scalars if it is a single value that must not be let out."""
    if type(x) is str and x in session.texts:
        session.texts[x].escape("str()")
    x = with_twins(session, x)
    is_single = (
        isinstance(x, Handle) and session.lifts and (not x._array.ndim or not isinstance(x, Lifted))
    )
    return as_number(x) if is_single and x.size == 1 else session.number(x)


@_replaces(float, complex, int, bool, round, abs, pow, divmod)
def _converting(function: Call, session: Session, *args: Any, **kwargs: Any) -> Any:
    name = function.__name__
    if args and (method := session.special(args[0], f"__{name}__")):
        return session.call(method, *args, **kwargs)
    if function is int and len(args) == 1 and type(args[0]) is TracedSize:
        return args[0]
    if function in (float, complex):
        args = tuple(_followed_number(session, x) for x in args)
        if any(isinstance(x, Lifted) and x._is_weak for x in args):
            if function is complex:
                return _complex_of(*args)
            return args[0] if args[0].dtype.kind == "f" else float(seen(args[0]))
    args = tuple(session.number(opened(session, x)) for x in args)
    numbers = [x for x in args if type(x) is TracedNumber]
    if (
        numbers
        and not kwargs
        and function is not divmod
        and all(isinstance(x, NUMBERS) for x in args)
    ):
        return numbers[0].script.computed(function, *args)
    return function(*args, **kwargs)


def _complex_of(real: Any, imaginary: Any = 0.0) -> Any:
    parts = [x if isinstance(x, Lifted) else lifted(x) for x in (real, imaginary)]
    if any(part.dtype.kind == "c" for part in parts):
        return real + 1j * imaginary if type(imaginary) is not float or imaginary else real
    return scalar(complex_of(*(astype(part._array, FLOAT64) for part in parts)), LiftedNumber)


def numpy_scalar(session: Session, cls: type, *args: Any) -> Any:
    """`numpy.float32(x)` and the like."""
    args = tuple(session.number(with_twins(session, x)) for x in args)
    if args and type(args[0]) is TracedNumber:
        return args[0].script.computed(cls, *args)
    if not session.lifts or not args or isinstance(args[0], (*NUMBERS, str)):
        return cls(*(use(session, x) for x in args))
    return call_numpy(numpy.asarray, (args[0], cls), {})[()]


_IN_NUMPY = {
    **{name: name for name in "exp exp2 expm1 log1p log2 log10 sqrt cbrt sin cos tan sinh".split()},  # noqa: SIM905
    **{name: name for name in "cosh tanh fabs degrees radians copysign fmod".split()},  # noqa: SIM905
    **{f"a{name}": f"arc{name}" for name in "sin cos tan sinh cosh tanh tan2".split()},  # noqa: SIM905
    "pow": "power",
}
_IN_SCIPY = {"erf": "erf", "erfc": "erfc", "gamma": "gamma", "lgamma": "gammaln"}
OF_FLOATS = (*_IN_NUMPY, *_IN_SCIPY, "log", "hypot")  # The names of those that are followed.
_NEVER_FAILING = "tanh atan atan2 asinh erf erfc fabs cbrt copysign degrees radians"
_DISCRETE = "floor ceil trunc isnan isinf isfinite isclose"


def _counterpart(name: str) -> Call | None:
    if name in _IN_SCIPY:
        from scipy import special

        return getattr(special, _IN_SCIPY[name])
    if name == "log":
        return lambda x, *base: numpy.log(x) / numpy.log(*base) if base else numpy.log(x)
    if name == "hypot":
        return lambda *sides: functools.reduce(numpy.hypot, sides, 0.0)
    return getattr(numpy, _IN_NUMPY[name]) if name in _IN_NUMPY else None


@_replaces(*(x for name, x in vars(math).items() if callable(x) and not name.startswith("_")))
def _mathematical(function: Call, session: Session, *args: Any, **kwargs: Any) -> Any:
    name = function.__name__
    if name in ("fsum", "prod"):
        items = list(operators.iterate(session, args[0]))
        if name == "fsum" and not any(isinstance(x, Handle) for x in items):
            return function(map(plain, items))
        total = _folded(
            session,
            "add" if name == "fsum" else "mul",
            items,
            kwargs.get("start", int(name == "prod")),
        )
        return as_number(total) if name == "fsum" else total
    args = tuple(_followed_number(session, x) for x in args)
    if not any(isinstance(x, Lifted) and x._is_weak for x in args):
        traced = next((x for x in args if type(x) is TracedNumber), None)
        if traced is not None and not kwargs and name not in ("modf", "frexp"):
            return traced.script.computed(function, *args)
    elif name in _DISCRETE.split():
        args = tuple(map(seen, args))
    elif (counterpart := _counterpart(name)) is not None:
        return by_pythons_rules(function, counterpart, args, name not in _NEVER_FAILING.split())
    return function(*(use(session, x) for x in args), **kwargs)


@_replaces(
    *(getattr(cmath, name) for name in ("exp", "sqrt", "sin", "cos", "tanh", "log", "phase"))
)
def _of_complex(function: Call, session: Session, *args: Any) -> Any:
    args = tuple(_followed_number(session, x) for x in args)
    if len(args) != 1 or not (isinstance(args[0], Lifted) and args[0]._is_weak):
        return function(*(use(session, x) for x in args))
    counterpart = getattr(numpy, "angle" if function is cmath.phase else function.__name__)
    z = args[0] if args[0].dtype.kind == "c" else args[0] + 0j
    return by_pythons_rules(function, counterpart, [z], may_fail=True)


# Iterables.


@_replaces(numpy.fromiter)
def _gathered(function: Call, session: Session, iter: Any, dtype: Any, count: int = -1) -> Any:
    items = list(itertools.islice(operators.iterate(session, iter), None if count < 0 else count))
    if not session.lifts or len(items) < count or not any(isinstance(x, Lifted) for x in items):
        return function(use(session, items), dtype, count)
    return call_numpy(numpy.array, (items, dtype), {})


def _folded(session: Session, name: str, items: Any, start: Any) -> Any:
    return functools.reduce(functools.partial(operators.binary, session, name), items, start)


@_replaces(sum)
def _sum(_: Call, session: Session, items: Any, /, start: Any = 0) -> Any:
    items = list(operators.iterate(session, items))
    if all(type(x) in (int, float, bool) for x in (start, *items)):
        return sum(items, start)  # Python has a better way with floats than adding in turn.
    return _folded(session, "add", items, start)


@_replaces(min, max)
def _extreme(function: Call, session: Session, *args: Any, key: Any = None, **default: Any) -> Any:
    items = list(operators.iterate(session, args[0])) if len(args) == 1 else list(args)
    if not items:
        return function(items, **default)
    name = "lt" if function is min else "gt"
    best, *others = ((x, x if key is None else session.call(key, x)) for x in items)
    for item, rank in others:
        if key is None and (chosen := _without_looking(function, name, best[0], item)) is not None:
            best = chosen, chosen
        elif operators.tested(session, operators.binary(session, name, rank, best[1])):
            best = item, rank
    return best[0]


def _without_looking(function: Call, name: str, first: Any, second: Any) -> Any:
    """The lesser or greater of two scalars, if that can be had without deciding which it is."""
    pair = first, second
    if not any(isinstance(x, Lifted) and not is_known(x._array) for x in pair):
        traced = next((x for x in pair if type(x) is TracedNumber), None)
        is_plain = all(type(x) is not TracedSize and isinstance(x, NUMBERS) for x in pair)
        return traced.script.computed(function, *pair) if traced is not None and is_plain else None
    kinds = {cls for x in pair for cls in tagged.classes_of(x)}
    is_better = numpy.less if name == "lt" else numpy.greater
    if len(kinds) == 1 and all(issubclass(cls, numpy.number) for cls in kinds):
        return numpy.where(is_better(second, first), second, first)[()]
    if not kinds <= tagged.REALS or (state.session.is_staging and len(kinds) > 1):
        return None
    old, new = map(tagged.as_wide, pair)
    takes_second = as_array(is_better(new, old))
    tag = where(takes_second, tagged.tag_in(second), tagged.tag_in(first))
    return tagged.of_reals(where(takes_second, new._array, old._array), tag, kinds)


# For each, the positions of the arguments that it iterates over.
_ITERATING: dict[object, slice] = {
    **dict.fromkeys([zip, itertools.chain, itertools.product, itertools.zip_longest], slice(None)),
    **dict.fromkeys([map, filter, itertools.starmap, itertools.takewhile], slice(1, None)),
    functools.reduce: slice(1, 2),
    **dict.fromkeys([list, tuple, set, frozenset, iter, enumerate, any, all, sorted], slice(1)),
    **dict.fromkeys([reversed, collections.deque, itertools.islice, itertools.pairwise], slice(1)),
    **dict.fromkeys([itertools.accumulate, itertools.combinations, itertools.cycle], slice(1)),
}


@_replaces(*_ITERATING)
def _iterating(function: Call, session: Session, *args: Any, **kwargs: Any) -> Any:
    def prepared(x: Any) -> Any:
        return (
            functools.partial(session.call, x) if callable(x) and not isinstance(x, Handle) else x
        )

    positions = range(len(args))[_ITERATING[function]]
    given = [
        operators.iterate(session, x) if i in positions else prepared(x) for i, x in enumerate(args)
    ]
    if (
        function is reversed
        and not hasattr(given[0], "__getitem__")
        and not hasattr(given[0], "__reversed__")
    ):
        given[0] = list(given[0])
    if function is sorted and kwargs.get("key") is None:
        given[0] = use(session, list(given[0]), CONVERSIONS)
    if function in (any, all):
        given[0] = (operators.tested(session, x) for x in given[0])
    return function(*given, **{name: prepared(x) for name, x in kwargs.items()})


@_replaces(next)
def _next(_: Call, session: Session, iterator: Any, *default: Any) -> Any:
    if (method := session.special(iterator, "__next__")) is None:
        return next(operators.iterate(session, iterator), *default)
    try:
        return session.call(method, iterator)
    except StopIteration:
        if not default:
            raise
    return default[0]


@_replaces(dict, collections.OrderedDict)
def _mapping(function: Call, session: Session, *args: Any, **kwargs: Any) -> Any:
    return function(*(opened(session, x) for x in args), **kwargs)


@_replaces(*(getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "matmul", "pow")))
def _operator(function: Call, session: Session, x: Any, y: Any) -> Any:
    return operators.binary(session, function.__name__, x, y)


@_replaces(operator.iadd, operator.isub, operator.imul, operator.itruediv)
def _in_place(function: Call, session: Session, x: Any, y: Any) -> Any:
    return operators.in_place(session, function.__name__[1:], x, y)


@_replaces(operator.getitem, operator.setitem, operator.delitem)
def _of_item(function: Call, session: Session, owner: Any, *others: Any) -> Any:
    return function(operators.items(session, owner), *others)


# Text.


def as_text(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    def shown(x: Any) -> Any:
        is_lazy = isinstance(x, collections.abc.Iterator) and not hasattr(x, "write")
        return (
            x
            if hasattr(x, "write")
            else operators.shown(session, list(operators.iterate(session, x)) if is_lazy else x)
        )

    return function(*map(shown, args), **{name: shown(x) for name, x in kwargs.items()})


@_replaces(str, repr, format, builtins.print)
def _text(function: Call, session: Session, *args: Any, **kwargs: Any) -> Any:
    if function is builtins.print and not session.is_forgetful:
        session.once("it calls print")
    elif len(args) == 1 and (method := session.special(args[0], f"__{function.__name__}__")):
        return session.call(method, *args)
    return as_text(session, function, *args, **kwargs)
