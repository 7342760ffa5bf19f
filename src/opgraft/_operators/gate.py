"""The one way from a public call to an operator, on arrays or on symbols."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from inspect import Parameter
from numbers import Number
from types import NoneType
from typing import Any

import numpy

from opgraft._arrays.handle import (
    SYMBOL_CLASSES,
    Handle,
    Symbolic,
    blame_call,
    device_among,
    wrap,
)
from opgraft._arrays.promotion import as_array, floats_beside, join
from opgraft._core.array import Array
from opgraft._core.device import accelerators
from opgraft._core.errors import ArgumentError, KindError, calls_operator, describe
from opgraft._core.process.locks import cached_property
from opgraft._core.shortcuts import run_binary, run_unary
from opgraft._core.state import state
from opgraft._core.types import leaves, map_leaves
from opgraft._core.views import in_order
from opgraft._core.write import write
from opgraft._formats.literal import parse
from opgraft._graph.script import TracedNumber
from opgraft._operators.habits import with_habits
from opgraft._operators.keywords import LEADING, by_position
from opgraft._operators.outline import marked
from opgraft._operators.table import NO_VALUE, Converter, Nested, Operator, by_keyword
from opgraft._operators.watcher import watcher
from opgraft._ops.elementwise import astype
from opgraft._ops.shape import broadcast_to

Entry = Callable[[Sequence[Any], dict[str, Any]], Any]
_PUBLIC = (Handle, Symbolic)
_COMMON = ("out", "name", "attr")  # The keywords that every operator takes.

_ACCUMULATING = frozenset(
    prefix + name
    for prefix in ("", "nan")
    for name in ("sum", "prod", "mean", "cumsum", "cumprod", "var", "std", "trace")
)

_LITERAL_STARTS = frozenset("([+-.0123456789")
_LITERAL_WORDS = frozenset(["None", "True", "False", "true", "false"])


class Gate:
    """Calls an operator with public arguments and gives public results."""

    def __init__(self, operator: Operator, name: str, *, is_numpy: bool, symbolic: bool) -> None:
        self.operator, self.name = operator, name
        self.is_numpy, self.symbolic = is_numpy, symbolic
        parameters, converters = operator.signature.parameters, operator.converters
        by_position = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
        self.positional = [
            converters.get(n) for n, p in parameters.items() if p.kind in by_position
        ]
        self.variadic = operator.parameter(Parameter.VAR_POSITIONAL)
        self.keywords = operator.parameter(Parameter.VAR_KEYWORD)
        self.is_nested = operator.restate is not None  # A fallback finds arrays at any depth.
        self.takes_device, self.takes_out = "device" in parameters, "out" in parameters
        self.leading = LEADING.get(name)

    def entry(self) -> Entry:
        """The gate as a function whose calls the stack shows under the operator's name."""
        call = self.habitual()
        return calls_operator(self.name)(lambda args, kwargs: call(args, kwargs))

    def habitual(self) -> Entry:
        """The gate, with a quicker way for the calls that it keeps getting."""
        operator = self.operator
        is_pure = operator.is_built_in and not (operator.gives_views or operator.calls_back)
        return with_habits(self.__call__) if is_pure and not self.symbolic else self.__call__

    def __call__(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        is_numpy, symbolic = self.is_numpy, self.symbolic
        has_array = has_text = has_number = False
        for argument in (*args, *kwargs.values()):
            for item in argument if type(argument) in (list, tuple) else (argument,):
                if isinstance(item, _PUBLIC):
                    has_array, has_number = True, has_number or item._is_weak
                    is_numpy = is_numpy or (item._is_numpy and not item._is_lifted)
                    symbolic = symbolic or isinstance(item, Symbolic)
                elif type(item) is str:
                    has_text = has_text or _spells_value(item)
                elif type(item) is TracedNumber:
                    has_number = True
                elif type(item) is list and self.is_nested:
                    symbolic = symbolic or any(isinstance(x, Symbolic) for x in leaves(item))
        if kwargs and self.leading:
            args = by_position(self.leading, args, kwargs)
        if has_number:
            args, kwargs = self._with_numbers(args, kwargs, symbolic)
        if not has_array and self.operator.of_numbers and not kwargs and _are_two_numbers(args):
            return self.operator.of_numbers(*args)
        if self.takes_device and "ctx" in kwargs:
            kwargs["device"] = kwargs.pop("ctx")
        if self.operator.otherwise is not None and not self._fits(args, kwargs):
            if (signature := self._other.operator.documented) is not None:
                args, kwargs = by_keyword(signature, args, kwargs, len(self.positional))
            if not self._fits(args, kwargs):
                return self._other(args, kwargs)
        if self.operator.restate is not None:
            args, kwargs = self.operator.restate(args, kwargs)
        try:
            if has_text and self.operator.reads_text:
                args, kwargs = self._parsed(args, kwargs)
            if symbolic:
                return SYMBOL_CLASSES[is_numpy]._of_call(self, args, kwargs, is_numpy)
            kwargs.pop("name", None)
            out = None if self.takes_out else kwargs.pop("out", None)
            if out is not None and is_numpy and self.name in _ACCUMULATING:
                self._widen_to(out, args, kwargs)
            result = self.compute(args, kwargs)
            if out is not None:
                return store(result, out, is_numpy, broadcasts=self._is_ufunc)
        except Exception as error:
            raise blame_call(error, self.name, _received(args, kwargs)) from error.__cause__
        is_plain = type(result) is Array and result.layout is None and result.buffer.data.shape
        if is_plain and not self.operator.gives_views:
            return wrap(result, is_numpy)
        given = [x for x in (*args, *kwargs.values()) if isinstance(x, Handle)]
        return map_leaves(lambda x: self._public(x, given, is_numpy), result)

    def _widen_to(self, out: object, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        """NumPy accumulates in the dtype of `out`, if that is the wider."""
        names = self.operator.signature.parameters
        given = dict(zip(names, args, strict=False)) | kwargs
        own, wide = (getattr(x, "dtype", None) for x in (given.get("a"), out))
        is_open = "dtype" in names and "dtype" not in list(names)[: len(args)]
        if not is_open or given.get("dtype") is not None or own is None or wide is None:
            return
        if numpy.dtype(wide).kind in "fc" and numpy.can_cast(own, wide):
            kwargs["dtype"] = wide

    def _public(self, result: object, given: Sequence[Handle], is_numpy: bool) -> object:
        if type(result) is not Array:
            return result
        for handle in given:
            if handle._array.buffer is result.buffer:
                if handle._array is result and handle._is_numpy == is_numpy:
                    return handle
                handle._own()
                return wrap(result, is_numpy)
        if not is_numpy:
            return wrap(result if result.is_contiguous else in_order(result, None), False)
        if not (result.ndim or result.base or self.operator.gives_arrays):
            result.buffer.is_scalar = True
        return wrap(result, True)

    def compute(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Call the function on core arrays."""
        is_traced = state.tracer is not None
        if is_traced and (top := watcher()) and not self.operator.calls_back:
            return top.call(self.operator, args, kwargs, self.compute)
        converters = self.operator.converters
        steps: Sequence[Converter | None] = self.positional
        if len(args) > len(steps):
            steps = [*steps, *[converters.get(self.variadic or "")] * (len(args) - len(steps))]
        floats = floats_beside((*args, *kwargs.values()), self.operator.doubles_beside)
        inputs = [convert(x, floats) if convert else x for x, convert in zip(args, steps)]  # noqa: B905
        named = {}
        for name, value in kwargs.items():
            is_own = name in self.operator.signature.parameters
            convert = converters.get(name if is_own else self.keywords or "")
            named[name] = convert(value, floats) if convert else value
        if accelerators:
            with device_among((*inputs, *named.values())):
                result = self.operator.function(*inputs, **named)
        else:
            result = self.operator.function(*inputs, **named)
        if result is NotImplemented:
            return self._other.compute(args, kwargs)
        return marked(self.operator, inputs, named, result) if is_traced else result

    def _with_numbers(self, args: Sequence[Any], kwargs: dict[str, Any], symbolic: bool) -> Any:
        """A Python number that is being followed takes the dtype of the floats beside it."""
        given = [x for x in (*args, *kwargs.values()) if isinstance(x, Handle) and not x._is_weak]
        floats = [x._array.dtype for x in given if x._array.dtype.kind == "f"]
        is_dense = not symbolic and all(x._array.stype == "default" for x in given)
        dtype = functools.reduce(join, floats) if floats and is_dense else None

        def operand(x: Any, is_numeric: bool) -> Any:
            is_real = isinstance(x, Handle) and x._is_weak and x._array.dtype.kind == "f"
            is_real = is_real or (
                type(x) is TracedNumber and not isinstance(x, complex | numpy.complexfloating)
            )
            if dtype is None or not is_real or (type(x) is TracedNumber and not is_numeric):
                return map_leaves(lambda y: y.pin() if type(y) is TracedNumber else y, x)
            return wrap(
                astype(x._array, dtype) if isinstance(x, Handle) else x.script.array(x, dtype),
                False,
            )

        names = itertools.chain(
            list(self.operator.signature.parameters)[: len(self.positional)], itertools.repeat("")
        )
        takes = self.operator.takes_numbers
        pairs = zip(args, names, strict=False)
        return [operand(x, n in takes) for x, n in pairs], {
            n: operand(x, n in takes) for n, x in kwargs.items()
        }

    def _parsed(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """The call with a value for each attribute that is given as text and is no string."""
        parameters = self.operator.signature.parameters

        def value(name: str, given: Any) -> Any:
            if type(given) is not str or name not in parameters or not _spells_value(given):
                return given
            types = self.operator.types_of(name)
            is_string = types <= {str, Nested} or (types == {str, NoneType} and given != "None")
            return given if is_string else parse(given)

        count = len(self.positional)
        args = [*map(value, parameters, args[:count]), *args[count:]]
        return args, {name: value(name, given) for name, given in kwargs.items()}

    def _fits(self, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
        if len(args) > len(self.positional) and not self.variadic:
            return False
        parameters = self.operator.signature.parameters
        return not kwargs or all(
            value is not NO_VALUE and (name in parameters or name in _COMMON or self.keywords)
            for name, value in kwargs.items()
        )

    @cached_property
    def _is_ufunc(self) -> bool:
        is_special = self.operator.name.startswith(("_special_", "scipy.special."))
        is_numpys = self.name == "clip" or isinstance(vars(numpy).get(self.name), numpy.ufunc)
        return is_special or (self.is_numpy and is_numpys and "random" not in self.operator.name)

    @cached_property
    def _other(self) -> Gate:
        assert self.operator.otherwise is not None
        other = self.operator.otherwise()
        return Gate(other, self.name, is_numpy=self.is_numpy, symbolic=self.symbolic)


def _are_two_numbers(args: Sequence[Any]) -> bool:
    return len(args) == 2 and all(isinstance(x, Number) for x in args)


def _spells_value(text: str) -> bool:
    return text[:1] in _LITERAL_STARTS or text in _LITERAL_WORDS


def _received(args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """A call's operands for an error message, with the arrays that symbols carry."""
    given = leaves([*args, *kwargs.values()])
    return leaves([x._values if isinstance(x, Symbolic) else x for x in given])


def store(result: Any, out: Any, is_numpy: bool, *, broadcasts: bool = False) -> Any:
    """Write an operator's results to the arrays given as `out`, and return those.

    Only an operator that `broadcasts` repeats a result to fill an array: one random draw must not.
    """
    results = result if isinstance(result, list | tuple) else [result]
    targets = out if isinstance(out, list | tuple) else [out]
    if not all(isinstance(target, Handle | numpy.ndarray | None) for target in targets):
        raise KindError("out must be an array, or a sequence of them")
    if len(results) != len(targets):
        raise ArgumentError(f"there are {len(results)} results and {len(targets)} arrays in out")
    stored = []
    for source, target in zip(map(as_array, results), targets, strict=True):
        filled = getattr(target, "_array", target)
        if filled is not None and not broadcasts and _size(filled) != _size(source):
            raise ArgumentError(f"the result is {describe(source)}, but out is {describe(filled)}")
        if isinstance(target, Handle):
            assign(target._array, source, loosely=not is_numpy)
        elif target is not None:
            numpy.copyto(target, source.exported("a NumPy array as `out`"))
        stored.append(wrap(source, is_numpy) if target is None else target)
    if results is not result or targets is not out:
        return stored[0]
    return type(out)(stored) if any(target is None for target in targets) else out


def _size(array: Any) -> int:
    return math.prod(array.actual_shape) if type(array) is Array else array.size


def assign(target: Array, source: Array, *, loosely: bool = True) -> None:
    """Write `source` to `target`, converting it to fit. Unless `loosely`, no fraction is cut."""
    if not loosely and not numpy.can_cast(source.dtype, target.dtype, "same_kind"):
        raise KindError(
            f"a {source.dtype} result cannot be stored in an array of {target.dtype}; convert one "
            "of them with astype()"
        )
    source = astype(source, target.dtype)
    if source.actual_shape != target.actual_shape:
        source = broadcast_to(source, shape=target.shape)
    write(target, source)


def public(
    operator: Operator, name: str, *, is_numpy: bool, symbolic: bool = False
) -> Callable[..., Any]:
    """An operator as a function to hand to users. It also works as a method."""
    gate: Entry | None = None  # Made at the first call, since most are never called.
    op = None if symbolic else operator.shortcut
    count = operator.shortcut_operands

    @functools.wraps(operator.function)
    @calls_operator(name)
    def function(*args: Any, **kwargs: Any) -> Any:
        nonlocal gate
        if op and len(args) == count and not kwargs and isinstance(x := args[0], Handle):
            if state.tracer is not None or type(args[-1]) is not type(x):
                array = NotImplemented
            elif count == 1:
                array = run_unary(op, x._array)
            else:
                array = run_binary(op, x._array, args[1]._array, False)
            if array is not NotImplemented:
                return wrap(array, is_numpy or x._is_numpy)
        gate = gate or Gate(operator, name, is_numpy=is_numpy, symbolic=symbolic).habitual()
        return gate(args, kwargs)

    function.__name__ = function.__qualname__ = name
    if operator.documented is not None:
        vars(function)["__signature__"] = operator.documented
    vars(function)["_operator"] = operator  # For `check_op`, which reads its declarations.
    return function
