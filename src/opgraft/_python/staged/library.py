"""The functions and methods that need more than operators do, when some argument is staged."""

from __future__ import annotations

import cmath
import functools
import itertools
import math
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy

from opgraft._core.op import BUILT_IN
from opgraft._core.types import FLOAT64, INT64, leaves
from opgraft._loops import indexing
from opgraft._loops.expressions import Expr, next_serial, product, static, unflattened, whole
from opgraft._loops.lowering import RULES as LOWERINGS
from opgraft._loops.views import Order, View
from opgraft._ops import elementwise as ops
from opgraft._ops.shape import reshape
from opgraft._python.built_in import OF_FLOATS
from opgraft._python.calls import CACHED
from opgraft._python.operands import opened
from opgraft._python.session import Session
from opgraft._python.staged import arithmetic, mixed, operations
from opgraft._python.staged.forms import NumberForm, converted, exactly
from opgraft._python.staged.lists import Growing
from opgraft._python.staged.operations import Method, as_index, as_int, items_of, operate
from opgraft._python.staged.pure import call_pure
from opgraft._python.staged.stage import Stage
from opgraft._python.staged.values import (
    Items,
    Lazy,
    Number,
    Unsupported,
    as_number,
    is_dynamic,
    is_mixed,
    is_number,
)
from opgraft._python.substitutes.folding import joined
from opgraft._python.tagged import PYTHONS
from opgraft._python.trust import Trust, trust_in

Rule = Callable[..., Any]  # It takes the stage and the function, and may return NotImplemented.
RULES: dict[object, Rule] = {}
_ALWAYS_ON_THE_HEAP = 1 << 16  # Bytes.


def _rule(*functions: object) -> Callable[[Rule], Rule]:
    def enter(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(functions, rule))
        return rule

    return enter


def call_library(stage: Stage, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if type(function) is Method:
        return _call_method(stage, function.owner, function.name, args, kwargs)
    owner = getattr(function, "__self__", None)
    if isinstance(owner, numpy.ufunc) and function.__name__ == "at":
        return _at(stage, owner, *args)
    if isinstance(function, numpy.ufunc) and len(args) == function.nin + 1:
        args, kwargs = args[:-1], {**kwargs, "out": args[-1]}
    if (out := kwargs.get("out")) is not None:
        target = out[0] if type(out) is tuple and len(out) == 1 else out
        if type(target) is not View or "where" in kwargs or "casting" in kwargs:
            raise Unsupported("it has a function write to only some of an array")
        others = {name: value for name, value in kwargs.items() if name != "out"}
        result = call_library(stage, function, args, others)
        if not isinstance(function, numpy.ufunc):
            _require_alike(stage, result, target)
        operations.store(stage, target, result)
        return target
    if isinstance(function, numpy.ufunc) and not kwargs and any(map(is_mixed, args)):

        def again(*operands: Any) -> Any:
            return call_library(stage, function, operands, {})

        if function.nout == 1:
            return mixed.across_classes(stage.builder, function, args, again, is_operator=False)
    is_scalar = isinstance(function, type) and issubclass(function, numpy.number | numpy.bool_)
    rule = (
        _as_scalar if is_scalar else RULES.get(function) if isinstance(function, Hashable) else None
    )
    result = NotImplemented if rule is None else rule(stage, function, *args, **kwargs)
    if (
        result is NotImplemented
        and isinstance(function, numpy.ufunc)
        and not kwargs
        and any(map(is_dynamic, args))
    ):
        result = arithmetic.apply_ufunc(stage.builder, function, args)
    if result is not NotImplemented:
        return result
    if type(function) is _Bound:
        return call_pure(stage, functools.partial(function, stage.session), args, kwargs)
    if type(function) is CACHED and not stage.is_certain:
        raise Unsupported("it may or may not get to a function that has a `functools.cache`")
    if _is_named_tuple(function):
        return function(*args, **kwargs)
    if trust_in(function) in (Trust.PURE, Trust.FOLLOWED):
        _require_lendable(leaves((list(args), kwargs)))
    return call_pure(stage, functools.partial(stage.session.call, function), args, kwargs)


def _is_named_tuple(function: Any) -> bool:
    is_tuple = isinstance(function, type) and issubclass(function, tuple)
    return is_tuple and hasattr(function, "_fields") and trust_in(function.__new__) is Trust.PURE


def _require_lendable(given: Sequence[Any]) -> None:
    """Only NumPy takes an array for a list, and its own integers for Python's."""
    if Growing in map(type, given):
        raise Unsupported("it gives a list that grows in a loop to code that may keep it")
    if any(type(x) is Number and {int, bool} & {*x.classes} for x in given):
        raise Unsupported("it gives an integer that varies to code that needs Python's own")


def _require_alike(stage: Stage, result: Any, out: View) -> None:
    """NumPy would compute in the dtype of `out`, and would not broadcast."""
    shape = result.shape if type(result) is View else ()
    if getattr(result, "dtype", None) != out.dtype or len(shape) != out.ndim:
        raise Unsupported("it gives a function an `out` of another dtype or shape than its result")
    for pair in zip(shape, out.shape, strict=True):
        stage.builder.same(*pair)


def _call_method(
    stage: Stage, owner: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    if is_dynamic(owner):
        if type(owner) is View and name == "fill":
            if getattr(args[0], "ndim", not is_number(args[0])):
                raise Unsupported("it fills an array with several values")
            return operations.set_item(stage, owner, ..., args[0])
        if type(owner) is View and name == "sort":
            ordered = call_library(stage, numpy.sort, [owner, *args], kwargs)
            return operations.set_item(stage, owner, ..., ordered)
        if type(owner) is View and name == "reshape" and args and not kwargs:
            return call_library(
                stage, numpy.reshape, [owner, args[0] if len(args) == 1 else args], {}
            )
        if name == "item" and not args and static(getattr(owner, "size", whole(1))) == 1:
            return _as_pythons(stage, owner)
        return call_library(stage, _Bound(name), [owner, *args], kwargs)
    if name == "extend":
        for value in operations.unpacked(stage, *args):
            _call_method(stage, owner, "append", [value], {})
        return None
    if type(owner) is Growing:
        if name not in ("append", "pop") or (name == "pop" and args):
            raise Unsupported(f"it calls {name} of a list that grows in a loop")
        return getattr(owner, name)(*args)
    if name in ("keys", "values", "items"):
        return _DictView(stage, owner, name)
    keys = args[-1:] if name == "pop" else args[:1] if name in _BY_KEY else ()
    if name not in _OF_CONTAINERS or any(map(is_dynamic, keys)):
        return call_library(stage, _Bound(name), [owner, *args], kwargs)
    if name not in ("get", "copy"):
        operations.require_changeable(stage, owner, args if name == "append" else ())
    return stage.session.call(getattr(owner, name), *args, **kwargs)


_BY_KEY = "get", "insert", "setdefault"
_OF_CONTAINERS = ("append", "pop", "clear", "reverse", "copy", *_BY_KEY)


class _DictView(Lazy):
    """Like Python's, it shows what the dict holds whenever it is asked."""

    def __init__(self, stage: Stage, table: dict[Any, Any], name: str) -> None:
        self._stage, self._table, self._view = stage, table, getattr(table, name)
        self.is_reusable, self.serial = True, next_serial()

    @property
    def items(self) -> Items:  # type: ignore[override]
        stage, keys = self._stage, operations.listed(self._stage, list(self._table), self._table)

        def item(position: Expr) -> Any:
            return operations.listed(stage, list(stage.session.call(self._view))).item(position)

        stage.session.call(self._view)  # Even its length is a read.
        return keys._replace(item=item)


class _Bound:
    """Calls a method of its first argument, which is then lent like any other."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, session: Session, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = getattr(owner, self._name)
        is_watched = session.is_outside(owner)
        return session.call(method, *args, **kwargs) if is_watched else method(*args, **kwargs)


# Writing in place.


def _at(stage: Stage, ufunc: numpy.ufunc, x: Any, key: Any, value: Any = None) -> None:
    if ufunc not in (numpy.add, numpy.subtract) or type(x) is not View:
        raise Unsupported(f"it calls {ufunc.__name__}.at")
    part = call_library(stage, numpy.asarray, [value], {}) if not is_number(value) else value
    dtype = part.dtype if type(part) is View else as_number(part).dtype
    if not numpy.can_cast(dtype, x.dtype, "same_kind") and {dtype.kind, x.dtype.kind} != {*"iu"}:
        raise Unsupported(f"it adds {dtype} to an array of {x.dtype}")
    part = stage.builder.copy(arithmetic.as_view(stage.builder, part, x.dtype), x.dtype)
    if ufunc is numpy.subtract:
        part = stage.builder.computed(part.shape, lambda i, x=part: -x.at(*i))  # type: ignore[misc]
    stage.writing(x)
    return indexing.write(stage.builder, x, operations.array_key(stage, key), part, ops.add)


@_rule(numpy.copyto)
def _copy_to(stage: Stage, _function: Any, dst: Any, src: Any, **others: Any) -> Any:
    if others or type(dst) is not View:
        return NotImplemented
    if is_number(src) and int in as_number(src).classes and dst.dtype.kind in "iu":
        return operations.set_item(stage, dst, ..., src)  # Python's integer must fit.
    return operations.store(stage, dst, src)


@_rule(numpy.fill_diagonal)
def _fill_diagonal(stage: Stage, _function: Any, a: Any, val: Any, wrap: bool = False) -> Any:
    if wrap or type(a) is not View or a.ndim != 2 or getattr(val, "ndim", 0) > 1:
        return NotImplemented
    diagonal = a.moved([ops.minimum(*a.shape)], lambda i: [*i, *i], a.order)
    return operations.set_item(stage, diagonal, ..., val)


@_rule(numpy.asarray, numpy.asanyarray)
def _as_array(_stage: Stage, _function: Any, a: Any, dtype: Any = None, **others: Any) -> Any:
    is_same = type(a) is View and not others and (dtype is None or numpy.dtype(dtype) == a.dtype)
    return a if is_same else NotImplemented


@_rule(numpy.asfortranarray)
def _as_fortran(stage: Stage, _function: Any, *args: Any, **others: Any) -> Any:
    return call_library(stage, numpy.array, args, dict(others, order="F", copy=None, ndmin=1))


@_rule(numpy.reshape)
def _reshape(stage: Stage, _function: Any, *args: Any, **others: Any) -> Any:
    """NumPy cannot be asked about lengths that are not known yet, and here it need not be."""
    if others or len(args) != 2 or type(x := args[0]) is not View or type(args[1]) is View:
        return NotImplemented
    given = [args[1]] if is_number(args[1]) else operations.unpacked(stage, args[1])
    lengths = [-1 if static(n) == -1 else stage.builder.bounded(n) for n in map(as_index, given)]
    if not lengths or sum(type(n) is int for n in lengths) > 1:
        return NotImplemented
    if len(lengths) > 1 and x.axes != tuple(range(x.ndim)):  # Its order takes NumPy to tell.
        return NotImplemented
    view = LOWERINGS[reshape](stage.builder, x, shape=lengths)
    return view if x.order is Order.PACKED else stage.in_doubt(view, x)


@_rule(numpy.arange)
def _arange(stage: Stage, _function: Any, *args: Any, **others: Any) -> Any:
    is_whole = all(is_number(x) and as_number(x).dtype == INT64 for x in args)
    if others or len(args) > 3 or not (is_whole and any(map(is_dynamic, args))):
        return NotImplemented
    start, count, step = _progression(stage, args)
    return stage.builder.computed([stage.builder.size(count)], lambda i: start + step * i[0])


@_rule(numpy.empty, numpy.empty_like)
def _empty(stage: Stage, function: Any, *args: Any, **others: Any) -> Any:
    """Small ones get zeros, since LLVM takes liberties with an undefined register."""
    zeros = call_pure(stage, functools.partial(stage.session.call, function), args, others)
    if type(zeros) is not View or zeros.size.low * zeros.dtype.itemsize <= _ALWAYS_ON_THE_HEAP:
        return zeros
    blank = stage.builder.array(zeros.shape, zeros.dtype)
    blank.order = zeros.order
    return blank.laid_out(zeros.axes)


@_rule(numpy.stack, numpy.vstack, numpy.hstack, numpy.column_stack, numpy.concatenate)
def _join(stage: Stage, function: Any, *args: Any, **others: Any) -> Any:
    """Those of a list that grows. Its items have one shape, so they are an array already."""
    if not args or type(args[0]) is not Growing:
        return NotImplemented
    stage.builder.check(args[0].length > 0)
    arguments = function.__name__, args[0].as_array(), *args[1:]
    return call_pure(stage, functools.partial(stage.session.call, joined), arguments, others)


# Numbers.


def _single(stage: Stage, x: Any) -> Number:
    if type(x) is View:
        if static(x.size) != 1:
            raise Unsupported("it takes an array for a number")
        return Number(stage.builder.let(x.at(*[0] * x.ndim)))
    return as_number(x)


def _as_pythons(stage: Stage, x: Any) -> Any:
    cls = type(numpy.zeros((), x.dtype).item())
    return Number(converted(stage.builder, _single(stage, x), numpy.dtype(cls)), cls)


def _is_one_number(args: Sequence[Any]) -> bool:
    return len(args) == 1 and is_dynamic(args[0]) and not getattr(args[0], "ndim", 0)


@_rule(float, bool, complex)
def _convert(stage: Stage, cls: type, *args: Any) -> Any:
    if cls is complex and len(args) == 2 and any(map(is_dynamic, args)):
        parts = [_single(stage, x).expr for x in args]
        if any(part.dtype.kind == "c" for part in parts):
            raise Unsupported("it makes a complex number of complex parts")
        both = ops.complex_of(*(ops.astype(part, FLOAT64) for part in parts))
        return Number(stage.builder.let(both), complex)
    if cls is bool and args:
        return arithmetic.number(stage.builder, operations.truth(stage, *args), bool)
    if not _is_one_number(args) or (cls is float and args[0].dtype.kind == "c"):
        return NotImplemented
    return Number(ops.astype(_single(stage, args[0]).expr, numpy.dtype(cls)), cls)


_ROUNDING = {math.floor: ops.floor, math.ceil: ops.ceil, round: ops.rint}


@_rule(int, math.trunc, operator.index, *_ROUNDING)
def _as_integer(stage: Stage, function: Any, *args: Any) -> Any:
    kinds = "iu" if function is operator.index else "biuf"
    if not _is_one_number(args) or args[0].dtype.kind not in kinds:
        return NotImplemented
    x = _single(stage, args[0])
    if x.dtype.kind != "f":
        return Number(converted(stage.builder, x, numpy.dtype(int)), int)
    rounded = _ROUNDING[function](x.expr) if function in _ROUNDING else x.expr
    return Number(arithmetic.truncated(stage.builder, rounded), int)


def _as_scalar(stage: Stage, cls: type, *args: Any) -> Any:
    if not _is_one_number(args):
        return NotImplemented
    x, dtype = _single(stage, args[0]), numpy.dtype(cls)
    if set(x.classes) & set(PYTHONS) or x.dtype.kind == "f":  # Otherwise NumPy lets it wrap.
        return Number(stage.builder.let(arithmetic.as_view(stage.builder, x, dtype).at()))
    return arithmetic.number(stage.builder, ops.astype(x.expr, dtype))


@_rule(math.isnan, math.isinf, math.isfinite)
def _classify(stage: Stage, function: Any, *args: Any) -> Any:
    if not _is_one_number(args):
        return NotImplemented
    value = ops.astype(_single(stage, args[0]).expr, FLOAT64)
    return arithmetic.number(stage.builder, BUILT_IN[function.__name__](value), bool)


@_rule(*(getattr(math, name) for name in OF_FLOATS), cmath.exp, cmath.sqrt, cmath.sin, cmath.cos)
def _of_floats(stage: Stage, function: Any, *args: Any) -> Any:
    """They take any number as a float, and only a float is followed through them."""
    is_whole = [type(x) is Number and (x.dtype.kind in "biu" or is_mixed(x)) for x in args]
    if not any(is_whole):
        return NotImplemented
    kinds = (complex if getattr(x, "dtype", FLOAT64).kind == "c" else float for x in args)
    given = [call_library(stage, kind, [x], {}) for kind, x in zip(kinds, args, strict=True)]
    return call_library(stage, function, given, {})


_OPERATORS = [x for name in operations.OPERATIONS if (x := getattr(operator, f"__{name}__", None))]


@_rule(abs, pow, *_OPERATORS)
def _as_operator(stage: Stage, function: Any, *args: Any) -> Any:
    is_ours = any(map(is_dynamic, args)) and len(args) < 3
    return operate(stage, function.__name__.rstrip("_"), *args) if is_ours else NotImplemented


@_rule(divmod)
def _divmod(stage: Stage, _function: Any, x: Any, y: Any) -> Any:
    return operate(stage, "floordiv", x, y), operate(stage, "mod", x, y)


@_rule(min, max)
def _extreme(stage: Stage, function: Any, *args: Any, **others: Any) -> Any:
    if others or len(args) < 2 or not all(map(is_number, args)) or not any(map(is_dynamic, args)):
        return NotImplemented
    return functools.reduce(functools.partial(_better, stage, function is min), args)


def _better(stage: Stage, is_least: bool, best: Any, other: Any) -> Any:
    b, form = stage.builder, NumberForm.of(best).joined(NumberForm.of(other))
    if form.dtype.kind == "c":
        raise Unsupported("it orders complex numbers")
    if numpy.float32 in form.classes and len(form.classes) > 1:
        is_better = operations.truth(stage, operate(stage, "lt" if is_least else "gt", other, best))
        return mixed.chosen(b, [(is_better, other), (is_better, best)])
    x, y = (exactly(b, each, form.dtype) for each in (best, other))
    found = mixed.chosen(b, [(y < x if is_least else y > x, other), (x, best)])
    if form.dtype.kind in "iu":  # In this form its bounds can be seen.
        found.expr = (ops.minimum if is_least else ops.maximum)(x, y)
    return found


# Questions.


def specimen(x: Any) -> Any:
    """Something of the class that `x` stands for."""
    if isinstance(x, Lazy) or is_mixed(x):
        raise Unsupported("it asks for a class that only running it gives")
    if type(x) is View:
        return numpy.zeros([0] * x.ndim, x.dtype)
    return x.cls(0) if type(x) is Number else [] if type(x) is Growing else x


@_rule(isinstance, type, callable, numpy.isscalar, numpy.ndim, numpy.iscomplexobj, numpy.isrealobj)
def _ask(stage: Stage, function: Any, x: Any, *others: Any) -> Any:
    is_plain = is_dynamic(x) or function in (isinstance, type, callable)
    if not is_plain:
        return NotImplemented
    specimens = [cls(0) for cls in x.classes] if type(x) is Number else [specimen(x)]
    first, *rest = (stage.session.call(function, each, *others) for each in specimens)
    return first if all(answer == first for answer in rest) else specimen(x)


@_rule(numpy.shape, numpy.size)
def _measure(stage: Stage, function: Any, *args: Any, **others: Any) -> Any:
    is_plain = len(args) == 1 and not others and type(args[0]) is View
    return operations.attribute(stage, args[0], function.__name__) if is_plain else NotImplemented


@_rule(len)
def _length(stage: Stage, _function: Any, x: Any) -> Any:
    if type(x) in (View, Growing) or (isinstance(x, Lazy) and x.is_reusable):
        return as_int(stage, items_of(stage, x).count)
    return len(opened(stage.session, x)) if isinstance(x, tuple | list | dict) else NotImplemented


# Iterators.


@_rule(range)
def _range(stage: Stage, _function: Any, *args: Any) -> Any:
    if not any(map(is_dynamic, args)):
        return range(*args) if all(map(is_number, args)) else NotImplemented
    return Lazy(operations.counted(stage, *_progression(stage, args)), is_reusable=True)


def _progression(stage: Stage, args: Sequence[Any]) -> tuple[Expr, Expr, Expr]:
    """The start, count and step of a range."""
    b = stage.builder
    given = [b.bounded(as_index(x)) for x in args]
    start, stop, step = [whole(0), *given, whole(1)] if len(given) == 1 else [*given, whole(1)][:3]
    b.check(ops.not_equal(step, 0))
    span = ops.where(step > 0, stop - start, start - stop)
    size = ops.maximum(step, -step)
    return start, ops.maximum((span + size - 1) // size, 0), step


@_rule(slice)
def _slice(_stage: Stage, _function: Any, *args: Any) -> slice:
    return slice(*args)


def _together(count: Expr, item: Callable[[Expr], Any], parts: Sequence[Items]) -> Lazy:
    def verify() -> None:
        for part in parts:
            part.verify()

    return Lazy(Items(count, item, verify, any(part.is_pythons for part in parts)))


@_rule(enumerate)
def _enumerate(stage: Stage, _function: Any, iterable: Any, start: Any = 0) -> Lazy:
    items, first = items_of(stage, iterable), stage.builder.bounded(as_index(start))
    return _together(items.count, lambda i: (as_int(stage, first + i), items.item(i)), [items])


@_rule(zip)
def _zip(stage: Stage, _function: Any, *iterables: Any, strict: bool = False) -> Lazy:
    parts = [items_of(stage, x) for x in iterables]
    counts = [part.count for part in parts] or [whole(0)]
    count = stage.builder.same(*counts) if strict else functools.reduce(ops.minimum, counts)
    return _together(count, lambda i: tuple(part.item(i) for part in parts), parts)


@_rule(reversed)
def _reversed(stage: Stage, _function: Any, sequence: Any) -> Lazy:
    if isinstance(sequence, Lazy) and not sequence.is_reusable:
        raise Unsupported("it reverses an iterator")
    items = items_of(stage, sequence)
    return _together(items.count, lambda i: items.item(items.count - 1 - i), [items])


@_rule(itertools.product, numpy.ndindex)
def _product(stage: Stage, function: Any, *args: Any, repeat: int = 1) -> Any:
    if function is numpy.ndindex:
        lengths = args[0] if len(args) == 1 and isinstance(args[0], tuple) else args
        for length in lengths:
            stage.builder.check(as_index(length) >= 0)
        args = tuple(call_library(stage, range, [length], {}) for length in lengths)
    elif any(type(x) is View for x in args):  # It would have read their elements at once.
        raise Unsupported("it takes the product of arrays")
    args = tuple(x.sliced(slice(None)) if type(x) is Growing else x for x in args)
    parts = [items_of(stage, x) for x in args] * repeat
    counts = [part.count for part in parts]

    def item(position: Expr) -> tuple[Any, ...]:
        return tuple(map(lambda part, i: part.item(i), parts, unflattened(position, counts)))

    return _together(stage.builder.size(product(counts)), item, parts)


@_rule(dict)
def _tabulate(stage: Stage, _function: Any, *args: Any, **named: Any) -> Any:
    if len(args) != 1 or not isinstance(args[0], Lazy):
        return NotImplemented if args else named
    pairs = [operations.unpacked(stage, pair, 2) for pair in operations.unpacked(stage, args[0])]
    return dict(pairs, **named)


@_rule(tuple, list)
def _collect(stage: Stage, cls: type, *args: Any) -> Any:
    return cls(operations.unpacked(stage, *args) if args else ())
