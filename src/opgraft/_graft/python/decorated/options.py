"""Converting an option to the type that its annotation or its default gives it."""

from __future__ import annotations

import ast
import contextlib
import functools
import numbers
import typing
from collections import abc
from collections.abc import Callable, Sequence
from inspect import Parameter
from types import NoneType, UnionType
from typing import Any, TypeVar

import numpy

from opgraft._core.errors import KindError
from opgraft._core.size import TracedSize
from opgraft._core.types import as_dtype

Converter = Callable[[Any], Any]  # It raises TypeError or ValueError for what it cannot convert.
_Choice = TypeVar("_Choice")
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def option_converter(parameter: Parameter) -> Converter | None:
    """How to convert what is passed for `parameter`; None if that may be an array."""
    kind = parameter.annotation
    if kind is Parameter.empty:
        kind = _BY_DEFAULT.get(type(parameter.default))
    if kind is None or (convert := _converter(kind)) is None:
        return None
    takes_none = parameter.default is None or parameter.annotation is Parameter.empty

    def checked(value: object) -> object:
        try:
            return None if takes_none and value is None else convert(value)
        except (TypeError, ValueError, SyntaxError):
            wanted = kind.__name__ if isinstance(kind, type) else str(kind).replace("typing.", "")
            given = "an array" if getattr(value, "ndim", 0) else repr(value)
            raise KindError(f"the option {parameter.name} must be {wanted}, not {given}") from None

    return checked


def _converter(kind: object) -> Converter | None:
    origin, parameters = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin is typing.Literal:
        return functools.partial(_choice, parameters)
    if origin not in (typing.Union, UnionType, tuple, list, abc.Sequence):
        return _SCALARS.get(origin)
    parts: list[Any] = [_converter(each) for each in parameters if each is not Ellipsis]
    if None in parts:
        return None
    if origin in (typing.Union, UnionType):
        return functools.partial(_any_of, dict(zip(parameters, parts, strict=True)))
    is_fixed = origin is tuple and parts and Ellipsis not in parameters
    return functools.partial(_sequence, list if origin is list else tuple, parts, bool(is_fixed))


def _choice(choices: Sequence[_Choice], value: object) -> _Choice:
    return choices[[str(choice) for choice in choices].index(str(value))]


def _any_of(converters: dict[object, Converter], value: object) -> object:
    for convert in filter(None, [converters.get(type(value)), *converters.values()]):
        with contextlib.suppress(TypeError, ValueError, SyntaxError):
            return convert(value)
    raise TypeError


def _sequence(make: type, parts: Sequence[Converter], is_fixed: bool, value: Any) -> object:
    value = _parsed(value) if isinstance(value, str) and value[:1] in "([-0123456789" else value
    if isinstance(value, numbers.Number | str):
        value = [value]
    items = value.tolist() if isinstance(value, numpy.ndarray) else list(value)
    if not is_fixed:
        return make(map(parts[0], items) if parts else items)
    return make(convert(item) for convert, item in zip(parts, items, strict=True))


def _parsed(value: object) -> object:
    """Model files and MXNet's users give options as strings."""
    return ast.literal_eval(value.strip()) if isinstance(value, str) else value


def _bool(value: object) -> bool:
    return _TRUTHS[_choice(list(_TRUTHS), str(value).strip().lower())]


def _int(value: object) -> int | TracedSize:
    if type(value) is TracedSize:
        return value
    value = _parsed(value)
    if not isinstance(value, numbers.Real) or not float(value).is_integer():
        raise TypeError
    return int(value)  # type: ignore[call-overload]


def _instance(kinds: type | tuple[type, ...], convert: Converter) -> Converter:
    def checked(value: object) -> object:
        if not isinstance(value, kinds):
            raise TypeError
        return convert(value)

    return checked


_SCALARS: dict[object, Converter] = {
    bool: _bool,
    int: _int,
    float: _instance((numbers.Real, str), float),
    complex: _instance((numbers.Complex, str), complex),
    str: _instance(str, str),
    NoneType: functools.partial(_choice, [None]),
    numpy.dtype: as_dtype,
}
# Whoever writes `scale=2` seldom means to forbid 2.5.
_BY_DEFAULT: dict[type, object] = {
    int: int | float,
    **{kind: kind for kind in (bool, float, complex, str, tuple, list)},
}
