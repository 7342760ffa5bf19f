"""What to call in place of whatever rewritten code calls."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy

from opgraft._arrays.handle import Handle, Symbolic
from opgraft._core.size import TracedSize
from opgraft._core.state import state
from opgraft._core.types import leaves
from opgraft._graft.numpy.call import DIRECT
from opgraft._graph.script import TracedNumber, plain
from opgraft._python import attributes, built_in, containers, matrices, operators
from opgraft._python.lifted import CONSTRUCTORS, Lifted, call_numpy, is_known, lifted
from opgraft._python.memory import is_lendable
from opgraft._python.opaque import Copies, call_on_copies, call_opaque, name_of
from opgraft._python.operands import CONVERSIONS, SPECIAL, mapped, use, with_twins
from opgraft._python.places import MISSING, Answer, Overload, OwnAttribute
from opgraft._python.session import CONTAINERS, IMMUTABLE, Session
from opgraft._python.substitutes.table import substitute_for
from opgraft._python.trust import (
    Trust,
    followed_method,
    is_generated_code,
    is_users_function,
    member_of,
    only_validates,
    stock_class,
    trust_in,
)

Call = Callable[..., Any]
_UNBOUND = (type(list.append), type(object.__init__))
CACHED = type(functools.cache(len))
_HOLDERS = (
    SimpleNamespace,
    functools.partial,
    slice,
    super,
    property,
    BaseException,
    numpy.vectorize,
)
_CHANGING = """append clear delitem extend iadd iand imul insert ior isub ixor pack_into pop popitem
    remove reverse setdefault setitem sort subtract update""".split()  # noqa: SIM905
_OF_NUMBERS = ("decimal", "fractions", "json")  # These take Python's own and no others.
_WITH_EFFECTS = {"open", "input", "breakpoint", "__import__", "exit", "quit", "dump", "load"}


def callee(session: Session, function: Any) -> Any:
    if session.lifts and type(function) is not MethodType and (own := substitute_for(function)):
        return functools.partial(_substituted, session, own, function)
    return _as_it_is(session, function)


def _substituted(session: Session, own: Call, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    args = tuple(
        list(operators.iterate(session, x)) if isinstance(x, Iterator) else x for x in args
    )
    given = leaves(with_twins(session, (args, kwargs)))
    is_constant = all(isinstance(x, IMMUTABLE) and type(x) is not TracedNumber for x in given)
    has_subclass = any(isinstance(x, numpy.ndarray) and type(x) is not numpy.ndarray for x in given)
    if not (is_constant or has_subclass):  # A substitute would not heed a mask.
        result = session.call(own, *args, **kwargs)
        if result is not NotImplemented:
            return result
    return _as_it_is(session, function)(*args, **kwargs)


def _as_it_is(session: Session, function: Any) -> Any:
    kind = type(function)
    if (own := built_in.replacement(session, function)) is not None:
        return own
    if kind is MethodType:
        owner, inner = function.__self__, function.__func__
        if issubclass(type(owner), Handle | Symbolic):
            return _method_of_array(session, function)
        return MethodType(callee(session, inner), owner)
    if kind is functools.partial:
        if session.is_outside(function):
            session.read_whole(function.keywords)
        return functools.partial(
            callee(session, function.func), *function.args, **function.keywords
        )
    if kind in _UNBOUND:
        return lambda owner, *args, **kwargs: session.call(function.__get__(owner), *args, **kwargs)
    if isinstance(function, type):
        return _constructor(session, function)
    if kind is FunctionType:
        return _function(session, function)
    owner = getattr(function, "__self__", None) if inspect.isroutine(function) else None
    if owner is not None and not isinstance(owner, ModuleType | numpy.ufunc | type):
        return _compiled_method(session, function, owner)
    if type(method := member_of(kind, "__call__")) is FunctionType and (
        trust_in(method) is not Trust.NUMPY or kind is numpy.vectorize
    ):
        if trust_in(method) is Trust.PURE:
            use(session, function)
        session.special(function, "__call__")
        return MethodType(callee(session, method), function)
    if kind is CACHED:
        return functools.partial(_cached, session, function)
    if not callable(function):
        return function
    if (
        not inspect.isroutine(function)
        and trust_in(kind) is not Trust.OURS
        and not _is_numpys(function)
    ):
        use(session, function)
    return _by_trust(session, function, trust_in(function))


def _function(session: Session, function: FunctionType) -> Call:
    trust = trust_in(function)
    if trust is not Trust.FOLLOWED and function.__name__ in ("__setattr__", "__delattr__"):
        return functools.partial(_set_past_the_class, session)
    if trust is Trust.PURE and {"dispatch", "registry"} <= vars(function).keys():
        return functools.partial(_dispatched, session, function)
    # One of our decorators must not hide the user's function that it is around.
    inner = vars(function).get("__wrapped__")
    is_around = trust is Trust.OURS and "_is_transformation" not in vars(function)
    if (
        is_around
        and type(inner) is FunctionType
        and trust_in(inspect.unwrap(inner)) is Trust.FOLLOWED
    ):
        trust = Trust.FOLLOWED if "_operator" not in vars(function) else trust
    if trust is not Trust.FOLLOWED:
        return _by_trust(session, function, trust)
    if (twin := session.rewrite(function)) is None:
        session.abandon(f"the source of {function.__qualname__} is not available")
        session.unfollowed()
    return twin or function


def _dispatched(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    if not args:
        return function(**kwargs)  # It raises.
    return session.call(
        session.read(Overload(function, session.call(type, args[0]))), *args, **kwargs
    )


def _cached(session: Session, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What it gave once it gives again, but an earlier call's result would have no gradient."""
    given = leaves((args, kwargs))
    if not state.recording or all(is_known(x._array) for x in given if isinstance(x, Lifted)):
        result = session.outside(_pure(session, function, *args, **kwargs))
        is_kept = session.is_outside(function) and function.cache_parameters()["maxsize"] != 0
        if not (is_kept and all(isinstance(x, IMMUTABLE) for x in given)):
            return result
        question = mapped(session, (args, tuple(kwargs.items())), plain)
        return session.read(Answer(function, question))  # It may yet be forgotten.
    key = function, *kwargs, *(id(x) if isinstance(x, Lifted) else (x,) for x in given)
    if key not in session.remembered:
        session.remembered[key] = given, session.call(function.__wrapped__, *args, **kwargs)
    return session.remembered[key][1]


def _by_trust(session: Session, function: Call, trust: Trust) -> Call:
    name = getattr(function, "__name__", "")
    if trust is Trust.NUMPY and (f"numpy.{name}" in DIRECT or name == "asmatrix"):
        trust = Trust.OPAQUE
    if trust is Trust.PURE and name in _WITH_EFFECTS:
        trust = Trust.OPAQUE
    if session.lifts and matrices.is_about_matrices(function):
        return functools.partial(_sparse, session, function)
    if trust is Trust.PURE and str(getattr(function, "__module__", "")).startswith(_OF_NUMBERS):
        return functools.partial(_of_numbers, session, function)
    kinds = {Trust.OURS: _ours, Trust.NUMPY: _numpy, Trust.PURE: _pure, Trust.REPORTING: reporting}
    return functools.partial(kinds.get(trust, call_opaque), session, function)


def _set_past_the_class(
    session: Session, owner: object, name: str, value: object = MISSING
) -> None:
    attributes.write_own(session, OwnAttribute(owner, name), value)


def _compiled_method(session: Session, method: Any, owner: Any) -> Call:
    name = method.__name__
    if name in ("__setattr__", "__delattr__"):
        return functools.partial(_set_past_the_class, session, owner)
    if name == "__getattribute__":
        return functools.partial(attributes.read_own, session, owner)
    if isinstance(owner, CONTAINERS):
        return containers.method_of(session, owner, method)
    if name == "__init__":
        return method
    if isinstance(owner, numpy.ndarray):
        array = session.array(owner)
        return _method_of_array(session, getattr(array, name))
    is_steady = isinstance(owner, IMMUTABLE) or trust_in(type(owner)) is Trust.PURE
    if not is_steady or (session.is_outside(owner) and hasattr(owner, "__next__")):
        is_stream = name in ("write", "flush") and hasattr(owner, "isatty")
        return _by_trust(session, method, Trust.REPORTING if is_stream else Trust.OPAQUE)
    if isinstance(owner, str):
        return lambda *args, **kwargs: built_in.as_text(session, method, *args, **kwargs)
    use(session, owner)
    return functools.partial(_pure, session, method)


def _method_of_array(session: Session, method: Call) -> Call:
    def call(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = with_twins(session, (args, kwargs))
        if isinstance(method.__self__, numpy.ndarray):  # type: ignore[attr-defined]
            args, kwargs = mapped(session, (args, kwargs), plain)
        return method(*args, **kwargs)

    return call


def _constructor(session: Session, cls: type) -> Call:
    if method := followed_method(type(cls), "__call__"):
        return MethodType(callee(session, method), cls)
    if issubclass(cls, numpy.number | numpy.bool_):
        return functools.partial(built_in.numpy_scalar, session, cls)
    new = member_of(cls, "__new__")
    new = getattr(new, "__func__", new)
    own = [f for f in (new, member_of(cls, "__init__")) if type(f) is FunctionType]
    is_record = dataclasses.is_dataclass(cls) and all(map(is_generated_code, own))
    if is_record and hasattr(cls, "__post_init__"):
        return functools.partial(_record, session, cls)
    if is_record or not any(trust_in(f) is Trust.FOLLOWED for f in own):
        is_holder = is_record or hasattr(cls, "_fields") or issubclass(cls, _HOLDERS)
        is_compiled = (
            not own and not cls.__flags__ & _IS_HEAP_TYPE and trust_in(cls) is Trust.FOLLOWED
        )
        make = (
            cls
            if is_holder
            else _by_trust(
                session, cls, Trust.OPAQUE if is_compiled else trust_in(stock_class(cls))
            )
        )
        return lambda *args, **kwargs: session.made(make(*args, **kwargs))

    def construct(*args: Any, **kwargs: Any) -> Any:
        is_own = type(new) is FunctionType and trust_in(new) is Trust.FOLLOWED
        made = (
            (callee(session, new) if is_own else new)(cls, *args, **kwargs)
            if new is not object.__new__
            else new(cls)
        )
        if isinstance(made, cls):
            if not session.is_outside(made) or hasattr(cls, "_guard"):
                session.made(made)
            session.call(session.attribute(made, "__init__"), *args, **kwargs)
        return made

    return construct


_IS_HEAP_TYPE = 1 << 9


def _record(session: Session, cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What the `__init__` of a dataclass does. It has no source, and calls `__post_init__`."""
    signature, made = inspect.signature(cls), session.made(cls.__new__(cls))
    given, fields = signature.bind(*args, **kwargs).arguments, dataclasses.fields(cls)
    for field in fields:
        if field.name not in given and field.default_factory is not dataclasses.MISSING:
            given[field.name] = session.call(field.default_factory)
        if (value := given.get(field.name, field.default)) is not dataclasses.MISSING:
            is_frozen = cls.__dataclass_params__.frozen
            session.call(object.__setattr__ if is_frozen else setattr, made, field.name, value)
    names = {field.name for field in fields}
    others = (x for x in signature.parameters.values() if x.name not in names)
    session.call(
        session.attribute(made, "__post_init__"), *(given.get(x.name, x.default) for x in others)
    )
    return made


def _with_callbacks(session: Session, x: Any) -> Any:
    """A function that a library will call is the user's code still."""
    return callee(session, x) if is_users_function(x) else x


def _ours(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    if hasattr(function, "_is_transformation"):
        return function(*args, **kwargs)
    session.touch_our_state()
    args, kwargs = with_twins(session, (args, kwargs))
    args = tuple(_with_callbacks(session, x) for x in args)
    return function(*args, **{name: _with_callbacks(session, x) for name, x in kwargs.items()})


def _changes_its_first(function: Call) -> bool:
    """Whether it is a method by which Python's own library changes a collection."""
    return getattr(function, "__name__", "").strip("_") in _CHANGING


def _pure(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    if args and _changes_its_first(function) and session.is_outside(args[0]):
        return call_opaque(session, function, *args, **kwargs)
    special = CONVERSIONS if only_validates(function) else SPECIAL

    def prepared(x: Any) -> Any:
        x = mapped(session, with_twins(session, x), plain)
        return _with_callbacks(session, use(session, x, special))

    return function(*map(prepared, args), **{name: prepared(x) for name, x in kwargs.items()})


def _of_numbers(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    is_followed = any(isinstance(x, Lifted) for x in leaves((args, kwargs)))
    return (call_opaque if is_followed else _pure)(session, function, *args, **kwargs)


def reporting(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    if not session.is_forgetful:
        session.once(f"it calls {name_of(function)}")
    return built_in.as_text(session, function, *args, **kwargs)


def _is_numpys(function: object) -> bool:
    """Whether it is a plain function of arrays, rather than a class or an object with state."""
    owner = getattr(function, "__self__", function)
    is_plain = inspect.isroutine(function) or hasattr(function, "__wrapped__")
    return isinstance(owner, numpy.ufunc) or (is_plain and not isinstance(function, type))


def _numpy(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    if session.lifts:
        args = mapped(session, args, functools.partial(_converted, session, function))
    args, kwargs = with_twins(session, (args, kwargs))
    given = leaves((args, kwargs))
    if not (session.lifts or any(isinstance(x, Handle | Symbolic) for x in given)):
        return _pure(session, function, *args, **kwargs)
    args, kwargs = mapped(session, (args, kwargs), functools.partial(_called_by_numpy, session))
    if not session.lifts:  # NumPy hands it to an operator.
        return function(*use(session, args), **use(session, kwargs))
    is_traced = any(
        isinstance(x, Handle | Symbolic) or type(x) in (TracedSize, TracedNumber) for x in given
    )
    if function is numpy.errstate and not {"raise", "call"}.isdisjoint(kwargs.values()):
        session.abandon("it asks for floating-point errors")
    is_ordinary = all(isinstance(x, (*IMMUTABLE, Handle, type)) or callable(x) for x in given)
    if is_ordinary and _is_numpys(function) and (is_traced or function in _BLANK):
        return call_numpy(function, args, kwargs)
    if all(is_known(x._array) for x in given if isinstance(x, Handle)):
        args, kwargs = mapped(session, (args, kwargs), (copies := Copies(session)).of)
        with session.lifting(False):
            result = _pure(session, function, *args, **kwargs)
        copies.bring_back()
        return mapped(session, result, lambda x: lifted(x) if is_lendable(x) else x)
    return call_opaque(session, function, *args, **kwargs)


def _converted(session: Session, function: Call, x: Any) -> Any:
    """The array that an object of the user's gives NumPy, unless it has more to say in the call."""
    if type(x) in _NEVER_CONVERTED or (method := session.special(x, "__array__")) is None:
        return x
    protocols = ("__array_function__", "__array_ufunc__", "__array_wrap__")
    has_a_say = any(member_of(type(x), name) for name in protocols)
    return x if has_a_say or member_of(type(x), name_of(function)) else session.call(method, x)


_NEVER_CONVERTED = frozenset([Lifted, numpy.ndarray, int, float])
_BLANK = {numpy.zeros, numpy.ones, numpy.empty, numpy.full} & CONSTRUCTORS  # Better not stored.


def _called_by_numpy(session: Session, x: Any) -> Any:
    """NumPy uses the arrays that it gives a callback again, and looks for results in them."""
    if not is_users_function(x):
        return x
    function = callee(session, x)

    def call(*args: Any, **kwargs: Any) -> Any:
        own = [lifted(y.copy("K")) if session.lifts and is_lendable(y) else y for y in args]
        result = function(*own, **kwargs)
        for given, copy in zip(args, own, strict=True):
            if copy is not given and copy._array.buffer.version:
                given[...] = copy
        return result

    return call


def _sparse(session: Session, function: Call, /, *args: Any, **kwargs: Any) -> Any:
    if matrices.is_question(function):
        return function(*args, **kwargs)
    operands = matrices.Operands(session, args, kwargs)
    is_constant = operands.are_constant()
    may_vary = not is_constant or operands.has_changing_numbers()
    if may_vary and (result := operands.by_rule(function)) is not NotImplemented:
        return result
    return (call_on_copies if is_constant else call_opaque)(session, function, *args, **kwargs)
