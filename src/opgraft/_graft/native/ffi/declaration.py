"""What a library says about one of its operators, and the attributes that a call gives it."""

from __future__ import annotations

import ast
import numbers
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy

from opgraft._core.errors import ArgumentError, KindError

_RESERVED = {"name", "out", "attr", "inputs"}  # Keywords that every operator takes for itself.


class Attribute(NamedTuple):
    kind: str
    default: object  # None if it is required.


class Declaration(NamedTuple):
    number: int  # Its place in the library.
    name: str
    inputs: list[str] | None  # None if the attributes say how many there are.
    mutated: list[str]
    attributes: dict[str, Attribute]
    flags: frozenset[str]
    # For each device that has a kernel, whether that calls other operators.
    forward: dict[int, bool]
    backward: dict[int, bool]

    def values(self, given: Mapping[str, object]) -> list[object]:
        """The attributes of a call in the declared order, each converted to its kind."""
        if unknown := given.keys() - self.attributes.keys():
            known = ", ".join(self.attributes) or "none"
            raise ArgumentError(f"it has no attribute {min(unknown)}; it has {known}")
        values = []
        for name, (kind, default) in self.attributes.items():
            # A model file spells None as text, so only a string cannot be left out that way.
            value = given.get(name)
            if name in given and (kind == "string" or not _is_none(value)):
                values.append(_converted(name, kind, value))
            elif default is None:
                raise ArgumentError(f"it needs the attribute {name}, {_KINDS[kind][0]}")
            else:
                values.append(default)
        return values


def declaration(number: int, description: list[Any]) -> Declaration:
    """Read what `OPGRAFT_OP` recorded, which could not object while the library was opening."""
    name, inputs, mutated, attributes, flags, forward, backward = description

    def mistakes() -> Iterator[str]:
        names = [*(inputs or ()), *(each[0] for each in attributes)]
        for label, items in ("declares", names), ("mutates", mutated):
            yield from (f"{label} {each} twice" for each, n in Counter(items).items() if n > 1)
        for each in names:
            if each in _RESERVED or not re.fullmatch(r"(?!__)[^\W\d]\w*", each):
                yield f"cannot have an input or attribute named {each!r}"
        if inputs is not None:
            yield from (f"mutates {each}, which is no input" for each in set(mutated) - set(inputs))
        if not forward:
            yield "has no forward()"
        if len(dict(forward)) < len(forward) or len(dict(backward)) < len(backward):
            yield "has two kernels for one device"

    if mistake := next(mistakes(), None):
        raise ArgumentError(f"the operator {name} {mistake}")
    kinds = {key: Attribute(kind, default) for key, kind, default in attributes}
    flags = frozenset(flags)
    return Declaration(number, name, inputs, mutated, kinds, flags, dict(forward), dict(backward))


def _is_none(value: object) -> bool:
    return value is None or (isinstance(value, str) and value == "None")


def _converted(name: str, kind: str, value: object) -> object:
    wording, convert = _KINDS[kind]
    try:
        return convert(_parsed(value) if isinstance(value, str) and kind != "string" else value)
    except (TypeError, ValueError, SyntaxError, OverflowError):
        raise KindError(f"the attribute {name} must be {wording}, not {value!r}") from None


def _parsed(text: str) -> object:
    """A value as a model file spells it."""
    if text.startswith(("(", "[")) and text.endswith((")", "]")):
        return [_parsed(item.strip()) for item in text[1:-1].split(",") if item.strip()]
    return float(text) if text.lstrip("+-") in ("inf", "nan") else ast.literal_eval(text.title())


def _boolean(value: object) -> bool:
    if value not in (False, True):
        raise ValueError
    return bool(value)


def _integer(value: Any) -> int:
    return int(numpy.int64(operator.index(value)))


def _real(value: Any) -> float:
    return float(value if isinstance(value, numbers.Real) else operator.index(value))


def _items(value: Any) -> Iterable[object]:
    return value if numpy.iterable(value) else [value]


_KINDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "bool": ("True or False", _boolean),
    "int": ("a 64-bit integer", _integer),
    "float": ("a number", _real),
    "string": ("a string", str),
    "ints": ("a sequence of integers", lambda value: tuple(map(_integer, _items(value)))),
    "floats": ("a sequence of numbers", lambda value: list(map(_real, _items(value)))),
}
