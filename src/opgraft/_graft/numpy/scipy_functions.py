"""Calling SciPy's functions of whole arrays: by an operator, or else as they are."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy

from opgraft._arrays.host import read_only
from opgraft._core.array import Array, from_host
from opgraft._core.size import TracedSize, as_plain
from opgraft._core.state import state
from opgraft._core.types import FLOAT64, DType, leaves, map_leaves
from opgraft._core.write import write
from opgraft._graft.numpy.call import Fallback
from opgraft._operators.scipy.table import FUNCTIONS, HOMES
from opgraft._operators.table import Nested, Operator
from opgraft._ops.elementwise import astype

Function = Callable[..., Any]
_RANDOM = {"rng", "seed"}
_VALUE_SIZED = {"scipy.linalg.eigh", "scipy.linalg.eigvalsh", "scipy.linalg.lstsq"}


def package_of(function: object) -> str | None:
    """Which of SciPy's packages that have operators a function is from, if any."""
    module = f"{getattr(function, '__module__', None)}."
    return next((package for package in HOMES if module.startswith(f"{package}.")), None)


def scipy_operator(
    function: Function, package: str, operator_for: Callable[[Function], Operator]
) -> Operator:
    importlib.import_module(f"opgraft._operators.scipy.{HOMES[package]}")
    name = f"{package}.{function.__name__}"
    is_public = getattr(sys.modules[package], function.__name__, None) is function
    own = _Function(function, name, FUNCTIONS.get(name) if is_public else None, operator_for)

    def call(*args: Nested, **kwargs: Nested) -> object:
        return own(args, kwargs)

    return Operator(name, call)


class _Function:
    def __init__(
        self,
        function: Function,
        name: str,
        operator: Operator | None,
        operator_for: Callable[[Function], Operator],
    ) -> None:
        is_listed = operator is not None and name not in _VALUE_SIZED
        function = function if operator is None else _on_copies(function)
        self._plain, self._writing = (
            Fallback(each, name, None, operator_for, is_listed)
            for each in (function, _with_own_output(function))
        )
        self._operator = operator

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        if self._plain.signature is None:
            return self._plain(args, kwargs)
        call = self._plain.signature.bind(*args, **kwargs)
        for name in [name for name in call.arguments if name.startswith("overwrite_")]:
            del call.arguments[name]
        is_constant = self._is_constant(call)
        if not is_constant and (result := self._by_operator(call)) is not NotImplemented:
            return result
        output = call.arguments.get("output")
        fallback = self._writing if type(output) is Array else self._plain
        if is_constant:
            args, kwargs = map_leaves(_as_numpys, (call.args, call.kwargs))
            result = map_leaves(_as_ours, fallback.official.function(*args, **kwargs))
        else:
            result = fallback(call.args, call.kwargs)
        if type(output) is not Array:
            return result
        written, *others = result
        write(output, written)
        return others[0] if others else output

    def _is_constant(self, call: inspect.BoundArguments) -> bool:
        """Whether SciPy can make the call once and for all, with no loss to a gradient."""
        given = leaves(dict(call.arguments))
        if self._operator is not None and TracedSize in map(type, given):
            return False
        return _RANDOM.isdisjoint(call.signature.parameters) and not any(map(_is_followed, given))

    def _by_operator(self, call: inspect.BoundArguments) -> Any:
        if self._operator is None:
            return NotImplemented
        args, named, converters = [], {}, self._operator.converters
        for name, value in call.arguments.items():
            parameter, convert = call.signature.parameters[name], converters.get(name, _as_it_is)
            if parameter.kind is parameter.VAR_POSITIONAL:
                args = [convert(each, FLOAT64) for each in value]
            elif parameter.kind is parameter.VAR_KEYWORD:
                named.update(value)
            elif value is not parameter.default:
                named[name] = convert(value, FLOAT64)
        takes_any = self._operator.parameter(inspect.Parameter.VAR_KEYWORD)
        if not (takes_any or named.keys() <= self._operator.signature.parameters.keys()):
            return NotImplemented
        if type(output := named.get("output")) is not Array:
            return self._operator.function(*args, **named)
        result = self._operator.function(*args, **{**named, "output": output.dtype})
        if result is NotImplemented or result.actual_shape != output.actual_shape:
            return NotImplemented
        write(output, astype(result, output.dtype))
        return output


def _as_it_is(value: object, _floats: DType) -> object:
    return value


def _on_copies(function: Function) -> Function:
    """For one that writes only to `output`, but may refuse any array that is read-only."""

    @functools.wraps(function)
    def lenient(*args: object, **kwargs: object) -> object:
        def writable(x: object) -> object:
            return x.copy("K") if type(x) is numpy.ndarray and not x.flags.writeable else x

        args, kwargs = map_leaves(writable, (args, kwargs))
        return function(*args, **kwargs)

    return lenient


def _with_own_output(function: Function) -> Function:
    """A function that gives what `function` would leave in `output`, and any other result."""

    @functools.wraps(function)
    def pure(*args: object, **kwargs: object) -> tuple[object, ...]:
        call = inspect.signature(function).bind(*args, **kwargs)
        output = call.arguments["output"] = call.arguments["output"].copy()
        result = function(*call.args, **call.kwargs)
        return (output,) if result is output else (output, result)

    return pure


def _is_followed(leaf: object) -> bool:
    if type(leaf) is not Array:
        return callable(leaf) and not isinstance(leaf, type)
    leaf.refresh()
    has_gradient = state.recording and leaf.dtype.kind in "fc" and leaf.origin() is not None
    return has_gradient or not (state.tracer is None or state.tracer.knows(leaf))


def _as_numpys(leaf: Any) -> object:
    return read_only(leaf.dense("SciPy"))[()] if type(leaf) is Array else as_plain(leaf)


def _as_ours(leaf: object) -> object:
    is_numeric = type(leaf) is numpy.ndarray and leaf.dtype.kind in "biufc"
    return from_host(leaf, order="K") if is_numeric else leaf
